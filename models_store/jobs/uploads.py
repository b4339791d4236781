"""The first look at an uploaded dataset file."""

from pathlib import Path

from polyrdm.cost import Cost
from polyrdm.dataset import Dataset
from polyrdm.dataset.checks import is_affordable, row_cost
from polyrdm.family import Family

_MATRICES_HELD = 8


def inspect_upload(path: Path, recompute_energy: bool) -> tuple[Family, Cost]:
    """The file's family and the cost of checking its rows. Raises `InputError` if its header is at fault."""
    with Dataset(path) as dataset:
        cost, row = Cost(memory_bytes=reading_bytes(dataset)), row_cost(dataset, 0)
        recomputed = recompute_energy or dataset.level.correlated or is_affordable(row)
        return dataset.family, cost + row if recomputed else cost


def reading_bytes(dataset: Dataset) -> int:
    """The memory needed to work on one row at a time."""
    return 8 * max(
        _MATRICES_HELD * int(part.sizes.sum()) ** 2
        + (3 * int(part.cumulant_layout.offsets[-1]) if dataset.level.correlated else 0)
        for part in dataset.parts
    )
