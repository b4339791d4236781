"""The DFT or HF energy of a density matrix, and its derivative, the Fock matrix."""

from functools import cached_property

import numpy as np
from pyscf import dft, gto, lib, scf

from polyrdm.level import Level
from polyrdm.level.molecule import fitting_molecule
from polyrdm.reference.fitting import FittedRepulsion
from polyrdm.reference.quadrature import Quadrature
from polyrdm.sparse.natural_orbitals import natural_orbitals, orthonormal_basis
from polyrdm.types import Floats, Ints

_COARSE_GRID = 0
_SMALL_OCCUPATION = 1e-5
_NO_OCCUPATION = 1e-11


def pyscf_solver(mol: gto.Mole, level: Level) -> scf.hf.RHF:
    """PySCF's own, unsolved mean field for the level. For CCSD it is the HF step."""
    level.check_computable()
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
        self.basis, self.filled = orthonormal_basis(self.overlap), mol.nelectron // 2
        self.core: Floats = self.solver.get_hcore()
        self._shell_starts = mol.ao_loc
        self._last: tuple[Floats, Floats] | tuple[()] = ()

    @property
    def exact_exchange(self) -> float:
        """Its share, as the mean of short and long range."""
        if not self.level.functional:
            return 1.0
        _, far, extra_near = dft.libxc.rsh_coeff(self.level.functional)
        return float(max(far + extra_near / 2, dft.libxc.hybrid_coeff(self.level.functional)))

    def exact(self, rdm1: Floats, smallest: float = _SMALL_OCCUPATION) -> tuple[float, Floats]:
        """The total energy and the Fock matrix, whose exchange may lack occupations below `smallest`."""
        return self.evaluate(rdm1)

    def evaluate(self, rdm1: Floats) -> tuple[float, Floats]:
        """As `exact`, but the results may be rough until `refine` has seen this D."""
        # Given the last step, PySCF's direct integrals screen on the change of D.
        potential = self.solver.get_veff(self.mol, rdm1, *self._last)
        self._last = rdm1, potential
        return float(self.solver.energy_tot(rdm1, self.core, potential)), self.core + np.asarray(potential)

    def refine(self, rdm1: Floats) -> tuple[float, Floats]:
        """What to add to the results of `evaluate` to make them exact at this D. It changes slowly with D."""
        return 0.0, np.zeros_like(rdm1)

    def fock(self, rdm1: Floats) -> Floats:
        return self.exact(rdm1, _NO_OCCUPATION)[1]

    def gradient(self, occupied: Floats) -> Floats:
        """[atoms, xyz] in hartree/bohr, taking the orbitals [m, filled] for the self-consistent ones."""
        import pyscf.grad  # noqa: F401  Only then do PySCF's solvers have gradients.

        energies, rotation = np.linalg.eigh(occupied.T @ self.fock(2 * occupied @ occupied.T) @ occupied)
        return self._gradient(energies, occupied @ rotation)

    def _gradient(self, energies: Floats, occupied: Floats) -> Floats:
        derivative = self.solver.Gradients()
        if self.level.functional:
            derivative.grid_response = True
        self.solver.set(mo_energy=energies, mo_coeff=occupied, mo_occ=np.full_like(energies, 2))
        return np.asarray(derivative.kernel())

    def imaginary_response(self, left: Floats, right: Floats) -> Floats:
        """The change of F if D changes by left rightᵀ - right leftᵀ, which only exchange notices."""
        change = left @ right.T
        response = self.solver.gen_response(self.basis, np.zeros(self.basis.shape[1]), hermi=2)
        return np.asarray(response(change - change.T))

    def repulsion_block(self, *orbitals: slice) -> Floats:
        """(pq|rs) for four ranges of orbitals, each made of whole shells."""
        mol = self.mol
        if (packed := self.solver._eri) is not None:
            left, right = self._pairs[orbitals[:2]][..., None, None], self._pairs[orbitals[2:]]
            return np.asarray(
                packed.take(np.maximum(left * (left + 1) // 2 + right, right * (right + 1) // 2 + left))
            )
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
    def _pairs(self) -> Ints:
        return np.asarray(lib.square_mat_in_trilu_indices(self.mol.nao), np.intp)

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
        self._auxbasis = auxbasis

    @cached_property
    def repulsion(self) -> FittedRepulsion:
        return FittedRepulsion(self.mol, fitting_molecule(self.mol, self._auxbasis))

    def exact(self, rdm1: Floats, smallest: float = _SMALL_OCCUPATION) -> tuple[float, Floats]:
        return self._evaluate(rdm1, self._fine, smallest)

    def evaluate(self, rdm1: Floats) -> tuple[float, Floats]:
        return self._evaluate(rdm1, self._coarse, _NO_OCCUPATION)

    def _evaluate(self, rdm1: Floats, grid: Quadrature | None, smallest: float) -> tuple[float, Floats]:
        # Leaving nearly empty orbitals out of K, but counting their exchange with the rest twice, errs
        # only by the square of their occupations.
        coulomb, (main, exchange) = self.repulsion.coulomb(rdm1), self._exchange(rdm1, smallest)
        semilocal, potential = grid.potential(rdm1) if grid else (0.0, 0.0)
        energy = np.vdot(rdm1, self.core + coulomb / 2) - np.vdot(2 * rdm1 - main, exchange) / 4
        return float(self.mol.enuc + energy + semilocal), self.core + coulomb - exchange / 2 + potential

    def refine(self, rdm1: Floats) -> tuple[float, Floats]:
        if not (self._fine and self._coarse):
            return super().refine(rdm1)
        fine, coarse = self._fine.potential(rdm1), self._coarse.potential(rdm1)
        return fine[0] - coarse[0], fine[1] - coarse[1]

    def _gradient(self, energies: Floats, occupied: Floats) -> Floats:
        mol, rdm1, plain = self.mol, 2 * occupied @ occupied.T, scf.hf.RHF(self.mol).Gradients()
        core = plain.hcore_generator()
        found = plain.grad_nuc() + [np.tensordot(core(atom), rdm1) for atom in range(mol.natm)]
        by_orbital = np.einsum("xpq,pq->px", plain.get_ovlp(), 4 * (occupied * energies) @ occupied.T)
        found -= np.add.reduceat(by_orbital, mol.aoslice_by_atom()[:, 2])
        found += self.repulsion.gradient(occupied, self.exact_exchange)
        return np.asarray(found + (self._fine.gradient(rdm1) if self._fine else 0))

    def imaginary_response(self, left: Floats, right: Floats) -> Floats:
        exchange = self.repulsion.exchange(left, right) if self.exact_exchange else 0 * self.overlap
        return np.asarray(self.exact_exchange / 2 * (exchange.T - exchange))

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
        if not self.exact_exchange:
            return rdm1, np.zeros_like(rdm1)
        occupations, orbitals = natural_orbitals(rdm1, self.overlap, self.basis)
        scaled = orbitals * np.sqrt(abs(occupations))
        plus, minus = scaled[:, occupations > smallest], scaled[:, occupations < -smallest]
        exchange = self.repulsion.exchange(plus) - self.repulsion.exchange(minus)
        return plus @ plus.T - minus @ minus.T, self.exact_exchange * exchange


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
