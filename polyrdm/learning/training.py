"""Training a model on datasets."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
from pyscf import lib
from threadpoolctl import threadpool_limits

from polyrdm.chain import Chain
from polyrdm.dataset import Dataset
from polyrdm.errors import InputError
from polyrdm.evaluation import score
from polyrdm.learning.assembly import Assembler, Geometry
from polyrdm.learning.coverage import serves
from polyrdm.learning.decay import MAX_REACH, Decay
from polyrdm.learning.descriptor import Descriptor
from polyrdm.learning.diagnosis import diagnosed
from polyrdm.learning.domain import Domain
from polyrdm.learning.environments import Environment, Scheme
from polyrdm.learning.fit import Fit
from polyrdm.learning.info import ModelInfo, TrainingData
from polyrdm.learning.local_energy import LocalEnergy
from polyrdm.learning.model import Model, fingerprints
from polyrdm.learning.prior import Neighbourhoods, Prior
from polyrdm.learning.regression import Samples, greatest_evidence, least_squares
from polyrdm.learning.settings import TrainingSpec
from polyrdm.learning.sources import RANKS, Instances, Source, Target, find_instances
from polyrdm.symmetry import Symmetry, find_symmetries
from polyrdm.types import Progress, no_progress

_DECAY_ROWS = 20
_MOST_THREADS = 4
"""Each may hold half a gigabyte."""


def check_training(datasets: Sequence[Dataset], spec: TrainingSpec) -> None:
    """Raise whatever `train` would about its input, without reading a matrix."""
    _Training(datasets, spec)


def train(
    datasets: Sequence[Dataset], spec: TrainingSpec | None = None, progress: Progress = no_progress
) -> Model:
    """Fit a model, and score it on the rows that `spec` holds out."""
    training = _Training(datasets, spec or TrainingSpec())
    model = training.run(progress)
    return _with_scores(model, list(zip(datasets, training.held_out, strict=True)))


def _with_scores(model: Model, held_out: Sequence[tuple[Dataset, range]]) -> Model:
    """A row may repeat one that was trained on, or have a sequence for which the others did not prepare."""

    def is_fair(chain: Chain) -> bool:
        return serves(model.info, chain.sequence) and not model.has_seen(chain)

    served = [(dataset, [row for row in rows if is_fair(dataset.chain(row))]) for dataset, rows in held_out]
    asked, scored = (sum(len(rows) for _, rows in selections) for selections in (held_out, served))
    metrics = [score(model, served).model_copy(update={"dataset": "holdout"})] if scored else []
    note = f"{asked - scored} held-out rows were not scored: they are repeats, or of unserved sequences."
    warnings = model.info.warnings + [note] * (scored < asked)
    return replace(model, info=model.info.model_copy(update={"metrics": metrics, "warnings": warnings}))


class _Training:
    def __init__(self, datasets: Sequence[Dataset], spec: TrainingSpec) -> None:
        _check_alike(datasets)
        self.family, self.level, self.method = datasets[0].family, datasets[0].level, spec.method
        self.settings = settings = spec.resolved(self.family, self.level)
        self.tolerance = settings.tolerance or 0.0
        matrices = find_symmetries(self.family) if settings.symmetry else np.eye(3)[None]
        self.symmetry = Symmetry(self.family, self.level, matrices)
        self.neighbourhoods = Neighbourhoods(self.family, self.symmetry.operations, settings.r_c or 0)
        self.split = self.level.correlated and self.method == "weighted"

        self.held_out = _held_out(datasets, spec)
        self.sources: list[Source] = []
        self.described = []
        for dataset, held_out in zip(datasets, self.held_out, strict=True):
            counts = [(part, int((part.rows < held_out.start).sum())) for part in dataset.parts]
            sources = [Source(dataset, part, n, self.symmetry, self.split) for part, n in counts if n]
            sequences = [source.chain.sequence for source in sources]
            self.described.append(
                TrainingData(rows=held_out.start, sequences=sequences, program=dataset.program)
            )
            self.sources += sources
        lengths = [len(source.chain) for source in self.sources]
        self.scheme = Scheme.of(settings, self.family, lengths)
        self.longest_reach = min(max(lengths) - 1, MAX_REACH)
        self.cumulant_reach = min(_cumulant_reach(datasets, settings.cumulant_r_q), self.longest_reach)
        if self.method == "paper":
            self._check_determined()

    def run(self, progress: Progress) -> Model:
        decay = Decay.measure(
            source.matrix(row) for source in self.sources for row in range(min(source.count, _DECAY_ROWS))
        )
        # Farther blocks are no larger than the error that compression may add to the nearer ones.
        useful = int(np.flatnonzero(np.array(decay.rms) > 3 * self.tolerance).max())
        reach = min(useful if self.settings.r_q is None else self.settings.r_q, self.longest_reach)
        reaches: dict[Target, int] = {"rdm1": reach}
        reaches |= {"remainder": reach} if self.split else {}
        reaches |= {"cumulant": self.cumulant_reach} if self.level.correlated else {}

        assemblers = {
            target: Assembler(RANKS[target], reaches[target], fits, self.scheme, self.symmetry)
            for target, fits in self._fit_all(reaches, progress).items()
        }

        geometries = [(source.chain, source.distances) for source in self.sources]
        info = ModelInfo(
            family=self.family,
            level=self.level,
            method=self.method,
            settings=self.settings.model_copy(update={"r_q": reach, "cumulant_r_q": reaches.get("cumulant")}),
            datasets=self.described,
            environment_types=sum(len(assembler.fits) for assembler in assemblers.values()),
            decay=decay,
            domain=Domain.around(geometries, self.symmetry.operations),
            shortest_chain=2,
            training_rmse=0,
        )
        seen = np.concatenate([fingerprints(chain.sequence, distances) for chain, distances in geometries])
        energy = LocalEnergy.fit([(s.chain, s.distances, s.part.energies[: s.count]) for s in self.sources])
        model = Model(info, self.symmetry, assemblers, seen, replace(energy, info=info))
        return diagnosed(model, [Geometry.of(self.family, c.sequence, d) for c, d in geometries])

    def _fit_all(
        self, reaches: dict[Target, int], progress: Progress
    ) -> dict[Target, dict[Environment, Fit]]:
        """A thread to a type: NumPy's and SciPy's own threads would mostly wait for each other."""
        work = [
            (target, types) for target in reaches for types in self._instances(RANKS[target], reaches[target])
        ]
        fits: dict[Target, dict[Environment, Fit]] = {target: {} for target in reaches}
        with threadpool_limits(1, "blas"), ThreadPoolExecutor(min(lib.num_threads(), _MOST_THREADS)) as pool:
            found = pool.map(self._fit, *zip(*work, strict=True))
            for done, ((target, instances), fit) in enumerate(zip(work, found, strict=True), start=1):
                if fit:
                    fits[target][instances.environment] = fit
                progress(done, len(work))
        return fits

    def _instances(self, rank: int, reach: int) -> Sequence[Instances]:
        return find_instances(self.sources, rank, reach, self.scheme, self.symmetry)

    def _fit(self, target: Target, instances: Instances) -> Fit | None:
        """None for a cumulant block too small to matter."""
        environment, tolerance = instances.environment, self.tolerance
        if self.method == "paper":
            descriptor = self._paper_descriptor(instances)
        else:
            seen = [(source.labels[found.operation], found.anchor) for source, found in instances.members]
            variables, kinds = self.neighbourhoods.variables(environment, seen)
            descriptor = Descriptor(variables, np.zeros((1, 2), int))
        values = instances.values(descriptor, self.symmetry)
        samples = Samples.collect(np.hstack(values), instances.blocks(target, self.symmetry), tolerance)
        floor = tolerance**2 * len(samples.mean)
        variance = float(np.vdot(samples.scores, samples.scores)) / len(samples)

        if self.method == "paper":
            return Fit.compressed(least_squares(descriptor, samples, floor), samples, tolerance)
        # The blocks on one building block carry the sum rules, however small they are.
        if target == "cumulant" and environment.span and samples.mean @ samples.mean + variance < 4 * floor:
            return None
        present = np.column_stack([member.any(axis=1) for member in values])
        prior = Prior.initial(variables, kinds, environment.span, present, np.sqrt(variance + floor))
        posterior = greatest_evidence(prior, samples, self.settings.max_terms or 0, floor / 4)
        return Fit.compressed(posterior, samples, tolerance)

    def _paper_descriptor(self, instances: Instances) -> Descriptor:
        spreads = self.settings.quadratic_spread or 0, self.settings.cubic_spread or 0
        return Descriptor.of_paper(len(instances.environment.labels), *spreads)

    def _check_determined(self) -> None:
        """Plain least squares needs more independent samples than terms, for every type."""
        types = self._instances(2, self.settings.r_q or 0)
        rows = sum(source.count for source in self.sources)
        needed = max(-(-rows * (len(self._paper_descriptor(t).terms) + 1) // len(t)) for t in types)
        cure = 'or leave out "method" to use the default model, which needs far fewer'
        if needed > rows:
            raise InputError(
                "datasets",
                f"{rows} rows are too few for the paper's least squares; give at least {needed}, {cure}",
            )
        for instances in {t.environment.labels: t for t in types}.values():
            descriptor = self._paper_descriptor(instances)
            features = descriptor.features(
                np.hstack(instances.values(descriptor, self.symmetry)).astype(float)
            )
            if np.linalg.matrix_rank(features @ features.T, hermitian=True) < len(features):
                raise InputError(
                    "datasets",
                    f"the distances do not vary independently enough for the paper's least squares; "
                    f"sample {needed} or more conformations at random, {cure}",
                )


def _check_alike(datasets: Sequence[Dataset]) -> None:
    if not datasets:
        raise InputError("datasets", "give at least one")
    first = datasets[0]
    for index, dataset in enumerate(datasets):
        if dataset.family != first.family:
            raise InputError(
                f"datasets[{index}]",
                f"its family, {dataset.family.name}, differs from the first's, {first.family.name}; "
                "a model is of one family",
            )
        if dataset.level != first.level:
            raise InputError(
                f"datasets[{index}]",
                f"its level, {dataset.level}, differs from the first's, {first.level}; "
                "a model is of one level",
            )


def _held_out(datasets: Sequence[Dataset], spec: TrainingSpec) -> list[range]:
    """The last rows in use of each dataset, in proportion to their number. Training takes those before."""
    counts = np.array([min(len(dataset), spec.max_conformations or len(dataset)) for dataset in datasets])
    if counts.sum() - spec.holdout < 2:
        field = (
            "holdout" if spec.holdout else "max_conformations" if spec.max_conformations == 1 else "datasets"
        )
        raise InputError(
            field, f"training needs at least 2 rows; of {counts.sum()}, {spec.holdout} are held out"
        )
    shares = np.diff(np.round(spec.holdout * np.cumsum([0, *counts]) / counts.sum()).astype(int))
    return [range(count - share, count) for count, share in zip(counts, shares, strict=True)]


def _cumulant_reach(datasets: Sequence[Dataset], asked: int | None) -> int:
    stored = min(
        MAX_REACH if dataset.cumulant_range is None else dataset.cumulant_range for dataset in datasets
    )
    if asked is not None and asked > stored:
        raise InputError(
            "settings.r_q",
            f"the datasets hold the cumulant only to range {stored}, not {asked}; "
            f"set r_q or cumulant_r_q to {stored} or less, or compute them with a longer cumulant_range",
        )
    return stored if asked is None else asked
