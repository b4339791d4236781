"""Rounds of references and fits, until the model is good enough.

A course keeps nothing between its steps, so that any process can take the next one from the rows so far.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from pyscf.data.nist import HARTREE2EV

from polyrdm.building import build
from polyrdm.building.units import repeat_unit
from polyrdm.cost import Cost, Outlook
from polyrdm.dataset import Dataset, merge_datasets
from polyrdm.errors import CalculationError, InputError, listed
from polyrdm.evaluation import evaluate
from polyrdm.flexible.info import WORST_ROW
from polyrdm.flexible.model import FlexibleModel
from polyrdm.flexible.training import FlexibleTraining, check_level, training_cost
from polyrdm.learning.syllabus import Syllabus, TooLarge, heavy_atoms
from polyrdm.level import Level
from polyrdm.level.molecule import atom_sizes, n_orbitals
from polyrdm.models import shipped_model
from polyrdm.reference.cost import reference_cost
from polyrdm.reference.run import check_reference
from polyrdm.requests import LearningSpec, TrainingSpec
from polyrdm.structure import Frames, Structure
from polyrdm.structure.elements import NONMETALS
from polyrdm.types import Progress, no_progress

UNSOUND = 1.5e-3
"""The scaled RMSE above which no model is made."""
LEAST_GAP = 2.0
"""Electronvolts, of the check. A long chain's is smaller still."""
_ORBITALS = 360
"""An RMSE is scaled to a molecule of this size."""
_USUAL_TARGET = LearningSpec.model_fields["target_rmse"].default
_FIRST_ROUND, _SPARE = 20, 3
_MOST_ATOMS, _BUILT_ATOMS = 50_000, 200


@dataclass(frozen=True)
class Step:
    """The `fragments` to compute next, or else the finished `model`. `rmse` is its scaled error so far."""

    fragments: Sequence[Structure] = ()
    rmse: float | None = None
    model: FlexibleModel | None = None

    def summary(self, references: int) -> dict[str, Any]:
        assert self.model is not None
        scores = self.model.info.model_dump(mode="json", include={"warnings", "metrics"})
        return {"references": references, "scaled_rmse": self.rmse} | scores


class Course:
    """Making one refuses what cannot be learned, and computes no reference. `earlier` ones are reused."""

    def __init__(self, spec: LearningSpec, earlier: Sequence[Path] = ()) -> None:
        self._spec, self._earlier, self._known = spec, earlier, list[Structure]()
        field, self._frames = "smiles" if spec.smiles else "structure", _frames(spec)
        species = frozenset().union(*(frame.species for frame in self._frames))
        if others := sorted(species - set(NONMETALS)):
            reason = (
                f"it has {listed(others)}; metals are not served, and the elements are {listed(NONMETALS)}"
            )
            raise InputError(field, reason)
        level = Level.checked(spec.level.model_dump(exclude_unset=True))
        self.level = check_reference(self._frames[0], level).covering(species)
        check_level(self.level, species, "level")
        for path in earlier:
            with Dataset(path) as dataset:
                if dataset.level != self.level or dataset.family:
                    reason = f"one is of {dataset.level}, or of a family; give structures at {self.level}"
                    raise InputError("datasets", reason)
                FlexibleTraining([dataset], [len(dataset)], TrainingSpec())
                self._known += map(dataset.structure, range(len(dataset)))
        try:
            self._cover(field, weak=False)
        except TooLarge:
            self._cover(field, weak=True)
        if spec.max_references < (least := len(self._chemistry) + _SPARE):
            raise InputError(
                "max_references",
                f"its chemistry takes {len(self._chemistry)} fragments to cover, and the check takes "
                f"{_SPARE} more; give {least} or more",
            )

    def cost(self, rows: int) -> Cost:
        """About that of a step that fits so many new ones."""
        known, typical = (
            [n_orbitals(row, self.level) for row in own] for own in (self._known, self._chemistry)
        )
        return training_cost(known + np.resize(typical or known, rows).tolist())

    def most_cost(self) -> Cost:
        """If the whole budget is spent. The earlier rounds' fits take about as long as the last."""
        rows, typical = self._spec.max_references, self._chemistry or self._known
        costs = [reference_cost(row, self.level) for row in typical]
        fit = self.cost(rows)
        return fit + Cost(fit.seconds + rows * sum(cost.seconds for cost in costs) / max(len(costs), 1))

    def outlook(self, step: Step, rows: int, pace: float | None, cores: int) -> Outlook:
        """`pace` is the last round's wall time for each reference."""
        each = pace or np.mean([reference_cost(row, self.level).seconds for row in step.fragments]) / cores
        return Outlook(step.rmse, float(each), self.cost(rows).seconds)

    def first_step(self) -> Step:
        """Its first fragment is the check, which is never trained on."""
        syllabus, known, random = self._syllabus, self._known, np.random.default_rng(1)
        syllabus.add_melt(random)
        room, chosen = self._spec.max_references - 1, list(self._chemistry)
        wanted = min(max(_FIRST_ROUND - len(known) // 2, len(chosen) + 6), room)
        chosen += syllabus.drawn(max(wanted - len(chosen) - 3, 2), known + chosen, None, random)
        chosen += syllabus.extremes(known + chosen, room - len(chosen), random)
        chosen += syllabus.drawn(max(wanted - len(chosen), 0), known + chosen, None, random)
        return Step([syllabus.check(known + chosen, random), *_largest_first(chosen)])

    def next_step(
        self, rows: Sequence[Path | str], before: float | None, merged: Path, progress: Progress = no_progress
    ) -> Step:
        """`rows` has each fragment's file, or why it failed, and `before` is the last step's `rmse`.

        The references that were trained on are written to `merged`.
        """
        check, files = _survivors(rows)
        merge_datasets(merged, [*self._earlier, *files])
        with Dataset(merged) as dataset, Dataset(check) as checking:
            _check_gap(checking)
            trained, larger = list(map(dataset.structure, range(len(dataset)))), checking.structure(0)
            model = _checked(self._fitted(dataset, progress), checking)
        syllabus, random = self._syllabus, np.random.default_rng([2, len(rows)])
        syllabus.add_melt(np.random.default_rng(1))
        syllabus.stay_below(larger)
        squares = list(map(model.expected_squares, syllabus.sources))
        scale = np.sqrt(n_orbitals(larger, self.level) / _ORBITALS)
        size = sum(n_orbitals(frame, self.level) for frame in self._frames)
        expected = np.sqrt(sum(own.sum() for own in squares[:-1]) / size / _ORBITALS)
        rmse = float(max(model.info.metrics[0].rdm1_rmse * scale, expected))

        room, target = self._spec.max_references - len(rows), self._spec.target_rmse
        is_stuck = before is not None and rmse > 0.95 * before
        # A looser target must loosen the refusals too, or they alone would ask for the usual accuracy.
        limit = WORST_ROW * max(min(target, 3 * rmse) / _USUAL_TARGET, 1)
        model = replace(model, info=model.info.model_copy(update={"worst_row": limit}))
        # An end group may be unknown, though it adds little to the whole.
        pairs = zip(squares, self._frames, strict=False)
        worst = max((own / atom_sizes(frame, self.level)).max() ** 0.5 for own, frame in pairs) / limit
        if ((rmse <= target or is_stuck) and worst < 0.6) or not room:
            return Step((), rmse, self._finished(model, rmse, worst, trained, larger))
        # The error falls about as the square root of the number of rows.
        count = min(int(len(files) * np.clip((rmse / target) ** 2 - 0.9, 0.4, 1)) + 1, room)
        chosen = syllabus.extremes(trained, count // 2, random)
        chosen += syllabus.drawn(count - len(chosen), trained, squares, random)
        return Step(_largest_first(chosen), rmse)

    def _cover(self, field: str, weak: bool) -> None:
        self._syllabus = Syllabus(self._frames, self.level, field, weak)
        self._chemistry = self._syllabus.chemistry(self._known, np.random.default_rng(0))

    def _fitted(self, dataset: Dataset, progress: Progress) -> FlexibleModel:
        shipped = shipped_model("flexible")
        assert isinstance(shipped, FlexibleModel)
        start = shipped.operator if shipped.level == self.level else None
        return FlexibleTraining([dataset], [len(dataset)], TrainingSpec(), start).run(progress)

    def _finished(
        self, model: FlexibleModel, rmse: float, worst: float, trained: Sequence[Structure], check: Structure
    ) -> FlexibleModel:
        if rmse > UNSOUND:
            raise CalculationError(
                f"after {len(trained)} references the scaled RMSE is {rmse:.1e}, above the {UNSOUND:.1e} of "
                "a sound model, so none was made. Either max_references is too small, or this polymer's "
                "electrons are not local enough for the method"
            )
        warnings = []
        if rmse > self._spec.target_rmse:
            warnings += [f"Its scaled RMSE is {rmse:.1e}, above the target of {self._spec.target_rmse:.1e}."]
        if heavy_atoms(check) <= max(map(heavy_atoms, trained)):
            warnings += [
                "It was checked on no larger molecule than it was trained on; learn from a longer one."
            ]
        if worst > 1:
            warnings += ["Some atoms of its structure are too uncertain to be served; give more references."]
        try:
            for frame in self._frames:
                model.info.check_atoms(frame, "structure")
                model.info.check_geometry(Frames.of(frame))
        except InputError as error:
            warnings += [f"It refuses the structure that it was learned from: {error.reason}."]
        return replace(model, info=model.info.model_copy(update={"warnings": model.info.warnings + warnings}))


def _frames(spec: LearningSpec) -> Sequence[Structure]:
    if (spec.smiles is None) == (spec.structure is None):
        raise InputError("structure", "give either a structure or the smiles of its repeat unit")
    spec.refuse_beside(
        "smiles" if spec.smiles else "structure", "family", "sequence", "monomers", "distances"
    )
    if spec.smiles:
        # Each pair of units, and of their mirror images, should meet.
        smallest = min(len(repeat_unit(text, "smiles")[0].atoms) for text in spec.smiles)
        monomers = max(_BUILT_ATOMS // smallest, 3 + 4 * len(spec.smiles) ** 2)
        return [build(spec.smiles, monomers=monomers, seed=0)]
    frames = spec.ensembles()[0].alone(cluster=True)  # Fragments have no use for a cell's images.
    count = min(max(_MOST_ATOMS // len(frames[0].numbers), 1), len(frames), 50)
    return [frames[number * len(frames) // count] for number in range(count)]


def _largest_first(fragments: Sequence[Structure]) -> list[Structure]:
    """So that the workers end together."""
    return sorted(fragments, key=heavy_atoms, reverse=True)


def _survivors(rows: Sequence[Path | str]) -> tuple[Path, list[Path]]:
    """The check and the others. A hot fragment may fail now and then."""
    check, *others = rows
    files = [row for row in others if isinstance(row, Path)]
    if isinstance(check, str) or len(files) < max(0.8 * len(others), 2):
        reasons = [row for row in rows if isinstance(row, str)]
        raise CalculationError(f"{len(reasons)} of {len(rows)} references failed; the first: {reasons[0]}")
    return check, files


def _check_gap(check: Dataset) -> None:
    part = check.parts[0]
    if (gap := float(part.read("lumo", 0) - part.read("homo", 0)) * HARTREE2EV) < LEAST_GAP:
        raise CalculationError(
            f"the gap of a piece, {part.structure.name}, is {gap:.2f} eV. Under {LEAST_GAP:g} eV the "
            "electrons are not local enough for this method, so no model was made"
        )


def _checked(model: FlexibleModel, check: Dataset) -> FlexibleModel:
    """With the check's scores, and with estimates that are raised if they fell short there."""
    scores = evaluate(model, check)
    excess = max(scores.rdm1_rmse / scores.estimated_rmse, 1)
    label = f"check on {check.structure(0).name}"
    scores = scores.model_copy(update={"dataset": label, "estimated_rmse": excess * scores.estimated_rmse})
    changes = {"errors": model.info.errors.times(excess**2), "metrics": [scores]}
    return replace(model, info=model.info.model_copy(update=changes))
