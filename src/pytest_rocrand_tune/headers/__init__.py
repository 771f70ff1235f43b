"""Reads, merges, compiles and patches rocRAND's config headers."""
