"""Polyethylene of any size: a self-avoiding coil, and a block of the crystal."""

from itertools import product

import numpy as np

from polyrdm.structure import Structure

CC, CH, BEND = 1.53, 1.095, np.radians(112.5)
CELL, SETTING = (7.40, 4.93, 2.53), np.radians(45)


def coil(carbons, seed):
    """Two of five torsions are gauche, as in the melt."""
    random, points, failures = np.random.default_rng(seed), np.zeros((carbons + 2, 3)), 0
    points[1:3], count = [[CC, 0, 0], [CC - CC * np.cos(BEND), CC * np.sin(BEND), 0]], 3
    while count < len(points):
        a, b, c = points[count - 3 : count]
        along, normal = _unit(c - b), _unit(np.cross(b - a, c - b))
        torsion = np.radians(random.choice([180, 66, -66], p=[0.6, 0.2, 0.2]) + random.normal(0, 8))
        across = np.cos(torsion) * np.cross(normal, along) + np.sin(torsion) * normal
        points[count] = c + CC * (np.sin(BEND) * across - np.cos(BEND) * along)
        gaps = np.linalg.norm(points[: count - 3] - points[count], axis=1)
        clashes = (gaps[-1:] < 3.5).any() or (gaps[:-1] < 4.0).any()
        failures = failures + 1 if clashes else max(failures - 0.1, 0)
        count = max(count - int(failures) // 4, 3) if clashes else count + 1
    return _shaken([_with_hydrogens(points)], random)


def crystal(atoms, seed):
    """A near-cubic block of capped chains."""
    a, b, _ = np.rint((atoms / 12 * np.prod(CELL)) ** (1 / 3) / np.array(CELL)).astype(int)
    steps, chains = np.arange(round((atoms / (2 * a * b) - 2) / 3) + 2), []
    for i, j, second in product(range(a), range(b), (0, 1)):
        zigzag = np.sqrt(CC**2 - CELL[2] ** 2 / 4) / 2 * (-1) ** steps * np.exp(1j * SETTING * (-1) ** second)
        flat = zigzag + (i + second / 2) * CELL[0] + 1j * (j + second / 2) * CELL[1]
        chains.append(_with_hydrogens(np.column_stack([flat.real, flat.imag, steps * CELL[2] / 2])))
    return _shaken(chains, np.random.default_rng(seed))


def _with_hydrogens(points):
    """The first and the last point only show where the capping hydrogens go."""
    carbons = points[1:-1]
    before, after = _unit(points[:-2] - carbons), _unit(points[2:] - carbons)
    out, side = -0.595 * _unit(before + after), 0.804 * _unit(np.cross(before, after))
    groups = np.stack([carbons, carbons + CH * (out + side), carbons + CH * (out - side)], axis=1)
    caps = [carbons[0] + CH * before[0], carbons[-1] + CH * after[-1]]
    return ["C", "H", "H"] * len(carbons) + ["H", "H"], np.vstack([*groups, *caps])


def _shaken(chains, random):
    """Each atom by 0.03 Å."""
    positions = np.vstack([positions for _, positions in chains])
    return Structure(
        [name for names, _ in chains for name in names],
        positions + random.normal(0, 0.03 / 3**0.5, positions.shape),
    )


def _unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
