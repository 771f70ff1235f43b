"""The files of a finished run."""
