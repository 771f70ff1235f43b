"""A rocRAND source tree as the subject of a run."""
