"""The plain data types that every layer of the package shares."""
