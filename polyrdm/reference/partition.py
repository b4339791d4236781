"""How the weights of PySCF's grid change as the atoms move.

A point belongs to an atom and moves with it. Its weight is that atom's share of Becke's cells there.
"""

import numpy as np
from pyscf import dft, gto

from polyrdm.sparse.compiled import compiled, inner
from polyrdm.types import Floats, Ints


class Partition:
    def __init__(self, grid: dft.Grids) -> None:
        self._grid, self._atoms = grid, grid.mol.atom_coords()
        self._inverse = 1 / (gto.inter_distance(grid.mol) + np.eye(grid.mol.natm))
        self._shifts = grid.radii_adjust(grid.mol, grid.atomic_radii)(
            *np.indices(self._inverse.shape), 0.0 * self._inverse
        )

    def gradient(self, points: Ints, energies: Floats) -> Floats:
        """[atoms, xyz] of a sum over some points. `energies` are its terms, weights and all."""
        atoms, owners = self._atoms, self._grid.atm_idx[points].astype(int)
        steps = atoms[:, :, None] - self._grid.coords[points].T
        distances = np.sqrt(np.einsum("axg,axg->ag", steps, steps))
        radial, between = np.zeros_like(distances), np.zeros_like(self._inverse)
        _add_slopes(
            radial, between, np.ones_like(distances), distances, self._inverse, self._shifts, owners, energies
        )
        steps *= (radial / distances)[:, None]
        found = steps.sum(axis=2) + np.einsum("ab,abx->ax", between + between.T, atoms[:, None] - atoms)
        np.subtract.at(found, owners, steps.sum(axis=0).T)
        return np.asarray(found)


@compiled
def _add_slopes(
    radial: Floats,
    between: Floats,
    cells: Floats,
    distances: Floats,
    inverse: Floats,
    shifts: Floats,
    owners: Ints,
    energies: Floats,
) -> None:
    """The derivatives by `distances` [atoms, points], and by those `between` atoms, over those.

    `cells` starts as ones.
    """
    count, points = distances.shape
    for i in range(count):
        for j in range(i):
            for g in range(points):
                share = _step((distances[i, g] - distances[j, g]) * inverse[i, j], shifts[i, j])[0]
                cells[i, g] *= share
                cells[j, g] *= 1 - share
    for g in range(points):
        total = 0.0
        for i in range(count):
            total += cells[i, g]
        for i in range(count):
            cells[i, g] = energies[g] * ((i == owners[g]) - cells[i, g] / total)
    for i in range(count):
        for j in range(i):
            total, scale, shift = 0.0, inverse[i, j], shifts[i, j]
            for g in range(points):
                place = (distances[i, g] - distances[j, g]) * scale
                share, slope = _step(place, shift)
                slope *= (
                    scale
                    * (cells[i, g] * (1 - share) - cells[j, g] * share)
                    / max(share * (1 - share), 1e-14)
                )
                radial[i, g] += slope
                radial[j, g] -= slope
                total += slope * place
            between[i, j] = -total * scale


@inner
def _step(place: float, shift: float) -> tuple[float, float]:
    """Becke's step from 1 to 0 as `place` goes from -1 to 1, and its slope."""
    value, slope = place + shift * (1 - place * place), 1 - 2 * shift * place
    for _ in range(3):
        value, slope = value * (1.5 - 0.5 * value * value), slope * 1.5 * (1 - value * value)
    return (1 - value) / 2, -slope / 2
