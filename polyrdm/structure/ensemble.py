"""The checked frames of one file or request."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from polyrdm.errors import InputError
from polyrdm.structure.atoms import Frames, Structure
from polyrdm.structure.checks import find_flaw, find_heap

MAX_ATOMS, MAX_FRAMES, MAX_ATOMS_IN_ALL = 200_000, 10_000, 5_000_000


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Its structures need not be of one molecule.

    If it is `periodic`, `touching` may say how images touch it.
    """

    structures: Sequence[Structure]
    periodic: bool = False
    touching: str | None = None

    @classmethod
    def checked(cls, frames: Iterable[tuple[Structure, np.ndarray | None]]) -> Ensemble:
        """From each frame's atoms and cell. Molecules that the cell has wrapped are made whole."""
        from polyrdm.structure.periodic import made_whole

        structures, periodic, touching, atoms = list[Structure](), False, None, 0
        for number, (structure, cell) in enumerate(frames):
            check_size(len(structure.numbers), number + 1, atoms := atoms + len(structure.numbers))
            where = f"in frame {number}, " * bool(number)
            if not (abs(structure.positions) < 1e6).all() or (
                cell is not None and not (abs(cell) < 1e6).all()
            ):
                raise InputError("structure", f"{where}a coordinate is huge, or not a number")
            if cell is not None and not find_heap(structure) and (whole := made_whole(structure, cell)):
                structure, periodic, touching = whole[0], True, touching or whole[1]
            if flaw := find_flaw(structure):
                raise InputError("structure", where + flaw.message, atoms=flaw.atoms, frame=number)
            structures.append(structure)
        if not structures:
            raise InputError("structure", "it has no atoms")
        return cls(structures, periodic, touching)

    def __len__(self) -> int:
        return len(self.structures)

    def __getitem__(self, frame: int) -> Structure:
        """Refused if its images touch it. `structures` has it all the same."""
        return self.alone(cluster=False)[frame]

    @property
    def notes(self) -> list[str]:
        return [
            "The file has a periodic cell. This is for its molecules alone, without their images."
        ] * self.periodic

    def alone(self, cluster: bool) -> Sequence[Structure]:
        """The structures, if leaving their images out changes little, or was asked for."""
        if self.touching and not cluster:
            reason = f"its periodic images touch it ({self.touching}), and a result would leave them out"
            raise InputError("structure", reason, "cluster")
        return self.structures

    def frames(self, cluster: bool) -> Frames:
        first, *others = structures = self.alone(cluster)
        for number, other in enumerate(others, start=1):
            if not (
                np.array_equal(other.numbers, first.numbers) and np.array_equal(_codes(other), _codes(first))
            ):
                raise InputError(
                    "structure",
                    f"frame {number} has other atoms or bonds than frame 0; give it a file of its own",
                )
        return Frames.of(first, np.array([each.positions for each in structures]) if others else None)


def check_size(atoms: int, frames: int, atoms_in_all: int) -> None:
    limits = (
        (atoms, MAX_ATOMS, "atoms"),
        (frames, MAX_FRAMES, "frames"),
        (atoms_in_all, MAX_ATOMS_IN_ALL, "atoms in all its frames"),
    )
    for size, limit, noun in limits:
        if size > limit:
            raise InputError(
                "structure", f"it has more than the limit of {limit:,} {noun}; give a part of it"
            )
    if not atoms:
        raise InputError("structure", "it has no atoms")


def _codes(structure: Structure) -> np.ndarray:
    return np.sort(structure.bonds @ [len(structure.numbers), 1])
