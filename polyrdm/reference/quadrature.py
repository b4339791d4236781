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


@dataclass(frozen=True)
class _Batch:
    """`values` is [1 or 4, orbitals, points]: the listed `orbitals`, then their x, y and z derivatives."""

    weights: Floats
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
            share, slopes = self._integrand(batch, rdm1)
            values = batch.values
            slopes[0] /= 2
            block = values[0] @ np.einsum("xg,xpg->pg", slopes[:4], values).T
            if self._kind == "MGGA":
                block += sum(gradient @ (gradient * slopes[4] / 4).T for gradient in values[1:])
            half[np.ix_(batch.orbitals, batch.orbitals)] += block
            energy += share
        return energy, half + half.T

    def _integrand(self, batch: _Batch, rdm1: Floats) -> tuple[float, Floats]:
        """A batch's energy, and its derivatives by the density, its gradient and tau at each point."""
        local, values = rdm1[np.ix_(batch.orbitals, batch.orbitals)], batch.values
        density = np.einsum("xpg,pg->xg", values, local @ values[0])
        density[1:] *= 2
        if self._kind == "MGGA":
            density = np.vstack([density, np.einsum("xpg,xpg->g", values[1:], local @ values[1:]) / 2])
        per_electron, slopes = dft.numint.NumInt().eval_xc_eff(
            self._functional, density, xctype=self._kind, spin=0
        )[:2]
        return float(batch.weights * density[0] @ per_electron), slopes * batch.weights

    def _batches(self) -> Iterable[_Batch]:
        return self._kept or self._evaluate()

    def _evaluate(self) -> Iterator[_Batch]:
        mol, near = self._mol, self._mol.copy(deep=False)
        sizes = np.diff(mol.ao_loc)
        for points in self._points:
            xyz = np.asfortranarray(self._grid.coords[points])
            screen = make_screen_index(mol, xyz, cutoff=ORBITAL_CUTOFF)
            if (shells := screen.any(axis=0)).any():
                near._bas = mol._bas[shells]
                values = dft.numint.eval_ao(
                    near, xyz, int(self._kind != "LDA"), non0tab=screen.compress(shells, axis=1)
                )
                values = values.mT.reshape(-1, values.shape[-1], len(points))
                yield _Batch(self._grid.weights[points], np.flatnonzero(shells.repeat(sizes)), values)
