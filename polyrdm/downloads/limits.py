"""What each format can hold, and what writing it takes. Both are known before the matrices are."""

from collections.abc import Iterable
from math import prod

from polyrdm.cost import Cost
from polyrdm.downloads import cube
from polyrdm.errors import InputError, listed
from polyrdm.formats import FORMATS, Format, formats_of
from polyrdm.level import Level
from polyrdm.level.molecule import block_sizes, orbital_momenta
from polyrdm.requests import FileOptions, Output
from polyrdm.result import MAX_WHOLE_ORBITALS
from polyrdm.structure import Frames

MAX_DENSE_BYTES = 2**31
"""One matrix of 16,384 orbitals, or one 2-RDM of 128."""
MAX_OVERLAP_ORBITALS = 400_000
MAX_TREXIO_RDM2_ORBITALS = 100
"""The full 2-RDM is dense in any orbitals. At this size it takes 1.2 GB."""
MAX_MOL2_ATOMS = 5000
NO_CHARGES = "the result has no fitted charges; ask for the property esp_charges"

_HIGHEST_IN_MOLDEN = 4
_LOADING = Cost(seconds=1)
"""Of another program's library."""


def check_outputs(outputs: Iterable[Output], frames: Frames, level: Level, properties: Iterable[str]) -> None:
    for output in outputs:
        output_cost(output, frames, level)
        if output.format in ("mol2", "charges") and "esp_charges" not in properties:
            raise InputError("format", NO_CHARGES)


def output_cost(output: Output, frames: Frames, level: Level, stored_bytes: int = 0) -> Cost:
    """Raises `InputError` if the format cannot hold it. `stored_bytes` is the size of the result file."""
    _check_choice(output, frames, level)
    structure, sizes = frames.structure, block_sizes(frames.structure, level)
    is_batch, rank = frames.is_batch and output.row is None, 4 if output.tensor == "rdm2" else 2
    rows, orbitals, atoms = len(frames) if is_batch else 1, int(sizes.sum()), len(structure.numbers)
    if output.block is not None and (len(output.block) != rank or max(output.block) >= len(sizes)):
        raise InputError("block", f"give {rank} building blocks, each from 0 to {len(sizes) - 1}")
    integrals = Cost()
    if output.tensor == "overlap" and output.block is None:
        if orbitals > MAX_OVERLAP_ORBITALS:
            raise InputError("overlap", f"it is limited to {MAX_OVERLAP_ORBITALS} orbitals; ask for a block")
        integrals = Cost(5e-5 * orbitals * rows)
    match output.format:
        case "npy":
            elements = orbitals**rank if output.block is None else prod(sizes[list(output.block)].tolist())
            return integrals + _dense(8 * elements * rows, rank, is_batch) + Cost(1e-3 * rows)
        case "npz":
            return integrals + _written(3 * stored_bytes // len(frames), 4e-9)
        case "cube":
            if cube.needs_whole(output):
                _check_whole("cube", orbitals)
            return cube.cost(frames[output.row or 0], output)
        case "molden" | "fchk" | "trexio":
            _check_whole(output.format, orbitals)
            momentum = max(max(orbital_momenta(element, level)) for element in structure.species)
            if output.format == "molden" and momentum > _HIGHEST_IN_MOLDEN:
                raise InputError(
                    "format", f"molden cannot hold the h functions of {level.basis}; give trexio"
                )
            return _orbitals(output, orbitals, level)
        case "mol2" if atoms > MAX_MOL2_ATOMS:
            raise InputError("format", f"mol2 is limited to {MAX_MOL2_ATOMS} atoms; charges has no limit")
        case "mol2" | "charges":
            return _LOADING + _written(200 * atoms, 1e-6) + Cost(1e-6 * atoms * rows)
        case "xyz" | "csv":
            return _written(60 * atoms * rows, 1e-7)
    return Cost()


def offered(output: Output) -> Format:
    if output.format not in (names := formats_of(output.tensor)):
        raise InputError("format", f"{output.tensor} does not come in that format; give {listed(names)}")
    return FORMATS[output.format]


def _check_choice(output: Output, frames: Frames, level: Level) -> None:
    name, format = output.format, offered(output)
    frames.rows(output.row)
    if output.tensor == "rdm2" and not level.correlated:
        raise InputError("rdm2", f"{level.method} gives a 1-RDM only; download rdm1, or use ccsd")
    for option in output.model_dump(include=set(FileOptions.model_fields), exclude_defaults=True):
        if name not in (takers := ("mol2", "charges") if option == "equivalent" else ("cube",)):
            raise InputError(option, f"it has no meaning for {name}; leave it out, or give {listed(takers)}")
    if output.block is not None and name != "npy":
        raise InputError("block", "a single block comes as npy only; give format=npy")
    if output.row is not None and format.writer is None:
        raise InputError("row", f"{name} holds the whole batch; leave row out, or give format=npy")
    if frames.is_batch and output.row is None and not format.holds_batch:
        raise InputError("format", f"{name} holds one conformation; pick one with row, or give npy or h5")


def _check_whole(format: str, orbitals: int) -> None:
    if orbitals > MAX_WHOLE_ORBITALS:
        limit = f"{format} is limited to {MAX_WHOLE_ORBITALS} orbitals, not {orbitals}"
        raise InputError("format", f"{limit}; npz and h5 have no limit")


def _dense(size: int, rank: int, is_batch: bool) -> Cost:
    if size > MAX_DENSE_BYTES:
        instead = ["format=npz" if rank == 2 else "format=h5", "one block"] + ["one row"] * is_batch
        raise InputError(
            "format",
            f"the dense array would take {size / 2**30:.3g} GiB, above the limit of "
            f"{MAX_DENSE_BYTES // 2**30} GiB; ask for {' or '.join(instead)}",
        )
    return _written(size, 2e-9)


def _orbitals(output: Output, orbitals: int, level: Level) -> Cost:
    if output.format != "trexio":
        text = _written(30 * orbitals**2, 2e-7)
        return text if output.format == "molden" else _LOADING + text
    fits = orbitals <= MAX_TREXIO_RDM2_ORBITALS
    if output.tensor == "rdm2" and not fits:
        raise InputError(
            "format", f"trexio holds a 2-RDM of up to {MAX_TREXIO_RDM2_ORBITALS} orbitals; give h5"
        )
    return _written(24 * orbitals**2, 4e-8) + _written(12 * orbitals**4 * (fits and level.correlated), 2e-8)


def _written(size: int, seconds_a_byte: float) -> Cost:
    return Cost(size * seconds_a_byte, disk_bytes=size)
