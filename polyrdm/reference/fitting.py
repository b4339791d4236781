"""Coulomb and exchange matrices from density-fitted integrals, kept only for orbitals that overlap."""

from itertools import pairwise

import numpy as np
import scipy.linalg
from pyscf import df, gto

from polyrdm.types import Floats

PAIR_CUTOFF = 1e-11
"""A pair of shells is dropped if the product of their most diffuse Gaussians stays below this."""
_GRADIENT_CUTOFF = 1e-8
FUNCTIONS_AT_ONCE = 256


def overlapping_shells(mol: gto.Mole, cutoff: float = PAIR_CUTOFF) -> np.ndarray:
    """[shells, shells] of bool."""
    exponents = np.array([shell.min() for shell in mol.bas_exps()])
    atoms = mol._bas[:, gto.ATOM_OF]
    distances = gto.inter_distance(mol)[np.ix_(atoms, atoms)]
    return np.asarray(distances**2 < -np.log(cutoff) * np.add.outer(1 / exponents, 1 / exponents))


class FittedRepulsion:
    """(pq|rs) as the sum over fitting functions of `factors[pairs[p, q]] * factors[pairs[r, s]]`.

    Dropped pairs point at the last row of `factors`, which is zero.
    """

    def __init__(self, mol: gto.Mole, fitting: gto.Mole) -> None:
        self._mol, self._fitting = mol, fitting
        shells = np.repeat(np.arange(mol.nbas), np.diff(mol.ao_loc))
        kept = np.tril(overlapping_shells(mol)[np.ix_(shells, shells)])
        self._lower = np.nonzero(kept)
        self.pairs = np.full(kept.shape, -1)
        self.pairs[self._lower] = self.pairs.T[self._lower] = np.arange(kept.sum())
        self._partners = [np.flatnonzero(row >= 0) for row in self.pairs]
        self.factors = _orthonormalise(self._three_centre(mol, fitting, shells), fitting)

    def coulomb(self, rdm1: Floats) -> Floats:
        """J[pq], the sum of (pq|rs) D[rs]."""
        p, q = self._lower
        density = np.where(p == q, 1, 2) * rdm1[p, q] @ self.factors[:-1]
        return np.asarray((self.factors @ density)[self.pairs])

    def exchange(self, left: Floats, right: Floats | None = None) -> Floats:
        """K[pq], the sum of (pr|sq) D[rs], for D = left rightᵀ. Both are [m, count], and equal by default."""
        orbitals = left if right is None else np.hstack([left, right])
        (size, count), sides = orbitals.shape, 1 if right is None else 2
        exchange = np.zeros((size, size))
        near = [(orbitals[partners].T, self.pairs[p, partners]) for p, partners in enumerate(self._partners)]
        buffer = np.empty(size * count * FUNCTIONS_AT_ONCE)
        for start in range(0, self.factors.shape[1] if count else 0, FUNCTIONS_AT_ONCE):
            factors = self.factors[:, start : start + FUNCTIONS_AT_ONCE]
            half = buffer[: size * count * factors.shape[1]].reshape(size, count, -1)
            for p, (coefficients, rows) in enumerate(near):
                np.matmul(coefficients, factors[rows], out=half[p])
            halves = half.reshape(size, sides, -1)
            exchange += halves[:, 0] @ halves[:, -1].T
        return exchange

    def gradient(self, occupied: Floats, exchange: float) -> Floats:
        """[atoms, xyz] in hartree/bohr, of Coulomb and a share of `exchange` among orbitals [m, filled]."""
        mol, fitting, count = self._mol, self._fitting, occupied.shape[1]
        half = np.array(
            [occupied[near].T @ self.factors[self.pairs[p, near]] for p, near in enumerate(self._partners)]
        )
        fits = (
            np.tensordot(occupied, half, (0, 0)).reshape(count**2, -1)
            @ _orthonormalise(np.eye(fitting.nao), fitting).T
        )
        del half
        density = 2 * fits[:: count + 1].sum(axis=0)
        pairs = np.outer(density, density) - 2 * exchange * fits.T @ fits
        by_function = np.einsum("xab,ab->ax", fitting.intor("int2c2e_ip1"), pairs)
        # From here on they are the energy's derivatives by the integrals (ij|a).
        fits *= -2 * exchange
        fits[:: count + 1] += 2 * density

        both, name = mol + fitting, mol._add_suffix("int3c2e_ip1")
        tables, found = (both._atm, both._bas, both._env), np.zeros((mol.natm, 3))
        optimiser, overlapping = (
            gto.moleintor.make_cintopt(*tables, name),
            overlapping_shells(mol, _GRADIENT_CUTOFF),
        )
        for atom, (first, last, start, stop) in enumerate(mol.aoslice_by_atom()):
            own = (occupied[start:stop] @ fits.reshape(count, -1)).reshape(stop - start, count, -1)
            for shell in range(first, last):
                rows = slice(*mol.ao_loc[shell : shell + 2] - start)
                low, high = np.flatnonzero(overlapping[shell])[[0, -1]] + [0, 1]
                ranges = (shell, shell + 1, low, high, mol.nbas, both.nbas)
                slopes = gto.moleintor.getints3c(name, *tables, ranges, 3, cintopt=optimiser)
                moved = 2 * np.einsum(
                    "xpqa,pqa->ax", slopes, occupied[slice(*mol.ao_loc[[low, high]])] @ own[rows]
                )
                # Moving all three functions together changes nothing, which gives the third's derivative.
                found[atom] -= moved.sum(axis=0)
                by_function += moved
        return found + np.add.reduceat(by_function, fitting.aoslice_by_atom()[:, 2])

    def _three_centre(self, mol: gto.Mole, fitting: gto.Mole, shells: np.ndarray) -> Floats:
        both, name = mol + fitting, mol._add_suffix("int3c2e")
        tables = (both._atm, both._bas, both._env)
        optimiser = gto.moleintor.make_cintopt(*tables, name)
        integrals = np.zeros((len(self._lower[0]) + 1, fitting.nao))
        starts = mol.ao_loc
        for shell, (start, stop) in enumerate(pairwise(starts)):
            rows = slice(*np.searchsorted(self._lower[0], [start, stop]))
            p, q = self._lower[0][rows], self._lower[1][rows]
            first = shells[q[0]]
            ranges = (shell, shell + 1, first, shell + 1, mol.nbas, both.nbas)
            block = gto.moleintor.getints3c(name, *tables, ranges, cintopt=optimiser)
            integrals[rows] = block[p - start, q - starts[first]]
        return integrals


def _orthonormalise(integrals: Floats, fitting: gto.Mole) -> Floats:
    """Turn the last index to combinations of the fitting functions that are orthonormal under 1/r."""
    metric = fitting.intor_symmetric("int2c2e")
    try:
        lower = scipy.linalg.cholesky(metric, lower=True)
    except scipy.linalg.LinAlgError:
        values, vectors = scipy.linalg.eigh(metric, subset_by_value=(df.incore.LINEAR_DEP_THR, np.inf))
        return np.asarray(integrals @ (vectors / np.sqrt(values)))
    return np.asarray(
        scipy.linalg.solve_triangular(lower, integrals.T, lower=True, overwrite_b=True, check_finite=False).T
    )
