"""Collective patterns of strain, which independent sampling never draws."""

import numpy as np

KINDS = ("alternation", "wave", "step", "uniform", "alternation", "runs", "bump", "ordinary")


def pattern(number, joins, seed):
    """The kind of the pattern with this number, and its strains [joins]."""
    random, kind, place = np.random.default_rng([seed, number]), KINDS[number % len(KINDS)], np.arange(joins)
    size = random.choice([-1, 1]) * random.uniform(0.3, 1)
    match kind:
        case "alternation":
            strains = 0.16 * size * (-1.0) ** place
        case "wave":
            strains = 0.18 * size * np.cos(2 * np.pi * (place / random.uniform(2.5, 10) + random.random()))
        case "step":
            strains = 0.1 * size * np.where(place < random.integers(2, joins - 1), 1, -1)
        case "uniform":
            strains = np.full(joins, 0.1 * size)
        case "runs":
            strains = 0.26 * size * (-1.0) ** (place // random.integers(2, 4))
        case "bump":
            strains = 0.26 * size * np.exp(-((place - random.uniform(0, joins)) ** 2) / 3)
        case _:
            strains = random.normal(0, 0.05, joins)
    return kind, strains + random.choice([0, 0.01]) * random.normal(size=joins)
