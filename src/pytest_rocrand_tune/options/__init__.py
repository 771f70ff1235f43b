"""The options, their values, and the settings that they give."""
