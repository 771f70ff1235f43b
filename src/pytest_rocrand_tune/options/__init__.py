"""Defines the options, parses their values, and holds the resulting settings."""
