"""Whether the parts of a flexible model fit together. The kernels check no bounds."""

from functools import cache

import numpy as np

from polyrdm.flexible.info import FlexibleInfo
from polyrdm.flexible.lattice import ROOTS
from polyrdm.flexible.operator import DRAWS, Operator
from polyrdm.flexible.pairs import Kind, Pairs, element_of
from polyrdm.flexible.sources import core_sources
from polyrdm.flexible.terms import channels_of, groups
from polyrdm.level import Level
from polyrdm.structure import Structure
from polyrdm.structure.elements import NUMBERS


def verify(operator: Operator, info: FlexibleInfo) -> None:
    """Raises `ValueError` or `KeyError` if they do not."""
    shared, types = operator.shared, tuple(operator.shared.charges)
    elements, names = set(map(element_of, types)), {" ".join(name) for name in operator.weights}
    info.level.covering(frozenset(elements))
    classes = {key.replace("-", " ") for key in info.domain.ranges if not key.startswith("angle")}
    numbers = np.hstack(
        [*shared.lattice.values(), [*operator.bond_charges.values()], *info.domain.ranges.values()]
    )
    if not (
        info.family is None
        and info.domain.elements == elements == set(shared.lattice) == set(info.errors.by_element)
        and classes <= names
        and all(len(own) == ROOTS for own in shared.lattice.values())
        and np.isfinite(numbers).all()
    ):
        raise ValueError("its elements or classes disagree")
    for name, charges in shared.charges.items():
        element = element_of(name)
        if len(charges) != core_sources(element).stop or not np.isclose(sum(charges), NUMBERS[element]):
            raise ValueError("an atom is not neutral")
    for each, by_order in operator.weights.items():
        widths = [pattern.shape[1] + DRAWS for pattern in channels_of(each.elements, info.level).patterns]
        shapes = list(zip(_feature_counts(types)[each.kind], widths, strict=True))
        if [own.shape for own in by_order] != shapes or not all(np.isfinite(own).all() for own in by_order):
            raise ValueError("its weights do not fit its features")


@cache
def _feature_counts(types: tuple[str, ...]) -> dict[Kind, list[int]]:
    """By order. A row of five atoms has every kind of pair."""
    row = Structure(["H"] * 5, np.outer(range(5), [0.5, 0.5, 0.5]))
    found = groups(Pairs.of(row), types, np.zeros((3, 5)), Level(basis="sto-3g"))
    return {group.name.kind: group.counts for group in found}
