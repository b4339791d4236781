"""Chains to and from XYZ files, in ångström."""

from collections.abc import Iterable, Sequence
from math import dist
from statistics import median
from typing import NamedTuple

import numpy as np

from polyrdm.chain import Chain
from polyrdm.errors import InputError
from polyrdm.family import Family
from polyrdm.structure import Structure
from polyrdm.structure.xyz_frames import Atom, xyz_frames

TOLERANCE = 0.002
"""Ångström that an atom may lie from its place in a rigid block. Three decimals are enough."""

_Point = tuple[float, ...]


class _Misfit(InputError):
    """The likeliest reading has the most atoms `fitted`, or the least `share` of a block wrong."""

    def __init__(self, atom: Atom, fitted: int, reason: str, share: float = 1) -> None:
        super().__init__(f"line {atom.line}", f"atom {atom.number} ({atom.element}) does not fit: {reason}")
        self.fitted, self.share = fitted, share


class _Placement(NamedTuple):
    name: str
    origin: _Point
    misfit: _Misfit | None


def write_xyz(structure: Structure) -> str:
    """The atoms in the order of the matrices. The comment is in the style of extended XYZ."""
    rows = zip(structure.elements, structure.positions.tolist(), strict=True)
    atoms = [f"{element:2} {x:14.8f} {y:14.8f} {z:17.8f}\n" for element, (x, y, z) in rows]
    blocks = f"family={structure.family.name} blocks={len(structure)}" if isinstance(structure, Chain) else ""
    return f"{len(atoms)}\n{blocks}\n{''.join(atoms)}"


def read_xyz(text: str, families: Sequence[Family]) -> list[Chain]:
    """One chain for each frame, all of one sequence of one of `families`.

    The atoms come block by block, as the family lists them. The chain may be shifted, but not turned.
    """
    chains: list[Chain] = []
    for atoms, _ in xyz_frames(text):
        chains.append(_recognised(atoms, [chains[0].family] if chains else families))
        if chains[-1].sequence != chains[0].sequence:
            raise InputError(f"line {atoms[0].line}", "this frame is another sequence; give it its own file")
    if not chains:
        raise InputError("file", "it is empty; give an atom count, a comment line, then one line an atom")
    return chains


def _recognised(atoms: list[Atom], families: Iterable[Family]) -> Chain:
    misfits = []
    for family in families:
        try:
            return _chain(atoms, family)
        except _Misfit as misfit:
            misfits.append(misfit)
    likeliest = max(misfits, key=lambda misfit: misfit.fitted)
    raise InputError(likeliest.field, likeliest.message)


def _chain(atoms: list[Atom], family: Family) -> Chain:
    options, _ = family.caps
    placed: list[_Placement] = []
    tried: list[_Placement] = []
    done = 0
    while done < len(atoms):
        if not options:
            raise _Misfit(atoms[done], done, f"the {family.name} chain has ended with {placed[-1].name}")
        axis = placed[0].origin[:2] if placed else ()
        earlier, tried = tried, [_placement(atoms, done, family, name, axis) for name in options]
        if not (fitting := [found for found in tried if not found.misfit]):
            # A cap with an atom out of place may have passed for the smaller block that it begins with.
            raise min((found.misfit for found in tried + earlier if found.misfit), key=lambda m: m.share)
        placed.append(max(fitting, key=lambda found: len(family.blocks[found.name])))
        done += len(family.blocks[placed[-1].name])
        options = [right for left, right in family.joins if left == placed[-1].name]
    planes = [found.origin[2] for found in placed]
    return Chain.build(family, [found.name for found in placed], np.diff(planes).round(8))


def _placement(atoms: list[Atom], done: int, family: Family, name: str, axis: _Point) -> _Placement:
    """How the atoms after the first `done` fit a block. `axis` is the chain's x and y, once known."""
    block = family.blocks[name]
    pairs = list(zip(atoms[done : done + len(block)], block, strict=False))
    shifts = [[a - b for a, b in zip(atom.position, place, strict=True)] for atom, (_, *place) in pairs]
    # The median is not dragged along by the one atom that is out of place.
    origin = (*axis, *map(median, list(zip(*shifts, strict=True))[len(axis) :]))
    wrong = [
        (atom, element, [a + b for a, b in zip(place, origin, strict=True)])
        for (atom, (element, *place)), shift in zip(pairs, shifts, strict=True)
        if atom.element != element or not dist(shift, origin) <= TOLERANCE
    ]
    if not wrong and len(pairs) == len(block):
        return _Placement(name, origin, None)
    atom, reason = atoms[-1], f"the file ends with it, inside {family.name}'s {name}"
    if wrong:
        atom, element, (x, y, z) = wrong[0]
        reason = (
            f"{family.name}'s {name} has {element} at ({x:.3f}, {y:.3f}, {z:.3f}) Å here; blocks are "
            "rigid, and come along z in the family's own orientation and atom order"
        )
    return _Placement(
        name, origin, _Misfit(atom, done + len(pairs) - len(wrong), reason, len(wrong) / len(pairs))
    )
