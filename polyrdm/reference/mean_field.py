"""The DFT or HF energy of a density matrix, and its derivative, the Fock matrix."""

from functools import cached_property

import numpy as np
from pyscf import dft, gto, scf

from polyrdm.level import Level
from polyrdm.molecule import fitting_molecule
from polyrdm.natural_orbitals import natural_orbitals
from polyrdm.reference.fitting import FittedRepulsion
from polyrdm.reference.quadrature import Quadrature
from polyrdm.types import Floats

_COARSE_GRID = 0
_SMALL_OCCUPATION = 1e-5
_NO_OCCUPATION = 1e-11


def pyscf_solver(mol: gto.Mole, level: Level) -> scf.hf.RHF:
    """PySCF's own, unsolved mean field for the level. For CCSD it is the HF step."""
    solver = dft.rks.RKS(mol, level.functional) if level.functional else scf.hf.RHF(mol)
    if level.functional:
        solver.grids.level = level.grid_level
    return solver.density_fit(fitting_molecule(mol, level.auxbasis).basis) if level.auxbasis else solver


class MeanField:
    """Evaluates any level, with PySCF's own routines.

    Matrices are [m, m] in the atomic-orbital basis, and D need not be idempotent.
    """

    def __init__(self, mol: gto.Mole, level: Level) -> None:
        self.mol, self.level = mol, level
        self.solver = pyscf_solver(mol, level)
        self.overlap: Floats = self.solver.get_ovlp()
        self.core: Floats = self.solver.get_hcore()
        self._shell_starts = mol.ao_loc
        self._last: tuple[Floats, Floats] | tuple[()] = ()

    def energy(self, rdm1: Floats) -> float:
        return self.evaluate(rdm1)[0]

    def evaluate(self, rdm1: Floats) -> tuple[float, Floats]:
        """The total energy and the Fock matrix. These may be rough until `refine` has seen this D."""
        # Given the last step, PySCF's direct integrals screen on the change of D.
        potential = self.solver.get_veff(self.mol, rdm1, *self._last)
        self._last = rdm1, potential
        return float(self.solver.energy_tot(rdm1, self.core, potential)), self.core + np.asarray(potential)

    def refine(self, rdm1: Floats) -> tuple[float, Floats]:
        """What to add to the results of `evaluate` to make them exact at this D. It changes slowly with D."""
        return 0.0, np.zeros_like(rdm1)

    def fock(self, rdm1: Floats) -> Floats:
        return self.evaluate(rdm1)[1] + self.refine(rdm1)[1]

    def repulsion_block(self, *orbitals: slice) -> Floats:
        """(pq|rs) for four ranges of orbitals, each made of whole shells."""
        mol = self.mol
        shells = (
            np.searchsorted(self._shell_starts, [(run.start, run.stop) for run in orbitals]).ravel().tolist()
        )
        tables = mol._atm, mol._bas, mol._env
        return np.asarray(
            gto.moleintor.getints4c(
                mol._add_suffix("int2e"), *tables, shells, ao_loc=self._shell_starts, cintopt=self._optimiser
            )
        )

    def take_repulsion(self) -> Floats:
        """All (pq|rs), packed by symmetry. The field lets go of its own copy."""
        packed, self.solver._eri = self.solver._eri, None
        return np.asarray(self.mol.intor("int2e", aosym="s8") if packed is None else packed)

    @cached_property
    def _optimiser(self) -> object:
        return gto.moleintor.make_cintopt(self.mol._atm, self.mol._bas, self.mol._env, "int2e")


class FittedField(MeanField):
    """The fast route, for fitted integrals and at most a global hybrid.

    `evaluate` integrates the functional on a coarse grid, and `refine` supplies the difference from the
    level's own grid, which an SCF then needs only three or four times.
    """

    def __init__(self, mol: gto.Mole, level: Level, auxbasis: str) -> None:
        super().__init__(mol, level)
        self.repulsion = FittedRepulsion(mol, fitting_molecule(mol, auxbasis))
        self._exchange_share = dft.libxc.hybrid_coeff(level.functional) if level.functional else 1.0

    def energy(self, rdm1: Floats) -> float:
        # Leaving nearly empty orbitals out of K, but counting their exchange with the rest twice, errs
        # only by the square of their occupations.
        main, exchange = self._exchange(rdm1, _SMALL_OCCUPATION)
        energy = (
            np.vdot(rdm1, self.core + self.repulsion.coulomb(rdm1) / 2)
            - np.vdot(2 * rdm1 - main, exchange) / 4
        )
        return float(self.mol.enuc + energy + (self._fine.energy(rdm1) if self._fine else 0))

    def evaluate(self, rdm1: Floats) -> tuple[float, Floats]:
        potential = self.repulsion.coulomb(rdm1) - self._exchange(rdm1, _NO_OCCUPATION)[1] / 2
        semilocal, matrix = self._coarse.potential(rdm1) if self._coarse else (0.0, 0.0)
        energy = self.mol.enuc + np.vdot(rdm1, self.core + potential / 2) + semilocal
        return float(energy), self.core + potential + matrix

    def refine(self, rdm1: Floats) -> tuple[float, Floats]:
        if not (self._fine and self._coarse):
            return super().refine(rdm1)
        fine, coarse = self._fine.potential(rdm1), self._coarse.potential(rdm1)
        return fine[0] - coarse[0], fine[1] - coarse[1]

    def repulsion_block(self, *orbitals: slice) -> Floats:
        factors, pairs = self.repulsion.factors, self.repulsion.pairs
        return np.tensordot(factors[pairs[orbitals[:2]]], factors[pairs[orbitals[2:]]], (2, 2))

    def take_repulsion(self) -> Floats:
        factors = self.repulsion.factors[self.repulsion.pairs[np.tril_indices(self.mol.nao)]]
        return np.asarray(factors @ factors.T)

    @cached_property
    def _fine(self) -> Quadrature | None:
        functional = self.level.functional
        return Quadrature(self.mol, functional, self.level.grid_level) if functional else None

    @cached_property
    def _coarse(self) -> Quadrature | None:
        functional = self.level.functional
        return Quadrature(self.mol, functional, _COARSE_GRID, keep=True) if functional else None

    def _exchange(self, rdm1: Floats, smallest: float) -> tuple[Floats, Floats]:
        """D without the natural orbitals less occupied than `smallest`, and the level's share of its K."""
        if not self._exchange_share:
            return rdm1, np.zeros_like(rdm1)
        occupations, orbitals = natural_orbitals(rdm1, self.overlap)
        scaled = orbitals * np.sqrt(abs(occupations))
        plus, minus = scaled[:, occupations > smallest], scaled[:, occupations < -smallest]
        exchange = self.repulsion.exchange(plus) - self.repulsion.exchange(minus)
        return plus @ plus.T - minus @ minus.T, self._exchange_share * exchange


def is_fast(level: Level) -> bool:
    """Whether `FittedField` serves the level: range separation and VV10 are left to PySCF."""
    functional = level.functional
    special = functional and (dft.libxc.rsh_coeff(functional)[0] or dft.libxc.is_nlc(functional))
    return bool(level.auxbasis and not special)


def mean_field(mol: gto.Mole, level: Level) -> MeanField:
    return (
        FittedField(mol, level, level.auxbasis)
        if level.auxbasis and is_fast(level)
        else MeanField(mol, level)
    )
