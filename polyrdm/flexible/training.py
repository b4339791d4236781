"""Training a flexible model.

Equations and features wait in temporary files, so memory does not grow with them.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Semaphore

import numpy as np
from pyscf import lib
from threadpoolctl import threadpool_limits

from polyrdm.cost import Cost
from polyrdm.dataset import Dataset
from polyrdm.errors import InputError
from polyrdm.flexible.batch import Batch
from polyrdm.flexible.domain import Domain
from polyrdm.flexible.equations import Equations, equations, potential_outside
from polyrdm.flexible.field import fields_at, fitted_charges
from polyrdm.flexible.fitting import LEAST_RIDGE, Coordinates, Problem
from polyrdm.flexible.info import Errors, FlexibleInfo, TrainingData
from polyrdm.flexible.model import FlexibleModel, fingerprint
from polyrdm.flexible.operator import DRAWS, Operator
from polyrdm.flexible.pairs import Class, Pairs, atom_types
from polyrdm.flexible.shared import Shared
from polyrdm.flexible.terms import groups
from polyrdm.level import Level
from polyrdm.level.molecule import atom_sizes, molecule, n_orbitals, orbital_momenta
from polyrdm.reference.energy import fock_matrix
from polyrdm.requests import TrainingSpec
from polyrdm.shelf import shelved
from polyrdm.structure.atoms import side_by_side
from polyrdm.types import Floats, Ints, Progress

MAX_ORBITALS = 500
"""Of a training row. Its equations grow as the cube."""
_PATH = ((1e5, 150), (1e2, 50), (5.0, 60), (1.0, 60), (0.2, 60), (LEAST_RIDGE, 60))
"""Ridges and their steps.

Broad features are fitted first, and finer ones while that helps the rows set aside.
"""
_PATH_OF_FEW = ((1e6, 60), (1e7, 60), (1e8, 60))
"""Taken if the second step down does not help."""
_LAST_STEPS, _ENOUGH_ASIDE = 100, 6
_ORBITAL_SQUARES_AT_ONCE = 1.3e6
_FEW_ROWS = "It was trained on fewer than 18 rows, so its error estimates are rough. Add rows."
_MOST_THREADS, _ROWS_BYTES = 4, 2e9


def check_level(level: Level, species: frozenset[str], field: str) -> None:
    if level.correlated or level.ecp:
        raise InputError(field, f"the flexible method learns DFT or HF with all electrons, not {level}")
    if any(max(orbital_momenta(element, level)) > 4 for element in species):
        raise InputError(field, f"{level.basis} has functions beyond g; choose a smaller basis")


def training_cost(sizes: Sequence[int]) -> Cost:
    """Of rows with so many orbitals."""
    cubes, memory = float(np.power(sizes, 3.0).sum()), 1.5e9 + max(_ROWS_BYTES, _row_bytes(max(sizes)))
    return Cost(6e-7 * cubes + len(sizes), int(memory), int(5 * cubes + 5e6 * len(sizes)))


def _row_bytes(orbitals: int) -> float:
    return 18 * float(orbitals) ** 3


class FlexibleTraining:
    """Of the first `counts` rows of each dataset. Making one checks the input, and reads no matrix.

    The ridge draws the weights towards those of `start`, or else towards zero.
    """

    def __init__(
        self,
        datasets: Sequence[Dataset],
        counts: Sequence[int],
        spec: TrainingSpec,
        start: Operator | None = None,
    ) -> None:
        self.level = level = datasets[0].level
        self._start = start
        for name in spec.settings.model_dump(exclude_none=True):
            raise InputError(f"settings.{name}", "the flexible method has no settings; leave it out")
        self._datasets = [(dataset, range(rows)) for dataset, rows in zip(datasets, counts, strict=True)]
        self._rows = [(dataset, row) for dataset, rows in self._datasets for row in rows]
        self._structures = [dataset.structure(row) for dataset, row in self._rows]
        check_level(level, frozenset().union(*(each.species for each in self._structures)), "datasets")
        self._sizes = np.array([n_orbitals(structure, level) for structure in self._structures])
        if self._sizes.max() > MAX_ORBITALS:
            raise InputError(
                "datasets",
                f"a row has {self._sizes.max()} orbitals, and the limit is {MAX_ORBITALS}; small molecules "
                f"teach as much",
            )
        for structure in self._structures:
            if len(np.unique(structure.bonds)) < len(structure.numbers):
                raise InputError(
                    "datasets", f"{structure.name} has an atom with no bond; use an axial method"
                )

    @property
    def cost(self) -> Cost:
        return training_cost(self._sizes.tolist())

    def run(self, progress: Progress) -> FlexibleModel:
        done, total = count(1), len(self._rows) + sum(steps for _, steps in _PATH) + _LAST_STEPS
        threads = min(lib.num_threads(), _MOST_THREADS)
        with (
            TemporaryDirectory(prefix="polyrdm-") as folder,
            threadpool_limits(1),
            ThreadPoolExecutor(threads, initializer=lib.num_threads, initargs=(1,)) as pool,
        ):
            return self._run(Path(folder), pool, threads, lambda: progress(min(next(done), total), total))

    def _run(self, folder: Path, pool: Executor, threads: int, step: Callable[[], None]) -> FlexibleModel:
        structures, level = self._structures, self.level
        shared = Shared.of_free_atoms(
            {name for structure in structures for name in atom_types(structure)}, level
        )
        outside, stored = [], []
        room = Semaphore(int(_ROWS_BYTES / _row_bytes(self._sizes.max())) or 1)

        def written(row: int) -> tuple[tuple[Floats, Floats], Callable[[], Equations]]:
            """Only this step needs much memory, so a large row does not cost the fit its threads."""
            with room:
                return self._equations(row, shared, folder)

        for potential, read in pool.map(written, range(len(structures))):
            outside.append(potential)
            stored.append(read)
            step()
        charges = fitted_charges(list(zip(structures, outside, strict=True)))

        def batch(rows: Ints) -> Batch:
            own = [structures[row] for row in rows]
            fields = np.hstack([fields_at(structure, charges) for structure in own])
            found = list(groups(Pairs.of(side_by_side(own)), list(shared.charges), fields, level))
            return Batch(
                own, level, shelved(found, folder / f"pairs-{rows[0]}"), [stored[row] for row in rows]
            )

        order = np.random.default_rng(0).permutation(len(structures))
        aside, rest = np.split(order, [np.clip(max(len(order) // 8, min(len(order) // 3, 6)), 1, 40)])
        shares = threads * int(np.sum(self._sizes**2) / _ORBITAL_SQUARES_AT_ONCE / threads + 1)
        members = [aside, *np.array_split(rest, min(shares, len(rest)))]
        coordinates = Coordinates(batches := list(pool.map(batch, members)), pool)
        start = self._start.for_types(list(shared.charges)) if self._start else {}
        spreads = {
            name: own.spread(start[name]) for name, own in coordinates.channels.items() if name in start
        }
        for number, each in enumerate(batches):
            each.subtract(spreads)
            each.groups = shelved(
                list(map(coordinates.whitened, each.groups())), folder / f"whitened-{number}"
            )

        problem, vector = Problem(coordinates, batches[1:], pool), np.zeros(len(coordinates.squares))
        best, ridge = np.full(len(aside), np.inf), np.inf
        for path in (_PATH, _PATH_OF_FEW):
            for next_ridge, steps in path if ridge >= _PATH[0][0] else ():
                trial = problem.improved(vector, next_ridge, steps, step)
                squares = np.array(
                    [own.sum() for own in self._squares(problem, trial, batches[:1], members[:1])]
                )
                if np.log(squares / best + 1e-30).mean() > -0.02:
                    break
                vector, best, ridge = trial, squares, next_ridge
        trained = list(self._squares(problem, vector, batches[1:], members[1:]))
        errors = self._errors(rest, trained, aside, best, _leverages(batches, coordinates, ridge))
        problem = Problem(coordinates, batches, pool)
        vector = problem.improved(vector, ridge, _LAST_STEPS, step)

        info = FlexibleInfo(
            level=level,
            settings={"ridge": ridge},
            datasets=[
                TrainingData(
                    rows=len(rows),
                    formulas=sorted({data.structure(row).name for row in rows}),
                    program=data.program,
                )
                for data, rows in self._datasets
            ],
            domain=Domain.around(structures),
            errors=errors,
            warnings=[_FEW_ROWS] * (len(aside) < _ENOUGH_ASIDE),
            training_rmse=float(np.sqrt(np.mean(best / self._sizes[aside] ** 2))),
        )
        weights = _with_draws(coordinates, vector, ridge, start)
        operator = Operator(level, shared.changed(problem.shared(vector)), charges, weights)
        return FlexibleModel(info, operator, np.array(list(map(fingerprint, structures))))

    def _equations(
        self, number: int, shared: Shared, folder: Path
    ) -> tuple[tuple[Floats, Floats], Callable[[], Equations]]:
        (dataset, row), structure = self._rows[number], self._structures[number]
        rdm1, fock = dataset.rdm1(row), dataset.fock(row)
        fock = fock_matrix(structure, self.level, rdm1) if fock is None else fock
        outside = potential_outside(molecule(structure, self.level), rdm1)
        return outside, shelved(
            equations(structure, self.level, fock, outside, shared), folder / f"row-{number}"
        )

    def _squares(
        self, problem: Problem, vector: Floats, batches: Sequence[Batch], members: Sequence[Ints]
    ) -> Iterator[Floats]:
        """For each molecule, [atoms]: the squared errors in their rows of D."""
        shared = problem.shared(vector)
        for batch, rows in zip(batches, members, strict=True):
            for row, (own, residuals) in zip(rows, problem.residuals(vector, batch, shared), strict=True):
                starts = np.cumsum([0, *atom_sizes(self._structures[row], self.level)[:-1]])
                yield np.add.reduceat(np.square(own.rdm1_error(residuals)).sum(axis=1), starts)

    def _errors(
        self,
        rest: Ints,
        trained: Sequence[Floats],
        aside: Ints,
        found: Floats,
        leverages: Floats,
    ) -> Errors:
        """What is left on trained rows is a floor.

        What the rows set aside add to it goes with their leverage.
        """
        elements, squares = (
            np.concatenate([self._structures[row].elements for row in rest]),
            np.concatenate(trained),
        )
        known = {element for structure in self._structures for element in structure.species}
        floors = {
            name: float(np.mean(squares[elements == name] if name in elements else squares))
            for name in sorted(known)
        }
        usual = np.array([sum(map(floors.__getitem__, self._structures[row].elements)) for row in aside])
        starts = np.cumsum([0, *(len(self._structures[row].numbers) for row in aside[:-1])])
        slopes = np.maximum(found - usual, usual / 4) / np.add.reduceat(leverages, starts)
        slope = np.median(slopes) if len(aside) >= _ENOUGH_ASIDE else slopes.max()
        return Errors(by_element=floors, by_leverage=float(slope))


def _leverages(batches: Sequence[Batch], coordinates: Coordinates, ridge: float) -> Floats:
    """[atoms] of the first batch, for a fit to the others."""
    groups = batches[0].groups()
    leverages = np.zeros(max(group.first.max() for group in groups) + 1)
    for group in groups:
        for each, parts in zip(
            coordinates.whitenings[group.name], group.by_order(group.features.astype(float)), strict=True
        ):
            gram = np.diag((each.kept + ridge) / (each.kept + LEAST_RIDGE)) - (parts @ parts.mT).sum(axis=0)
            np.add.at(
                leverages,
                group.first,
                len(each.channels) * (parts * np.linalg.solve(gram, parts)).sum(axis=(0, 1)),
            )
    return leverages


def _with_draws(
    coordinates: Coordinates, vector: Floats, ridge: float, start: dict[Class, list[Floats]]
) -> dict[Class, list[np.ndarray]]:
    """The weights as `Operator` holds them."""
    random, found = np.random.default_rng(0), dict[Class, list[np.ndarray]]()
    for name, by_order in coordinates.weights(vector).items():
        found[name], by_order = (
            [],
            list(map(np.add, by_order, start.get(name, [0] * len(by_order)), strict=True)),
        )
        for weights, each in zip(by_order, coordinates.whitenings[name], strict=True):
            widths = np.sqrt(len(each.channels) / DRAWS / (each.squares.clip(0) + ridge))
            draws = each.axes * widths @ random.normal(size=(len(widths), DRAWS))
            found[name].append(np.hstack([weights, draws], dtype=np.float32))
    return found
