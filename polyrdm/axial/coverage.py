"""Whether a model serves a sequence at all, judged from its description alone."""

from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from polyrdm.axial.environments import Environment, Scheme, Typing, shifted, widened, windows
from polyrdm.axial.symmetry import operations
from polyrdm.errors import InputError
from polyrdm.family import Family
from polyrdm.sparse import Layout, Place

if TYPE_CHECKING:
    from polyrdm.axial.info import AxialInfo

_WINDOW = 60


def check_sequence(info: AxialInfo, sequence: tuple[str, ...], field: str = "sequence") -> None:
    """`field` is what the user gave, the sequence or the monomer count."""
    unknown = _unknown_block(info, sequence)
    if len(sequence) < info.shortest_chain or unknown is not None:
        for monomers in _monomer_counts(info, longer_than=len(sequence)):
            if serves(info, regular := info.family.sequence(monomers)):
                raise InputError(
                    field,
                    f"{len(sequence)} blocks are too few for this model; the shortest chain that it serves "
                    f"above that has {monomers} monomers ({len(regular)} blocks). For a shorter one, "
                    "run a reference calculation, or train on that length",
                )
    if len(sequence) < info.shortest_chain:
        raise InputError(field, f"this model serves chains of {info.shortest_chain} blocks or more")
    if (index := info.domain.unseen(sequence)) is not None:
        left, name, right = sequence[index - 1 : index + 2]
        raise InputError(
            f"sequence[{index}]",
            f"the model never saw {name} between {left} and {right}; train on sequences that have it",
        )
    if unknown is not None:
        a, b = unknown
        raise InputError(
            field,
            f"the model never saw the environment of blocks {a} and {b} ({sequence[a]} and {sequence[b]}); "
            'train on chains that hold it, such as longer ones, lower settings.r_c, or leave out "method"',
        )


def serves(info: AxialInfo, sequence: tuple[str, ...]) -> bool:
    long_enough = len(sequence) >= info.shortest_chain
    return long_enough and info.domain.unseen(sequence) is None and _unknown_block(info, sequence) is None


def _monomer_counts(info: AxialInfo, longer_than: int) -> range:
    """Of the regular chains longer than so many blocks, up to the shortest in training."""
    family, period = info.family, len(info.family.repeat)
    trained = min(len(sequence) for dataset in info.datasets for sequence in dataset.sequences)
    repeats = (longer_than - 2) // period + 1, -((2 - trained) // period) + 1
    start, stop = (family.monomers_in_caps + count * family.monomers_per_repeat for count in repeats)
    return range(start, stop, family.monomers_per_repeat) if longer_than < trained else range(0)


def _unknown_block(info: AxialInfo, sequence: tuple[str, ...]) -> Place | None:
    """The first block of a 1-RDM that the paper's model would need and has no type for."""
    if info.method != "paper":
        return None
    scheme, count = info.scheme, len(sequence)
    # The extended scheme leaves blocks at the very edge of its range zero, as the paper does.
    reach = max((info.settings.r_q or 0) - (scheme.name == "extended"), 0)
    trained = tuple(sequence for dataset in info.datasets for sequence in dataset.sequences)
    for core in windows(count, _WINDOW):
        context = widened(core, scheme.margin, scheme.margin + reach, count)
        names = sequence[context.start : context.stop]
        if place := _unknown_in(names, shifted(core, -context.start), info.family, scheme, reach, trained):
            return tuple(block + context.start for block in place)
    return None


@lru_cache
def _unknown_in(
    names: tuple[str, ...],
    core: range,
    family: Family,
    scheme: Scheme,
    reach: int,
    trained: tuple[tuple[str, ...], ...],
) -> Place | None:
    identity = operations(family, np.eye(3)[None])
    known: set[Environment] = set()
    for sequence in trained:
        typing = Typing(sequence, scheme, identity)
        for place in Layout.band([1] * len(sequence), 2, reach).index:
            known.update(environment for environment, _ in typing.options(place))
    typing = Typing(names, scheme, identity)
    places = Layout.band([1] * len(names), 2, reach, core).index
    return next((place for place in places if not typing.match(place, known)), None)
