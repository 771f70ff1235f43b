"""The `rocrand-tune` command and its subcommands."""
