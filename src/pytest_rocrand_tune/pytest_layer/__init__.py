"""Connects the package to pytest. It is imported only if a mode such as --tune is given."""
