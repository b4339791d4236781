"""The electric field at each atom, in a classical picture: charges set by the bonds, and the dipoles they
induce.

It is only a feature. From it the model learns how the electrons answer to distant polar groups.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from pyscf.data.nist import BOHR

from polyrdm.flexible.pairs import atom_types
from polyrdm.sparse.compiled import compiled
from polyrdm.structure import Structure
from polyrdm.structure.elements import RADII
from polyrdm.types import Floats

_SMEARING = 1.9
"""Ångström. Nearer than this an atom's field fades, and the other features take over."""
_STEPS, _DAMPING = 8, 0.7


def _polarised(structure: Structure, charges: Floats) -> tuple[Floats, Floats]:
    """The fields in e/Å² and the induced dipoles in e Å, each [xyz, atoms], and linear in the charges."""
    positions = np.ascontiguousarray((structure.positions - structure.positions.mean(axis=0)).T, np.float32)
    polarisabilities = np.maximum(2.6 * RADII[structure.numbers] ** 3, 0.33)
    dipoles = np.zeros_like(positions)
    for _ in range(_STEPS):
        fields = _fields(positions, charges.astype(np.float32), dipoles)
        dipoles += _DAMPING * (polarisabilities * fields - dipoles)
    return fields.astype(float), dipoles.astype(float)


@compiled
def _fields(positions: np.ndarray, charges: np.ndarray, dipoles: np.ndarray) -> np.ndarray:
    """Of every atom on every other, so all in single precision."""
    fields, (zero, one, three, core) = np.empty_like(positions), np.array([0, 1, 3, _SMEARING**6], np.float32)
    for a in range(len(charges)):
        ex = ey = ez = zero
        for b in range(len(charges)):
            x, y, z = (
                positions[0, a] - positions[0, b],
                positions[1, a] - positions[1, b],
                positions[2, a] - positions[2, b],
            )
            square = x * x + y * y + z * z
            inverse = (one if a != b else zero) / np.sqrt(square * square * square + core)
            along = x * dipoles[0, b] + y * dipoles[1, b] + z * dipoles[2, b]
            radial = inverse * (charges[b] + three * along * (square * inverse) * (square * inverse))
            ex += radial * x - inverse * dipoles[0, b]
            ey += radial * y - inverse * dipoles[1, b]
            ez += radial * z - inverse * dipoles[2, b]
        fields[0, a], fields[1, a], fields[2, a] = ex, ey, ez
    return fields


def fields_at(structure: Structure, moved: Mapping[str, float]) -> Floats:
    """[xyz, atoms], given the charge that each kind of bond moves."""
    charges = (moved.get(name, 0) * pattern for name, pattern in _patterns(structure).items())
    return _polarised(structure, sum(charges, np.zeros(len(structure.numbers))))[0]


def fitted_charges(samples: Sequence[tuple[Structure, tuple[Floats, Floats]]]) -> dict[str, float]:
    """What each kind of bond moves, from points outside [points, xyz] in bohr and an electron's energy
    there."""
    names = sorted({name for structure, _ in samples for name in _patterns(structure)})
    gram, moments = 1e-4 * np.eye(len(names)), np.zeros(len(names))
    for structure, (points, energies) in samples:
        steps = BOHR * points[:, None] - structure.positions
        inverse, rows = 1 / np.linalg.norm(steps, axis=2), np.zeros((len(names), len(points)))
        for name, pattern in _patterns(structure).items():
            dipoles = _polarised(structure, pattern)[1]
            rows[names.index(name)] = inverse @ pattern + np.einsum(
                "pax,xa,pa->p", steps, dipoles, inverse**3
            )
        gram, moments = gram + rows @ rows.T, moments - rows @ energies / BOHR
    return dict(zip(names, np.linalg.solve(gram, moments).tolist(), strict=True))


def _patterns(structure: Structure) -> dict[str, Floats]:
    """For each kind of bond between unlike types, the charges [atoms] if each moved one to its first type."""
    types, found = atom_types(structure), defaultdict[str, Floats](lambda: np.zeros(len(structure.numbers)))
    for bond in structure.bonds.tolist():
        a, b = sorted(bond, key=types.__getitem__)
        if types[a] != types[b]:
            pattern = found[f"{types[a]}-{types[b]}"]
            pattern[a] += 1
            pattern[b] -= 1
    return found
