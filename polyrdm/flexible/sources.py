"""The Gaussian multipoles on each atom, whose Coulomb potential stands for that of the electrons.

A source is a solid harmonic of the gradient, applied to a Gaussian of unit charge. An atom's spherical
sources hold its free atom's electrons, and the learned amplitudes deform that.
"""

from functools import cache

import numpy as np
from pyscf import df, gto, scf
from pyscf.data.nist import BOHR

from polyrdm.integrals.harmonics import Momenta
from polyrdm.integrals.hermite import STARTS, Sources
from polyrdm.level import Level
from polyrdm.level.molecule import molecule
from polyrdm.structure import Structure
from polyrdm.structure.elements import NUMBERS
from polyrdm.types import Floats

EXPONENTS = 0.13 * 2.7 ** np.arange(10)
"""In atomic units. All elements and momenta share them, and so share the work of the integrals."""
_HIGHEST = {"light": (0, 1, 2, 1), "heavy": (0, 3, 3, 2, 1)}
"""The highest learned momentum, by exponent."""
CARRIER = 1
"""The spherical source that moves charge between atoms. The others take theirs from it."""


@cache
def learned_shells(element: str) -> list[tuple[int, int]]:
    """The momentum and the number of the exponent of each, in the order of an atom's amplitudes."""
    highest = _HIGHEST["light" if NUMBERS[element] < 3 else "heavy"]
    return sorted((momentum, number) for number, top in enumerate(highest) for momentum in range(top + 1))


def learned_momenta(element: str) -> Momenta:
    return tuple(momentum for momentum, _ in learned_shells(element))


def core_sources(element: str) -> range:
    """The tight spherical ones, which have one learned charge for each type of atom."""
    learned = max(number for _, number in learned_shells(element)) + 1
    return range(learned, min(int(np.searchsorted(EXPONENTS, 9 * NUMBERS[element] ** 2)) + 2, len(EXPONENTS)))


def free_atom(element: str, level: Level) -> list[float]:
    """The charge in each of the first spherical sources that best gives the free atom's potential."""
    mol = molecule(Structure([element], [0, 0, 0]), level)
    count = core_sources(element).stop
    aux, scales = source_molecule(mol, {element: [(0, number) for number in range(count)]})
    density = scf.hf.init_guess_by_minao(mol)
    system = np.pad(aux.intor("int2c2e") * np.outer(scales, scales), (0, 1), constant_values=1)
    system[-1, -1] = 0
    wanted = np.tensordot(density, integrals(mol, aux, "s1"), 2) * scales
    return list(np.linalg.solve(system, [*wanted, NUMBERS[element]])[:-1].tolist())


def source_molecule(mol: gto.Mole, shells: dict[str, list[tuple[int, int]]]) -> tuple[gto.Mole, Floats]:
    """The atoms with those sources as their basis, and the factors [functions] from its functions to them."""
    basis = {
        element: [[momentum, [EXPONENTS[number], 1]] for momentum, number in own]
        for element, own in shells.items()
    }
    aux = gto.M(atom=mol._atom, unit="bohr", basis=basis, spin=None, verbose=0)
    momenta, exponents = aux._bas[:, gto.ANG_OF], aux._env[aux._bas[:, gto.PTR_EXP]]
    scales = (2 * exponents) ** momenta * (exponents / np.pi) ** 1.5 / gto.gto_norm(momenta, exponents)
    return aux, np.repeat(scales * np.sqrt(4 * np.pi / (2 * momenta + 1)), 2 * momenta + 1)


def integrals(mol: gto.Mole, aux: gto.Mole, symmetry: str = "s2ij") -> Floats:
    """[orbital pairs, functions of `aux`], by libcint, which wants both cartesian or neither."""
    if not mol.cart:
        return np.asarray(df.incore.aux_e2(mol, aux, aosym=symmetry))
    return np.asarray(df.incore.aux_e2(mol, aux.copy().set(cart=True), aosym=symmetry) @ aux.cart2sph_coeff())


def placed_sources(structure: Structure, charges: Floats, amplitudes: Floats) -> Sources:
    """With the nuclei. `charges` is [atoms, exponents], and `amplitudes` has each atom's `learned_shells` in
    turn."""
    elements, count = np.array(structure.elements), len(EXPONENTS)
    strengths = np.zeros((len(elements), count + 1, STARTS[5]))
    strengths[:, :count, 0], strengths[:, count, 0] = charges, -structure.numbers
    degrees = np.where(strengths[..., 0], 0, -1)
    starts = np.cumsum(
        [0, *(sum(2 * momentum + 1 for momentum, _ in learned_shells(name)) for name in structure.elements)]
    )
    for element in structure.species:
        atoms, offset = np.flatnonzero(elements == element), 0
        for momentum, k in learned_shells(element):
            own = amplitudes[starts[atoms, None] + np.arange(offset, offset := offset + 2 * momentum + 1)]
            # Moving a source is the opposite of moving the point at which its potential is taken.
            values = own @ (
                (-1) ** momentum * np.sqrt(4 * np.pi / (2 * momentum + 1)) * gto.cart2sph(momentum).T
            )
            strengths[atoms, k, STARTS[momentum] : STARTS[momentum + 1]] += values
            strengths[atoms, CARRIER, 0] -= values[:, 0] if momentum == 0 and k != CARRIER else 0
            degrees[atoms, k] = momentum
    tails = strengths[:, ::-1].cumsum(axis=1)[:, ::-1]
    return Sources(
        structure.positions / BOHR,
        np.append(EXPONENTS, 1e16),
        strengths,
        degrees,
        tails.copy(),
        np.maximum.accumulate(degrees[:, ::-1], axis=1)[:, ::-1].copy(),
        np.sqrt(np.add.reduceat(tails[:, 0] ** 2, STARTS[:5], axis=1)) * [1, 1, 3, 15, 105],
    )
