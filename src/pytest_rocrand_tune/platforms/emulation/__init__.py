"""An AMD GPU emulated on the CPU: its device code is retargeted, and runs on kernels/emulator."""
