"""From sources to shared libraries, in parallel and through a cache."""
