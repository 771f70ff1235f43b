"""The `rocrand-tune` command: one module for each subcommand."""
