"""The axial model, and its part of a model file."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from polyrdm.axial.assembly import Assembler, Geometry
from polyrdm.axial.calibration import Calibration
from polyrdm.axial.descriptor import Descriptor
from polyrdm.axial.energy.model import EnergyFit, LocalEnergy
from polyrdm.axial.environments import Environment, Typing, block_types
from polyrdm.axial.fit import Fit
from polyrdm.axial.info import AxialInfo
from polyrdm.axial.reframing import ReframedStream
from polyrdm.axial.sources import RANKS, Target
from polyrdm.axial.stream import AxialStream
from polyrdm.axial.symmetry import Symmetry
from polyrdm.chain import Chain, as_chain
from polyrdm.model import CALIBRATED, OF_FAMILY, Model, Stream
from polyrdm.sparse import Layout
from polyrdm.sparse.packed import Core, Packed
from polyrdm.structure import Frames, Structure
from polyrdm.types import Floats, Ints

_ARRAYS = {
    "variables": np.int16,
    "terms": np.int16,
    "coefficients": np.float32,
    "basis_size": np.int64,
    "basis": np.uint8,
    "factors": np.float32,
}


@dataclass(frozen=True, eq=False, repr=False)
class AxialModel(Model):
    """`seen` holds the `fingerprints` of the training conformations."""

    info: AxialInfo
    symmetry: Symmetry
    assemblers: dict[Target, Assembler]
    seen: NDArray[np.uint64]
    energy_fit: EnergyFit
    calibration: Calibration | None = None

    @property
    def version(self) -> int:
        return CALIBRATED if self.calibration else OF_FAMILY

    @property
    def energy(self) -> LocalEnergy:
        return LocalEnergy(self.energy_fit, self.info)

    def stream(
        self, frames: Frames, purified: bool, extrapolate: bool, properties: Collection[str] = ()
    ) -> Stream:
        if not isinstance(frames.structure, Chain):
            return ReframedStream(
                self.info, frames, lambda chains: self.stream(chains, purified, extrapolate)
            )
        return AxialStream(self.info, self.assemblers, self.calibration, frames, purified, extrapolate)

    def raw_rdm1s(self, frames: Frames) -> tuple[Layout, Floats]:
        geometry = Geometry.of(chain := as_chain(frames.structure), frames.geometries)
        main, *rest = (
            fits.assemble(geometry, range(len(chain))) for fits in self.assemblers.values() if fits.rank == 2
        )
        return main.layout, sum((part.values for part in rest), start=main.values)

    def block_types(self, chain: Chain) -> dict[str, Any]:
        typing = Typing(chain.sequence, self.info.scheme, self.symmetry.operations)
        return block_types(chain, typing, self.info.settings.r_q, self.assemblers["rdm1"].fits)

    def has_seen(self, structure: Structure) -> bool:
        chain = self.info.straight(structure)
        return fingerprints(chain.sequence, chain.distances[None])[0] in self.seen

    def verify(self) -> None:
        frames = Frames.of(self.info.example())
        if not all(np.isfinite(piece.squared_distance()) for *_, piece in self.stream(frames, False, True)):
            raise ValueError("its coefficients are not finite")

    def write(self, file: h5py.File) -> None:
        file["symmetries"], file["seen"] = self.symmetry.matrices, self.seen
        self.energy_fit.save(file.create_group("energy"))
        if self.calibration:
            self.calibration.save(file.create_group("calibration"))
        for target, assembler in self.assemblers.items():
            _save_fits(file.create_group(target), assembler)

    @classmethod
    def read(cls, file: h5py.File, info: AxialInfo) -> AxialModel:
        symmetry, scheme = Symmetry(info.family, info.level, file["symmetries"][:]), info.scheme
        assemblers = {
            target: Assembler(
                rank, int(file[target].attrs["reach"]), _load_fits(file[target]), scheme, symmetry
            )
            for target, rank in RANKS.items()
            if target in file
        }
        calibration = Calibration.load(file["calibration"]) if "calibration" in file else None
        return cls(info, symmetry, assemblers, file["seen"][:], EnergyFit.load(file["energy"]), calibration)


def fingerprints(sequence: Sequence[str], distances: Floats) -> NDArray[np.uint64]:
    """[rows]: a hash of each conformation. Single precision lets one survive a trip through text."""
    names = " ".join(sequence).encode()
    digests = [blake2b(names + row.tobytes(), digest_size=8).digest() for row in distances.astype("<f4")]
    return np.frombuffer(b"".join(digests), "<u8")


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
            *([np.concatenate(fit.factors, axis=None)] if fit.factors else []),
        )
        for fit in assembler.fits.values()
    ]
    for (name, dtype), arrays in zip(_ARRAYS.items(), zip(*by_fit, strict=True), strict=False):
        filters = {} if dtype is np.uint8 else {"shuffle": True, "compression": "gzip"}
        group.create_dataset(name, data=np.concatenate(arrays, axis=None), dtype=dtype, **filters)
        group[f"{name}_shapes"] = [array.shape for array in arrays]


def _load_fits(group: h5py.Group) -> dict[Environment, Fit]:
    def arrays(name: str) -> list[np.ndarray]:
        shapes = group[f"{name}_shapes"][:]
        pieces = np.split(group[name][:], np.cumsum(shapes.prod(axis=1))[:-1])
        return [piece.reshape(shape) for piece, shape in zip(pieces, shapes, strict=True)]

    fits = {}
    for (labels, place), variables, terms, coefficients, shape, data, *factored in zip(
        json.loads(group.attrs["types"]), *(arrays(name) for name in _ARRAYS if name in group), strict=True
    ):
        descriptor = Descriptor(variables.astype(int), terms.astype(int))
        basis = (Core if factored else Packed)(tuple(shape.tolist()), data.tobytes())
        factors = _squares(factored[0], shape[1:]) if factored else ()
        fits[Environment(tuple(labels), tuple(place))] = Fit(descriptor, coefficients, basis, factors)
    return fits


def _squares(flat: Floats, sizes: Ints) -> tuple[Floats, ...]:
    parts = np.split(flat, np.cumsum(sizes**2)[:-1])
    return tuple(part.reshape(size, size) for part, size in zip(parts, sizes, strict=True))
