"""What a reference calculation or an energy needs, estimated in time linear in the atoms.

Memory follows from the arrays that the code holds. Seconds are operation counts at the rates of one
core that multiplies doubles at 60 Gflop/s, and are good to a factor of about two.
"""

from dataclasses import dataclass

import numpy as np

from polyrdm.cost import Cost
from polyrdm.level import Level
from polyrdm.level.molecule import block_sizes, fitting_molecule, molecule, n_electrons, n_orbitals
from polyrdm.reference.fitting import FUNCTIONS_AT_ONCE, overlapping_shells
from polyrdm.reference.mean_field import is_fast
from polyrdm.structure import Structure

_INTERPRETER_BYTES = 2.5e8
_PYSCF_BUDGET_BYTES = 4e9
_SAMPLED_ATOMS = 250
_SCF_CYCLES, _FINE_GRID_CYCLES, _CCSD_ITERATIONS = 12, 4, 21


@dataclass(frozen=True)
class _Size:
    """Counts of a structure's orbitals, occupied orbitals, overlapping pairs, fitting functions and so on."""

    m: float
    occupied: float
    atoms: float
    pairs: float
    fitting: float
    points: float


def reference_cost(structure: Structure, level: Level, cumulant_range: int | None = None) -> Cost:
    level = level.covering(structure.species)
    size = _size(structure, level)
    cost = _mean_field_cost(size, level, _SCF_CYCLES, _FINE_GRID_CYCLES) + _cost(disk=4 * size.m**2)
    if level.correlated:
        cost += _ccsd_cost(size, _cumulant_elements(structure, level, cumulant_range))
    return cost


def energy_cost(structure: Structure, level: Level, cumulant_range: int | None = None) -> Cost:
    """For one `rdm_energy` or `fock_matrix`, beside the matrices' own memory. No range is every block."""
    size = _size(structure, level.covering(structure.species))
    cost = _mean_field_cost(size, level, cycles=1, fine_cycles=1)
    if level.correlated:
        elements = min(_cumulant_elements(structure, level, cumulant_range), 2 * size.pairs**2)
        cost += _cost(seconds=1e-7 * elements)
    return cost


def _cost(seconds: float = 0, memory: float = 0, disk: float = 0) -> Cost:
    return Cost(seconds, int(_INTERPRETER_BYTES + memory), int(disk))


def _size(structure: Structure, level: Level) -> _Size:
    """Pairs and fitting functions are counted on a compact sample of the atoms, and scaled up."""
    atoms, positions = len(structure.numbers), structure.positions
    near = np.linalg.norm(positions - positions[0], axis=1).argsort()[:_SAMPLED_ATOMS]
    sample = molecule(structure.part(near), level)
    m, shell_sizes = n_orbitals(structure, level), np.diff(sample.ao_loc).astype(float)
    scale = m / shell_sizes.sum()
    return _Size(
        m=float(m),
        occupied=n_electrons(structure, level) / 2,
        atoms=float(atoms),
        pairs=float(scale * (shell_sizes @ overlapping_shells(sample) @ shell_sizes + m / scale) / 2),
        fitting=float(scale * fitting_molecule(sample, level.auxbasis).nao) if level.auxbasis else 0,
        points=float(atoms * 11_000 * 1.6 ** (level.grid_level - 3)) if level.functional else 0,
    )


def _mean_field_cost(size: _Size, level: Level, cycles: int, fine_cycles: int) -> Cost:
    m, pairs, fitting = size.m, size.pairs, size.fitting
    near = 2 * pairs / m
    seconds = 0.05 + cycles * 1e-9 * m**3 + 1.4e-9 * size.points * size.atoms**2
    memory = 8 * 60 * m**2 + 150 * size.points
    quadrature = size.points * (1e-6 + 6e-11 * near**2)
    exchange = 2.3e-11 * (4 * pairs + m**2) * size.occupied * fitting
    if is_fast(level):
        seconds += pairs * fitting * (4e-8 + 2e-11 * fitting) + cycles * exchange + fine_cycles * quadrature
        coarse_grid = 25_000 * size.atoms * near if level.functional else 0
        return _cost(
            seconds, memory + coarse_grid + 8 * (pairs * fitting + 2 * fitting**2 + FUNCTIONS_AT_ONCE * m**2)
        )

    # PySCF keeps its integrals in memory if they fit its budget; if not, fitted ones go to disk.
    integrals = 8 * m**2 * fitting if level.auxbasis else m**4
    fits = integrals < _PYSCF_BUDGET_BYTES
    seconds += cycles * (4 * quadrature + 4 * exchange)
    seconds += (
        3e-11 * m**2 * fitting**2 if level.auxbasis else 1e-7 * pairs**2 * (1 if fits else cycles / 2 + 0.5)
    )
    memory += min(integrals if fits or level.auxbasis else 0, _PYSCF_BUDGET_BYTES) + min(
        32 * size.points * m, 1e9
    )
    return _cost(seconds, memory, integrals if level.auxbasis and not fits else 0)


def _ccsd_cost(size: _Size, elements: float) -> Cost:
    m, o, v = size.m, size.occupied, size.m - size.occupied
    iteration = 1.3e-11 * (8 * o**3 * v**3 + (o * m * v) ** 2 / 2 + 2 * o**4 * v**2)
    seconds = _CCSD_ITERATIONS * iteration + m**4 * (1.5e-10 * m + 1e-11 * o**2) + 4e-8 * elements
    integrals = 4 * (2 * m**2 * o * v + m**3 * o + (m * v) ** 2 / 2)
    solving = integrals + 4 * (36 * (o * v) ** 2 + 6 * (o * m) ** 2 + m * o * v**2)
    memory = max(6 * m**4, solving, 24 * elements)
    return _cost(seconds, memory, 2.2 * elements)


def _cumulant_elements(structure: Structure, level: Level, cumulant_range: int | None) -> float:
    """About how many are stored: a quarter of those whose four indices lie within the range."""
    starts, count = np.cumsum([0.0, *block_sizes(structure, level)]), len(structure.first_atoms) - 1
    reach = count if cumulant_range is None else cumulant_range
    ends = starts[np.minimum(np.arange(count) + reach + 1, count)]
    return float(((ends - starts[:-1]) ** 4 - (ends - starts[1:]) ** 4).sum() / 4 * 1.1)
