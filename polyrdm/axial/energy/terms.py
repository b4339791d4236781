"""The terms of the local energy.

A term is a product of the stretches 1 - nominal/d of nearby joins. Its coefficient is a sum of weights:
one shared by all places, one by those with the same blocks, and more for ever wider neighbourhoods. A
neighbourhood that training never saw adds nothing, and so falls back on the narrower ones.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import combinations_with_replacement, pairwise

import numpy as np

from polyrdm.axial.symmetry import find_symmetries, operations
from polyrdm.chain import Chain
from polyrdm.family import Family
from polyrdm.types import Floats, Ints

Product = tuple[int, ...]
"""The joins whose stretches are multiplied, counted from the first of them."""

Key = tuple[Product, str]
"""A product and its neighbourhood, spelt one letter a block. The empty word stands for anywhere."""

STRETCH_UNIT = 0.05
# By the order of a product, the most steps between its joins, and the most neighbours heeded on each side.
_SPANS = {1: 0, 2: 6, 3: 3, 4: 2, 5: 1, 6: 0}
_CONTEXTS = {0: 12, 1: 12, 2: 3, 3: 1, 4: 0, 5: 0, 6: 0}
SPAN, _CONTEXT = max(_SPANS.values()), max(_CONTEXTS.values())
PRODUCTS: list[Product] = [()] + [
    (0, *rest)
    for order, span in _SPANS.items()
    for rest in combinations_with_replacement(range(span + 1), order - 1)
]
PARENTS = [PRODUCTS.index(product[:-1]) for product in PRODUCTS]


class Ties:
    """Gives each key a column, which it shares with its images under the family's symmetries."""

    def __init__(self, family: Family) -> None:
        letters = _letters(family)
        self.columns: dict[Key, int] = {}
        self.leaders: list[Key] = []
        self._nominal = {(letters[a], letters[b]): round(d, 6) for (a, b), d in family.joins.items()}
        self._operations = [
            replace(
                op,
                labels={" ": " "}
                | {letters[name]: letters.get(image, "?") for name, image in op.labels.items()},
            )
            for op in operations(family, find_symmetries(family))
        ]

    def column(self, key: Key) -> int:
        if key not in self.columns:
            product, word = key
            mirrored = tuple(product[-1] - join for join in reversed(product))
            for operation in self._operations:
                image = "".join(operation.apply(word))
                if self._distances(image)[:: -1 if operation.reverses else 1] == self._distances(word):
                    self.columns.setdefault(
                        (mirrored if operation.reverses else product, image), len(self.leaders)
                    )
            self.leaders.append(key)
        return self.columns[key]

    def _distances(self, word: str) -> list[float | None]:
        return [self._nominal.get(pair) for pair in pairwise(word.strip())]


def _letters(family: Family) -> dict[str, str]:
    return {name: chr(ord("A") + number) for number, name in enumerate(sorted(family.blocks))}


def spelt(chain: Chain) -> str:
    return "".join(map(_letters(chain.family).__getitem__, chain.sequence))


def join_pairs(chain: Chain) -> Counter[str]:
    """The joins, and each end as a join to a blank."""
    return Counter(map("".join, pairwise(f" {spelt(chain)} ")))


def surroundings(word: str) -> tuple[list[str], Ints]:
    """The distinct surroundings of the joins, blank beyond the caps, and which of them each join has."""
    padded, width = " " * _CONTEXT + word + " " * _CONTEXT, 2 * _CONTEXT + 2
    numbers: dict[str, int] = {}
    kinds = [numbers.setdefault(padded[join : join + width], len(numbers)) for join in range(len(word) - 1)]
    return list(numbers), np.array(kinds)


@cache
def contexts() -> list[tuple[int, Product, slice]]:
    return [
        (number, product, slice(_CONTEXT - context, _CONTEXT + span_of(product) + 2 + context))
        if context >= 0
        else (number, product, slice(0))
        for number, product in enumerate(PRODUCTS)
        for context in range(-1 if product else 1, _CONTEXTS[len(product)] + 1)
    ]


def terms_around(neighbourhood: str) -> Iterator[tuple[int, Key]]:
    """Every weight that belongs to a join with these surroundings, after the number of its product."""
    return ((number, (product, neighbourhood[window])) for number, product, window in contexts())


def span_of(product: Product) -> int:
    return max(product, default=0)


def stretches_of(nominal: Floats, distances: Floats) -> Floats:
    """[blocks - 1 + span, ...], zero beyond the last join. A bond's energy is nearly quadratic in them."""
    stretches = ((1 - nominal / distances) / STRETCH_UNIT).T
    return np.concatenate([stretches, np.zeros((SPAN, *stretches.shape[1:]))])


def product_values(stretches: Floats) -> Floats:
    """[products, blocks - 1, ...]: each product, starting from each join."""
    joins = len(stretches) - SPAN
    values = np.ones((len(PRODUCTS), joins, *stretches.shape[1:]))
    for number, product in enumerate(PRODUCTS[1:], start=1):
        np.multiply(values[PARENTS[number]], stretches[product[-1] :][:joins], out=values[number])
    return values
