"""Times, the one rule for "faster?", and the choice that follows from them."""
