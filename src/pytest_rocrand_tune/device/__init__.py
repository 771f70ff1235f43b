"""The ctypes bindings to the driver, to a variant and to rocRAND's C API."""
