"""The concepts that every layer shares, as plain data."""
