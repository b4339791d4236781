"""The terms of the operator that belong to no pair: the spherical atoms, and those of the lattice."""

from collections.abc import Iterable
from typing import Self

import numpy as np
from pyscf import lib

from polyrdm.flexible.lattice import COARSE, ROOTS, add_lattice_terms
from polyrdm.flexible.pairs import atom_types, element_of
from polyrdm.flexible.sources import CARRIER, EXPONENTS, core_sources, free_atom, integrals, source_molecule
from polyrdm.level import Level
from polyrdm.level.molecule import molecule
from polyrdm.sparse.compiled import kernel_threads
from polyrdm.sparse.tiles import Tiles
from polyrdm.structure import Structure
from polyrdm.types import Floats, Spec


class Shared(Spec):
    """`charges` are those of each type of atom's spherical sources, and `lattice` each element's weights."""

    charges: dict[str, list[float]]
    lattice: dict[str, list[float]]

    @classmethod
    def of_free_atoms(cls, types: Iterable[str], level: Level) -> Self:
        charges = {name: free_atom(element_of(name), level) for name in sorted(types)}
        return cls(charges=charges, lattice={element_of(name): [0.0] * ROOTS for name in charges})

    def by_atom(self, structure: Structure) -> Floats:
        """The charges, [atoms, exponents]."""
        padded = {name: np.pad(own, (0, len(EXPONENTS) - len(own))) for name, own in self.charges.items()}
        return np.array([padded[name] for name in atom_types(structure)])

    def matrices(self, structure: Structure, level: Level) -> tuple[Floats, Floats]:
        """F [m, m] of these atoms with the kinetic energy, and what each weight of `changed` adds, [weights,
        m, m]."""
        mol, types, count = (
            molecule(structure, level),
            np.array(atom_types(structure)),
            len(self.lattice) * ROOTS,
        )
        aux, scales = source_molecule(
            mol, {name: [(0, k) for k in range(len(EXPONENTS))] for name in structure.species}
        )
        packed = (integrals(mol, aux) * scales).reshape(-1, mol.natm, len(EXPONENTS))
        fixed = lib.unpack_tril(np.tensordot(packed, self.by_atom(structure)))
        cores = [(packed[..., k] - packed[..., CARRIER]) @ (types == name) for name, k in self._cores]
        lattice, each = (
            [Tiles.zeros(np.ones((1, 1), bool), mol.nao) for _ in range(count)],
            np.eye(count).reshape(count, -1, ROOTS),
        )
        with kernel_threads(1) as pool:
            add_lattice_terms(lattice, structure, level, list(self.lattice), each, COARSE, pool)
        for matrix in lattice:
            matrix.complete()
        core = mol.intor_symmetric("int1e_kin") + mol.intor_symmetric("int1e_nuc")
        return core + fixed, np.array(
            [*(matrix.values[1] for matrix in lattice), *lib.unpack_tril(np.array(cores))]
        )

    def changed(self, weights: Floats) -> Self:
        lattice, cores = np.split(weights, [len(self.lattice) * ROOTS])
        charges = {name: list(own) for name, own in self.charges.items()}
        for (name, k), moved in zip(self._cores, cores.tolist(), strict=True):
            charges[name][k] += moved
            charges[name][CARRIER] -= moved
        return type(self)(
            charges=charges, lattice=dict(zip(self.lattice, lattice.reshape(-1, ROOTS).tolist(), strict=True))
        )

    @property
    def _cores(self) -> list[tuple[str, int]]:
        return [(name, k) for name in self.charges for k in core_sources(element_of(name))]
