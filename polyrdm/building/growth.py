"""A self-avoiding coil, grown unit by unit from the thermal conformations of each pair of neighbours."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import islice, pairwise, product

import numpy as np
from numpy.random import Generator
from rdkit import Chem, rdBase
from rdkit.Chem import rdDistGeom
from scipy.spatial.distance import cdist

from polyrdm.building.units import HEAD, TAIL, Unit, end_group, joined
from polyrdm.errors import CalculationError
from polyrdm.structure.force_field import BOLTZMANN, ForceField
from polyrdm.types import Floats

STIFFNESS = 4.0
"""kcal/mol/Å²: of atoms that come closer than their `soft_radii`."""
_EMBEDDED, _STARTS, _SAMPLES = 8, 4, 24
_CELL = 4.0
_MOST_TRIES = 200
"""For each unit, on average."""


def soft_radii(elements: Sequence[str]) -> Floats:
    return np.array([0.92 * Chem.GetPeriodicTable().GetRvdw(element) for element in elements])


def grown(units: Sequence[Unit], kelvin: float, random: Generator) -> Floats:
    """[atoms, xyz] in ångström. A unit that finds no room sends the chain back some way."""
    pairs = dict.fromkeys(pairwise(units))
    dyads = {pair: _dyad(*pair, kelvin, random) for pair in pairs}
    coil, failures = _Coil(units, dyads[units[0], units[1]][0]), 0.0
    for _ in range(_MOST_TRIES * len(units)):
        if (count := len(coil.frames)) == len(units):
            return coil.positions
        trials = coil.placed(dyads[units[count - 1], units[count]][1])
        overlaps = coil.overlaps(trials[:, :-3])
        if overlaps.min() < 1.5 + failures / 5:
            weights = np.exp((overlaps.min() - overlaps) / (BOLTZMANN * kelvin))
            coil.add(trials[random.choice(len(trials), p=weights / weights.sum())])
            failures = max(failures - 0.2, 0)
        else:
            failures += 1
            coil.shorten(min(1 + int(random.exponential(1 + failures / 4)), count - 1))
    raise CalculationError("the chain is too crowded to grow; try another seed, or a higher temperature")


class _Coil:
    """The units so far. A trial is a unit's atoms, and then the three points that place the next one."""

    def __init__(self, units: Sequence[Unit], first: Floats) -> None:
        self._starts = np.cumsum([0, *(len(unit.atoms) for unit in units)])
        self._radii = soft_radii([element for unit in units for element in unit.elements])
        # The bonds between two atoms are the later one's `_ahead` less the earlier one's `_behind`.
        heads = np.cumsum([0, *(unit.span for unit in units)])
        self._ahead, self._behind = (
            np.concatenate(
                [at + sign * u.depths.get(side, u.atoms) for at, u in zip(ends, units, strict=True)]
            )
            for ends, sign, side in ((heads[:-1] - 1, 1, HEAD), (heads[1:], -1, TAIL))
        )
        self.positions, self.frames = np.zeros((self._starts[-1], 3)), list[Floats]()
        self._cells = defaultdict[tuple[int, ...], set[int]](set)
        self.add(first)

    def placed(self, trials: Floats) -> Floats:
        return np.asarray(trials @ _axes(self.frames[-1]) + self.frames[-1][1])

    def overlaps(self, trials: Floats) -> Floats:
        """[trials] in kcal/mol, with the atoms that are over three bonds away."""
        own, points = self._atoms(len(self.frames)), trials.reshape(-1, 3)
        lows, highs = (
            np.floor(each / _CELL).astype(int) for each in (points.min(axis=0), points.max(axis=0))
        )
        cells = product(*map(range, lows - 1, highs + 2, strict=True))
        near = np.array([atom for cell in cells for atom in self._cells.get(cell, ())], int)
        room = (self._radii[own, None] + self._radii[near]) * (
            self._ahead[own, None] - self._behind[near] > 3
        )
        gaps = cdist(points, self.positions[near]).reshape(len(trials), *room.shape)
        return np.asarray(STIFFNESS * np.square((room - gaps).clip(0)).sum(axis=(1, 2)))

    def add(self, trial: Floats) -> None:
        self.positions[own := self._atoms(len(self.frames))] = trial[:-3]
        self.frames.append(trial[-3:])
        for atom in own:
            self._cell(atom).add(atom)

    def shorten(self, count: int) -> None:
        for _ in range(count):
            self.frames.pop()
            for atom in self._atoms(len(self.frames)):
                self._cell(atom).remove(atom)

    def _atoms(self, unit: int) -> np.ndarray:
        return np.arange(*self._starts[unit : unit + 2])

    def _cell(self, atom: int) -> set[int]:
        return self._cells[tuple(int(value // _CELL) for value in self.positions[atom].tolist())]


def _dyad(first: Unit, second: Unit, kelvin: float, random: Generator) -> tuple[Floats, Floats]:
    """A trial of the first unit, and [trials, points, xyz] of the second about the first's three points."""
    head, tail = ([end_group("*C", side)] * (side in u.stars) for side, u in ((HEAD, first), (TAIL, second)))
    mol = joined(units := [*head, first, second, *tail])
    with rdBase.BlockLogs():
        seed = int(random.integers(2**30))
        rdDistGeom.EmbedMultipleConfs(mol, _EMBEDDED, randomSeed=seed, useRandomCoords=True, maxAttempts=20)
    if not mol.GetNumConformers():
        raise CalculationError(f"RDKit finds no shape for {Chem.MolToSmiles(Chem.RemoveHs(mol))}")
    fields = [ForceField(mol, conformer.GetPositions()) for conformer in mol.GetConformers()]
    field, starts = fields[0], [field.relaxed() for field in fields]
    samples = np.array(
        [
            sample
            for start in sorted(starts, key=field.energy)[:_STARTS]
            for sample in islice(field.twisted(start, kelvin, 2, random), 4, 4 + _SAMPLES)
        ]
    )
    earlier, later = (_points(units, len(head) + step) for step in (0, 1))
    about = [(sample[later] - sample[earlier[-2]]) @ _axes(sample[earlier[-3:]]).T for sample in samples]
    return samples[0, earlier], np.array(about)


def _points(units: Sequence[Unit], number: int) -> list[int]:
    """In the joined units: one's atoms, then the atom before its tail, its tail and the next one's head."""
    starts, unit = np.cumsum([0, *(len(unit.atoms) for unit in units)]).tolist(), units[number]
    own = list(range(*starts[number : number + 2]))
    if TAIL not in unit.stars:
        return own + own[:1] * 3
    # By the backbone, since an embedding may swap two like substituents.
    from_head = unit.depths.get(HEAD, -np.array([len(name) + (name != "H") for name in unit.elements]))
    before = own[np.lexsort((from_head, unit.depths[TAIL] != 2))[0]]
    if HEAD in unit.stars and unit.span == 1:
        before = starts[number - 1] + units[number - 1].joints[TAIL]
    return [*own, before, own[unit.joints[TAIL]], starts[number + 1] + units[number + 1].joints[HEAD]]


def _axes(points: Floats) -> Floats:
    """[axes, xyz]: along the bond from the second point to the third, and towards the first.

    If they lie in a line, any direction will do for that.
    """
    along = points[2] - points[1]
    normal = np.cross(along, points[0] - points[1] + [1e-6, 2e-6, 3e-6])
    axes = np.array([along, np.cross(normal, along), normal])
    return np.asarray(axes / np.linalg.norm(axes, axis=1, keepdims=True))
