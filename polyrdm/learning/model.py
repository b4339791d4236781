"""A trained model, and the versioned file that holds it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import NDArray

from polyrdm.chain import Chain
from polyrdm.errors import InputError
from polyrdm.family import Family
from polyrdm.hdf5 import open_hdf5, reading
from polyrdm.learning.assembly import Assembler
from polyrdm.learning.descriptor import Descriptor
from polyrdm.learning.environments import Environment
from polyrdm.learning.fit import Fit, Packed
from polyrdm.learning.info import ModelInfo
from polyrdm.learning.local_energy import LocalEnergy
from polyrdm.learning.sources import RANKS, Target
from polyrdm.level import Level
from polyrdm.symmetry import Symmetry
from polyrdm.types import Floats

FORMAT = "polyrdm-model"
VERSION = 1
_ARRAYS = {
    "variables": np.int16,
    "terms": np.int16,
    "coefficients": np.float32,
    "basis_size": np.int64,
    "basis": np.uint8,
}


@dataclass(frozen=True, eq=False)
class Model:
    """`seen` holds the `fingerprints` of the training conformations."""

    info: ModelInfo
    symmetry: Symmetry
    assemblers: dict[Target, Assembler]
    seen: NDArray[np.uint64]
    energy: LocalEnergy

    def __repr__(self) -> str:
        rows = sum(dataset.rows for dataset in self.info.datasets)
        return f"<Model of {self.family.name}, {self.level}, {self.info.method}, from {rows} rows>"

    @property
    def family(self) -> Family:
        return self.info.family

    @property
    def level(self) -> Level:
        return self.info.level

    def has_seen(self, chain: Chain) -> bool:
        return fingerprints(chain.sequence, chain.distances[None])[0] in self.seen

    def save(self, path: Path | str) -> None:
        with h5py.File(path, "w", locking=False) as file:
            file.attrs.update(format=FORMAT, version=VERSION, info=self.info.model_dump_json())
            file["symmetries"], file["seen"] = self.symmetry.matrices, self.seen
            self.energy.save(file.create_group("energy"))
            for target, assembler in self.assemblers.items():
                _save_fits(file.create_group(target), assembler)

    @classmethod
    def load(cls, path: Path | str) -> "Model":
        with open_hdf5(path, FORMAT, "model") as file, reading("model"):
            info = _info(file)
            symmetry, scheme = Symmetry(info.family, info.level, file["symmetries"][:]), info.scheme
            assemblers = {
                target: Assembler(
                    rank, int(file[target].attrs["reach"]), _load_fits(file[target]), scheme, symmetry
                )
                for target, rank in RANKS.items()
                if target in file
            }
            energy = replace(LocalEnergy.load(file["energy"], info.family), info=info)
            return cls(info, symmetry, assemblers, file["seen"][:], energy)


def read_info(path: Path | str) -> ModelInfo:
    """A model file's description, without its coefficients."""
    with open_hdf5(path, FORMAT, "model") as file, reading("model"):
        return _info(file)


def fingerprints(sequence: Sequence[str], distances: Floats) -> NDArray[np.uint64]:
    """[rows]: a hash of each conformation. Single precision lets one survive a trip through text."""
    names = " ".join(sequence).encode()
    digests = [blake2b(names + row.tobytes(), digest_size=8).digest() for row in distances.astype("<f4")]
    return np.frombuffer(b"".join(digests), "<u8")


def _info(file: h5py.File) -> ModelInfo:
    if (version := file.attrs["version"]) != VERSION:
        raise InputError("model", f"the file has version {version}; version {VERSION} can be read")
    return ModelInfo.model_validate_json(file.attrs["info"])


def _save_fits(group: h5py.Group, assembler: Assembler) -> None:
    """Each kind of array is stored flat, type after type, beside the shapes that cut it apart again."""
    group.attrs.update(reach=assembler.reach, types=json.dumps(list(assembler.fits)))
    by_fit = [
        (
            fit.descriptor.variables,
            fit.descriptor.terms,
            fit.coefficients,
            np.array(fit.basis.shape),
            np.frombuffer(fit.basis.data, np.uint8),
        )
        for fit in assembler.fits.values()
    ]
    for (name, dtype), arrays in zip(_ARRAYS.items(), zip(*by_fit, strict=True), strict=True):
        filters = {} if dtype is np.uint8 else {"shuffle": True, "compression": "gzip"}
        group.create_dataset(name, data=np.concatenate(arrays, axis=None), dtype=dtype, **filters)
        group[f"{name}_shapes"] = [array.shape for array in arrays]


def _load_fits(group: h5py.Group) -> dict[Environment, Fit]:
    def arrays(name: str) -> list[np.ndarray]:
        shapes = group[f"{name}_shapes"][:]
        pieces = np.split(group[name][:], np.cumsum(shapes.prod(axis=1))[:-1])
        return [piece.reshape(shape) for piece, shape in zip(pieces, shapes, strict=True)]

    fits = {}
    for (labels, place), variables, terms, coefficients, shape, data in zip(
        json.loads(group.attrs["types"]), *map(arrays, _ARRAYS), strict=True
    ):
        descriptor = Descriptor(variables.astype(int), terms.astype(int))
        basis = Packed(tuple(shape.tolist()), data.tobytes())
        fits[Environment(tuple(labels), tuple(place))] = Fit(descriptor, coefficients, basis)
    return fits
