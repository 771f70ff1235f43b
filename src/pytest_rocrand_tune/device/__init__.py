"""The C interface of the driver and of a variant, as Python sees it."""
