"""Reads, checks and writes stored results, and imports the caches of rocRAND's own tuner."""
