"""The flexible model, and its part of a model file."""

import json
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray
from pyscf import lib
from pyscf.data.nist import HARTREE2EV

from polyrdm.errors import InputError, listed
from polyrdm.flexible.checks import verify
from polyrdm.flexible.domain import TEACH
from polyrdm.flexible.info import FlexibleInfo
from polyrdm.flexible.operator import Operator
from polyrdm.flexible.pairs import Class
from polyrdm.flexible.shared import Shared
from polyrdm.flexible.solution import Solution
from polyrdm.level.molecule import atom_sizes, n_orbitals
from polyrdm.model import Model
from polyrdm.properties.spectrum import described
from polyrdm.result import TensorName
from polyrdm.sparse import BlockSparse
from polyrdm.structure import Frames, Structure
from polyrdm.threads import frames_at_once, in_order, own_threads
from polyrdm.types import Floats

LEAST_GAP = 1.0
"""Electronvolts. The levels of a long polar chain may be off by some tenths."""


@dataclass(frozen=True, eq=False, repr=False)
class FlexibleModel(Model):
    """`seen` holds the `fingerprint` of each training geometry."""

    info: FlexibleInfo
    operator: Operator
    seen: NDArray[np.uint64]

    def stream(
        self, frames: Frames, purified: bool, extrapolate: bool, properties: Collection[str] = ()
    ) -> FlexibleStream:
        return FlexibleStream(self, frames, extrapolate, properties)

    def has_seen(self, structure: Structure) -> bool:
        return fingerprint(structure) in self.seen

    def expected_squares(self, structure: Structure) -> Floats:
        """[atoms]: the squared errors of their rows of D, with no D predicted."""
        errors = self.info.errors
        return errors.usual(structure) + errors.by_leverage * self.operator.leverages(structure)

    def verify(self) -> None:
        verify(self.operator, self.info)

    def write(self, file: h5py.File) -> None:
        operator = self.operator
        arrays = [array for by_order in operator.weights.values() for array in by_order]
        file.attrs.update(
            shared=operator.shared.model_dump_json(), bond_charges=json.dumps(operator.bond_charges)
        )
        file.update(seen=self.seen, classes=np.array([*operator.weights], "S"))
        file["shapes"] = np.reshape([array.shape for array in arrays], (len(operator.weights), -1, 2))
        file.create_dataset("weights", data=np.concatenate(arrays, axis=None), fletcher32=True)

    @classmethod
    def read(cls, file: h5py.File, info: FlexibleInfo) -> FlexibleModel:
        shapes = file["shapes"][:]
        pieces = iter(np.split(file["weights"][:], shapes.prod(axis=2).cumsum()[:-1]))
        weights = {
            Class(*name): [next(pieces).reshape(shape) for shape in own]
            for name, own in zip(file["classes"][:].astype(str).tolist(), shapes, strict=True)
        }
        shared, charges = (
            Shared.model_validate_json(file.attrs["shared"]),
            json.loads(file.attrs["bond_charges"]),
        )
        return cls(info, Operator(info.level, shared, charges, weights), file["seen"][:])


class FlexibleStream:
    def __init__(
        self, model: FlexibleModel, frames: Frames, extrapolate: bool, properties: Collection[str]
    ) -> None:
        self._model, self._frames, self._extrapolate = model, frames, extrapolate
        self._spectrum, self._atom_errors = "spectrum" in properties, "atom_errors" in properties
        self.summaries: list[dict[str, Any]] = []

    def __iter__(self) -> Iterator[tuple[TensorName, int, BlockSparse]]:
        for row, solution in enumerate(self._solutions()):
            estimate = self._estimate(row, solution.leverages, solution.squares)
            self._check_gap(row, gap := solution.gap * HARTREE2EV)
            spectrum = (
                described(self._frames[row], self._model.level, solution.sides) if solution.sides else {}
            )
            self.summaries.append({"trace": solution.trace} | estimate | {"predicted_gap_ev": gap} | spectrum)
            for piece in solution.pieces():
                yield "rdm1", row, piece
                if not self._frames.is_batch and (fock := solution.fock(piece.layout)):
                    yield "fock", row, fock

    def _solutions(self) -> Iterator[Solution]:
        frames, operator, threads = self._frames, self._model.operator, lib.num_threads()
        structures = map(frames.__getitem__, range(len(frames)))
        if frames_at_once(len(frames), n_orbitals(frames.structure, operator.level), threads) == 1:
            yield from (Solution(operator, structure, threads, self._spectrum) for structure in structures)
            return
        with own_threads(threads) as pool:
            yield from in_order(
                pool, lambda structure: Solution(operator, structure, 1, self._spectrum), structures
            )

    def _estimate(self, row: int, leverages: Floats, dropped: float) -> dict[str, Any]:
        structure, errors = self._frames.structure, self._model.info.errors
        usual, sizes = errors.usual(structure), atom_sizes(structure, self._model.level)
        squares = usual + errors.by_leverage * leverages
        excess = np.sqrt(squares / usual)
        worst = np.argsort(-excess, kind="stable")[:5].tolist()
        rows, limit = np.sqrt(squares / sizes), self._model.info.worst_row
        if rows.max() > limit and not self._extrapolate:
            atoms = [atom for atom in np.argsort(-rows)[:5] if rows[atom] > limit]
            reason = f"the model expects errors of {rows.max():.2g}, above its limit of {limit:.2g}"
            raise self._refusal(
                row, f"{reason}, around {listed(map(structure.label, atoms))}; {TEACH}", atoms
            )
        least_sure = [
            {"atom": atom, "element": structure.elements[atom], "times_usual": float(excess[atom])}
            for atom in worst
        ]
        return {
            "estimated_rmse": float(np.sqrt(squares.sum() + dropped) / sizes.sum()),
            "least_sure": least_sure,
            **({"atom_errors": rows.tolist()} if self._atom_errors else {}),
        }

    def _check_gap(self, row: int, gap: float) -> None:
        if gap < LEAST_GAP and not self._extrapolate:
            raise self._refusal(
                row,
                f"its predicted gap is {gap:.2f} eV, under the {LEAST_GAP:g} eV at which the filled levels "
                f"are certain. "
                "The dipoles of a long helix or of aligned chains can close it; give a shorter piece",
            )

    def _refusal(self, row: int, reason: str, atoms: Sequence[int] = ()) -> InputError:
        return InputError(
            "structure",
            f"in frame {self._frames.first + row}, " * self._frames.is_batch + reason,
            "extrapolate",
            atoms,
            self._frames.first + row,
        )


def fingerprint(structure: Structure, context: str = "") -> np.uint64:
    """Single precision lets a geometry survive a trip through text."""
    content = structure.numbers.astype("u1").tobytes() + structure.positions.astype("<f4").tobytes()
    return np.uint64(int.from_bytes(blake2b(content + context.encode(), digest_size=8).digest()))
