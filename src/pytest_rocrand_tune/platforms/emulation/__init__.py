"""Emulates an AMD GPU by retargeting its device code to the CPU, to run on kernels/emulator."""
