"""A chain's prediction, given back in the atom order and the frame of the structure that it was recognised
in."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import product
from math import hypot
from typing import Any

import numpy as np

from polyrdm.axial.info import AxialInfo
from polyrdm.axial.recognition import Recognised, recognised
from polyrdm.axial.symmetry import Operation
from polyrdm.level import Level
from polyrdm.level.molecule import atom_sizes, n_orbitals
from polyrdm.model import Stream
from polyrdm.result import TensorName
from polyrdm.sparse import BlockSparse, Layout, Place, images
from polyrdm.structure import Frames
from polyrdm.types import Floats

_SENSITIVITY = 1.5
"""About the norm of D's change, for each ångström that an atom moves."""


class ReframedStream:
    def __init__(self, info: AxialInfo, frames: Frames, stream_of: Callable[[Frames], Stream]) -> None:
        self._info, self._frames, self._stream_of = info, frames, stream_of
        self.summaries: list[dict[str, Any]] = []

    def __iter__(self) -> Iterator[tuple[TensorName, int, BlockSparse]]:
        level = self._info.level
        for row in range(len(self._frames)):
            found, pieces = recognised(self._frames[row], self._info.family), defaultdict(list)
            for name, _, piece in (stream := self._stream_of(Frames.of(found.chain))):
                pieces[name].append(piece)
            yield from (
                (name, row, _reframed(BlockSparse.join(own), found, level)) for name, own in pieces.items()
            )
            (summary,), rounding = (
                stream.summaries,
                _SENSITIVITY * found.misfit / n_orbitals(found.chain, level),
            )
            self.summaries.append(summary | {"estimated_rmse": hypot(summary["estimated_rmse"], rounding)})


def _reframed(tensor: BlockSparse, found: Recognised, level: Level) -> BlockSparse:
    """With a block for each atom."""
    chain, family, order = found.chain, found.chain.family, found.order.tolist()
    operation = Operation(
        found.turn, {}, {name: np.arange(len(block)) for name, block in family.blocks.items()}
    )
    maps = {name: operation.orbital_map(family, level, name) for name in set(chain.sequence)}
    sizes, members = atom_sizes(chain, level), []
    for first, last in zip(chain.first_atoms, chain.first_atoms[1:], strict=False):
        stops = sizes[first:last].cumsum()
        members.append(
            [*zip(order[first:last], map(slice, stops - sizes[first:last], stops, strict=True), strict=True)]
        )
    blocks: dict[Place, Floats] = {}
    for place, values in tensor.blocks():
        for block in place:
            values = np.tensordot(values, maps[chain.sequence[block]], (0, 1))
        for chosen in product(*(members[block] for block in place)):
            atoms, spans = zip(*chosen, strict=True)
            stored, axes = min(images(atoms).items())
            blocks[stored] = values[spans].transpose(axes)
    places = sorted(blocks)
    layout = Layout(sizes[np.argsort(order)], np.array(places))
    return BlockSparse(layout, np.concatenate([blocks[place] for place in places], axis=None))
