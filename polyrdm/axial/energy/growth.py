"""How the local energy's error grows from that on the training rows, with the geometry and the length."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from polyrdm.axial.energy.terms import SPAN
from polyrdm.axial.info import AxialInfo
from polyrdm.chain import Chain
from polyrdm.types import Floats

_USUAL_DECAY = 2.6
"""Ångström. The farther a polymer's matrix reaches, the more joins a pattern of strain couples."""


@dataclass(frozen=True, eq=False)
class Growth:
    """Of one sequence. `centres` and `spreads` [blocks - 1] describe the training distances, in ångström."""

    centres: Floats
    spreads: Floats
    trained_joins: float
    coupling: float
    of_length: float

    @classmethod
    def of(cls, info: AxialInfo, chain: Chain) -> Growth:
        sampled = {join: info.domain.sampled(join) for join in info.family.joins}
        means, spreads = np.array([sampled[join] for join in pairwise(chain.sequence)]).T
        joins = np.array([len(sequence) - 1 for data in info.datasets for sequence in data.sequences])
        rows = [data.rows / len(data.sequences) for data in info.datasets for _ in data.sequences]
        # The energy per monomer is a difference between training lengths, and its error adds up beyond them.
        beyond = abs(len(means) - np.clip(len(means), joins.min(), joins.max()))
        return cls(
            chain.nominal * (1 + means),
            chain.nominal * spreads,
            float(np.average(joins, weights=rows)),
            float(np.clip(info.decay_length / _USUAL_DECAY, 0.95, 1.45) ** 4),
            float(beyond / (np.ptp(joins) or joins[0])),
        )

    def __call__(self, distances: Floats) -> float:
        """The factor on the training error: about 1.4 for a training chain, sampled as in training.

        What the fit lacks are products of nearby strains, the same at every place. Independent strains make
        their errors add as random steps do. Under any pattern they add up, and so do these products.
        """
        strains = np.log(distances / self.centres) * self.centres / self.spreads
        nearby = np.convolve(np.pad(strains**2, SPAN, "symmetric"), np.ones(2 * SPAN + 1), "valid")
        strains *= (nearby / (2 * SPAN + 1)).clip(1) ** 0.35
        products = np.array([strains[step:] @ strains[:-step] for step in range(1, SPAN + 1)])
        alone = 1.5 * len(strains) + np.sum(strains**8) / 2000
        squares = (alone + self.coupling**2 * np.mean(products**2)) / self.trained_joins
        return float(np.sqrt(squares + self.of_length**2))
