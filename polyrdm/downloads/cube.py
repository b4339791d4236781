"""A Gaussian cube of the electron density, whose sum is the electron count.

No even grid resolves a core: summed as they stand, its values miss the count by up to an electron an atom.
The eight points around each nucleus are therefore scaled to hold the right charge. All others are exact.
"""

from itertools import product
from pathlib import Path

import numpy as np
from pyscf import dft, gto

from polyrdm.downloads.selection import Selection
from polyrdm.errors import InputError
from polyrdm.types import Floats

SPACING = 0.25
"""Bohr, as are all lengths here."""
MAX_POINTS = 10**7

_MARGIN = 5.0
_NEGLIGIBLE = 1e-7
_CORE_RADIUS = 1.0
_CORE_STEPS = 7
_BOX = 16


def write(selection: Selection, path: Path) -> None:
    result = selection.result("cube")
    mol, rdm1 = result.molecule(), result.rdm1.dense()
    origin = np.round(mol.atom_coords().min(axis=0) - _MARGIN, 2)
    shape = np.ceil((mol.atom_coords().max(axis=0) + _MARGIN - origin) / SPACING).astype(int) + 1
    if shape.prod() > MAX_POINTS:
        raise InputError(
            "format", f"the cube would exceed the limit of {MAX_POINTS} points; give molden or npz"
        )
    points = origin + SPACING * np.moveaxis(np.indices(shape), 0, -1)
    values = np.empty(shape)
    for corner in product(*(range(0, size, _BOX) for size in shape)):
        box = tuple(slice(start, start + _BOX) for start in corner)
        values[box] = density(mol, rdm1, points[box])
    for nucleus in mol.atom_coords():
        cell = ((nucleus - origin) // SPACING).astype(int)
        near, corners = (
            tuple(slice(i + 1 - steps, i + 1 + steps) for i in cell) for steps in (_CORE_STEPS, 1)
        )
        summed = np.vdot(values[near], _core_weight(points[near] - nucleus)) * SPACING**3
        held = np.vdot(values[corners], _core_weight(points[corners] - nucleus)) * SPACING**3
        values[corners] *= 1 + (_core_charge(mol, rdm1, nucleus) - summed) / held
    # A cube's numbers have room for two digits of exponent.
    values[abs(values) < 1e-99] = 0
    atoms = zip(result.structure.numbers, mol.atom_charges(), mol.atom_coords(), strict=True)
    header = [(mol.natm, *origin), *np.column_stack([shape, SPACING * np.eye(3)])]
    header += [(number, charge, *xyz) for number, charge, xyz in atoms]
    run = "".join("%13.5E" * len(line) + "\n" for line in np.split(values[0, 0], range(6, shape[2], 6)))
    with path.open("w") as file:
        file.write(f"Electron density in electrons per cubic bohr\n{result.structure.name}, {result.level}\n")
        for count, *numbers in header:
            file.write(f"{count:5.0f}" + "".join(f" {number:11.6f}" for number in numbers) + "\n")
        file.writelines(run % tuple(row) for row in values.reshape(-1, shape[2]).tolist())


def density(mol: gto.Mole, rdm1: Floats, points: Floats) -> Floats:
    """At `points` [..., xyz], which should lie close together: only shells that reach them are used."""
    flat, centres, near = (
        points.reshape(-1, 3),
        mol.atom_coords()[mol._bas[:, gto.ATOM_OF]],
        mol.copy(deep=False),
    )
    reach = np.sqrt(-np.log(_NEGLIGIBLE) / mol._env[mol._bas[:, gto.PTR_EXP] + mol._bas[:, gto.NPRIM_OF] - 1])
    shells = np.linalg.norm(centres - centres.clip(flat.min(axis=0), flat.max(axis=0)), axis=1) < reach
    if not shells.any():
        return np.zeros(points.shape[:-1])
    near._bas, orbitals = mol._bas[shells], shells.repeat(np.diff(mol.ao_loc))
    values = near.eval_gto("GTOval", flat)
    return np.asarray(np.einsum("gp,gp->g", values @ rdm1[np.ix_(orbitals, orbitals)], values)).reshape(
        points.shape[:-1]
    )


def _core_weight(offsets: Floats) -> Floats:
    """Flat at the nucleus, so that the density outside this weight is smooth enough for the grid."""
    return np.asarray(np.exp(-((np.linalg.norm(offsets, axis=-1) / _CORE_RADIUS) ** 6)))


def _core_charge(mol: gto.Mole, rdm1: Floats, nucleus: Floats) -> float:
    """The integral of the density times the core weight, on a spherical grid."""
    radii, steps = dft.radi.gauss_chebyshev(100)
    inside = radii < _CORE_STEPS * SPACING
    sphere = dft.LebedevGrid.MakeAngularGrid(50)
    offsets = radii[inside, None, None] * sphere[:, :3]
    weights = np.outer(4 * np.pi * (radii**2 * steps)[inside], sphere[:, 3]) * _core_weight(offsets)
    return float(np.vdot(weights, density(mol, rdm1, nucleus + offsets)))
