"""The real HIP runtime and AMD machine code, on the emulator."""
