"""Defines which configs are tried, and drives Kernel Tuner, which decides their order."""
