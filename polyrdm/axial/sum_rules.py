"""The sum rules of correlated RDMs, and the least changes that make predicted ones obey them.

With C = DSD / 2 - D, the cumulant must contract to it: sum over rs of L[pqrs] S[rs] = C[pq]. Together with
Tr(DS) = N, that gives the 2-RDM its trace of N(N - 1).
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from polyrdm.axial.overlap import trace
from polyrdm.sparse import INDEX_SYMMETRIES, BlockSparse, Layout
from polyrdm.sparse.band import Band, tiles_spanned
from polyrdm.sparse.purification import idempotency_defect
from polyrdm.types import Floats, Ints

_FAR_PREFERENCE = 4.0
_LEAST_OVERLAP = 0.5
"""A pair whose stored partners overlap less than this in all would need a large change, and gets none."""


def with_electron_count(rdm1: BlockSparse, overlap: BlockSparse, electrons: int) -> BlockSparse:
    """Moves each occupation n in proportion to n(2 - n), which leaves full and empty orbitals as they are."""
    direction = BlockSparse.from_dense(_contraction_target(rdm1, overlap).matrix, rdm1.layout)
    step = (electrons - trace(rdm1, overlap)) / trace(direction, overlap)
    return BlockSparse(rdm1.layout, rdm1.values + step * direction.values)


class Contraction:
    """How far a cumulant, read once in pieces, is from contracting to what its 1-RDM demands."""

    def __init__(self, rdm1: BlockSparse, overlap: BlockSparse, reach: int) -> None:
        """`reach` is the most steps that a block of the cumulant spans."""
        self._rdm1, self._sparse_overlap = rdm1, overlap
        self._pairs = Layout.band(rdm1.layout.sizes, 2, reach)
        width = tiles_spanned(self._pairs)
        self._residual = _contraction_target(rdm1, overlap, width)
        self._overlap = Band.of(overlap, self._residual.width)
        self._layouts: list[Layout] = []

    def add(self, piece: BlockSparse) -> None:
        layout = piece.layout
        self._layouts.append(Layout(layout.sizes, layout.places))
        for number, terms in enumerate(piece.contractions(self._overlap.matrix)):
            self._count(layout, number, terms)

    def _count(self, layout: Layout, number: int, terms: tuple[Floats, Floats]) -> None:
        """Take a stored block's contractions, over rs and over pq, from the residual."""
        residual, (p, q, r, s) = self._residual.matrix, layout.regions[number]
        for (rows, columns), term in zip(((p, q), (r, s)), terms, strict=True):
            term = term.reshape(residual[rows, columns].shape) * (layout.copies[number] / 4)
            residual[rows, columns] -= term
            residual[columns, rows] -= term.T

    def rmse(self) -> float:
        """Of the residual, over every element of the dense matrix."""
        squares = sum(np.square(strip).sum() for strip in self._residual.strips())
        return float(np.sqrt(squares) / len(self._residual.matrix))

    def rdm2_trace(self) -> float:
        """The sum of G[pqrs] S[pq] S[rs]."""
        electrons = trace(self._rdm1, self._sparse_overlap)
        return electrons * (electrons - 1) - self._residual_trace()

    def corrected(self, pieces: Iterable[BlockSparse]) -> Iterator[BlockSparse]:
        """The same pieces again, their residual removed in place by a share of X[pq] S[rs] + S[pq] X[rs]."""
        change, overlap = self._multipliers().matrix, self._overlap.matrix

        def products(layout: Layout) -> Iterator[tuple[int, Floats, Floats]]:
            for number, ((p, q, r, s), share) in enumerate(
                zip(layout.regions, _shares(layout.places), strict=True)
            ):
                left = share * np.column_stack([change[p, q].ravel(), overlap[p, q].ravel()])
                right = np.array([overlap[r, s].ravel(), change[r, s].ravel()])
                self._count(layout, number, (left @ (right @ right[0]), overlap[p, q].ravel() @ left @ right))
                yield number, left, right

        for piece in pieces:
            piece.add_products(products(piece.layout))
            yield piece

    def _multipliers(self) -> Band:
        """X. Its blocks are coupled only through their overlaps with S, so one small system gives it."""
        pairs, partners = _partners(self._layouts)
        regions = Layout(self._pairs.sizes, pairs).regions
        residual, overlap = self._residual.matrix, self._overlap.matrix
        norms = np.array([np.vdot(overlap[region], overlap[region]) for region in regions])
        weights = partners @ norms
        inverses = np.where(partners.sign() @ norms > _LEAST_OVERLAP, 1 / weights.clip(_LEAST_OVERLAP), 0)
        wanted = inverses * [np.vdot(residual[region], overlap[region]) for region in regions]
        system = sparse.eye_array(len(pairs)) + sparse.diags_array(inverses * norms) @ partners
        overlaps: Floats = spsolve(system.tocsc(), wanted)
        # Pairs that got no change, or lie out of range, leave a little of the trace over.
        rest = (self._residual_trace() / 2 - weights @ overlaps) / (weights @ norms)

        change = Band.zeros(len(overlap), self._overlap.width)
        for region, inverse, coupling in zip(regions, inverses, partners @ overlaps, strict=True):
            change.matrix[region] = inverse * residual[region] + (rest - inverse * coupling) * overlap[region]
        return change

    def _residual_trace(self) -> float:
        return float(sum(map(np.vdot, self._residual.strips(), self._overlap.strips(), strict=True)))


def _contraction_target(rdm1: BlockSparse, overlap: BlockSparse, width: int = 0) -> Band:
    density, metric = Band.of(rdm1, max(width, tiles_spanned(overlap.layout))), Band.of(overlap)
    return idempotency_defect(density, density.times(metric, density.width + metric.width))


def _shares(places: Ints) -> Floats:
    """How much of a correction each block takes.

    The residual comes mostly from the blocks beyond the model's range, so it goes to those that most resemble
    them: two pairs far apart, whose repulsion, and so whose effect on the energy, is also the least.
    """
    return np.asarray(_FAR_PREFERENCE ** (np.abs(places @ [1, 1, -1, -1]) / 2))


def _partners(layouts: Sequence[Layout]) -> tuple[Ints, sparse.csr_array]:
    """The ordered pairs of building blocks, [pairs, 2], and the share of the block where two meet."""
    stored, count = np.concatenate([layout.places for layout in layouts]), len(layouts[0].sizes)
    places = np.unique(np.concatenate([stored[:, axes] for axes in INDEX_SYMMETRIES[4]]), axis=0)
    codes, numbers = np.unique(places.reshape(-1, 2) @ [count, 1], return_inverse=True)
    partners = sparse.csr_array((_shares(places), numbers.reshape(-1, 2).T), shape=(len(codes),) * 2)
    return np.column_stack(np.divmod(codes, count)), partners
