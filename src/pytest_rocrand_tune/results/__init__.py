"""What a run measured: its shape, and reading and writing it."""
