"""What a correlated model's cumulant lacks, in energy and in squares, as measured in training.

An energy is of first order in the cumulant's error, so blocks that are dropped or poorly fitted take some
with them. That is fitted as the local energy is, and given back by a small change of the blocks (aa|aa).
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from math import hypot

import h5py
import numpy as np

from polyrdm.axial.energy.model import EnergyFit, LocalEnergy
from polyrdm.axial.info import AxialInfo
from polyrdm.chain import Chain
from polyrdm.errors import InputError
from polyrdm.family import Family
from polyrdm.level import Level
from polyrdm.level.molecule import molecule
from polyrdm.sparse import Layout
from polyrdm.types import Floats

ENERGY_UNIT = 0.01
"""Hartree. In this unit the missing energy is of the size for which the local energy's prior was made."""


@dataclass(frozen=True, eq=False)
class Calibration:
    """`missing` is the fit of that energy, or None if the model does not give it back.

    It adds to `by_length`, [2, any]: some numbers of blocks, and what a nominal chain of each lacks.
    `squares` [3] are the cumulant's squared errors, for each of the things that `counted` counts.
    """

    missing: EnergyFit | None
    by_length: Floats
    squares: Floats

    def energy(self, info: AxialInfo, chain: Chain) -> tuple[float, float]:
        """What a purified cumulant lacks, and the expected error of that, in hartree."""
        assert self.missing is not None
        fit, trained, strain, error = LocalEnergy(self.missing, info), info.example(), 0.0, 0.0
        with suppress(InputError):
            surface = fit.surface(chain)
            strain, error = surface(chain.distances)[0], surface.error(chain.distances)
            if surface.nominal_energy is not None:
                fitted = ENERGY_UNIT * (surface.nominal_energy + strain)
                return at_length(self.by_length, len(chain)) + fitted, ENERGY_UNIT * error
        # One length cannot tell misfit, which costs all blocks alike, from truncation, which spares some.
        now, then = counted(info, chain)[:2], counted(info, trained)[:2]
        guesses = (fit.surface(trained).nominal_energy or 0.0) * now[then > 0] / then[then > 0]
        fitted = ENERGY_UNIT * float(guesses.mean() + strain)
        return at_length(self.by_length, len(chain)) + fitted, ENERGY_UNIT * hypot(error, np.ptp(guesses))

    def save(self, group: h5py.Group) -> None:
        group.update(by_length=self.by_length, squares=self.squares)
        if self.missing:
            self.missing.save(group.create_group("missing"))

    @classmethod
    def load(cls, group: h5py.Group) -> Calibration:
        missing = EnergyFit.load(group["missing"]) if "missing" in group else None
        return cls(missing, group["by_length"][:], group["squares"][:])


def at_length(by_length: Floats, blocks: int) -> float:
    """Straight lines join the entries, and the last goes on."""
    if not by_length.size:
        return 0.0
    lengths, energies = by_length
    slope = (energies[-1] - energies[-2]) / (lengths[-1] - lengths[-2])
    return float(np.interp(blocks, lengths, energies) + slope * max(blocks - lengths[-1], 0))


def counted(info: AxialInfo, chain: Chain) -> Floats:
    """[3]: its building blocks, their pairs just out of the cumulant's range, and all pairs out of it."""
    beyond = max(len(chain) - (info.settings.cumulant_r_q or 0) - 1, 0)
    return np.array([len(chain), beyond, beyond * (beyond + 1) / 2])


class Carriers:
    """The change w[pq] w[rs] of each block (aa|aa) that adds an energy to a chain's cumulant.

    A rigid block's own integrals never vary, so the energy is exact. No w overlaps S, so the sum rules hold.
    """

    def __init__(self, chain: Chain, level: Level) -> None:
        self._carriers = [_carrier(chain.family, level, name) for name in chain.sequence]
        self.strength = sum(repulsion for repulsion, _ in self._carriers) / 2

    def products(self, layout: Layout, energy: float) -> Iterator[tuple[int, Floats, Floats]]:
        for number in np.flatnonzero(np.ptp(layout.places, axis=1) == 0).tolist():
            _, density = self._carriers[layout.places[number, 0]]
            yield number, energy / self.strength * density[:, None], density[None]


@cache
def _carrier(family: Family, level: Level, name: str) -> tuple[float, Floats]:
    """The neutral density w [pq] of unit length that repels itself most, and so changes the least."""
    mol = molecule(Chain(family, (name,), np.empty(0)), level)
    charge = mol.intor("int1e_ovlp").ravel()
    neutral = np.eye(len(charge)) - np.outer(charge, charge) / (charge @ charge)
    repulsions, densities = np.linalg.eigh(neutral @ mol.intor("int2e").reshape(neutral.shape) @ neutral)
    return float(repulsions[-1]), neutral @ densities[:, -1]
