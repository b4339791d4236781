"""Arrays that are kept deflated. Unpacked, a cumulant's bases take gigabytes."""

import zlib
from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array

from polyrdm.errors import InputError
from polyrdm.types import Floats

_MOST_BYTES = 2**31


@dataclass(frozen=True, eq=False)
class Packed:
    """A single-precision array."""

    shape: tuple[int, ...]
    data: bytes

    @classmethod
    def of(cls, array: Floats) -> Packed:
        return cls(array.shape, _deflated(np.ascontiguousarray(array, "<f4"), level=4))

    def unpacked(self) -> NDArray[np.float32]:
        return _inflated(self.data, prod(self.shape)).view("<f4").reshape(self.shape)


@dataclass(frozen=True, eq=False)
class Core:
    """Whole numbers, most of them zero: the gaps between the others, and then their codes."""

    shape: tuple[int, ...]
    data: bytes

    @classmethod
    def of(cls, array: Floats) -> Core:
        places = np.flatnonzero(array)
        codes = zigzag(array.ravel()[places].astype(np.int32))
        return cls(
            array.shape, _deflated(np.append(np.diff(places, prepend=0), codes).astype("<u4"), level=6)
        )

    @cached_property
    def columns(self) -> csc_array:
        """[all other indices, the first]."""
        gaps, codes = _inflated(self.data, 2 * prod(self.shape)).reshape(2, -1)
        rows, width = self.shape[0], prod(self.shape[1:])
        places = np.cumsum(gaps, dtype=np.int64)
        starts = np.searchsorted(places, width * np.arange(rows + 1)).astype(np.int32)
        return csc_array(
            (unzigzag(codes).astype(np.float32), (places % width).astype(np.int32), starts), (width, rows)
        )


def zigzag(whole: NDArray[np.signedinteger]) -> NDArray[np.unsignedinteger]:
    """0, -1, 1, -2, ... as 0, 1, 2, 3, ..., so that the high bytes of small numbers compress to nothing."""
    return np.asarray((whole << 1) ^ (whole >> (8 * whole.itemsize - 1))).view(f"u{whole.itemsize}")


def unzigzag(codes: NDArray[np.unsignedinteger]) -> NDArray[np.signedinteger]:
    return np.asarray((codes >> 1) ^ -(codes & 1)).view(f"i{codes.itemsize}")


def _deflated(words: np.ndarray, level: int) -> bytes:
    """By byte planes."""
    return zlib.compress(words.view(np.uint8).reshape(-1, 4).T.tobytes(), level)


def _inflated(data: bytes, most_words: int) -> NDArray[np.uint32]:
    size = np.clip(4 * most_words, 1, _MOST_BYTES)  # The data may be anyone's.
    try:
        planes = np.frombuffer(zlib.decompressobj().decompress(data, size), np.uint8).reshape(4, -1)
    except (zlib.error, ValueError) as error:
        raise InputError("file", "it is damaged; use an intact copy") from error
    return np.stack(list(planes), axis=1).view("<u4").ravel()
