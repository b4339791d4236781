"""The chemistry and the strains that a flexible model can vouch for."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from polyrdm.errors import InputError, listed
from polyrdm.flexible.pairs import Pairs, element_of
from polyrdm.structure import Frames, Structure
from polyrdm.structure.atoms import side_by_side
from polyrdm.types import Floats, Ints, Spec

TEACH = "compute a dataset of small molecules that have it, and train a model on that"
_DEVIATIONS = 4.5
_MARGINS = {"bond": 0.02, "angle": 3.0, "torsion": 0.25, "contact": 0.25}
"""Beyond the most that was seen, in ångström or degrees."""
_HARMLESS = 4.0
"""Ångström beyond which an unseen pair of atoms may be left out."""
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
    """The least and the most of each bond and angle, by the types of its atoms, and of other distances."""

    ranges: dict[str, tuple[float, float]]

    @classmethod
    def around(cls, structures: Sequence[Structure]) -> Self:
        seen, ranges = defaultdict(list), {}
        for start in range(0, len(structures), 200):
            for measure in _measures(side_by_side(structures[start : start + 200])):
                seen[measure.key, measure.kind].append(measure.values)
        for (key, kind), parts in sorted(seen.items()):
            values, margin = np.concatenate(parts), _MARGINS[kind]
            bonded = kind in ("bond", "angle")
            ends = np.append(values, values.mean() + bonded * _DEVIATIONS * values.std() * np.array([-1, 1]))
            ranges[key] = round(ends.min() - margin, 3), round(ends.max() + margin, 3) if bonded else 100
        return cls(ranges=ranges)

    def check_atoms(self, structure: Structure, field: str) -> None:
        known = {element_of(name) for key in self.ranges for name in key.split()[1].split("-")}
        if strangers := [atom for atom, element in enumerate(structure.elements) if element not in known]:
            more = f" and {len(strangers) - 3} more" * (len(strangers) > 3)
            atoms = listed(map(structure.label, strangers[:3]))
            raise InputError(
                field,
                f"the model knows {listed(sorted(known))}, but not the element of {atoms}{more}; {TEACH}",
            )
        for atom in np.setdiff1d(np.arange(len(structure.numbers)), structure.bonds)[:1]:
            raise InputError(field, f"{structure.label(atom)} has no bond, which this kind of model needs")
        for measure in _measures(structure):
            if measure.key not in self.ranges and (
                measure.kind == "angle" or measure.values.min() < _HARMLESS
            ):
                found = _described(structure, measure, measure.atoms[measure.values.argmin()])
                raise InputError(field, f"the model saw nothing like the {found}; {TEACH}")

    def check_geometry(self, frames: Frames) -> None:
        count = len(frames.structure.numbers)
        for start in range(0, len(frames), step := max(_ATOMS_AT_ONCE // count, 1)):
            some = [frames[row] for row in range(start, min(start + step, len(frames)))]
            for measure in _measures(side_by_side(some)):
                low, high = self.ranges.get(measure.key, (_HARMLESS, 180))
                excess = np.maximum(low - measure.values, measure.values - high)
                if excess.max() > 0:
                    (row, *_), atoms = divmod(measure.atoms[worst := excess.argmax()], count)
                    unit, where = (
                        "°" if measure.kind == "angle" else " Å",
                        f"in frame {start + row}, " * frames.is_batch,
                    )
                    span = (
                        f"{low:.3g} to {high:.3g}{unit}"
                        if high < 100 or unit == "°"
                        else f"{low:.3g} Å or more"
                    )
                    raise InputError(
                        "structure",
                        f"{where}the {_described(frames.structure, measure, atoms)} is "
                        f"{measure.values[worst]:.3g}{unit}, "
                        f"outside the model's range of {span}; relax the structure with a force field",
                        "extrapolate",
                    )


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
