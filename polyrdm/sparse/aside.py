"""Large arrays that wait on disk while other work needs their memory."""

import ctypes
import mmap
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryFile

import numpy as np

LEAST_BYTES = 2**28


@contextmanager
def set_aside(*arrays: np.ndarray) -> Iterator[None]:
    """Within the block, those that are large hold no memory and must not be read. Each is contiguous."""
    large = [array for array in arrays if array.nbytes >= LEAST_BYTES]
    if not large:
        yield
        return
    with TemporaryFile() as file:
        for array in large:
            file.write(array.data)
            _release(array)
        yield
        file.seek(0)
        for array in large:
            file.readinto(array.data)


def _release(array: np.ndarray) -> None:
    """The whole pages within it go back to the system, whoever else refers to the array."""
    skipped = -array.ctypes.data % mmap.PAGESIZE
    length = (array.nbytes - skipped) // mmap.PAGESIZE * mmap.PAGESIZE
    ctypes.CDLL(None).madvise(
        ctypes.c_void_p(array.ctypes.data + skipped), ctypes.c_size_t(length), mmap.MADV_DONTNEED
    )
