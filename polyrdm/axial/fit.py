"""One environment type's stored coefficients, compressed to an error budget."""

from dataclasses import dataclass

import numpy as np

from polyrdm.axial.descriptor import Descriptor, Singles
from polyrdm.axial.fitting import Samples, committee
from polyrdm.axial.tucker import rounded_core, sketched
from polyrdm.regression import Posterior
from polyrdm.sparse.packed import Core, Packed
from polyrdm.types import Floats

_PROBED_SHARE = 0.25
"""Of `tolerance`: the step of each term along a probe."""


@dataclass(frozen=True, eq=False)
class Fit:
    """With `features @ coefficients` split into `[scores, draws]`, a block is `scores @ basis`.

    `basis` is [rank, elements], in the type's own orientation, and its first row is the mean block.
    `coefficients` is [terms, rank + draws]. The draws' squares sum to the block's expected squared error.
    If there are `factors`, the basis is a core, to which they have still to be applied.
    """

    descriptor: Descriptor
    coefficients: Singles
    basis: Packed | Core
    factors: tuple[Floats, ...] = ()

    @classmethod
    def compressed(
        cls,
        descriptor: Descriptor,
        posterior: Posterior,
        samples: Samples,
        tolerance: float,
        probes: Floats,
        factored: tuple[int, ...] = (),
    ) -> Fit:
        """Keep only the directions, terms and bits that move an element by about `tolerance`.

        Along `probes` [any, elements], which are the samples' first axes, next to nothing is lost.
        `factored` is the shape of a cumulant's block, if it is to be kept so.
        """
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
        basis, factors = turn.T @ samples.basis, tuple[Floats, ...]()
        stored: Packed | Core
        if factored:
            # A core has one step, so each row is scaled by how much it varies.
            scales = np.exp2(np.round(np.log2(squares) / 2))
            rows, coefficients = np.vstack([samples.mean, scales[:, None] * basis]), coefficients / scales
            stored, factors, probed = rounded_core(
                rows.reshape(-1, *factored), budget / 2, probes.reshape(-1, *factored)
            )
        else:
            basis = _rounded(basis, tolerance * np.sqrt(3 / (rank * squares))[:, None])
            rows = np.vstack([_rounded(samples.mean, tolerance), basis, sketched(probes)])
            stored, probed = Packed.of(rows), rows @ probes.T

        coefficients = np.hstack([np.eye(terms, 1), coefficients])
        wanted = posterior.coefficients[:, : len(probes)] + np.eye(terms, 1) * (probes @ samples.mean)
        lost = _put_back(wanted, coefficients, probed, _PROBED_SHARE * tolerance / sizes)
        draws = committee(descriptor, posterior, posterior.noise + budget)
        draws = _rounded(draws, np.sqrt((posterior.noise + budget) / draws.size) / sizes)

        columns = np.hstack([coefficients, lost, draws]).astype(np.float32)
        descriptor, used = descriptor.keeping(np.count_nonzero(columns, axis=1) > 0)
        return cls(descriptor, columns[used], stored, factors)


def _put_back(wanted: Floats, coefficients: Floats, probed: Floats, step: Floats) -> Floats:
    """The coefficients of the basis's last rows, which resemble the probes, and restore what the others lost.

    `wanted` is [terms, probes], and `probed` [all rows, probes] has each row's products with them.
    """
    main, sketches = np.split(probed, [coefficients.shape[1]])
    return _rounded((wanted - coefficients @ main) @ np.linalg.inv(sketches), step / abs(sketches.diagonal()))


def _rounded(values: Floats, step: Floats | float) -> Floats:
    """To a power of two near `step`, which leaves the low bits zero for the file's compression to drop."""
    step = np.exp2(np.round(np.log2(step)))
    return np.asarray(np.round(values / step) * step + 0.0)
