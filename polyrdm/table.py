"""A result's numbers as columns, with a row for each frame."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

type Columns = dict[str, np.ndarray]

OF_ALL_FRAMES = "n_orbitals", "n_electrons", "level", "purified", "warnings", "conventions", "residues"
_LEFT_OUT = "bond_orders", "least_sure", "worst_block", "dos", "blocks", "by_pair"


def columns(summary: Mapping[str, Any]) -> Columns:
    """By dotted name, [frames] or [frames, values]. What a frame lacks is NaN, or empty text."""
    is_batch = isinstance(summary.get("frame", summary.get("trace")), list)
    lists = {name: own if is_batch else [own] for name, own in summary.items() if name not in OF_ALL_FRAMES}
    rows = [dict(_leaves(dict(zip(lists, row, strict=True)))) for row in zip(*lists.values(), strict=True)]
    examples = {name: value for row in rows for name, value in row.items()}
    blanks = {name: "" if isinstance(one, str) else np.nan * np.array(one) for name, one in examples.items()}
    return {name: np.array([row.get(name, blank) for row in rows]) for name, blank in blanks.items()}


def _leaves(data: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in data.items():
        if name in _LEFT_OUT or value is None:
            continue
        if isinstance(value, list) and value and isinstance(value[0], dict):
            value = {key: [each[key] for each in value] for key in value[0]}
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
