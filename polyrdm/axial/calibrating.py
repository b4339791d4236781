"""Measuring a freshly fitted correlated model against its own training rows."""

from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from polyrdm.axial.calibration import ENERGY_UNIT, Calibration, Carriers, counted
from polyrdm.axial.energy.model import Energies, EnergyFit, thinned
from polyrdm.axial.model import AxialModel
from polyrdm.axial.overlap import overlap
from polyrdm.axial.sources import Source
from polyrdm.chain import Chain
from polyrdm.errors import CalculationError
from polyrdm.reference.energy import rdm_energy
from polyrdm.sparse import BlockSparse
from polyrdm.sparse.natural_orbitals import nearest_idempotent
from polyrdm.structure import Frames
from polyrdm.types import Floats

_MOST_ROWS = 60
_WEAKEST_CARRIERS = 0.01
"""Hartree. A building block of one orbital has no neutral density."""


def measured_rows(sources: Sequence[Source]) -> list[Energies]:
    """Those whose energy is computed, which takes a tenth as long as their CCSD or so."""
    return thinned([(s.chain, s.distances, s.part.energies[: s.count]) for s in sources], _MOST_ROWS)


def calibration(
    model: AxialModel, sources: Sequence[Source], rows: Sequence[Energies], tick: Callable[[], None]
) -> Calibration:
    longest = max(sources, key=lambda source: len(source.chain))
    return Calibration(_missing_energy(model, rows, tick), _squares(model, longest))


def _missing_energy(
    model: AxialModel, rows: Sequence[Energies], tick: Callable[[], None]
) -> EnergyFit | None:
    """None if a row cannot be purified, or the rows are too few."""
    if not rows or min(Carriers(chain, model.level).strength for chain, *_ in rows) < _WEAKEST_CARRIERS:
        return None

    def energy(chain: Chain) -> float:
        rdm1, cumulant = _predicted(model, chain, purified=True)
        tick()
        return rdm_energy(chain, model.level, rdm1.dense(), cumulant)

    with suppress(CalculationError):
        fit = EnergyFit.fit(
            [
                (chain, distances, (energies - [energy(chain.at(row)) for row in distances]) / ENERGY_UNIT)
                for chain, distances, energies in rows
            ]
        )
        return None if fit.rmse is None else fit
    return None


def _squares(model: AxialModel, source: Source) -> Floats:
    """Far apart, the cumulant tends to -R[pq] R[rs], where R is D less its nearest idempotent matrix."""
    chain, reach = source.chain.at(source.distances[0]), model.assemblers["cumulant"].reach
    (rdm1, cumulant), true = _predicted(model, chain, purified=False), source.part.cumulant(0)
    near = np.ptp(true.layout.places, axis=1) <= reach
    outside = source.part.dropped_squares[0] + true.only(~near).squared_distance()
    remainder = rdm1.dense() - nearest_idempotent(rdm1.dense(), overlap(chain, model.level).dense())
    far = 2 * (np.vdot(remainder, remainder) / len(chain)) ** 2
    blocks, edge, pairs = counted(model.info, chain)
    inside = cumulant.squared_distance(true.only(near))
    return np.array([inside / blocks, max(outside - far * pairs, 0) / max(edge, 1), far])


def _predicted(model: AxialModel, chain: Chain, purified: bool) -> tuple[BlockSparse, BlockSparse]:
    rdm1, *pieces = (piece for *_, piece in model.stream(Frames.of(chain), purified, extrapolate=True))
    return rdm1, BlockSparse.join(pieces)
