"""A Gaussian cube of the electron density, the electrostatic potential or an orbital.

The density sums to the electron count. No even grid resolves a core, and would miss by up to an electron an
atom, so the eight points around each nucleus are scaled to hold the right charge. All others are exact.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path

import numpy as np
from pyscf import dft, gto
from pyscf.data.nist import BOHR

from polyrdm.cost import Cost
from polyrdm.downloads.selection import Selection
from polyrdm.errors import InputError
from polyrdm.level.molecule import molecule
from polyrdm.level.overlap import windows
from polyrdm.properties.whole import canonical_orbitals
from polyrdm.requests import FileOptions
from polyrdm.result import Result
from polyrdm.structure import Structure
from polyrdm.types import Floats, Ints

SPACING = 0.25
"""Bohr, as are all lengths here."""
MAX_POINTS = 10**7

_MARGIN, _REACH = 5.0, 12.0
_MOST_ORBITALS, _MOST_TERMS = 10_000, 2e9
_NEGLIGIBLE = 1e-7
_CORE_RADIUS = 1.0
_CORE_STEPS = 7
_BOX = 16
_ORBITAL = re.compile(r"(homo|lumo)?([-+ ]?\d{1,6})?")


def needs_whole(options: FileOptions) -> bool:
    return options.region is None or options.of not in ("density", "potential")


def cost(structure: Structure, options: FileOptions) -> Cost:
    """Raises `InputError` if the grid is too large."""
    points = int(_grid(structure, options)[2].prod())
    terms = points * len(structure.numbers) * (options.of == "potential")
    if terms > _MOST_TERMS:
        raise InputError("region", f"its points times the atoms exceed {_MOST_TERMS:.0e}; give a smaller one")
    if options.of not in ("density", "potential") and not _ORBITAL.fullmatch(options.of):
        raise InputError("of", "give density, potential, or an orbital such as homo, lumo+1 or 12")
    return Cost(0.3 + 3e-6 * points + 3e-8 * terms, disk_bytes=14 * points)


def write(selection: Selection, path: Path) -> None:
    options, file, row = selection.options, selection.file, selection.rows[0]
    result = (
        selection.result()
        if needs_whole(options)
        else Result(file.frames[row], file.level, file.tensor("rdm1", row))
    )
    mol, (origin, spacing, shape) = result.molecule(), _grid(result.structure, options)
    points = np.moveaxis(np.indices(shape.tolist(), float), 0, -1)
    points *= spacing
    points += origin
    if options.of == "density":
        title, values = "Electron density in electrons per cubic bohr", _density(result, points)
    elif options.of == "potential":
        title, values = "Electrostatic potential in hartree per unit charge", _potential(result, points)
    else:
        title, values = _orbital(result, options.of, points)
    # A cube's numbers have room for two digits of exponent.
    values[abs(values) < 1e-99] = 0
    atoms = zip(result.structure.numbers, mol.atom_charges(), mol.atom_coords(), strict=True)
    header = [(mol.natm, *origin), *np.column_stack([shape, spacing * np.eye(3)])]
    header += [(number, charge, *xyz) for number, charge, xyz in atoms]
    run = "".join("%13.5E" * len(line) + "\n" for line in np.split(values[0, 0], range(6, shape[2], 6)))
    with path.open("w") as text:
        text.write(f"{title}\n{result.structure.name}, {result.level}\n")
        for count, *numbers in header:
            text.write(f"{count:5.0f}" + "".join(f" {number:11.6f}" for number in numbers) + "\n")
        text.writelines(run % tuple(line.tolist()) for line in values.reshape(-1, shape[2]))


def _grid(structure: Structure, options: FileOptions) -> tuple[Floats, float, Ints]:
    """Its origin [xyz], its spacing, and its points along each axis."""
    spacing = SPACING * (2 if options.of == "potential" else 1)
    origin, corner = _corners(structure.positions / BOHR, options.region)
    shape = np.ceil((corner - origin) / spacing).astype(int) + 1
    if np.prod(shape, dtype=float) > MAX_POINTS:
        reason = f"the cube would exceed the limit of {MAX_POINTS} points; give a region, or molden or npz"
        raise InputError("format", reason)
    return origin, spacing, shape


def _corners(nuclei: Floats, region: str | None) -> tuple[Floats, Floats]:
    if region is None:
        return np.round(nuclei.min(axis=0) - _MARGIN, 2), nuclei.max(axis=0) + _MARGIN
    with suppress(ValueError):
        low, high = np.array(region.split(","), float).reshape(2, 3) / BOHR
        if (low < high).all() and abs(np.array([low, high])).max() < 1e6:
            return np.round(low, 2), high
    raise InputError("region", "give six numbers with commas: x,y,z of the lowest corner, and of the highest")


def _boxes(shape: tuple[int, ...]) -> Iterator[tuple[slice, ...]]:
    for corner in product(*(range(0, size, _BOX) for size in shape)):
        yield tuple(slice(start, start + _BOX) for start in corner)


def _density(result: Result, points: Floats) -> Floats:
    """Only the blocks that reach the grid are made dense."""
    structure, origin, values = result.structure, points[0, 0, 0], np.zeros(points.shape[:-1])
    nuclei, firsts = structure.positions / BOHR, structure.first_atoms
    gaps = np.linalg.norm(nuclei - nuclei.clip(origin, points[-1, -1, -1]), axis=1)
    reaches = np.minimum.reduceat(gaps, firsts[:-1]) < _REACH
    if not reaches.any():
        return values
    mol = molecule(structure.part(np.flatnonzero(reaches.repeat(np.diff(firsts)))), result.level)
    if mol.nao > _MOST_ORBITALS:
        raise InputError(
            "region", f"{mol.nao} orbitals reach it, and the limit is {_MOST_ORBITALS}; give a smaller one"
        )
    rdm1 = result.rdm1.among(np.flatnonzero(reaches))
    for box in _boxes(values.shape):
        values[box] = density(mol, rdm1, points[box])
    for nucleus in mol.atom_coords():
        cell = ((nucleus - origin) // SPACING).astype(int)
        if (cell + 1 < _CORE_STEPS).any() or (cell + _CORE_STEPS >= values.shape).any():
            continue
        near, corners = (
            tuple(slice(i + 1 - steps, i + 1 + steps) for i in cell) for steps in (_CORE_STEPS, 1)
        )
        summed = np.vdot(values[near], _core_weight(points[near] - nucleus)) * SPACING**3
        held = np.vdot(values[corners], _core_weight(points[corners] - nucleus)) * SPACING**3
        values[corners] *= 1 + (_core_charge(mol, rdm1, nucleus) - summed) / held
    return values


def _potential(result: Result, points: Floats) -> Floats:
    from polyrdm.integrals.electrostatics import potential, shares  # Other cubes are spared Numba.
    from polyrdm.integrals.primitives import primitives

    basis, values = primitives(result.structure, result.level), np.zeros(points.shape[:-1])
    for window in windows(result.structure, result.level):
        own = shares(basis, window, result.rdm1.among(window.blocks))
        values += np.hstack(
            [potential(own, part) for part in np.array_split(points.reshape(-1, 3), values.size // 10**5 + 1)]
        ).reshape(values.shape)
    return values


def _orbital(result: Result, name: str, points: Floats) -> tuple[str, Floats]:
    match = _ORBITAL.fullmatch(name)
    assert match
    if result.fock is None:
        raise InputError("of", "only a DFT or HF reference, or a flexible model's single frame, has orbitals")
    mol, (energies, _, orbitals) = result.molecule(), canonical_orbitals(result)
    # A query turns a plus into a space, which int() skips.
    number = {"homo": mol.nelectron // 2 - 1, "lumo": mol.nelectron // 2, None: 0}[match[1]] + int(
        match[2] or 0
    )
    if not 0 <= number < len(energies):
        raise InputError("of", f"there is no orbital {number}; they run from 0 to {len(energies) - 1}")
    values = np.empty(points.shape[:-1])
    for box in _boxes(values.shape):
        functions, used = _functions(mol, points[box])
        values[box] = functions @ orbitals[used, number]
    return f"Orbital {number}, at {energies[number]:.6f} hartree", values


def density(mol: gto.Mole, rdm1: Floats, points: Floats) -> Floats:
    """At `points` [..., xyz], which should lie close together."""
    values, used = _functions(mol, points)
    flat = values.reshape(points.size // 3, used.sum())
    return np.asarray(np.einsum("gp,gp->g", flat @ rdm1[np.ix_(used, used)], flat)).reshape(points.shape[:-1])


def _functions(mol: gto.Mole, points: Floats) -> tuple[Floats, np.ndarray]:
    """The values [..., functions] of those that reach the points, and which they are, [m]."""
    flat, centres = points.reshape(-1, 3), mol.atom_coords()[mol._bas[:, gto.ATOM_OF]]
    reach = np.sqrt(-np.log(_NEGLIGIBLE) / mol._env[mol._bas[:, gto.PTR_EXP] + mol._bas[:, gto.NPRIM_OF] - 1])
    shells = np.linalg.norm(centres - centres.clip(flat.min(axis=0), flat.max(axis=0)), axis=1) < reach
    near, used = mol.copy(deep=False), shells.repeat(np.diff(mol.ao_loc))
    near._bas = mol._bas[shells]
    values = near.eval_gto("GTOval", flat) if shells.any() else np.empty((len(flat), 0))
    return values.reshape(*points.shape[:-1], used.sum()), used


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
