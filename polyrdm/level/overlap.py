"""The overlap matrix S of any structure, and windows on its atoms, in time linear in their number."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from pyscf import gto, lib
from scipy.spatial import KDTree

from polyrdm.level import Level
from polyrdm.level.molecule import block_sizes, molecule
from polyrdm.sparse import BlockSparse, Layout
from polyrdm.structure import Structure
from polyrdm.structure.space import compact_groups
from polyrdm.types import Floats, Ints

_NEGLIGIBLE = 1e-9
_OWN_ATOMS = 48
"""A window answers for at most so many, or for half as many as an atom overlaps, if that is more."""


@dataclass(frozen=True)
class Window:
    """Building blocks that lie together in space, and a margin that holds all that they overlap.

    `blocks` and `atoms` are numbers in the whole structure, and `mol` holds those atoms. Its first
    `own_blocks` blocks, of `own_atoms` atoms, are those for which the window answers.
    """

    blocks: Ints
    atoms: Ints
    own_blocks: int
    own_atoms: int
    mol: gto.Mole

    @property
    def starts(self) -> Ints:
        """[atoms + 1]: the first orbital of each atom of `mol`."""
        return np.append(self.mol.aoslice_by_atom()[:, 2], self.mol.nao)

    def own_rows(self, integral: str) -> Floats:
        """[..., own orbitals, orbitals]."""
        shells = int(self.mol.aoslice_by_atom()[self.own_atoms - 1, 1])
        return np.asarray(self.mol.intor(integral, shls_slice=(0, shells, 0, self.mol.nbas)))


def windows(structure: Structure, level: Level) -> Iterator[Window]:
    positions, firsts, whole = structure.positions, structure.first_atoms, molecule(structure, level)
    plain = Structure(structure.elements, positions)  # A chain would place all its atoms for each window.
    exponent = whole._env[whole._bas[:, gto.PTR_EXP] + whole._bas[:, gto.NPRIM_OF] - 1].min()
    reach, tree = lib.param.BOHR * np.sqrt(-2 * np.log(_NEGLIGIBLE) / exponent), KDTree(positions)
    owners = np.repeat(np.arange(len(firsts) - 1), np.diff(firsts))
    crowd = tree.query_ball_point(positions[:: len(positions) // 20 + 1], reach, return_length=True).mean()
    for own in compact_groups(
        positions[firsts[:-1]], int(max(_OWN_ATOMS, crowd / 2) / np.diff(firsts).mean()) + 1
    ):
        near = np.concatenate(tree.query_ball_point(positions[_atoms(firsts, own)], reach))
        blocks = np.concatenate([np.sort(own), np.setdiff1d(owners[near], own)])
        atoms = _atoms(firsts, blocks)
        mol = molecule(plain.part(atoms), level)
        yield Window(blocks, atoms, len(own), int(np.diff(firsts)[own].sum()), mol)


def overlap(structure: Structure, level: Level) -> BlockSparse:
    """S in the atomic-orbital basis, without the blocks that vanish."""
    sizes, blocks = block_sizes(structure, level), dict[tuple[int, int], Floats]()
    for window in windows(structure, level):
        starts, numbers = np.cumsum(sizes[window.blocks])[:-1], window.blocks.tolist()
        for a, strip in zip(
            numbers, np.split(window.own_rows("int1e_ovlp"), starts[: window.own_blocks - 1]), strict=False
        ):
            row = zip(numbers, np.split(strip, starts, axis=1), strict=True)
            blocks |= {(a, b): block for b, block in row if a <= b and abs(block).max() > _NEGLIGIBLE / 100}
    places = sorted(blocks)
    return BlockSparse(
        Layout(sizes, np.array(places)), np.concatenate([blocks[p] for p in places], axis=None)
    )


def _atoms(firsts: Ints, blocks: Ints) -> Ints:
    return np.concatenate([np.arange(firsts[block], firsts[block + 1]) for block in blocks])
