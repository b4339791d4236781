"""How large each term's coefficients are expected to be, and so which terms are worth fitting.

The logarithm of a term's width is linear in a few traits of the term, such as its order and how far it
reaches beyond the RDM block. The slopes are learned, for each environment type, from its own data.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from polyrdm.axial.descriptor import Channel, Descriptor, label_channels
from polyrdm.axial.environments import ANY, Environment
from polyrdm.axial.symmetry import Operation
from polyrdm.family import Family
from polyrdm.regression import likelier_slopes
from polyrdm.types import Floats, Ints

MAX_ORDER = 8
STRAIN, CAP, SUBSTITUTE, FIELD, NOTHING = range(5)

# Each trait's slope before any data is seen, and how far the data may be expected to move it.
_TRAITS = {
    "scale": (2.0, 10.0),
    "order": (-2.5, 0.5),
    "log order": (0.0, 0.5),
    "distinct": (0.3, 0.5),
    "runs": (-0.2, 0.5),
    "spread": (-0.1, 0.2),
    "log spread": (0.1, 0.3),
    "reach": (-0.8, 0.3),
    "log reach": (-0.3, 0.5),
    "linear reach": (0.1, 0.2),
    "linear log reach": (0.0, 0.3),
    "static reach": (0.1, 0.2),
    "static log reach": (0.0, 0.3),
    "lopsidedness": (0.0, 0.1),
    "two-sided": (0.0, 0.5),
    "caps": (-1.2, 0.5),
    "substitutes": (-1.2, 1.0),
    "strained labels": (0.3, 0.5),
    "fields": (-6.0, 1.5),
}
_VARIABLE_LEEWAY = 0.3


class Neighbourhoods:
    """Which labels the family's joins allow around a type, and so which variables describe it."""

    def __init__(self, family: Family, operations: Sequence[Operation], r_c: int) -> None:
        self._r_c, self._channels = r_c, label_channels(operations)
        self._joins = {operation.apply(join) for operation in operations for join in family.joins}
        self._polar = not any(operation.reverses for operation in operations)
        self._inner = {left for left, _ in self._joins} & {right for _, right in self._joins}

    def variables(
        self, environment: Environment, seen: Iterable[tuple[Sequence[str], int]]
    ) -> tuple[Ints, Ints]:
        """A descriptor's variables, in order along the chain, and the kind of each.

        `seen` gives each training occurrence's labels and anchor. A site's commonest label needs no variable.
        """
        allowed, last = self._allowed(environment), len(environment.labels) - 1
        counts = Counter(
            (site, labels[anchor + site])
            for labels, anchor in seen
            for site in allowed
            if 0 <= anchor + site < len(labels)
        )
        rows: list[tuple[int, int, int]] = []
        for site, options in sorted(allowed.items()):
            if site not in environment.place:
                usual = max(sorted(options & self._inner), key=lambda x: counts[site, x], default=None)
                for label in sorted(options - {usual}):
                    rows.append((self._channels[label], site, SUBSTITUTE if label in self._inner else CAP))
            if site + 1 in allowed:
                rows.append((Channel.LOG_STRAIN, site, STRAIN))
        rows += [(Channel.LEFT_FIELD, 0, FIELD), (Channel.RIGHT_FIELD, last, FIELD)]
        rows += [(Channel.POLAR_FIELD, last // 2, FIELD)] if self._polar else []
        table = np.array(rows)
        return table[:, :2], table[:, 2]

    def _allowed(self, environment: Environment) -> dict[int, set[str]]:
        allowed = {site: {label} for site, label in enumerate(environment.labels) if label != ANY}
        last = len(environment.labels) - 1
        for step, sites in ((1, range(1, last + self._r_c + 1)), (-1, range(-1, -self._r_c - 1, -1))):
            for site in (site for site in sites if site not in allowed):
                options = {join[::step][1] for join in self._joins if join[::step][0] in allowed[site - step]}
                if not options:
                    break
                allowed[site] = options & self._inner if 0 < site < last else options
        return allowed


@dataclass(frozen=True, eq=False)
class Prior:
    """The widths of one type's terms.

    A term is a row of variable numbers in rising order, padded with -1. `slopes` are those of `_TRAITS`,
    then one for each variable. `present` is [variables, occurrences]: where a variable is not always zero.
    """

    variables: Ints
    kinds: Ints
    span: int
    present: NDArray[np.bool_]
    scale: float
    slopes: Floats

    @classmethod
    def initial(
        cls, variables: Ints, kinds: Ints, span: int, present: NDArray[np.bool_], scale: float
    ) -> Prior:
        return cls(variables, kinds, span, present, scale, _hyperprior(len(kinds))[0])

    def widths(self, factors: Ints) -> Floats:
        """[terms]: the expected norm, over a block's elements, of each term's coefficients."""
        of_variables = np.append(self.slopes[len(_TRAITS) :], 0)[factors].sum(axis=1)
        logs = self.slopes[: len(_TRAITS)] @ self._traits(factors) + of_variables
        return np.asarray(self.scale * np.exp(logs.clip(-60, 5)))

    def updated(self, factors: Ints, squares: Floats, determined: Floats) -> Prior:
        """MacKay's step towards the greatest evidence.

        `squares` are the fitted terms' squared norms, and `determined` the share of each that the data fixed.
        """
        counts = (factors[:, :, None] == np.arange(len(self.kinds))).sum(axis=1)
        traits = np.hstack([self._traits(factors).T, counts])[1:]
        usual, leeway = _hyperprior(len(self.kinds))
        return replace(
            self, slopes=likelier_slopes(traits, squares[1:] / self.scale**2, determined[1:], usual, leeway)
        )

    def widest_terms(self, count: int, narrowest: float) -> tuple[Descriptor, Ints]:
        """The constant, every variable, and about `count` of the products wider than `narrowest`."""
        variables = np.arange(len(self.kinds))
        factors, terms, widths = [np.empty((1, 0), int)], [np.zeros((1, 2), int)], [np.full(1, np.inf)]
        present = np.packbits(self.present, axis=1)
        seen, start = np.full_like(present[:1], 255), 0
        for order in range(1, MAX_ORDER + 1):
            # Only a strain is worth repeating, and rising order makes each product once.
            lowest = factors[-1][:, -1] + (self.kinds[factors[-1][:, -1]] != STRAIN) if order > 1 else [0]
            parents, added = np.nonzero(variables >= np.reshape(lowest, (-1, 1)))
            seen = seen[parents] & present[added]
            children = np.column_stack([factors[-1][parents], added])
            # No product is wider than its parent, so the terms kept include all that they are built from.
            own = self.widths(children)
            ranks = np.minimum(own, widths[-1][parents] if order > 2 else np.inf)
            if order == 1:
                ranks[:] = np.inf
            else:
                ranks[~seen.any(axis=1) | ((self.kinds[children] == FIELD).sum(axis=1) > 1)] = 0
                rivals = np.concatenate([*widths[2:], ranks])
                if len(rivals) > count:
                    narrowest = max(narrowest, np.partition(rivals, -count)[-count] * (1 - 1e-6))
            if not (kept := ranks > narrowest).any():
                break
            terms.append(np.column_stack([start + parents[kept], added[kept]]))
            start, seen = start + len(factors[-1]), seen[kept]
            factors.append(children[kept])
            widths.append(ranks[kept])
        descriptor, numbers = Descriptor(self.variables, np.vstack(terms)).keeping(
            np.concatenate(widths) > narrowest
        )
        padded = [
            np.pad(rows, ((0, 0), (0, MAX_ORDER - rows.shape[1])), constant_values=-1) for rows in factors
        ]
        return descriptor, np.vstack(padded)[numbers]

    def _traits(self, factors: Ints) -> Floats:
        """[traits, terms], in the order of `_TRAITS`."""
        factors = np.ascontiguousarray(factors.T)
        kinds = np.append(self.kinds, NOTHING)[factors]
        sites = np.append(self.variables[:, 1] + (self.kinds == STRAIN) / 2, 0).astype(np.float32)[factors]
        order, caps, substitutes, fields = ((kinds == kind).sum(axis=0) for kind in range(NOTHING))
        first = np.where(kinds < FIELD, sites, 1e3).min(axis=0)
        last = np.where(kinds < FIELD, sites, -1e3).max(axis=0)
        left, right = np.ceil(-first).clip(0), np.ceil(last - self.span).clip(0)
        reach, log_reach, spread = left + right, np.log1p(left) + np.log1p(right), (last - first).clip(0)
        steps = np.diff(sites, axis=0)
        repeats = ((steps == 0) & (kinds[1:] == STRAIN)).sum(axis=0)
        breaks = ((steps > 1) & (kinds[1:] < FIELD)).sum(axis=0)
        traits = {
            "scale": np.ones_like(order),
            "order": order,
            "log order": np.log1p(order),
            "distinct": order - repeats,
            "runs": breaks,
            "spread": spread,
            "log spread": np.log1p(spread),
            "reach": reach,
            "log reach": log_reach,
            "linear reach": (order == 1) * reach,
            "linear log reach": (order == 1) * log_reach,
            "static reach": (order == 0) * reach,
            "static log reach": (order == 0) * log_reach,
            "lopsidedness": left - right,
            "two-sided": (left > 0) & (right > 0),
            "caps": caps,
            "substitutes": substitutes,
            "strained labels": (caps + substitutes) * (order > 0),
            "fields": fields,
        }
        return np.array([traits[name] for name in _TRAITS], float)


def _hyperprior(variables: int) -> Floats:
    """[2, slopes]: their first guesses, and the leeway of each."""
    return np.array([*_TRAITS.values(), *[(0.0, _VARIABLE_LEEWAY)] * variables]).T
