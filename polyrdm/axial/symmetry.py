"""The rotations, screws and reflections that carry a family's chains into one another."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations_with_replacement, product

import numpy as np
from pyscf import gto
from scipy.linalg import block_diag

from polyrdm.chain import Chain
from polyrdm.family import Family
from polyrdm.level import Level
from polyrdm.level.molecule import molecule, n_orbitals
from polyrdm.types import Floats, Ints

TOLERANCE = 1e-6
"""Ångström. A looser match would put errors above the fits' own into their training data."""


@dataclass(frozen=True, eq=False)
class Operation:
    """An orthogonal map [xyz, xyz] that keeps the z axis, and what it makes of each block.

    `labels` names each block's image. A turned cap may be no block of the family, and is then labelled
    by its name and a number. `atoms[block][i]` is the atom of the image on which atom i lands.
    """

    matrix: Floats
    labels: dict[str, str]
    atoms: dict[str, Ints]

    @property
    def reverses(self) -> bool:
        return bool(self.matrix[2, 2] < 0)

    def apply(self, sequence: Sequence[str]) -> tuple[str, ...]:
        """The labels of a sequence's image, in order along z."""
        return tuple(self.labels[name] for name in sequence)[:: -1 if self.reverses else 1]

    def orbital_map(self, family: Family, level: Level, block: str) -> Floats:
        """T [image's orbitals, block's orbitals]: an orbital's coefficients c become T c in the image."""
        mol = molecule(Chain(family, (block,), np.empty(0)), level)
        shells = [(mol.bas_angular(shell), mol.bas_nctr(shell)) for shell in range(mol.nbas)]
        turned = block_diag(
            *(_shell_map(self.matrix, momentum, mol.cart) for momentum, count in shells for _ in range(count))
        )
        destination = np.repeat(self.atoms[block], np.diff(mol.aoslice_by_atom()[:, 2:]).ravel())
        return np.asarray(turned[np.argsort(destination, kind="stable")])


class Symmetry:
    """A family's operations, and their action on blocks of a tensor in one basis."""

    def __init__(self, family: Family, level: Level, matrices: Floats) -> None:
        self.matrices, self.operations = matrices, operations(family, matrices)
        self.sizes = {name: n_orbitals(Chain(family, (name,), np.empty(0)), level) for name in family.blocks}
        self._map = cache(lambda number, name: self.operations[number].orbital_map(family, level, name))

    def turn(
        self, blocks: np.ndarray, operation: int, names: Sequence[str], back: bool = False
    ) -> np.ndarray:
        """`blocks` [count, *shape], whose indices lie on the blocks `names`, in the image or back from it."""
        if operation == 0:
            return blocks
        for name in names:
            matrix = self._map(operation, name)
            # Each product moves the index that it acts on to the end, so they return to their order.
            blocks = np.tensordot(blocks, np.linalg.inv(matrix) if back else matrix, axes=(1, 1))
        return blocks


def operations(family: Family, matrices: Floats) -> list[Operation]:
    """The operations of matrices [count, xyz, xyz], the first of which is the identity."""
    shapes = {name: (family.elements(name), family.coordinates(name)) for name in family.blocks}
    found = []
    for number, matrix in enumerate(matrices):
        labels, atoms = {}, {}
        for name in family.blocks:
            image = (family.elements(name), family.coordinates(name) @ matrix.T)
            for label in (name, *shapes, f"{name}#{number}"):
                if (order := _match(image, shapes.setdefault(label, image))) is not None:
                    labels[name], atoms[name] = label, order
                    break
        found.append(Operation(matrix, labels, atoms))
    return found


def find_symmetries(family: Family) -> Floats:
    """[count, xyz, xyz], identity first: one for each way to map the family's inner joins onto themselves."""
    inner = {name for name, _ in family.joins} & {name for _, name in family.joins}
    joins = {pair: distance for pair, distance in family.joins.items() if inner.issuperset(pair)}
    distinct: dict[tuple[object, ...], Floats] = {}
    for matrix in _candidates(family):
        operation = operations(family, np.array([np.eye(3), matrix]))[1]
        images = [operation.apply(pair) for pair in joins]
        lengths = [family.joins.get((left, right), np.inf) for left, right in images]
        if len(set(images)) == len(joins) and np.allclose(lengths, list(joins.values()), 0, TOLERANCE):
            # Two matrices that relabel alike differ by a symmetry of every conformation, which adds no data.
            distinct.setdefault((operation.reverses, *images), matrix)
    return np.array(list(distinct.values()))


def _candidates(family: Family) -> Iterator[Floats]:
    """Any symmetry takes the atom farthest from the axis to one equally far."""
    yield np.eye(3)
    atoms = np.concatenate([family.coordinates(name) for name in family.blocks])
    repeated = np.concatenate([family.coordinates(name) for name in family.repeat])
    points, origin = atoms[:, 0] + 1j * atoms[:, 1], max(repeated[:, 0] + 1j * repeated[:, 1], key=abs)
    angles = np.angle(points[abs(abs(points) - abs(origin)) < TOLERANCE])
    for hand, direction, angle in product((1, -1), (1, -1), angles):
        turn = angle - hand * np.angle(origin)
        cos, sin = np.cos(turn), np.sin(turn)
        yield np.array([[cos, -hand * sin, 0], [sin, hand * cos, 0], [0, 0, direction]])


def _match(first: tuple[list[str], Floats], second: tuple[list[str], Floats]) -> Ints | None:
    """For each atom of the first shape, the same atom of the second, if the shapes coincide."""
    if len(first[0]) != len(second[0]):
        return None
    same = np.equal.outer(first[0], second[0])
    same &= np.linalg.norm(first[1][:, None] - second[1], axis=2) < TOLERANCE
    return same.argmax(axis=1) if same.any(axis=1).all() else None


def _shell_map(matrix: Floats, momentum: int, cartesian: bool) -> Floats:
    """How one shell's coefficients mix, read off its angular functions at points in general position."""
    points = _general_points()
    to_shell = np.eye((momentum + 1) * (momentum + 2) // 2) if cartesian else gto.cart2sph(momentum)
    monomials = np.array(list(combinations_with_replacement(range(3), momentum)), dtype=int)
    before, after = (xyz[:, monomials].prod(axis=2) @ to_shell for xyz in (points, points @ matrix.T))
    return np.asarray(np.linalg.lstsq(after, before)[0])


@cache
def _general_points() -> Floats:
    return np.random.default_rng(0).normal(size=(64, 3))
