"""Subjects, which are the code under test: a rocRAND tree, a built library or bundled kernels."""
