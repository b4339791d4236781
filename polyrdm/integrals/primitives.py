"""A basis as primitive Gaussians: one shell for each atom and exponent, with every cartesian up to its
degree."""

from functools import cache
from typing import NamedTuple

import numpy as np
from pyscf import gto
from pyscf.data.nist import BOHR

from polyrdm.integrals.hermite import STARTS
from polyrdm.level import Level
from polyrdm.level.molecule import molecule
from polyrdm.structure import Structure
from polyrdm.types import Floats, Ints


class Primitives(NamedTuple):
    """Atom a has shells `first_shells[a]` up to the next atom's, and orbitals likewise. Lengths are in bohr.

    By shell, `sizes` is its largest coefficient, and its terms are `spans` [shells, 2] of `terms` [terms, 2]
    and `coefficients`. A term gives a cartesian, and the orbital of the atom in which it takes part.
    """

    centres: Floats
    first_shells: Ints
    first_orbitals: Ints
    exponents: Floats
    degrees: Ints
    sizes: Floats
    spans: Ints
    terms: Ints
    coefficients: Floats
    highest: int

    def orbitals(self, atoms: Ints) -> tuple[Ints, Ints]:
        """Those of some atoms, and where each atom's begin among them."""
        sizes = self.first_orbitals[atoms + 1] - self.first_orbitals[atoms]
        starts = sizes.cumsum() - sizes
        return np.repeat(self.first_orbitals[atoms] - starts, sizes) + np.arange(sizes.sum()), starts


def primitives(structure: Structure, level: Level, tightest: float = np.inf) -> Primitives:
    """Any above `tightest` is widened to it, and keeps its leading moment."""
    by_element, terms = {}, np.empty((0, 3))
    for element in structure.species:
        rows = []
        for exponent, matrix in _shells(element, level, tightest).items():
            span = (
                len(terms),
                len(terms := np.vstack([terms, np.c_[np.argwhere(matrix), matrix[matrix != 0]]])),
            )
            rows.append(
                (
                    exponent,
                    np.searchsorted(STARTS, matrix.nonzero()[0].max(), "right") - 1,
                    abs(matrix).max(),
                    *span,
                )
            )
        by_element[element] = np.array(rows), matrix.shape[1]
    shells, orbitals = zip(*map(by_element.__getitem__, structure.elements), strict=True)
    table = np.vstack(shells)
    return Primitives(
        structure.positions / BOHR,
        np.cumsum([0, *map(len, shells)]),
        np.cumsum([0, *orbitals]),
        table[:, 0].copy(),
        table[:, 1].astype(int),
        table[:, 2].copy(),
        table[:, 3:].astype(int),
        terms[:, :2].astype(int),
        terms[:, 2].copy(),
        int(table[:, 1].max()),
    )


@cache
def _shells(element: str, level: Level, tightest: float) -> dict[float, Floats]:
    """By exponent, the coefficients [cartesians, orbitals]."""
    mol, found = molecule(Structure([element], [0, 0, 0]), level), dict[float, Floats]()
    for shell in range(mol.nbas):
        momentum, columns = mol.bas_angular(shell), slice(*mol.ao_loc[shell : shell + 2])
        angular = gto.cart2sph(momentum)
        angular = np.eye(len(angular)) if mol.cart and momentum > 1 else angular
        for exponent, coefficients in zip(mol.bas_exp(shell), mol._libcint_ctr_coeff(shell), strict=True):
            matrix = found.setdefault(widened := min(exponent, tightest), np.zeros((STARTS[5], mol.nao)))
            scale = (widened / exponent) ** (momentum + 1.5)
            matrix[STARTS[momentum] : STARTS[momentum + 1], columns] += scale * np.kron(coefficients, angular)
    return found
