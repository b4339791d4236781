"""Estimates of what reference calculations need."""

from polyrdm.chain import Chain
from polyrdm.cost import Cost
from polyrdm.level import Level
from polyrdm.molecule import chain_sizes


def reference_cost(chain: Chain, level: Level, cumulant_range: int | None = None) -> Cost:
    m = sum(chain_sizes(chain, level))
    return Cost(1 + 3e-6 * m**3, 3 * 10**8 + 20 * m**3, 4 * m**2)


def energy_cost(chain: Chain, level: Level) -> Cost:
    m = sum(chain_sizes(chain, level))
    return Cost(0.5 + 5e-7 * m**3, 3 * 10**8 + 20 * m**3)
