"""Reverse-mode differentiation of the few array operations that coupled cluster needs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter
from math import prod
from types import EllipsisType

import numpy as np

Index = slice | tuple[slice, ...] | EllipsisType
Linear = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class Node:
    """A tensor's place in the graph. It holds no value, so only what a pullback needs stays in memory."""

    shape: tuple[int, ...]
    edges: tuple[Edge, ...]


@dataclass(frozen=True)
class Edge:
    """`pull` turns the gradient of a result into that of `source[index]`."""

    source: Node
    pull: Linear
    index: Index = ...


class Tensor:
    """An array that remembers how it was computed."""

    def __init__(self, value: np.ndarray, *edges: Edge) -> None:
        self.value = value
        self.node = Node(value.shape, edges)

    def __add__(self, other: Tensor) -> Tensor:
        return Tensor(self.value + other.value, Edge(self.node, np.asarray), Edge(other.node, np.asarray))

    def __sub__(self, other: Tensor) -> Tensor:
        return Tensor(self.value - other.value, Edge(self.node, np.asarray), Edge(other.node, np.negative))

    def __rmul__(self, factor: float) -> Tensor:
        return Tensor(factor * self.value, Edge(self.node, lambda bar: factor * bar))

    def __getitem__(self, index: Index) -> Tensor:
        return Tensor(self.value[index], Edge(self.node, np.asarray, index))

    def reshape(self, *shape: int) -> Tensor:
        before = self.value.shape
        return Tensor(self.value.reshape(shape), Edge(self.node, lambda bar: bar.reshape(before)))

    def transpose(self, *axes: int) -> Tensor:
        return Tensor(
            self.value.transpose(axes), Edge(self.node, lambda bar: bar.transpose(np.argsort(axes)))
        )

    def contiguous(self) -> Tensor:
        return Tensor(np.ascontiguousarray(self.value), Edge(self.node, np.asarray))


def einsum(subscripts: str, left: Tensor, right: Tensor) -> Tensor:
    a, b, result = subscripts.replace("->", ",").split(",")
    x, y = left.value, right.value
    return Tensor(
        np.einsum(subscripts, x, y, optimize=True),
        Edge(left.node, lambda bar: np.einsum(f"{b},{result}->{a}", y, bar, optimize=True)),
        Edge(right.node, lambda bar: np.einsum(f"{result},{a}->{b}", bar, x, optimize=True)),
    )


def vdot(left: Tensor, right: Tensor) -> Tensor:
    """The sum of all products, accumulated in double precision."""
    x, y = left.value, right.value
    return Tensor(
        np.asarray((x * y).sum(dtype=float)),
        Edge(left.node, lambda bar: float(bar) * y),
        Edge(right.node, lambda bar: float(bar) * x),
    )


def transform(matrix: Tensor, tensor: Tensor, axis: int) -> Tensor:
    """`matrix` [new, old] applied to one index of `tensor`."""
    m, x = matrix.value, tensor.value

    def pull_matrix(bar: np.ndarray) -> np.ndarray:
        if axis == x.ndim - 1:
            return np.asarray(bar.reshape(-1, m.shape[0]).T @ x.reshape(-1, m.shape[1]))
        return np.sum(_stacked(bar, axis) @ _stacked(x, axis).mT, axis=0)

    return Tensor(
        along(m, x, axis),
        Edge(matrix.node, pull_matrix),
        Edge(tensor.node, lambda bar: along(m.T, bar, axis)),
    )


def along(matrix: np.ndarray, array: np.ndarray, axis: int) -> np.ndarray:
    """`matrix` [new, old] applied to one index of `array`, which unlike `einsum` moves no data."""
    last = axis == array.ndim - 1
    product = array.reshape(-1, array.shape[-1]) @ matrix.T if last else matrix @ _stacked(array, axis)
    return np.reshape(product, (*array.shape[:axis], len(matrix), *array.shape[axis + 1 :]))


def _stacked(array: np.ndarray, axis: int) -> np.ndarray:
    return array.reshape(prod(array.shape[:axis]), array.shape[axis], -1)


class Pullback:
    """The gradients at `inputs`, given those at `outputs`. It keeps only the paths between the two."""

    def __init__(self, outputs: Sequence[Tensor], inputs: Sequence[Node]) -> None:
        sources: dict[Node, list[Node]] = {}
        pending = [output.node for output in outputs]
        while pending:
            if (node := pending.pop()) not in sources:
                sources[node] = [edge.source for edge in node.edges]
                pending += sources[node]
        # Nodes are replaced by numbers: a node would keep the whole graph behind it alive.
        numbers: dict[Node, int] = {}
        self._steps: list[tuple[tuple[int, ...], list[tuple[int, Linear, Index]]]] = []
        for node in TopologicalSorter(sources).static_order():
            edges = [(numbers[e.source], e.pull, e.index) for e in node.edges if e.source in numbers]
            if edges or node in inputs:
                numbers[node] = len(self._steps)
                self._steps.append((node.shape, edges))
        self._outputs = [numbers[output.node] for output in outputs]
        self._inputs = [numbers[node] for node in inputs]

    def __call__(self, *seeds: np.ndarray) -> list[np.ndarray]:
        bars = dict(zip(self._outputs, seeds, strict=True))
        # A first term may be shared with other gradients, so it is copied before anything is added to it.
        owned: set[int] = set()
        for number, (_, edges) in reversed(list(enumerate(self._steps))):
            bar = bars[number] if number in self._inputs else bars.pop(number)
            for source, pull, index in edges:
                term = pull(bar)
                if source not in bars and index is ...:
                    bars[source] = term
                    continue
                if source not in owned:
                    shape = self._steps[source][0]
                    bars[source] = bars[source].copy() if source in bars else np.zeros(shape, term.dtype)
                    owned.add(source)
                bars[source][index] += term
        return [bars[number] for number in self._inputs]
