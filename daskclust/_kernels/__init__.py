"""Numba kernels: arrays in, arrays out. All are serial and release the GIL; callers supply the threads."""
