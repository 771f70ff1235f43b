"""Reads the machine code that a GPU compiler produces, and compares two builds of it."""
