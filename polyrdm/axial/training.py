"""Training an axial model."""

import itertools
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from math import prod
from typing import Literal

import numpy as np
from pyscf import lib

from polyrdm.axial.assembly import Assembler, Geometry
from polyrdm.axial.calibrating import Calibrating
from polyrdm.axial.decay import MAX_REACH, Decay
from polyrdm.axial.descriptor import Descriptor
from polyrdm.axial.diagnosis import diagnosed
from polyrdm.axial.domain import Domain
from polyrdm.axial.energy.model import EnergyFit
from polyrdm.axial.environments import Environment, Scheme
from polyrdm.axial.fit import Fit
from polyrdm.axial.fitting import Samples, greatest_evidence, least_squares
from polyrdm.axial.info import AxialInfo, TrainingData
from polyrdm.axial.model import AxialModel, fingerprints
from polyrdm.axial.prior import Neighbourhoods, Prior
from polyrdm.axial.probes import energy_probes
from polyrdm.axial.settings import resolved
from polyrdm.axial.sources import CHUNK, RANKS, Instances, Source, Target, find_instances
from polyrdm.axial.symmetry import Symmetry, find_symmetries
from polyrdm.cost import Cost
from polyrdm.dataset import Dataset
from polyrdm.errors import InputError
from polyrdm.reference.cost import energy_cost
from polyrdm.requests import TrainingSpec
from polyrdm.threads import own_threads
from polyrdm.types import Progress

_DECAY_ROWS = 20
_USUAL_RANK, _VARIABLES_BYTES = 100, 600
"""Of a type's scores, and of a sample's variables."""
_MOST_THREADS = 4
"""Each may hold half a gigabyte."""


class AxialTraining:
    """Of the first `counts` rows of each dataset. Making one checks the input, and reads no matrix."""

    def __init__(self, datasets: Sequence[Dataset], counts: Sequence[int], spec: TrainingSpec) -> None:
        family = datasets[0].family
        for index, dataset in enumerate(datasets):
            if family is None or dataset.family is None:
                raise InputError(
                    "method",
                    f"{spec.method} learns from chains, not from structures; give flexible, or leave it out",
                )
            if dataset.family != family:
                raise InputError(
                    f"datasets[{index}]",
                    f"it is of {dataset.family.name}, and the first of {family.name}; "
                    "a model is of one family",
                )
        assert family is not None
        self.family, self.level = family, datasets[0].level
        self.method: Literal["weighted", "paper"] = "paper" if spec.method == "paper" else "weighted"
        self._reading_bytes = max(dataset.reading_bytes for dataset in datasets)
        self.settings = settings = resolved(spec, self.family, self.level)
        self.tolerance = settings.tolerance or 0.0
        matrices = find_symmetries(self.family) if settings.symmetry else np.eye(3)[None]
        self.symmetry = Symmetry(self.family, self.level, matrices)
        self.neighbourhoods = Neighbourhoods(self.family, self.symmetry.operations, settings.r_c or 0)
        self.split = self.level.correlated and self.method == "weighted"

        self.sources: list[Source] = []
        self.described = []
        for dataset, count in zip(datasets, counts, strict=True):
            shares = [(part, int((part.rows < count).sum())) for part in dataset.parts]
            sources = [Source(dataset, part, n, self.symmetry, self.split) for part, n in shares if n]
            sequences = [source.chain.sequence for source in sources]
            self.described.append(TrainingData(rows=count, sequences=sequences, program=dataset.program))
            self.sources += sources
        lengths = [len(source.chain) for source in self.sources]
        self.scheme = Scheme.of(settings, self.family, lengths)
        self.longest_reach = min(max(lengths) - 1, MAX_REACH)
        self.cumulant_reach = min(_cumulant_reach(datasets, settings.cumulant_r_q), self.longest_reach)
        self._calibrating = Calibrating(
            self.sources, with_energy=self.split, may_draw=bool(settings.factored)
        )
        if self.method == "paper":
            self._check_determined()

    @property
    def cost(self) -> Cost:
        """Every row's blocks and variables are held, and each thread has all the samples of one type."""
        ways, terms = len(self.symmetry.operations), self.settings.max_terms or 500
        samples = ways * sum(source.count * len(source.chain) for source in self.sources)
        widest = max(int(source.part.sizes.max()) for source in self.sources)
        elements = widest ** (4 if self.level.correlated else 2)
        scores = 10 * samples * min(samples, elements, _USUAL_RANK)
        a_thread = scores + _VARIABLES_BYTES * samples + 16 * min(samples * elements, CHUNK) + 45 * terms**2
        held = sum((source.cost for source in self.sources), Cost()).disk_bytes
        memory = sum(source.cost.memory_bytes for source in self.sources) + _MOST_THREADS * a_thread
        places = max(len(source.chain) for source in self.sources) ** (3 if self.level.correlated else 2)
        seconds = 1 + 0.02 * places + 2e-6 * samples * min(elements, 10**4)
        chains = Counter(self._calibrating.chains)
        measuring = sum(
            (energy_cost(c, self.level, self.cumulant_reach) * n for c, n in chains.items()), Cost()
        )
        return Cost(
            seconds + measuring.seconds, self._reading_bytes + max(memory, measuring.memory_bytes), held
        )

    def run(self, progress: Progress) -> AxialModel:
        decay = Decay.measure(
            source.matrix(row) for source in self.sources for row in range(min(source.count, _DECAY_ROWS))
        )
        # Farther blocks are no larger than the error that compression may add to the nearer ones.
        useful = int(np.flatnonzero(np.array(decay.rms) > 3 * self.tolerance).max())
        reach = min(useful if self.settings.r_q is None else self.settings.r_q, self.longest_reach)
        reaches: dict[Target, int] = {"rdm1": reach}
        reaches |= {"remainder": reach} if self.split else {}
        reaches |= {"cumulant": self.cumulant_reach} if self.level.correlated else {}

        work = [
            (target, types) for target in reaches for types in self._instances(RANKS[target], reaches[target])
        ]
        done, total = itertools.count(1), len(work) + len(self._calibrating.chains)

        def tick() -> None:
            progress(min(next(done), total), total)

        assemblers = {
            target: Assembler(RANKS[target], reaches[target], fits, self.scheme, self.symmetry)
            for target, fits in self._fit_all(work, tick).items()
        }

        geometries = [(source.chain, source.distances) for source in self.sources]
        info = AxialInfo(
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
        energy = EnergyFit.fit([(s.chain, s.distances, s.part.energies[: s.count]) for s in self.sources])
        model = AxialModel(info, self.symmetry, assemblers, seen, energy)
        if self.level.correlated:
            model = replace(model, calibration=self._calibrating.run(model, tick))
        return diagnosed(model, [Geometry.of(*geometry) for geometry in geometries])

    def _fit_all(
        self, work: Sequence[tuple[Target, Instances]], tick: Callable[[], None]
    ) -> dict[Target, dict[Environment, Fit]]:
        """A thread to a type: NumPy's and SciPy's own threads would mostly wait for each other."""
        fits: dict[Target, dict[Environment, Fit]] = {target: {} for target, _ in work}
        with own_threads(min(lib.num_threads(), _MOST_THREADS)) as pool:
            for (target, instances), fit in zip(
                work, pool.map(self._fit, *zip(*work, strict=True)), strict=True
            ):
                if fit:
                    fits[target][instances.environment] = fit
                tick()
        return fits

    def _instances(self, rank: int, reach: int) -> Sequence[Instances]:
        return find_instances(self.sources, rank, reach, self.scheme, self.symmetry)

    def _fit(self, target: Target, instances: Instances) -> Fit | None:
        """None for a cumulant block too small to matter."""
        tolerance = (self.settings.cumulant_tolerance or 0.0) if target == "cumulant" else self.tolerance
        blocks, elements = instances.blocks(target, self.symmetry), prod(instances.shape)
        probes, environment = np.empty((0, elements)), instances.environment
        if self.method == "paper":
            descriptor = self._paper_descriptor(instances)
            samples = Samples.collect(
                np.hstack(instances.values(descriptor, self.symmetry)), blocks, tolerance, probes
            )
            posterior = least_squares(descriptor, samples, tolerance**2 * elements)
            return Fit.compressed(descriptor, posterior, samples, tolerance, probes)

        seen = [(source.labels[found.operation], found.anchor) for source, found in instances.members]
        variables, kinds = self.neighbourhoods.variables(environment, seen)
        values = instances.values(Descriptor(variables, np.zeros((1, 2), int)), self.symmetry)
        if target == "cumulant":
            probes = energy_probes(instances, self.level, self.symmetry)
        # A cumulant that is stored coarsely is still fitted finely, for its energy's sake.
        finest = min(tolerance, self.tolerance)
        samples, floor = Samples.collect(np.hstack(values), blocks, finest, probes), finest**2 * elements
        variance = float(np.vdot(samples.scores, samples.scores)) / len(samples)
        is_tiny = samples.mean @ samples.mean + variance < 4 * tolerance**2 * elements
        # The blocks on one building block carry the sum rules, however small they are.
        if target == "cumulant" and environment.span and is_tiny:
            return None
        present = np.column_stack([member.any(axis=1) for member in values])
        prior = Prior.initial(variables, kinds, environment.span, present, np.sqrt(variance + floor))
        descriptor, posterior = greatest_evidence(prior, samples, self.settings.max_terms or 0, floor / 4)
        shape = instances.shape if target == "cumulant" and self.settings.factored else ()
        return Fit.compressed(descriptor, posterior, samples, tolerance, probes, shape)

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
