"""Compiles sources into shared libraries, in parallel and through a cache."""
