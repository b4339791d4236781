"""The first look at an uploaded file."""

from pathlib import Path

from models_store.tables import Json
from polyrdm.cost import Cost
from polyrdm.dataset import Dataset
from polyrdm.dataset.checks import is_affordable, row_cost
from polyrdm.family import Family
from polyrdm.models.travel import inspected
from polyrdm.requests import BuildSpec
from polyrdm.structure.ensemble import Ensemble
from polyrdm.structure.reading import read_structures
from polyrdm.structure.space import connected
from polyrdm.structure.stored import store_ensemble


def inspect_upload(path: Path, recompute_energy: bool) -> tuple[Family | None, Cost]:
    """The file's family and the cost of checking its rows. Raises `InputError` if its header is at fault."""
    with Dataset(path) as dataset:
        cost, row = Cost(memory_bytes=dataset.reading_bytes), row_cost(dataset, 0)
        recomputed = recompute_energy or dataset.level.correlated or is_affordable(row)
        return dataset.family, cost + row if recomputed else cost


def inspect_model(path: Path) -> tuple[Family | None, Cost]:
    info, _, cost = inspected(path)
    return info.family, cost


def rewrite_structures(path: Path, format: str) -> Json:
    """Replace an uploaded file by its checked frames, and describe those."""
    return _stored(read_structures(path, format), path)


def store_built(spec: BuildSpec, path: Path) -> Json:
    from polyrdm.building import build  # The readers are spared RDKit.

    chain = build(**spec.model_dump(exclude_unset=True))
    made = {"name": " ".join(spec.smiles)[:100], "seed": chain.seed, "warnings": chain.warnings}
    return _stored(Ensemble([chain]), path) | made


def _stored(ensemble: Ensemble, path: Path) -> Json:
    store_ensemble(ensemble, path)
    first = ensemble.structures[0]
    counts = {
        "n_atoms": len(first.numbers),
        "n_frames": len(ensemble),
        "n_molecules": int(connected(len(first.numbers), first.bonds).max()) + 1,
    }
    return {
        "formula": first.name,
        **counts,
        "periodic": ensemble.periodic,
        "images_touch": bool(ensemble.touching),
    }
