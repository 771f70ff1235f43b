"""Tune and validate the launch configurations of rocRAND's generators with pytest."""
