"""Devices, their compilers and their sensors."""
