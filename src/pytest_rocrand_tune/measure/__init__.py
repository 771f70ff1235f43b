"""Times, and what follows from them."""
