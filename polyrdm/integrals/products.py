"""The products of two primitives that matter. Each belongs to the atom of the tighter one, and comes once."""

from math import exp, pi, sqrt

import numpy as np

from polyrdm.integrals.primitives import Primitives
from polyrdm.sparse.compiled import compiled
from polyrdm.types import Floats, Ints

NEGLIGIBLE = 1e-10
"""The overlap of two primitives, with their largest coefficients, below which their product is left out."""
FIELDS = OWNER, PARTNER, FIRST, SECOND, DEGREE, OVERLAP, SIZE, KEY = range(8)
"""Of a product: the places of its atoms among those given, its shells, and so on. It sorts by key."""


def products_of(basis: Primitives, group: Ints, partners: Ints) -> Floats:
    """[products, fields] that belong to the atoms of `group`."""
    own, others = (
        (basis.first_shells[atoms + 1] - basis.first_shells[atoms]).sum() for atoms in (group, partners)
    )
    products = np.empty((own * others, len(FIELDS)))
    return products[: _find(products, basis, group, partners)]


@compiled
def _find(products: Floats, basis: Primitives, group: Ints, partners: Ints) -> int:
    """Fill the first rows of `products` [any, fields], and say how many."""
    count, centres, exponents = 0, basis.centres, basis.exponents
    for owner in range(len(group)):
        for partner in range(len(partners)):
            a, b, square = group[owner], partners[partner], 0.0
            for axis in range(3):
                square += (centres[a, axis] - centres[b, axis]) ** 2
            for i in range(basis.first_shells[a], basis.first_shells[a + 1]):
                for j in range(basis.first_shells[b], basis.first_shells[b + 1]):
                    p = exponents[i] + exponents[j]
                    if (
                        exponents[i] * exponents[j] * square > 30 * p
                        or exponents[i] < exponents[j]
                        or (exponents[i] == exponents[j] and i < j)
                    ):
                        continue
                    overlap = (pi / p) * sqrt(pi / p) * exp(-exponents[i] * exponents[j] / p * square)
                    size = basis.sizes[i] * basis.sizes[j] * overlap
                    if size > NEGLIGIBLE:
                        degree = basis.degrees[i] + basis.degrees[j]
                        key = 1e4 * degree + 1e3 * (size > 1e-5) + 1e2 * (p > 1.5) + owner + 1 / (1 + p)
                        fields = (
                            float(owner),
                            float(partner),
                            float(i),
                            float(j),
                            float(degree),
                            overlap / (1 + (i == j)),
                            size,
                            key,
                        )
                        for field in range(len(fields)):
                            products[count, field] = fields[field]
                        count += 1
    return count
