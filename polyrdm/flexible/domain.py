"""The chemistry and the strains that a flexible model can vouch for."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from polyrdm.errors import InputError, listed
from polyrdm.flexible.pairs import Pairs, element_of
from polyrdm.structure import Frames, Structure
from polyrdm.structure.atoms import side_by_side
from polyrdm.structure.groups import longest_conjugation
from polyrdm.types import Floats, Ints, Spec

TEACH = "`polyrdm learn FILE --name NAME` makes a model that knows it"
_DEVIATIONS = 4.5
_MARGINS = {"bond": 0.02, "angle": 3.0, "torsion": 0.25, "contact": 0.25}
"""Beyond the most that was seen, in ångström or degrees."""
_LEAST_SPREADS = {"bond": 0.022, "angle": 3.0}
"""Those of room temperature. A few samples would understate them."""
_HARMLESS = 4.0
"""Ångström beyond which an unseen pair of atoms may be left out."""
_FAR_APART = _HARMLESS, 180
_ATOMS_AT_ONCE = 20_000


class _Measure(NamedTuple):
    """Like bonds, angles or distances: `atoms` is [count, 2 or 3], and `values` in ångström or degrees."""

    kind: str
    names: tuple[str, ...]
    atoms: Ints
    values: Floats

    @property
    def key(self) -> str:
        return f"{self.kind} {'-'.join(self.names)}"


class Domain(Spec):
    """The least and the most of each bond and angle, by the types of its atoms, and of other distances.

    `conjugation` is the most unsaturated atoms in a row: a longer one has levels that no pair can foresee.
    """

    ranges: dict[str, tuple[float, float]]
    conjugation: int | None = None

    @classmethod
    def around(cls, structures: Sequence[Structure]) -> Self:
        seen, ranges = defaultdict(list), {}
        for start in range(0, len(structures), 200):
            for measure in _measures(side_by_side(structures[start : start + 200])):
                seen[measure.key, measure.kind].append(measure.values)
        for (key, kind), parts in sorted(seen.items()):
            values, margin = np.concatenate(parts), _MARGINS[kind]
            bonded, spread = kind in _LEAST_SPREADS, max(values.std(), _LEAST_SPREADS.get(kind, 0))
            ends = np.append(values, values.mean() + bonded * _DEVIATIONS * spread * np.array([-1, 1]))
            ranges[key] = round(ends.min() - margin, 3), round(ends.max() + margin, 3) if bonded else 100
        longest = max((len(longest_conjugation(structure)) for structure in structures), default=0)
        return cls(ranges=ranges, conjugation=longest)

    @property
    def elements(self) -> set[str]:
        return {element_of(name) for key in self.ranges for name in key.split()[1].split("-")}

    def unseen(self, structure: Structure) -> list[Ints]:
        """The atoms of one example of each thing for which `check_atoms` would refuse it."""
        return [atoms for _, atoms in self._unseen(structure)]

    def beyond(self, structure: Structure) -> list[Ints]:
        """The atoms of the worst example of each thing for which `check_geometry` would refuse it."""
        return [measure.atoms[worst] for measure, worst in self._beyond(structure)]

    def check_atoms(self, structure: Structure, field: str) -> None:
        known = self.elements
        if strangers := [atom for atom, element in enumerate(structure.elements) if element not in known]:
            more = f" and {len(strangers) - 3} more" * (len(strangers) > 3)
            atoms = listed(map(structure.label, strangers[:3]))
            raise InputError(
                field,
                f"the model knows {listed(sorted(known))}, but not the element of {atoms}{more}; {TEACH}",
                atoms=strangers,
            )
        for atom in np.setdiff1d(np.arange(len(structure.numbers)), structure.bonds)[:1]:
            raise InputError(
                field, f"{structure.label(atom)} has no bond, which this kind of model needs", atoms=[atom]
            )
        for found, example in self._unseen(structure):
            raise InputError(field, f"the model saw nothing like the {found}; {TEACH}", atoms=example)

    def check_geometry(self, frames: Frames) -> None:
        count = len(frames.structure.numbers)
        for start in range(0, len(frames), step := max(_ATOMS_AT_ONCE // count, 1)):
            some = [frames[row] for row in range(start, min(start + step, len(frames)))]
            for measure, worst in self._beyond(side_by_side(some)):
                (row, *_), atoms = divmod(measure.atoms[worst], count)
                low, high = self.ranges.get(measure.key, _FAR_APART)
                unit, where = "°" if measure.kind == "angle" else " Å", f"in frame {start + row}, "
                is_bounded = high < 100 or unit == "°"
                span = f"{low:.3g} to {high:.3g}{unit}" if is_bounded else f"{low:.3g} Å or more"
                raise InputError(
                    "structure",
                    f"{where * frames.is_batch}the {_described(frames.structure, measure, atoms)} is "
                    f"{measure.values[worst]:.3g}{unit}, "
                    f"outside the model's range of {span}; relax the structure with a force field",
                    "extrapolate",
                    atoms,
                    start + row,
                )

    def _unseen(self, structure: Structure) -> Iterator[tuple[str, Ints]]:
        if self.conjugation is not None and len(atoms := longest_conjugation(structure)) > self.conjugation:
            yield f"{len(atoms)} unsaturated atoms in a row from {structure.label(atoms[0])}", atoms
        for measure in _measures(structure):
            is_near = measure.kind == "angle" or measure.values.min() < _HARMLESS
            if is_near and measure.key not in self.ranges:
                atoms = measure.atoms[measure.values.argmin()]
                yield _described(structure, measure, atoms), atoms

    def _beyond(self, structure: Structure) -> Iterator[tuple[_Measure, int]]:
        for measure in _measures(structure):
            low, high = self.ranges.get(measure.key, _FAR_APART)
            if (excess := np.maximum(low - measure.values, measure.values - high)).max() > 0:
                yield measure, int(excess.argmax())


def _described(structure: Structure, measure: _Measure, atoms: Ints) -> str:
    noun = {"torsion": "distance across three bonds", "contact": "contact"}.get(measure.kind, measure.kind)
    types = f" (of types {'-'.join(measure.names)}, counting neighbours)" * (
        measure.kind in ("bond", "angle")
    )
    return f"{noun} between {' and '.join(map(structure.label, atoms))}{types}"


def _measures(structure: Structure) -> Iterator[_Measure]:
    """Bonds come first, since a wrong one spoils all else."""
    pairs = Pairs.of(structure)
    distances = [
        _Measure(
            name.kind,
            name[1:],
            np.column_stack([pairs.first[chosen], pairs.second[chosen]]),
            pairs.lengths[chosen],
        )
        for name, chosen in pairs.classes()
        if name.kind != "angle" and name.first <= name.second
    ]
    yield from (measure for measure in distances if measure.kind == "bond")
    arms = np.flatnonzero(pairs.kinds == 0)
    left, right = np.concatenate(
        [[arms[:-step], arms[step:]] for step in range(1, min(len(arms), 7))], axis=1
    )
    left, right = (arm[pairs.first[left] == pairs.first[right]] for arm in (left, right))
    atoms = np.column_stack([pairs.second[left], pairs.first[left], pairs.second[right]])
    degrees = np.degrees(np.arccos((pairs.axes[:, left] * pairs.axes[:, right]).sum(axis=0).clip(-1, 1)))
    names, numbers = np.unique(pairs.types, return_inverse=True)
    atoms = np.where((numbers[atoms[:, 0]] > numbers[atoms[:, 2]])[:, None], atoms[:, ::-1], atoms)
    codes = numbers[atoms] @ len(names) ** np.arange(3)
    for chosen in (codes == code for code in np.unique(codes)):
        yield _Measure("angle", tuple(pairs.types[atoms[chosen][0]].tolist()), atoms[chosen], degrees[chosen])
    yield from (measure for measure in distances if measure.kind != "bond")
