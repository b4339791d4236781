"""A prediction as a stream of pieces: long chains are assembled and purified in overlapping windows."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from polyrdm.axial.assembly import Assembler, Assembly, Geometry
from polyrdm.axial.calibration import Calibration, Carriers, counted
from polyrdm.axial.environments import shifted, widened, windows
from polyrdm.axial.info import AxialInfo
from polyrdm.axial.overlap import overlap, trace
from polyrdm.axial.sources import Target
from polyrdm.axial.sum_rules import Contraction, with_electron_count
from polyrdm.axial.uncertainty import ErrorTally
from polyrdm.chain import as_chain
from polyrdm.errors import CalculationError, InputError
from polyrdm.level.molecule import block_sizes, n_electrons
from polyrdm.result import TensorName
from polyrdm.sparse import BlockSparse, Layout, matrix_band
from polyrdm.sparse.band import Band, tiles_spanned
from polyrdm.sparse.natural_orbitals import with_physical_occupations
from polyrdm.sparse.purification import impurity, purify
from polyrdm.structure import Frames

# A multiple of the usual periods, so that a regular chain's windows are alike and share their plans.
_WINDOW = 240
_CORRELATED_WINDOW = 60
_CUMULANT_ELEMENTS = 2**24
_WORST_BLOCK_LIMIT = 0.02


class AxialStream:
    def __init__(
        self,
        info: AxialInfo,
        assemblers: dict[Target, Assembler],
        calibration: Calibration | None,
        frames: Frames,
        purified: bool,
        extrapolate: bool,
    ) -> None:
        self._info, self._assemblers, self._purified, self._extrapolate = (
            info,
            assemblers,
            purified,
            extrapolate,
        )
        self._chain, self._calibration = as_chain(frames.structure), calibration
        self._geometry = Geometry.of(self._chain, frames.geometries)
        self._sizes = block_sizes(self._chain, info.level)
        self._tally = ErrorTally(info, self._chain, len(frames))
        self.summaries: list[dict[str, Any]] = [{"trace": 0.0} for _ in self._geometry.distances]

    def __iter__(self) -> Iterator[tuple[TensorName, int, BlockSparse]]:
        if self._info.level.correlated:
            pieces = list(self._rdm1())
            for row in range(len(self.summaries)):
                rdm1 = BlockSparse.join([piece for number, piece in pieces if number == row])
                yield from ((name, row, piece) for name, piece in self._correlated(row, rdm1))
        else:
            yield from (("rdm1", row, piece) for row, piece in self._rdm1())
        for row, (summary, rmse) in enumerate(zip(self.summaries, self._tally.rmse().tolist(), strict=True)):
            summary |= {"estimated_rmse": rmse, "worst_block": self._vouched(self._tally.worst_block(row))}

    def _vouched(self, worst: dict[str, Any]) -> dict[str, Any]:
        """Distances that are each in range may still combine in a way that training never showed."""
        if not (self._extrapolate or worst["estimated_rmse"] < _WORST_BLOCK_LIMIT):
            raise InputError(
                "distances",
                f"between blocks {worst['blocks'][0]} and {worst['blocks'][1]} the model expects errors of "
                f"{worst['estimated_rmse']:.1g}, above its limit of {_WORST_BLOCK_LIMIT}; train on more "
                "conformations like this one",
                "extrapolate",
            )
        return worst

    def _check_electrons(self, found: float) -> None:
        """From a poor start, purification can end on a valid matrix of another electron count."""
        if self._purified and abs(found - (electrons := n_electrons(self._chain, self._info.level))) > 0.5:
            raise CalculationError(
                f"the purified matrix holds {found:.1f} electrons, not {electrons}; "
                "use a geometry nearer the training data, or train on more rows or longer chains"
            )

    def _rdm1(self) -> Iterator[tuple[int, BlockSparse]]:
        info, count = self._info, len(self._chain)
        reach = info.reach(self._purified)
        # The harm of a cut end falls off twice as fast as the elements do.
        halo = -(-2 * reach // 3)
        for core in windows(count, _CORRELATED_WINDOW if info.level.correlated else _WINDOW):
            stretch = widened(core, halo, reach + halo, count)
            assemblies = [
                self._assemblers[target].assemble(self._geometry, stretch)
                for target in ("rdm1", "remainder")
                if target in self._assemblers
            ]
            for number, assembly in enumerate(assemblies):
                self._tally.add(assembly, stretch, core, lacking=number == 0)
            sizes = tuple(self._sizes[stretch.start : stretch.stop].tolist())
            layout = matrix_band(sizes, reach, shifted(core, -stretch.start))
            for row, distances in enumerate(self._geometry.distances):
                metric = overlap(self._chain.at(distances).window(stretch.start, stretch.stop), info.level)
                piece = self._finished(assemblies, row, metric, layout)
                self.summaries[row]["trace"] += trace(piece, metric)
                yield row, self._in_chain(piece, stretch)
        for summary in self.summaries:
            self._check_electrons(summary["trace"])

    def _finished(
        self, assemblies: list[Assembly], row: int, metric: BlockSparse, layout: Layout
    ) -> BlockSparse:
        """A window's D from its raw fits: the idempotent part and, if the model splits D, the remainder."""
        main, *remainder = (assembly.tensor(row) for assembly in assemblies)
        band, overlaps = Band.of(main, tiles_spanned(layout)), Band.of(metric)
        core = slice(*layout.starts[[layout.places[0, 0], layout.places[-1, 0] + 1]])
        idempotent = remainder or not self._info.level.correlated
        if idempotent:
            self._tally.impurity[row] += impurity(band, overlaps, core)
        if not self._purified:
            total = main.values + remainder[0].values if remainder else main.values
            return BlockSparse(main.layout, total).starting_in(layout.places[0, 0], layout.places[-1, 0] + 1)
        if idempotent:
            purify(band, overlaps, core)
        if not self._info.level.correlated:
            return BlockSparse.from_dense(band.matrix, layout)
        dense = band.dense() + sum(part.dense() for part in remainder)
        return BlockSparse.from_dense(with_physical_occupations(dense, metric.dense()), layout)

    def _correlated(self, row: int, rdm1: BlockSparse) -> Iterator[tuple[TensorName, BlockSparse]]:
        chain, level = self._chain.at(self._geometry.distances[row]), self._info.level
        metric, reach = overlap(chain, level), self._assemblers["cumulant"].reach
        if self._purified:
            rdm1 = with_electron_count(rdm1, metric, n_electrons(chain, level))
        yield "rdm1", rdm1

        contraction = Contraction(rdm1, metric, reach)
        for piece in self._cumulant(row):
            contraction.add(piece)
            if not self._purified:
                yield "cumulant", piece
        if self._purified:
            # The correction depends on the whole cumulant, which is too large to keep: assemble it twice.
            for piece in self._with_energy(row, contraction.corrected(self._cumulant(row))):
                yield "cumulant", piece
        self.summaries[row] |= {
            "trace": trace(rdm1, metric),
            "rdm2_trace": contraction.rdm2_trace(),
            "contraction_residual": contraction.rmse(),
        }

    def _with_energy(self, row: int, pieces: Iterator[BlockSparse]) -> Iterator[BlockSparse]:
        if not (self._calibration and self._calibration.missing):
            yield from pieces
            return
        chain = self._chain.at(self._geometry.distances[row])
        carriers, (energy, rmse) = (
            Carriers(chain, self._info.level),
            self._calibration.energy(self._info, chain),
        )
        self.summaries[row] |= {"energy_correction": energy, "energy_correction_rmse": rmse}
        for piece in pieces:
            piece.add_products(carriers.products(piece.layout, energy))
            yield piece

    def _cumulant(self, row: int) -> Iterator[BlockSparse]:
        assembler, count = self._assemblers["cumulant"], len(self._chain)
        geometry = Geometry.of(self._chain, self._geometry.distances[row : row + 1])
        per_block = (
            int(self._sizes.max()) ** (2 if self._info.settings.factored else 4) * (assembler.reach + 1) ** 3
        )
        blocks, zeros, lacking, squares = 0, 0, 0, 0.0
        for core in windows(count, int(np.clip(_CUMULANT_ELEMENTS // per_block, 1, 12))):
            stretch = widened(core, 0, assembler.reach, count)
            assembly = assembler.assemble(geometry, stretch, core)
            blocks += _distinct_blocks(assembly.layout) + _distinct_blocks(assembly.unmatched)
            zeros += _distinct_blocks(assembly.unmatched)
            a, b, c, d = assembly.unmatched.places.T
            lacking += int(np.sum((a == b) & (c == d)))
            squares += assembly.variances[0] @ assembly.layout.copies
            if len(assembly.layout.places):
                yield self._in_chain(assembly.tensor(0), stretch)
        self.summaries[row] |= {"cumulant_blocks": blocks, "zero_cumulant_blocks": zeros}
        if self._calibration:
            squares += float(
                self._calibration.squares @ (counted(self._info, self._chain) + np.array([0, 0, lacking]))
            )
            self.summaries[row]["estimated_cumulant_rmse"] = float(np.sqrt(squares) / self._sizes.sum() ** 2)

    def _in_chain(self, piece: BlockSparse, stretch: range) -> BlockSparse:
        if len(stretch) == len(self._chain):
            return piece
        return piece.at(Layout(self._sizes, piece.layout.places + stretch.start))


def _distinct_blocks(layout: Layout) -> int:
    """Counted as in the paper, where (ab|cd) and (cd|ab) are one block but (ba|dc) is another."""
    places = layout.places
    own_mirror = (places[:, :2] == places[:, 2:]).all(axis=1)
    return int(np.where(own_mirror, layout.copies, layout.copies // 2).sum())
