"""The one check of geometry: clashes, bonds and valences, in time linear in the number of atoms."""

from dataclasses import dataclass

import numpy as np

from polyrdm.errors import listed
from polyrdm.structure.atoms import Structure
from polyrdm.structure.elements import ELEMENTS, RADII, VALENCES
from polyrdm.structure.space import connected, lengths, pairs_within
from polyrdm.types import Floats, Ints

UNITS = {"nanometres": 10.0, "bohr": 0.529177}
"""In ångström."""
CLOSEST_APPROACH = 0.5
"""Ångström, for any two atoms: the shortest bond, H2's, is 0.74."""
# As shares of the sum of covalent radii. A triple bond is 0.8, and sampling may compress it by a third.
_SHORTEST_BOND, _CLOSEST_CONTACT, _LONGEST_MULTIPLE_BOND = 0.55, 0.9, 0.97
_LEAST, _MOST = np.array([(0, 0), *(VALENCES.get(symbol, (0, 0)) for symbol in ELEMENTS)]).T


@dataclass(frozen=True)
class Flaw:
    """What is wrong with some atoms. `frame` is the geometry in which it was found."""

    atoms: tuple[int, ...]
    message: str
    frame: int = 0


def find_flaw(structure: Structure) -> Flaw | None:
    """The first clash or impossible valence, with the unit that would explain it."""
    if (flaw := _find_flaw(structure)) is None:
        return None
    units = (
        unit
        for unit, length in UNITS.items()
        if not _find_flaw(rescaled := Structure(structure.elements, length * structure.positions))
        and len(rescaled.bonds)
    )
    return Flaw(flaw.atoms, flaw.message + unit_hint(next(units, None)))


def unit_hint(unit: str | None) -> str:
    return f". The numbers look like {unit}; give ångström" if unit else ""


def has_valences(numbers: Ints) -> bool:
    """Chains of hydrogen atoms are model systems, in which any bonding is meant."""
    return bool((_LEAST[numbers] > 0)[numbers > 1].any())


def find_clash(structure: Structure, frames: Floats) -> Flaw | None:
    """The first clash among `frames`, [frames, atoms, xyz] in ångström, of atoms bonded as in `structure`."""
    count, radii = frames.shape[1], RADII[structure.numbers]
    points = frames.copy()  # Set side by side, the frames share one search.
    points[..., 0] += (np.ptp(frames[..., 0]) + 10) * np.arange(len(frames))[:, None]
    points = points.reshape(-1, 3)
    pairs = _coincident(points)
    if not len(pairs):
        pairs = pairs_within(points, np.tile(_CLOSEST_CONTACT * radii, len(frames)))
        first, second = (pairs % count).T
        gaps, bonded = lengths(points, pairs), np.isin(first * count + second, structure.bonds @ [count, 1])
        least = np.maximum(_SHORTEST_BOND * (radii[first] + radii[second]), CLOSEST_APPROACH)
        pairs = pairs[~bonded | (gaps < least)]
    if not len(pairs):
        return None
    gaps = lengths(points, pairs)
    worst = np.lexsort((gaps, pairs[:, 0] // count))[0]
    frame, atoms = int(pairs[worst, 0] // count), tuple(sorted((pairs[worst] % count).tolist()))
    return Flaw(
        atoms, f"{' and '.join(map(structure.label, atoms))} overlap, {gaps[worst]:.2f} Å apart", frame
    )


def _coincident(points: Floats) -> Ints:
    """Pairs that share a small cell. Without this, a heap of atoms would take quadratic time to search."""
    cells = np.floor((points - points.min(axis=0)) / (CLOSEST_APPROACH / np.sqrt(3))).astype(np.int64)
    codes = cells @ [1, 2**21, 2**42]
    order = np.argsort(codes, kind="stable")
    (same,) = np.nonzero(np.diff(codes[order]) == 0)
    pairs = np.column_stack([order[same], order[same + 1]])
    return np.asarray(pairs[lengths(points, pairs) < CLOSEST_APPROACH])


def find_heap(structure: Structure) -> bool:
    return bool(len(_coincident(structure.positions)))


def _find_flaw(structure: Structure) -> Flaw | None:
    return find_clash(structure, structure.positions[None]) or _valence_flaw(structure)


def _valence_flaw(structure: Structure) -> Flaw | None:
    """Only what no Lewis structure could explain. Subtler open shells are left to the SCF."""
    numbers, bonds, count = structure.numbers, structure.bonds, len(structure.numbers)
    if not has_valences(numbers):
        return None
    atoms, partners = np.concatenate([bonds, bonds[:, ::-1]]).T
    degrees = np.bincount(atoms, minlength=count)
    molecules = connected(count, bonds)
    exempt = _LEAST[numbers] == 0
    judged = ~exempt & (np.bincount(atoms, exempt[partners], count) == 0)

    def bonding(atom: int) -> str:
        return f"{structure.label(atom)} is bonded to " + listed(
            map(structure.label, partners[atoms == atom])
        )

    # An oxygen may accept a proton, which an overall neutral molecule can afford elsewhere.
    for atom in np.flatnonzero(judged & (degrees > _MOST[numbers] + (numbers == 8)))[:1].tolist():
        return Flaw((atom,), f"{bonding(atom)}, which is beyond its valence: atoms clash there")
    for atom in np.flatnonzero(judged & (degrees == 0))[:1].tolist():
        gaps = np.linalg.norm(structure.positions - structure.positions[atom], axis=1)
        near = gaps.argsort()[1:2].tolist()
        where = "".join(
            f": the nearest, {structure.label(other)}, is {gaps[other]:.2f} Å away" for other in near
        )
        return Flaw((atom,), f"{structure.label(atom)} has no bond{where}")

    radii = RADII[numbers]
    short = np.tile(
        lengths(structure.positions, bonds) < _LONGEST_MULTIPLE_BOND * radii[bonds].sum(axis=1), 2
    )
    spare = np.bincount(atoms, short * (_MOST[numbers] - degrees).clip(0)[partners], count)
    diatomic = np.bincount(molecules)[molecules] == 2  # Such as CO, which obeys no valences.
    for atom in np.flatnonzero(judged & ~diatomic & (degrees + spare < _LEAST[numbers]))[:1].tolist():
        return Flaw(
            (atom,),
            f"{bonding(atom)} only, and no multiple bond makes up its valence of {_LEAST[numbers[atom]]}; "
            "a hydrogen or another atom is missing or misplaced",
        )
    odd = (np.bincount(molecules, numbers) % 2 == 1) & (np.bincount(molecules, exempt) == 0)
    for atom in np.flatnonzero(odd[molecules])[:1].tolist():
        return Flaw((atom,), f"the molecule of {structure.label(atom)} is a radical or an ion")
    return None
