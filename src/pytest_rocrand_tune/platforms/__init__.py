"""Finds devices and their compilers, and reads their sensors."""
