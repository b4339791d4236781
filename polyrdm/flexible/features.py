"""What the model knows of a pair: its length, and each end's surroundings as seen along the pair's axis.

A feature is a complex number of some order m: it goes as exp(imφ) when the surroundings turn about the axis.
Its size says how much it is expected to matter, since all weights have one prior. A stored model's weights
follow the order of the features, so any change here makes a new version of the model file.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations_with_replacement, product
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from polyrdm.flexible.pairs import CUTOFF, Kind, Pairs, element_of
from polyrdm.integrals.harmonics import place, solid
from polyrdm.structure.elements import NUMBERS
from polyrdm.types import Floats, Ints

ORDERS = _FUNCTIONS = 4
_PRODUCTS, _FIELD, _UNBONDED, _TYPES = 0.3, 50.0, 0.6, 0.5
_PLAIN = 3000.0
"""The size of the functions of the length alone, whose weights are all but free."""

# For each kind of pair, the sums that multiply some of its functions of the length, and up to which l.
_SUMS: dict[Kind, dict[int, dict[str, int]]] = {
    "bond": {
        0: {"bonds": 3, "stretches": 2, "types": 2, "crowd": 2, "field": 1},
        1: {"bonds": 2, "stretches": 1, "types": 0, "field": 1},
    },
    "angle": {
        0: {"bonds": 3, "stretches": 2, "types": 2, "crowd": 1, "field": 1},
        1: {"bonds": 2, "stretches": 1, "types": 1},
    },
    "torsion": {
        0: {"bonds": 3, "stretches": 1, "types": 1, "crowd": 1, "field": 1},
        2: {"bonds": 2, "stretches": 1, "types": 1, "crowd": 0},
    },
}
_SUMS["contact"] = _SUMS["torsion"]


class Surroundings:
    """Sums of harmonics over each atom's neighbours: by name and l, [sums, 2l + 1, atoms]."""

    def __init__(self, pairs: Pairs, types: Sequence[str], fields: Floats) -> None:
        self._pairs, count = pairs, len(pairs.types)
        bonded, neighbours = pairs.kinds == 0, pairs.structure.numbers[pairs.second]
        bonds, unbonded = (
            np.array([neighbours == 1, neighbours > 1]) * bonded,
            _envelope(pairs.lengths) * ~bonded,
        )
        names = _names(types)
        weights = {
            "bonds": bonds,
            "stretches": bonds * 5 * pairs.gaps,
            "types": [_TYPES * bonded * (pairs.types == name)[pairs.second] for name in names["types"]],
            "crowd": [(neighbours == number) * unbonded**power for number, power in names["crowd"]],
        }
        harmonics = np.vstack([solid(pairs.axes, momentum) for momentum in range(ORDERS)]).T
        self._sums = {("field", 1): _FIELD * fields[None]}
        for name, given in weights.items():
            which, pair = np.nonzero(rows := np.array(given, float).reshape(-1, len(bonded)))
            adding = csr_array(
                (rows[which, pair], (which * count + pairs.first[pair], pair)),
                (len(rows) * count, len(bonded)),
            )
            sums = (adding @ harmonics).reshape(len(rows), count, ORDERS**2).swapaxes(1, 2)
            # `take` would copy all of a view for each few pairs.
            for momentum in range(_SUMS["bond"][0][name] + 1):
                self._sums[name, momentum] = sums[:, momentum**2 : (momentum + 1) ** 2].copy()

    def features(self, kind: Kind, chosen: Ints, turns: Sequence[Floats]) -> list[Floats]:
        """By order, [1 or 2, features, pairs]: their real and imaginary parts.

        `turns` are those of the axes.
        """
        pairs, seen = self._pairs, {}
        for (name, momentum), sums in self._sums.items():
            if momentum <= _SUMS[kind][0][name]:
                both = np.concatenate([sums.take(end[chosen], axis=2) for end in (pairs.first, pairs.second)])
                local = np.einsum("gmp,kgp->mkp", turns[momentum], both)
                for order in range(momentum + 1):
                    cos, sin = local[place(momentum, order)], local[place(momentum, -order)]
                    seen[name, momentum, order] = np.array([cos, sin][: 1 + bool(order)])

        radial = _radial(kind, pairs.gaps[chosen], _envelope(pairs.lengths[chosen]))
        parts: list[list[Floats]] = [[_PLAIN * radial[None]], [], [], []]
        for number, name, momentum, order in _linear(kind):
            parts[order].append(seen[name, momentum, order] * radial[number])

        # Products of the ends' bonds hold the torsion angle, and the angles between an end's other bonds.
        factors = [seen["bonds", max(order, 1), order] for order in range(ORDERS if kind == "bond" else 2)]
        numbers = [factor[0] + 1j * bool(order) * factor[-1] for order, factor in enumerate(factors)]
        for (m, low), (n, high) in combinations_with_replacement(enumerate(numbers), 2):
            i, j = np.nonzero(np.tri(len(high), len(low), 0 if m == n else len(low)))
            for order, other in {n - m: low.conj(), n + m: low}.items():
                if order < ORDERS:
                    joint = _PRODUCTS * radial[0] * high[i] * other[j]
                    parts[order].append(np.array([joint.real, joint.imag][: 1 + bool(order)]))
        return [np.concatenate(own, axis=1) for own in parts]


def carried(kind: Kind, weights: Sequence[Floats], old: Sequence[str], new: Sequence[str]) -> list[Floats]:
    """Weights by order, [features, any], for a model of other types of atom. New features get zeros."""
    found = []
    for order, own in enumerate(weights):
        before, after = (_labels(kind, order, types) for types in (old, new))
        rows = {label: row for row, label in enumerate(before)}
        places = [*(rows.get(label, -1) for label in after), *range(len(before), len(own))]
        found.append(np.pad(own, ((0, 1), (0, 0)))[places])
    return found


def _names(types: Sequence[str]) -> dict[str, list[Any]]:
    """Of the sums that go by each name."""
    elements = sorted({NUMBERS[element_of(name)] for name in types})
    return {
        "field": [0],
        **{name: ["hydrogen", "others"] for name in ("bonds", "stretches")},
        "types": [name for name in types if name != "H1"],
        "crowd": list(product(elements, (1, 2.5))),
    }


def _linear(kind: Kind) -> Iterator[tuple[int, str, int, int]]:
    """The features that are linear in the sums: the function of the length, the name, l and the order."""
    for (number, highest), name in product(_SUMS[kind].items(), _names([])):
        for momentum in range(name == "field", highest.get(name, -1) + 1):
            yield from ((number, name, momentum, order) for order in range(momentum + 1))


def _labels(kind: Kind, order: int, types: Sequence[str]) -> list[object]:
    """Of an order's features up to the products, which are the same for any types."""
    names, terms = _names(types), [term for term in _linear(kind) if term[-1] == order]
    linear = [(term, *each) for term in terms for each in product(("first", "second"), names[term[1]])]
    return [*range(_FUNCTIONS * (order == 0)), *linear]


def _radial(kind: Kind, gaps: Floats, envelope: Floats) -> Floats:
    """[functions of the length, pairs]."""
    powers = np.arange(_FUNCTIONS)[:, None]
    if kind == "bond":
        return np.asarray((3 * gaps) ** powers)
    if kind == "angle":
        return np.asarray(2 * _UNBONDED * envelope * (2 * gaps - 2) ** powers)
    return np.asarray(_UNBONDED * envelope ** (1 + powers / 2))


def _envelope(lengths: Floats) -> Floats:
    """About 1 for the closest contacts. It and its slope vanish at the cutoff."""
    return np.asarray(((CUTOFF - lengths) / (CUTOFF - 2)) ** 2)
