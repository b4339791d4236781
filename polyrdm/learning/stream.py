"""A prediction as a stream of pieces: long chains are assembled and purified in overlapping windows."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from polyrdm.band import Band, tiles_spanned
from polyrdm.chain import Chain
from polyrdm.errors import CalculationError
from polyrdm.learning.assembly import Assembly, Geometry
from polyrdm.learning.environments import shifted, widened, windows
from polyrdm.learning.model import Model
from polyrdm.learning.uncertainty import ErrorTally
from polyrdm.molecule import chain_sizes, n_electrons
from polyrdm.natural_orbitals import with_physical_occupations
from polyrdm.overlap import overlap, trace
from polyrdm.purification import impurity, purify
from polyrdm.result import TensorName
from polyrdm.sparse import BlockSparse, Layout, matrix_band
from polyrdm.sum_rules import Contraction, with_electron_count
from polyrdm.types import Floats

# A multiple of the usual periods, so that a regular chain's windows are alike and share their plans.
_WINDOW = 240
_CORRELATED_WINDOW = 60
_CUMULANT_ELEMENTS = 2**24


class Stream:
    """Conformations of one chain, `distances` [conformations, blocks - 1] in ångström, checked by the caller.

    Iterating gives each tensor's name, the conformation's number and a piece. `summaries` is complete after.
    """

    def __init__(self, model: Model, chain: Chain, distances: Floats, purified: bool) -> None:
        self._model, self._chain, self._purified = model, chain, purified
        self._geometry = Geometry.of(chain.family, chain.sequence, distances)
        self._sizes = np.array(chain_sizes(chain, model.level))
        self._tally = ErrorTally(model.info, self._geometry)
        self.summaries: list[dict[str, Any]] = [{"trace": 0.0} for _ in self._geometry.distances]

    def __iter__(self) -> Iterator[tuple[TensorName, int, BlockSparse]]:
        if self._model.level.correlated:
            pieces = list(self._rdm1())
            for row in range(len(self.summaries)):
                rdm1 = BlockSparse.join([piece for number, piece in pieces if number == row])
                yield from ((name, row, piece) for name, piece in self._correlated(row, rdm1))
        else:
            yield from (("rdm1", row, piece) for row, piece in self._rdm1())
        for row, (summary, rmse) in enumerate(zip(self.summaries, self._tally.rmse().tolist(), strict=True)):
            summary |= {"estimated_rmse": rmse, "worst_block": self._tally.worst_block(row)}

    def _check_electrons(self, found: float) -> None:
        """From a poor start, purification can end on a valid matrix of another electron count."""
        if self._purified and abs(found - (electrons := n_electrons(self._chain, self._model.level))) > 0.5:
            raise CalculationError(
                f"the purified matrix holds {found:.1f} electrons, not {electrons}; "
                "use a geometry nearer the training data, or train on more rows or longer chains"
            )

    def _rdm1(self) -> Iterator[tuple[int, BlockSparse]]:
        model, count = self._model, len(self._chain)
        reach = model.info.reach(self._purified)
        # The harm of a cut end falls off twice as fast as the elements do.
        halo = -(-2 * reach // 3)
        for core in windows(count, _CORRELATED_WINDOW if model.level.correlated else _WINDOW):
            stretch = widened(core, halo, reach + halo, count)
            assemblies = [
                model.assemblers[target].assemble(self._geometry, stretch)
                for target in ("rdm1", "remainder")
                if target in model.assemblers
            ]
            for number, assembly in enumerate(assemblies):
                self._tally.add(assembly, stretch, core, lacking=number == 0)
            sizes = tuple(self._sizes[stretch.start : stretch.stop].tolist())
            layout = matrix_band(sizes, reach, shifted(core, -stretch.start))
            for row, distances in enumerate(self._geometry.distances):
                metric = overlap(self._chain.at(distances).window(stretch.start, stretch.stop), model.level)
                piece = self._finished(assemblies, row, metric, layout)
                self.summaries[row]["trace"] += trace(piece, metric)
                yield row, self._in_chain(piece, stretch)
        for summary in self.summaries:
            self._check_electrons(summary["trace"])

    def _finished(
        self, assemblies: list[Assembly], row: int, metric: BlockSparse, layout: Layout
    ) -> BlockSparse:
        """A window's D from its raw fits: the idempotent part and, if the model splits D, the remainder."""
        main, *remainder = (BlockSparse(assembly.layout, assembly.values[row]) for assembly in assemblies)
        band, overlaps = Band.of(main, tiles_spanned(layout)), Band.of(metric)
        core = slice(*layout.starts[[layout.places[0, 0], layout.places[-1, 0] + 1]])
        idempotent = remainder or not self._model.level.correlated
        if idempotent:
            self._tally.impurity[row] += impurity(band, overlaps, core)
        if not self._purified:
            total = main.values + remainder[0].values if remainder else main.values
            return BlockSparse(main.layout, total).starting_in(layout.places[0, 0], layout.places[-1, 0] + 1)
        if idempotent:
            purify(band, overlaps, core)
        if not self._model.level.correlated:
            return BlockSparse.from_dense(band.matrix, layout)
        dense = band.dense() + sum(part.dense() for part in remainder)
        return BlockSparse.from_dense(with_physical_occupations(dense, metric.dense()), layout)

    def _correlated(self, row: int, rdm1: BlockSparse) -> Iterator[tuple[TensorName, BlockSparse]]:
        chain, level = self._chain.at(self._geometry.distances[row]), self._model.level
        metric, reach = overlap(chain, level), self._model.assemblers["cumulant"].reach
        if self._purified:
            rdm1 = with_electron_count(rdm1, metric, n_electrons(chain, level))
        yield "rdm1", rdm1

        pieces = self._cumulant(row)
        if self._purified:
            # The correction depends on the whole cumulant, which is too large to keep: assemble it twice.
            before = Contraction(rdm1, metric, reach)
            for piece in pieces:
                before.add(piece)
            pieces = before.corrected(self._cumulant(row))
        contraction = Contraction(rdm1, metric, reach)
        for piece in pieces:
            contraction.add(piece)
            yield "cumulant", piece
        self.summaries[row] |= {
            "trace": trace(rdm1, metric),
            "rdm2_trace": contraction.rdm2_trace(),
            "contraction_residual": contraction.rmse(),
        }

    def _cumulant(self, row: int) -> Iterator[BlockSparse]:
        assembler, count = self._model.assemblers["cumulant"], len(self._chain)
        geometry = Geometry(
            self._chain.sequence, self._geometry.nominal, self._geometry.distances[row : row + 1]
        )
        per_block = int(self._sizes.max()) ** 4 * (assembler.reach + 1) ** 3
        blocks = zeros = 0
        for core in windows(count, int(np.clip(_CUMULANT_ELEMENTS // per_block, 1, 12))):
            stretch = widened(core, 0, assembler.reach, count)
            assembly = assembler.assemble(geometry, stretch, core)
            blocks += _distinct_blocks(assembly.layout) + _distinct_blocks(assembly.unmatched)
            zeros += _distinct_blocks(assembly.unmatched)
            if len(assembly.layout.places):
                yield self._in_chain(BlockSparse(assembly.layout, assembly.values[0]), stretch)
        self.summaries[row] |= {"cumulant_blocks": blocks, "zero_cumulant_blocks": zeros}

    def _in_chain(self, piece: BlockSparse, stretch: range) -> BlockSparse:
        if len(stretch) == len(self._chain):
            return piece
        return BlockSparse(Layout(self._sizes, piece.layout.places + stretch.start), piece.values)


def _distinct_blocks(layout: Layout) -> int:
    """Counted as in the paper, where (ab|cd) and (cd|ab) are one block but (ba|dc) is another."""
    places = layout.places
    own_mirror = (places[:, :2] == places[:, 2:]).all(axis=1)
    return int(np.where(own_mirror, layout.copies, layout.copies // 2).sum())
