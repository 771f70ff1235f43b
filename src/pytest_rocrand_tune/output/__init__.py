"""The files that a finished run writes, and the summary that it prints."""
