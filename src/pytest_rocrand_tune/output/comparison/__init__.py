"""The files of --compare-to."""
