"""Everything that knows of pytest. It is loaded only when a mode is given."""
