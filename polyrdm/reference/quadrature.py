"""The exchange-correlation integral on PySCF's grid, by dense products over the orbitals near each batch."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from pyscf import dft, gto
from pyscf.gto.eval_gto import make_screen_index

from polyrdm.structure.space import compact_groups
from polyrdm.types import Floats, Ints

ORBITAL_CUTOFF = 1e-8
"""An orbital is left out of a batch of points on which it stays below this."""
_WEIGHT_CUTOFF = 1e-16
_BATCH_POINTS = 800
_DIFFERENTIATED = (1, 4, 5, 6), (2, 5, 7, 8), (3, 6, 8, 9)
"""By x, y and z, where PySCF keeps the derivatives of an orbital and of its gradient."""


@dataclass(frozen=True)
class _Batch:
    """`values` is [1, 4 or 10, orbitals, points]: the listed `orbitals`, then their derivatives."""

    points: Ints
    orbitals: Ints
    values: Floats


class Quadrature:
    """A functional's semilocal part on one grid. With `keep`, orbital values are computed only once."""

    def __init__(self, mol: gto.Mole, functional: str, grid_level: int, keep: bool = False) -> None:
        self._mol, self._functional = mol, functional
        self._kind = dft.libxc.xc_type(functional)
        self._grid = dft.Grids(mol).set(level=grid_level).build(sort_grids=False)
        self._points = list(
            compact_groups(
                self._grid.coords, _BATCH_POINTS, np.flatnonzero(abs(self._grid.weights) > _WEIGHT_CUTOFF)
            )
        )
        self._kept = list(self._evaluate()) if keep else None

    def potential(self, rdm1: Floats) -> tuple[float, Floats]:
        """The energy, and its derivative by D."""
        energy, half = 0.0, np.zeros_like(rdm1)
        for batch in self._batches():
            shares, slopes = self._integrand(batch, rdm1)
            values = batch.values
            slopes[0] /= 2
            block = values[0] @ np.einsum("xg,xpg->pg", slopes[:4], values).T
            if self._kind == "MGGA":
                block += sum(gradient @ (gradient * slopes[4] / 4).T for gradient in values[1:])
            half[np.ix_(batch.orbitals, batch.orbitals)] += block
            energy += shares.sum()
        return float(energy), half + half.T

    def gradient(self, rdm1: Floats) -> Floats:
        """The energy's derivative by the nuclei, [atoms, xyz] in hartree/bohr. The grid moves with them."""
        from polyrdm.reference.partition import Partition  # Only this needs Numba, which is slow to import.

        mol, partition, count = self._mol, Partition(self._grid), 1 if self._kind == "LDA" else 4
        atoms, found = (
            np.arange(mol.natm).repeat(np.diff(mol.aoslice_by_atom()[:, 2:]).ravel()),
            np.zeros((mol.natm, 3)),
        )
        for batch in self._evaluate(more=1):
            shares, slopes = self._integrand(batch, rdm1)
            local, values = rdm1[np.ix_(batch.orbitals, batch.orbitals)], batch.values
            # The energy's derivatives by each orbital's value and gradient at each point.
            pulls = 2 * slopes[:count, None] * (local @ values[0])
            pulls[0] = 2 * local @ np.einsum("xg,xpg->pg", slopes[:count], values[:count])
            if self._kind == "MGGA":
                pulls[1:] += slopes[4] * (local @ values[1:4])
            for axis, rows in enumerate(_DIFFERENTIATED):
                terms = sum(pull * values[row] for pull, row in zip(pulls, rows, strict=False))
                found[:, axis] -= np.bincount(atoms[batch.orbitals], np.sum(terms, axis=1), mol.natm)
                found[:, axis] += np.bincount(
                    self._grid.atm_idx[batch.points], np.sum(terms, axis=0), mol.natm
                )
            found += partition.gradient(batch.points, shares)
        return found

    def _integrand(self, batch: _Batch, rdm1: Floats) -> tuple[Floats, Floats]:
        """Each point's energy, and its derivatives by the density, its gradient and tau there."""
        local, weights = rdm1[np.ix_(batch.orbitals, batch.orbitals)], self._grid.weights[batch.points]
        values = batch.values[: 1 if self._kind == "LDA" else 4]
        density = np.einsum("xpg,pg->xg", values, local @ values[0])
        density[1:] *= 2
        if self._kind == "MGGA":
            density = np.vstack([density, np.einsum("xpg,xpg->g", values[1:], local @ values[1:]) / 2])
        per_electron, slopes = dft.numint.NumInt().eval_xc_eff(
            self._functional, density, xctype=self._kind, spin=0
        )[:2]
        return weights * density[0] * per_electron, slopes * weights

    def _batches(self) -> Iterable[_Batch]:
        return self._kept or self._evaluate()

    def _evaluate(self, more: int = 0) -> Iterator[_Batch]:
        """With so many `more` orders of derivatives than the functional needs."""
        mol, near = self._mol, self._mol.copy(deep=False)
        sizes = np.diff(mol.ao_loc)
        for points in self._points:
            xyz = np.asfortranarray(self._grid.coords[points])
            screen = make_screen_index(mol, xyz, cutoff=ORBITAL_CUTOFF)
            if (shells := screen.any(axis=0)).any():
                near._bas = mol._bas[shells]
                values = dft.numint.eval_ao(
                    near, xyz, (self._kind != "LDA") + more, non0tab=screen.compress(shells, axis=1)
                )
                values = values.mT.reshape(-1, values.shape[-1], len(points))
                yield _Batch(points, np.flatnonzero(shells.repeat(sizes)), values)
