"""Whose kernels are measured: a rocRAND tree's, or the bundled ones."""
