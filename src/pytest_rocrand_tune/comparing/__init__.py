"""Comparison of a change or an upgrade with its base (--compare-to)."""
