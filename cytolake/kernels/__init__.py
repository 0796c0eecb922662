"""Arrays in, arrays out: NumPy and numba, with no I/O."""
