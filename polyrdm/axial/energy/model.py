"""A chain's total energy as a sum of local terms, fitted to the energies of the training rows."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import h5py
import numpy as np
from scipy.linalg import orth
from scipy.sparse import csr_array, vstack

from polyrdm.axial.energy.growth import Growth
from polyrdm.axial.energy.terms import (
    PARENTS,
    PRODUCTS,
    SPAN,
    STRETCH_UNIT,
    Key,
    Ties,
    contexts,
    join_pairs,
    product_values,
    span_of,
    spelt,
    stretches_of,
    surroundings,
    terms_around,
)
from polyrdm.axial.info import AxialInfo
from polyrdm.chain import Chain
from polyrdm.errors import InputError
from polyrdm.regression import Normal, Posterior, likelier_slopes
from polyrdm.types import Floats, Ints

Energies = tuple[Chain, Floats, Floats]
"""A chain, k conformations of it [k, blocks - 1] in ångström, and their energies [k] in hartree."""

MAX_ROWS = 1000
MAX_WEIGHTS = 3000

# The search for prior widths starts here: one factor for each of `_traits`, the first in hartree.
_WIDTHS = np.log([9e-4, 5, 0.06, 0.25, 0.1, 0.4, 0.025, 0.2])
_NOISE, _LEAST_NOISE = 4e-6, 2e-7
_LEEWAY, _ROUNDS = 1.5, 8


@dataclass(frozen=True, eq=False)
class Surface:
    """The energy of one sequence as a function of its distances.

    `nominal_energy` is in hartree, or None if the training data does not fix it. `coefficients` is
    [products, distinct neighbourhoods], and `kinds` [blocks - 1] gives each join's neighbourhood.
    """

    nominal: Floats
    nominal_energy: float | None
    coefficients: Floats
    kinds: Ints
    error: Callable[[Floats], float]
    reach: ClassVar[int] = SPAN

    def __call__(self, distances: Floats) -> tuple[float, Floats]:
        """The energy above that at nominal distances in hartree, and its gradient in hartree/ångström."""
        joins, stretches = len(distances), stretches_of(self.nominal, distances)
        values, adjoints = product_values(stretches), self.coefficients.take(self.kinds, axis=1)
        energy = float(np.vdot(adjoints[1:], values[1:]))
        slopes = np.zeros_like(stretches)
        for number in range(len(PRODUCTS) - 1, 0, -1):
            parent, last = PARENTS[number], PRODUCTS[number][-1]
            slopes[last : last + joins] += adjoints[number] * values[parent]
            adjoints[parent] += adjoints[number] * stretches[last : last + joins]
        return energy, slopes[:joins] * self.nominal / (STRETCH_UNIT * distances**2)


@dataclass(frozen=True, eq=False)
class EnergyFit:
    """`joins` numbers the kinds of join and end, spelt as two letters, and each has one of `constants`, in
    hartree. The data fixes only those sums of them that the orthonormal columns of `fixed` span.

    `rmse` is the leave-one-out error in hartree, or None if the rows were too few to learn from.
    """

    weights: dict[Key, float]
    joins: dict[str, int]
    constants: Floats
    fixed: Floats
    rmse: float | None

    @classmethod
    def fit(cls, samples: Sequence[Energies]) -> EnergyFit:
        samples = thinned(samples, MAX_ROWS)
        family = samples[0][0].family
        ties, join_ties = Ties(family), Ties(family)
        design = _stacked([_design(chain, distances, ties) for chain, distances, _ in samples])
        counts = _stacked([_join_counts(chain, len(rows), join_ties) for chain, rows, _ in samples]).toarray()
        energies = np.concatenate([energies for _, _, energies in samples])

        traits = np.array([_traits(key) for key in ties.leaders])
        sizes = np.exp(traits @ _WIDTHS) * np.sqrt(design.power(2).sum(axis=0))
        kept = np.argsort(-sizes)[: min(MAX_WEIGHTS, np.count_nonzero(sizes))]
        terms = design[:, kept].toarray()
        weights, rmse = _fitted(terms, counts, energies, traits[kept])
        by_column = dict(zip(kept.tolist(), weights.tolist(), strict=True))
        return cls(
            {key: by_column[column] for key, column in ties.columns.items() if column in by_column},
            {word: column for (_, word), column in join_ties.columns.items()},
            np.linalg.lstsq(counts, energies - terms @ weights, rcond=1e-10)[0],
            orth(counts.T, rcond=1e-10),
            rmse,
        )

    def surface(self, chain: Chain) -> Surface:
        """Linear in the chain's length, as is each evaluation. Its error is that on the training rows."""
        if (rmse := self.rmse) is None:
            raise InputError("model", "it had too few rows to learn energies from; train it on 20 or more")
        constant = self._constant(chain)
        neighbourhoods, kinds = surroundings(spelt(chain))
        coefficients = np.zeros((len(PRODUCTS), len(neighbourhoods)))
        for kind, neighbourhood in enumerate(neighbourhoods):
            numbers, keys = zip(*terms_around(neighbourhood), strict=True)
            coefficients[:, kind] = np.bincount(numbers, [self.weights.get(key, 0.0) for key in keys])
        nominal_energy = None if constant is None else constant + float(coefficients[0, kinds].sum())
        return Surface(chain.nominal, nominal_energy, coefficients, kinds, lambda _: rmse)

    def _constant(self, chain: Chain) -> float | None:
        counts, pairs = np.zeros(len(self.constants)), join_pairs(chain)
        for pair, count in pairs.items():
            if pair in self.joins:
                counts[self.joins[pair]] += count
            elif " " not in pair:
                names = " and ".join(chain.sequence[spelt(chain).index(pair) :][:2])
                raise InputError("sequence", f"no training chain joins {names}; train on one that does")
        is_fixed = np.allclose(self.fixed @ (counts @ self.fixed), counts, rtol=0, atol=1e-6)
        return float(counts @ self.constants) if is_fixed and counts.sum() == pairs.total() else None

    def save(self, group: h5py.Group) -> None:
        keys = json.dumps(list(self.weights), separators=(",", ":")).encode()
        group.create_dataset("keys", data=np.frombuffer(keys, np.uint8), compression="gzip")
        group.update(weights=list(self.weights.values()), constants=self.constants, fixed=self.fixed)
        group.attrs.update(joins=json.dumps(self.joins), rmse=json.dumps(self.rmse))

    @classmethod
    def load(cls, group: h5py.Group) -> EnergyFit:
        keys = [(tuple(product), word) for product, word in json.loads(group["keys"][:].tobytes())]
        weights = dict(zip(keys, group["weights"][:].tolist(), strict=True))
        joins, rmse = json.loads(group.attrs["joins"]), json.loads(group.attrs["rmse"])
        return cls(weights, joins, group["constants"][:], group["fixed"][:], rmse)


@dataclass(frozen=True, eq=False)
class LocalEnergy:
    """A fit, with what its model knows of the training data."""

    fit: EnergyFit
    info: AxialInfo

    def surface(self, chain: Chain) -> Surface:
        surface, growth = self.fit.surface(chain), Growth.of(self.info, chain)
        return replace(surface, error=lambda distances: surface.error(distances) * growth(distances))


def _fitted(terms: Floats, free: Floats, energies: Floats, traits: Floats) -> tuple[Floats, float | None]:
    """The weights of `terms` [rows, n], and the leave-one-out RMSE, or None if no row can be left out.

    The columns of `free` [rows, any] are fitted too, with no prior.
    """
    basis = orth(free, rcond=1e-10)
    if (count := len(energies) - basis.shape[1]) == 0:
        return np.zeros(terms.shape[1]), None
    terms, target = (values - basis @ (basis.T @ values) for values in (terms, energies[:, None]))
    normal = Normal(
        count, terms.T @ terms / count, terms.T @ target / count, float(np.vdot(target, target)) / count
    )
    slopes, noise = _WIDTHS, _NOISE**2
    for _ in range(_ROUNDS):
        posterior = Posterior(normal, np.exp(traits @ slopes), noise)
        determined, residuals = posterior.determined(), (target - terms @ posterior.coefficients).ravel()
        noise = max((residuals @ residuals + noise) / (count - determined.sum() + 1), _LEAST_NOISE**2)
        squares = posterior.coefficients.ravel() ** 2
        slopes = likelier_slopes(traits, squares, determined, _WIDTHS, np.full_like(_WIDTHS, _LEEWAY), 20)
    slack = 1 - (basis**2).sum(axis=1)
    # A row that alone fixes a free weight cannot be predicted from the others.
    errors = (residuals / np.maximum(slack - posterior.leverages(terms), 1e-14))[slack > 1e-9]
    return posterior.coefficients.ravel(), float(np.sqrt(np.mean(errors**2)))


def _traits(key: Key) -> list[float]:
    """What a weight's prior width depends on: the logarithm of the width is linear in these."""
    product, word = key
    order, span = len(product), span_of(product)
    context = (len(word) - span - 2) // 2
    reach = [span > 0, np.log(max(span, 1)), word != "", context > 0, np.log(max(context, 1))]
    return [1, order < 2, max(order - 2, 0), *reach]


def _design(chain: Chain, distances: Floats, ties: Ties) -> csr_array:
    """[k, columns so far]: what multiplies each weight in each conformation."""
    neighbourhoods, kinds = surroundings(spelt(chain))
    columns = np.array([[ties.column(key) for _, key in terms_around(around)] for around in neighbourhoods])[
        kinds
    ]
    values = product_values(stretches_of(chain.nominal, distances))[[number for number, _, _ in contexts()]]
    sums = csr_array((np.ones(columns.size), (np.arange(columns.size), columns.T.ravel())))
    return csr_array(values.reshape(columns.size, -1).T) @ sums


def _join_counts(chain: Chain, rows: int, ties: Ties) -> csr_array:
    counts = np.bincount([ties.column(((), pair)) for pair in join_pairs(chain).elements()])
    return csr_array(np.tile(counts.astype(float), (rows, 1)))


def _stacked(parts: list[csr_array]) -> csr_array:
    width = max(part.shape[1] for part in parts)
    for part in parts:
        part.resize(part.shape[0], width)
    return vstack(parts, format="csr")


def thinned(samples: Sequence[Energies], most: int) -> list[Energies]:
    """At most so many rows, taken from each sequence in turn."""
    turns = sorted((row, number) for number, sample in enumerate(samples) for row in range(len(sample[2])))
    counts = Counter(number for _, number in turns[:most])
    return [(samples[n][0], samples[n][1][:count], samples[n][2][:count]) for n, count in counts.items()]
