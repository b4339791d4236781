"""What readers and writers of dataset files agree on."""

import numpy as np
from numpy.typing import NDArray

from polyrdm.sparse.packed import unzigzag, zigzag
from polyrdm.types import Floats

FORMAT = "polyrdm-dataset"
ONE_SEQUENCE, SEVERAL_SEQUENCES, STRUCTURES = 1, 2, 3
"""The versions. The first has its arrays at the root, and the others in `parts/0`, `parts/1`, ..."""

MAX_ROWS = 1_000_000
MAX_DISTANCES = 20_000_000
MAX_ORBITALS = 8000
MAX_CUMULANT_ELEMENTS = 2**30

FINE_STEP, COARSE_STEP = 2.0**-28, 2.0**-26
"""Cumulants are rounded to a step. The fine one moves an energy by about 1e-7 Eh. The coarse one, for
truncated cumulants, moves it four times as much, which is still far less than truncation does."""


def encode_cumulant(values: Floats, step: float) -> NDArray[np.unsignedinteger]:
    """Whole steps, in four bytes a number, or eight for the large elements that diffuse functions bring."""
    width = 4 if np.abs(values).max() < (2**31 - 1) * step else 8
    return zigzag(np.rint(values / step).astype(f"i{width}"))


def decode_cumulant(codes: NDArray[np.unsignedinteger], step: float | Floats) -> Floats:
    return np.asarray(unzigzag(codes) * step)
