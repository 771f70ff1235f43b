"""Fetches rocRAND's source and an AMD toolchain into the cache folder, without root access."""
