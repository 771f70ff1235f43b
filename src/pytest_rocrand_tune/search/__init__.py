"""Which configs are tried, and in which order."""
