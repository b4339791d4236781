"""The Fock operator that a model's weights give a structure."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from polyrdm.flexible.features import carried
from polyrdm.flexible.field import fields_at
from polyrdm.flexible.lattice import FINE, add_lattice_terms
from polyrdm.flexible.pairs import Class, Pairs
from polyrdm.flexible.potential import add_integrals
from polyrdm.flexible.shared import Shared
from polyrdm.flexible.sources import placed_sources
from polyrdm.flexible.terms import Group, Places, channels_of, groups
from polyrdm.integrals.primitives import primitives
from polyrdm.level import Level
from polyrdm.sparse.tiles import Tiles
from polyrdm.structure import Structure
from polyrdm.types import Floats

DRAWS = 16
_PAIRS_AT_ONCE = 1024
"""Their features stay in the processor's cache."""


@dataclass(frozen=True, eq=False)
class Operator:
    """`bond_charges` set the field. `weights` are by class and order, [features, channels + DRAWS].

    A pair's leverage is the sum of squares of its features' products with the last columns.
    """

    level: Level
    shared: Shared
    bond_charges: Mapping[str, float]
    weights: Mapping[Class, list[np.ndarray]]

    def fill(self, structure: Structure, fock: Tiles, overlap: Tiles, half: Tiles, pool: Executor) -> Floats:
        """Fill in halves of F without S M S, in hartree, of S and of M. Returns the atoms' leverages."""
        level, lattice, learned = (
            self.level,
            self.shared.lattice,
            pool.submit(self._add_pairs, structure, half),
        )
        add_lattice_terms(
            [fock], structure, level, list(lattice), np.array([[*lattice.values()]]), FINE, pool
        )
        amplitudes, leverages = learned.result()
        sources = placed_sources(structure, self.shared.by_atom(structure), amplitudes)
        add_integrals(fock, overlap, primitives(structure, level), sources, pool)
        return leverages

    def leverages(self, structure: Structure) -> Floats:
        """[atoms], with no operator built."""
        leverages = np.zeros(len(structure.numbers))
        for group in self.groups(structure):
            self._add_leverages(leverages, group)
        return leverages

    def for_types(self, types: Sequence[str]) -> dict[Class, list[Floats]]:
        """The weights by order, [features, channels], as a model of those types of atom would hold them."""
        return {
            name: carried(name.kind, [own[:, :-DRAWS] for own in by_order], list(self.shared.charges), types)
            for name, by_order in self.weights.items()
        }

    def groups(self, structure: Structure) -> Iterator[Group]:
        """Those of the classes that it has weights for."""
        fields, types = fields_at(structure, self.bond_charges), list(self.shared.charges)
        every = groups(Pairs.of(structure), types, fields, self.level, _PAIRS_AT_ONCE)
        return (group for group in every if group.name in self.weights)

    def _add_pairs(self, structure: Structure, half: Tiles) -> tuple[Floats, Floats]:
        """Returns the sources' amplitudes, and the leverages."""
        places = Places(structure, self.level, half.places)
        amplitudes, leverages = np.zeros(places.sources[-1]), np.zeros(len(structure.numbers))
        for group in self.groups(structure):
            places.add(amplitudes, half.values.reshape(-1), group, self._spreads[group.name][0])
            self._add_leverages(leverages, group)
        return amplitudes, leverages

    def _add_leverages(self, leverages: Floats, group: Group) -> None:
        draws, parts = self._spreads[group.name][1], group.by_order(group.features)
        squares = (np.square(own.T @ part).sum(axis=(0, 1)) for own, part in zip(draws, parts, strict=True))
        np.add.at(leverages, group.first, sum(squares))

    @cached_property
    def _spreads(self) -> dict[Class, tuple[Floats, list[Floats]]]:
        return {
            name: (
                channels_of(name.elements, self.level).spread(
                    [own[:, :-DRAWS].astype(float) for own in by_order]
                ),
                [own[:, -DRAWS:].astype(float) for own in by_order],
            )
            for name, by_order in self.weights.items()
        }
