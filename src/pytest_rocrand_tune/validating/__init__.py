"""Checks that need no timing: --validate-only and --compile-only."""
