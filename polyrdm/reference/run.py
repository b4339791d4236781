"""One reference calculation, from a structure to its density matrices."""

import os
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pyscf
from pyscf.lib import logger

from polyrdm import __version__
from polyrdm.chain import Chain, as_chain
from polyrdm.errors import InputError
from polyrdm.level import Level
from polyrdm.level.molecule import block_sizes, molecule, n_electrons, n_orbitals
from polyrdm.reference.ccsd.density import correlate
from polyrdm.reference.gpu import converge_on_gpu, gpu_version
from polyrdm.reference.iteration import Log
from polyrdm.reference.mean_field import MeanField, mean_field
from polyrdm.reference.scf import Solution, converge
from polyrdm.reference.stability import ground_state
from polyrdm.sparse import BlockSparse, Layout
from polyrdm.structure import Structure
from polyrdm.types import Floats

PROGRAM = f"PySCF {pyscf.__version__}, polyrdm {__version__}"


@dataclass(frozen=True, eq=False)
class Reference:
    """A converged calculation. Energies are in hartree, and `rdm1` and `fock` are [m, m] in the
    atomic-orbital basis.

    For CCSD, `cycles`, `homo` and `lumo` are those of its HF step, and `dropped_squares` sums the squares
    of the dense cumulant's elements beyond `cumulant_range` (None keeps all).
    """

    structure: Structure
    level: Level
    energy: float
    cycles: int
    homo: float
    lumo: float
    program: str
    rdm1: Floats
    cumulant: BlockSparse | None = None
    cumulant_range: int | None = None
    dropped_squares: float = 0.0
    fock: Floats | None = None

    @property
    def chain(self) -> Chain:
        return as_chain(self.structure)


def check_reference(structure: Structure, level: Level, cumulant_range: int | None = None) -> Level:
    """The level resolved for the structure's elements, if the calculation makes sense. Cheap."""
    level.check_computable()
    level = level.covering(structure.species)
    if cumulant_range is not None and not level.correlated:
        raise InputError("cumulant_range", f"{level.method} has no cumulant; leave it out, or use ccsd")
    if cumulant_range is not None and not isinstance(structure, Chain):
        raise InputError(
            "cumulant_range", "it counts steps along a chain of blocks; leave it out for a structure"
        )
    if cumulant_range is not None and cumulant_range < 0:
        raise InputError("cumulant_range", "it counts steps between blocks; give 0 or more, or null for all")
    return level


def run_reference(
    structure: Structure,
    level: Level,
    cumulant_range: int | None = None,
    guess: Floats | None = None,
    log: Path | None = None,
    gpu: bool = False,
) -> Reference:
    """The stable closed-shell state. Raises `CalculationError` if there is none, or a step does not converge.

    `guess` is a D [m, m] to start from, predicted or of another conformation. `log` receives PySCF's output.
    `gpu` sends DFT to GPU4PySCF; HF and CCSD stay on the CPU.
    """
    level = check_reference(structure, level, cumulant_range)
    size = n_orbitals(structure, level)
    if guess is not None and not (guess.shape == (size, size) and np.isfinite(guess).all()):
        raise InputError("guess", f"it should be a {size} by {size} matrix of finite numbers")
    mol = molecule(structure, level)
    if 2 * size <= mol.nelectron:
        raise InputError("level.basis", f"{level.basis} leaves no orbital empty; choose a larger basis")
    with (log or Path(os.devnull)).open("a", buffering=1) as stream:
        mol.stdout, mol.verbose = stream, logger.INFO
        note = partial(logger.info, mol)
        note(f"{PROGRAM}: {level}, {mol.natm} atoms, {size} orbitals, {mol.nelectron} electrons")
        on_gpu = gpu and level.functional
        program = f"GPU4PySCF {gpu_version()}, {PROGRAM}" if on_gpu else PROGRAM
        field = mean_field(mol, level)
        solution = ground_state(field, guess, note, converge_on_gpu if on_gpu else converge)
        reference = _reference(structure, level, solution, program)
        if level.correlated:
            return _with_correlation(reference, field, solution, cumulant_range, note)
        return reference


def _reference(structure: Structure, level: Level, solution: Solution, program: str) -> Reference:
    homo, lumo = solution.levels[n_electrons(structure, level) // 2 - 1 :][:2].tolist()
    return Reference(
        structure,
        level,
        solution.energy,
        solution.cycles,
        homo,
        lumo,
        program,
        solution.rdm1,
        fock=None if level.correlated else solution.fock,
    )


def _with_correlation(
    reference: Reference, field: MeanField, solution: Solution, cumulant_range: int | None, log: Log
) -> Reference:
    layout = Layout.band(block_sizes(reference.structure, reference.level), 4, cumulant_range)
    correlation = correlate(field, solution, layout, log)
    return replace(
        reference,
        energy=reference.energy + correlation.energy,
        rdm1=reference.rdm1 + correlation.rdm1,
        cumulant=correlation.cumulant,
        cumulant_range=cumulant_range,
        dropped_squares=correlation.dropped_squares,
    )
