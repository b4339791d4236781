"""The first look at an uploaded dataset file."""

from pathlib import Path

from polyrdm.cost import Cost
from polyrdm.dataset import Dataset
from polyrdm.family import Family
from polyrdm.reference.cost import energy_cost

_MATRICES_HELD = 8


def inspect_upload(path: Path, recompute_energy: bool) -> tuple[Family, Cost]:
    """The file's family and the cost of checking its rows. Raises `InputError` if its header is at fault."""
    with Dataset(path) as dataset:
        cost = Cost(memory_bytes=reading_bytes(dataset))
        return dataset.family, cost + energy_cost(
            dataset.chain(0), dataset.level
        ) if recompute_energy else cost


def reading_bytes(dataset: Dataset) -> int:
    """The memory needed to work on one row at a time."""
    return 8 * max(
        _MATRICES_HELD * int(part.sizes.sum()) ** 2
        + (3 * int(part.cumulant_layout.offsets[-1]) if dataset.level.correlated else 0)
        for part in dataset.parts
    )
