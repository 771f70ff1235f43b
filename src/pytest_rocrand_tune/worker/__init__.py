"""The only process that loads a variant, and the client that talks to it."""
