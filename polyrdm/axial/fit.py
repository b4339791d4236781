"""One environment type's stored coefficients, compressed to an error budget."""

import zlib
from dataclasses import dataclass
from math import prod

import numpy as np

from polyrdm.axial.descriptor import Descriptor, Singles
from polyrdm.axial.fitting import Samples, committee
from polyrdm.regression import Posterior
from polyrdm.types import Floats

_MOST_BYTES = 2**31


@dataclass(frozen=True, eq=False)
class Packed:
    """A single-precision array, deflated by byte planes. Unpacked, a cumulant's bases take gigabytes."""

    shape: tuple[int, ...]
    data: bytes

    @classmethod
    def of(cls, array: Floats) -> Packed:
        planes = np.ascontiguousarray(array, "<f4").view(np.uint8).reshape(-1, 4).T
        return cls(array.shape, zlib.compress(planes.tobytes(), level=4))

    def unpacked(self) -> Singles:
        size = np.clip(4 * prod(self.shape), 1, _MOST_BYTES)  # The data may be anyone's.
        planes = np.frombuffer(zlib.decompressobj().decompress(self.data, size), np.uint8).reshape(4, -1)
        return np.stack(list(planes), axis=1).view("<f4").reshape(self.shape)


@dataclass(frozen=True, eq=False)
class Fit:
    """With `features @ coefficients` split into `[scores, draws]`, a block is `scores @ basis`.

    `basis` is [rank, elements], in the type's own orientation, and its first row is the mean block.
    `coefficients` is [terms, rank + draws]. The draws' squares sum to the block's expected squared error.
    """

    descriptor: Descriptor
    coefficients: Singles
    basis: Packed

    @classmethod
    def compressed(
        cls, descriptor: Descriptor, posterior: Posterior, samples: Samples, tolerance: float
    ) -> Fit:
        """Keep only the directions, terms and bits that move an element by about `tolerance`."""
        gram, elements = posterior.normal.gram, len(samples.mean)
        budget = tolerance**2 * elements
        # A term that training never saw may still be of ordinary size in a prediction.
        sizes = np.sqrt(gram.diagonal().clip(1))[:, None]
        coefficients = posterior.coefficients
        squares, turn = np.linalg.eigh(coefficients.T @ (gram @ coefficients))
        kept = np.cumsum(squares.clip(0)) > budget / 2
        squares, turn = squares[kept][::-1], turn[:, kept][:, ::-1]

        # Rounding to a step s adds s^2 / 12 to each number's square.
        rank, terms = max(len(squares), 1), len(coefficients)
        coefficients = _rounded(coefficients @ turn, np.sqrt(3 * budget / (terms * rank)) / sizes)
        basis = _rounded(turn.T @ samples.basis, tolerance * np.sqrt(3 / (rank * squares))[:, None])
        draws = committee(descriptor, posterior, posterior.noise + budget)
        draws = _rounded(draws, np.sqrt((posterior.noise + budget) / draws.size) / sizes)

        constant = np.eye(terms, 1)
        columns = np.hstack([constant, coefficients, draws]).astype(np.float32)
        descriptor, used = descriptor.keeping(np.count_nonzero(columns, axis=1) > 0)
        return cls(
            descriptor, columns[used], Packed.of(np.vstack([_rounded(samples.mean, tolerance), basis]))
        )


def _rounded(values: Floats, step: Floats | float) -> Floats:
    """To a power of two near `step`, which leaves the low bits zero for the file's compression to drop."""
    step = np.exp2(np.round(np.log2(step)))
    return np.asarray(np.round(values / step) * step + 0.0)
