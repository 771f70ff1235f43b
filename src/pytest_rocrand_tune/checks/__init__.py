"""Checks of a generator's output. The device counts and sums; these modules judge."""
