"""Measuring a freshly fitted correlated model against its training rows and its local energy."""

from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from polyrdm.axial.calibration import ENERGY_UNIT, Calibration, Carriers, at_length, counted
from polyrdm.axial.coverage import serves
from polyrdm.axial.energy.model import Energies, EnergyFit, thinned
from polyrdm.axial.model import AxialModel
from polyrdm.axial.overlap import overlap
from polyrdm.axial.sources import Source
from polyrdm.chain import Chain
from polyrdm.errors import CalculationError, InputError
from polyrdm.properties import local_energy
from polyrdm.reference.energy import rdm_energy
from polyrdm.sparse import BlockSparse
from polyrdm.sparse.natural_orbitals import nearest_idempotent
from polyrdm.structure import Frames
from polyrdm.types import Floats

_MOST_ROWS, _DRAWN_FOR_EACH, _MOST_LONGER = 40, 4, 16
_GOOD_LOCAL_ENERGY = 5e-5
"""Hartree. Only a local energy this near the true one can stand for it."""
_BEYOND = 6
"""Building blocks."""
_WEAKEST_CARRIERS = 0.01
"""Hartree. A building block of one orbital has no neutral density."""


class Calibrating:
    """Each energy that it computes needs all of a chain's integrals, so there are as few as will do."""

    def __init__(self, sources: Sequence[Source], with_energy: bool, may_draw: bool) -> None:
        self._longest = max(sources, key=lambda source: len(source.chain))
        rows = [(source.chain, source.distances, source.part.energies[: source.count]) for source in sources]
        self._rows = thinned(rows, _MOST_ROWS) if with_energy else []
        self._ladder = _ladder([chain for chain, *_ in self._rows])
        self._draws = _to_draw(self._rows, self._ladder) if may_draw and self._rows else []
        counts = self._draws or [(chain, len(distances)) for chain, distances, _ in self._rows]
        self.chains = [chain for chain, count in counts for _ in range(count)]
        """One for each energy that it may compute."""
        self.chains += self._ladder

    def run(self, model: AxialModel, tick: Callable[[], None]) -> Calibration:
        """It gives no energy back if a row cannot be purified, or the rows are too few."""
        squares = _squares(model, self._longest)

        def energy(chain: Chain) -> float:
            rdm1, cumulant = _predicted(model, chain, purified=True)
            tick()
            return rdm_energy(chain, model.level, rdm1.dense(), cumulant)

        with suppress(CalculationError, InputError):
            strengths = (Carriers(chain, model.level).strength for chain, *_ in self._rows)
            if min(strengths, default=0) > _WEAKEST_CARRIERS and model.energy_fit.rmse is not None:
                by_length = self._by_length(model, energy)
                draws = self._draws and model.energy_fit.rmse < _GOOD_LOCAL_ENERGY
                rows = self._drawn(model) if draws else self._rows
                missing = _fitted(rows, by_length, energy)
                if missing.rmse is not None:
                    return Calibration(missing, by_length, squares)
        return Calibration(None, np.empty((2, 0)), squares)

    def _by_length(self, model: AxialModel, energy: Callable[[Chain], float]) -> Floats:
        """What truncation takes is linear in the length only once a chain is twice as long as the range.

        The true energy is linear much sooner, so beyond the training chains the local energy stands for it.
        """
        known = [(chain, _nominal_energy(model, chain)) for chain in self._ladder]
        fixed = [(chain, true) for chain, true in known if true is not None]
        if len(fixed) < 2:
            return np.empty((2, 0))
        return np.transpose([(len(chain), true - energy(chain)) for chain, true in fixed])

    def _drawn(self, model: AxialModel) -> list[Energies]:
        """New conformations, strained as the rows are, with their local energies.

        In a large basis the fits err most where they had no row, while the total energy is smooth and known.
        """
        ratios = np.concatenate([distances / chain.nominal for chain, distances, _ in self._rows], axis=None)
        random, drawn = np.random.default_rng(0), []
        for chain, count in self._draws:
            if _nominal_energy(model, chain) is not None:
                more = chain.nominal * random.choice(ratios, (count, len(chain) - 1))
                drawn.append(
                    (chain, more, np.array(local_energy(chain, model.energy_fit, more)["local_energy"]))
                )
        return drawn


def _nominal_energy(model: AxialModel, chain: Chain) -> float | None:
    return model.energy_fit.surface(chain).nominal_energy if serves(model.info, chain.sequence) else None


def _to_draw(rows: Sequence[Energies], ladder: Sequence[Chain]) -> list[tuple[Chain, int]]:
    """How many of each training chain, and of one longer, whose middle is as no row's was."""
    counts = [(chain, _DRAWN_FOR_EACH * len(distances)) for chain, distances, _ in rows]
    longest, count = max(counts, key=lambda pair: len(pair[0]))
    return counts + [(chain, min(count, _MOST_LONGER)) for chain in ladder if len(chain) > len(longest)][:1]


def _fitted(rows: Sequence[Energies], by_length: Floats, energy: Callable[[Chain], float]) -> EnergyFit:
    samples = []
    for chain, distances, energies in rows:
        lacking = energies - [energy(chain.at(row)) for row in distances] - at_length(by_length, len(chain))
        samples.append((chain, distances, lacking / ENERGY_UNIT))
    return EnergyFit.fit(samples)


def _ladder(trained: Sequence[Chain]) -> list[Chain]:
    """Regular nominal chains, from the shortest in training to some beyond the longest."""
    if len(lengths := {len(chain) for chain in trained}) < 2:
        return []
    family, period = trained[0].family, len(trained[0].family.repeat)
    repeats = range((min(lengths) - 2) // period, (max(lengths) - 2 + max(_BEYOND, period)) // period + 1)
    ladder = []
    for count in repeats:
        with suppress(InputError):
            ladder.append(Chain.build(family, family.monomers_in_caps + count * family.monomers_per_repeat))
    return ladder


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
