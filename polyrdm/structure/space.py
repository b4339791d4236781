"""Finding what is near what, among points [count, xyz], in time near linear in their number."""

from collections.abc import Iterator

import numpy as np

from polyrdm.types import Floats, Ints


def pairs_within(points: Floats, radii: Floats) -> Ints:
    """[pairs, 2], the lesser first: the points whose spheres meet."""
    from scipy.spatial import KDTree  # A client that only names a chain is spared SciPy's import.

    tree = KDTree(points, balanced_tree=False, compact_nodes=False)
    pairs = tree.query_pairs(2 * radii.max(), output_type="ndarray")
    return np.asarray(pairs[lengths(points, pairs) < radii[pairs[:, 0]] + radii[pairs[:, 1]]])


def connected(count: int, pairs: Ints) -> Ints:
    """[count]: the number of the group to which the pairs tie each point."""
    from scipy.sparse import coo_array, csgraph

    return np.asarray(
        csgraph.connected_components(coo_array((np.ones(len(pairs)), pairs.T), (count, count)), False)[1]
    )


def lengths(points: Floats, pairs: Ints) -> Floats:
    """[..., pairs] from [..., count, xyz]."""
    steps = points.take(pairs[:, 0], axis=-2) - points.take(pairs[:, 1], axis=-2)
    return np.asarray(np.sqrt(np.einsum("...x,...x->...", steps, steps)))


def compact_groups(points: Floats, most: int, members: Ints | None = None) -> Iterator[Ints]:
    """Halve the points across their widest extent until each group has at most so many."""
    members = np.arange(len(points)) if members is None else members
    if len(members) <= most:
        yield members
        return
    own = points[members]
    order = np.argpartition(own[:, np.ptp(own, axis=0).argmax()], len(members) // 2)
    for half in np.split(members[order], [len(members) // 2]):
        yield from compact_groups(points, most, half)
