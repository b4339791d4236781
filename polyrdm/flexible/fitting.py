"""Ridge regression of all pairs' weights at once, by conjugate gradients.

There are too many weights for normal equations. Within a class and order, though, those are nearly a product:
of the features' Gram matrix and the channels'. In coordinates that whiten both, a few hundred steps converge.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.sparse import diags_array
from scipy.sparse.linalg import LinearOperator, cg

from polyrdm.flexible.batch import Batch, Rows
from polyrdm.flexible.features import ORDERS
from polyrdm.flexible.pairs import Class
from polyrdm.flexible.terms import Channels, Group, stacked
from polyrdm.types import Floats

LEAST_RIDGE = 0.03
_PROBED_MOLECULES = 1500


class Whitening(NamedTuple):
    """Of one class and order: weights = `features` @ coordinates @ `channels`.

    `squares` are the eigenvalues of the features' Gram matrix, with `axes` by column.
    """

    squares: Floats
    axes: Floats
    channels: Floats

    @property
    def kept(self) -> Floats:
        return np.asarray(self.squares[self.squares > LEAST_RIDGE / 3])

    @property
    def features(self) -> Floats:
        return np.asarray(
            self.axes[:, len(self.squares) - len(self.kept) :] / np.sqrt(self.kept + LEAST_RIDGE)
        )


class Coordinates:
    """One flat vector for the weights of all classes."""

    def __init__(self, batches: Sequence[Batch], pool: Executor) -> None:
        probes = min(-(-_PROBED_MOLECULES // sum(len(batch.equations) for batch in batches)), 40)
        grams, metrics = defaultdict[tuple[Class, int], Floats](float), defaultdict[Class, Floats](float)  # type: ignore[arg-type]
        self.channels: dict[Class, Channels] = {}
        counts = Counter[Class]()
        for batch, probed in zip(
            batches, pool.map(_channel_grams, batches, [probes] * len(batches)), strict=True
        ):
            for group in batch.groups():
                self.channels[group.name], metrics[group.name] = (
                    group.channels,
                    metrics[group.name] + probed[group.name],
                )
                counts[group.name] += len(group.first) * probes
                for order, parts in enumerate(group.by_order(group.features)):
                    grams[group.name, order] += (parts @ parts.mT).sum(axis=0)
        self.whitenings = {
            name: [
                Whitening(
                    *np.linalg.eigh(grams[name, order]),
                    _whitening((pattern @ metrics[name] @ pattern.mT).mean(axis=0), counts[name]),
                )
                for order, pattern in enumerate(channels.patterns)
            ]
            for name, channels in self.channels.items()
        }
        every = [each for by_order in self.whitenings.values() for each in by_order]
        self.squares = np.concatenate([each.kept.repeat(len(each.channels)) for each in every])
        self._shapes = [(len(each.kept), len(each.channels)) for each in every]
        self._patterns = {
            name: [
                (each.channels @ pattern).astype(np.float32)
                for each, pattern in zip(self.whitenings[name], channels.patterns, strict=True)
            ]
            for name, channels in self.channels.items()
        }

    def whitened(self, group: Group) -> Group:
        """Single precision is enough once the features are independent."""
        parts = [
            each.features.T @ part
            for each, part in zip(self.whitenings[group.name], group.by_order(group.features), strict=True)
        ]
        turns = [turn.astype(np.float32) for turn in group.turns]
        return replace(
            group,
            features=stacked(parts).astype(np.float32),
            counts=[part.shape[1] for part in parts],
            turns=turns,
        )

    def split(self, vector: np.ndarray) -> dict[Class, list[np.ndarray]]:
        """By class and order, views [whitened features, whitened channels]."""
        pieces = np.split(vector, np.cumsum(np.prod(self._shapes, axis=1))[:-1])
        views = [piece.reshape(shape) for piece, shape in zip(pieces, self._shapes, strict=True)]
        return {
            name: views[ORDERS * number : ORDERS * (number + 1)] for number, name in enumerate(self.channels)
        }

    def spreads(self, vector: Floats) -> dict[Class, np.ndarray]:
        parts = self.split(vector.astype(np.float32))
        return {
            name: stacked(list(map(np.matmul, own, self._patterns[name], strict=True)))
            for name, own in parts.items()
        }

    def weights(self, vector: Floats) -> dict[Class, list[Floats]]:
        """By order, [features, channels]."""
        return {
            name: [
                each.features @ part @ each.channels
                for each, part in zip(self.whitenings[name], own, strict=True)
            ]
            for name, own in self.split(vector).items()
        }

    def gradient(self, batch: Batch, rows: Rows) -> np.ndarray:
        """The transpose of the map from a vector to the batch's rows."""
        views = self.split(vector := np.zeros(len(self.squares), np.float32))
        for group, slopes in batch.slopes(rows):
            for view, part, pattern in zip(
                views[group.name],
                group.by_order(group.features @ slopes.T),
                self._patterns[group.name],
                strict=True,
            ):
                view[:] = (part @ pattern.mT).sum(axis=0)
        return vector


class Problem:
    """The least squares of some batches. The few weights that belong to no pair are solved for exactly."""

    def __init__(self, coordinates: Coordinates, batches: Sequence[Batch], pool: Executor) -> None:
        self._coordinates, self._batches, self._pool = coordinates, batches, pool
        gram = sum(
            equations.shared @ equations.shared.T
            for batch in batches
            for equations in (read() for read in batch.equations)
        )
        scales = 1 / np.sqrt(np.diagonal(gram) + 1e-30)
        squares, axes = np.linalg.eigh(gram * scales * scales[:, None])
        self._shared = (scales[:, None] * axes / np.sqrt(squares + 1e-10)).T
        self._couplings = np.array(
            [self._pulled(partial(_shared_rows, row)) for row in self._shared],
            np.float32,
        )

    def shared(self, vector: Floats) -> Floats:
        spreads = self._coordinates.spreads(vector)
        left = self._pool.map(
            lambda batch: sum(e.shared @ (e.target - rows) for e, rows in batch.rows(spreads)), self._batches
        )
        return np.asarray(self._shared.T @ (self._shared @ sum(left)))

    def residuals(self, vector: Floats, batch: Batch, shared: Floats) -> Rows:
        return (
            (e, rows + shared @ e.shared - e.target)
            for e, rows in batch.rows(self._coordinates.spreads(vector))
        )

    def improved(self, vector: Floats, ridge: float, steps: int, count: Callable[[], object]) -> Floats:
        squares, shared = self._coordinates.squares, self.shared(vector)
        penalties = ridge / (squares + LEAST_RIDGE)

        def product(direction: Floats) -> Floats:
            count()
            spreads, single = self._coordinates.spreads(direction), direction.astype(np.float32)
            explained = (self._couplings @ single) @ self._couplings
            return np.asarray(
                self._pulled(lambda batch: batch.rows(spreads)) - explained + (penalties + 1e-6) * direction
            )

        downhill = -self._pulled(lambda batch: self.residuals(vector, batch, shared)) - penalties * vector
        system = LinearOperator((len(vector),) * 2, product, dtype=float)
        step, _ = cg(
            system,
            downhill,
            rtol=1e-12,
            maxiter=steps,
            M=diags_array((squares + LEAST_RIDGE) / (squares + ridge)),
        )
        return np.asarray(vector + step)

    def _pulled(self, rows: Callable[[Batch], Rows]) -> Floats:
        gradients = self._pool.map(
            lambda batch: self._coordinates.gradient(batch, rows(batch)), self._batches
        )
        return sum(gradients, np.zeros(len(self._coordinates.squares)))


def _shared_rows(weights: Floats, batch: Batch) -> Rows:
    return batch.each(lambda equations: weights @ equations.shared)


def _channel_grams(batch: Batch, probes: int) -> dict[Class, Floats]:
    """By class, [values, values]: how a pair's values move the rows, summed over pairs and random
    `probes`."""
    random, grams = np.random.default_rng(0), dict[Class, Floats]()
    for _ in range(probes):
        for group, slopes in batch.slopes(
            batch.each(lambda equations: random.normal(size=len(equations.target)))
        ):
            grams[group.name] = grams.get(group.name, 0) + (slopes @ slopes.T).astype(float)
    return grams


def _whitening(gram: Floats, samples: int) -> Floats:
    """Of channels, from their Gram matrix.

    The fewer its samples, the less its weakest directions are trusted.
    """
    diagonal = gram.diagonal()
    floor = diagonal * (1e-4 + 0.05 * min(0.3, len(gram) / samples)) + 1e-6 * diagonal.sum() / max(
        len(gram), 1
    )
    squares, axes = np.linalg.eigh((gram + np.diag(floor)) / samples)
    return np.asarray((axes / np.sqrt(squares)).T)
