"""How kernels are compiled: once for a machine, and free to run in threads."""

from numba import njit

compiled = njit(cache=True, fastmath=True, error_model="numpy", nogil=True)
