"""A dataset from the user's own finished PySCF calculations."""

import json
from ast import literal_eval
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from pyscf import lib, scf

from polyrdm.dataset import Dataset, write_dataset
from polyrdm.errors import InputError
from polyrdm.files import drafted
from polyrdm.hdf5 import read_only, reading
from polyrdm.level import Level
from polyrdm.level.molecule import molecule
from polyrdm.reference import Reference
from polyrdm.structure import Structure
from polyrdm.structure.elements import known_element

_RESULTS = ("e_tot", "mo_energy", "mo_coeff", "mo_occ")


def collect(calculations: Iterable[Any], path: Path | str, level: Mapping[str, Any] | None = None) -> Path:
    """Write converged RHF or RKS solvers, or their checkpoint files, as a dataset that passes an import.

    A checkpoint file does not say its method, so `level` must: `{"method": "b3lyp"}`.
    """
    rows = (_reference(f"calculations[{n}]", each, level or {}) for n, each in enumerate(calculations))
    with drafted(Path(path)) as draft:
        write_dataset(draft, rows)
        with Dataset(draft) as dataset:
            dataset.verify()
    return Path(path)


def _reference(field: str, calculation: Any, stated: Mapping[str, Any]) -> Reference:
    is_file = isinstance(calculation, Path | str)
    field = str(calculation) if is_file else field
    mol, results, found = (_from_file if is_file else _from_solver)(field, calculation)
    energy, levels, orbitals, occupations = map(np.asarray, results)
    if mol.get("charge") or mol.get("spin") or occupations.ndim > 1 or not np.isin(occupations, [0, 2]).all():
        raise InputError(field, "it is charged, open-shell or unrestricted; give neutral RHF or RKS")
    if "a" in mol:
        raise InputError(field, "it is of a periodic cell; give molecules")
    found |= {"cartesian": bool(mol.get("cart"))} | _named(mol.get("basis", "sto-3g"), "basis") | dict(stated)
    for name in {"method", "basis"} - set(found):
        raise InputError(f"level.{name}", f"{field} does not name it; state it")
    try:
        elements = [known_element(symbol.rstrip("0123456789")) for symbol, _ in mol["_atom"]]
    except ValueError as error:
        raise InputError(field, str(error)) from None
    structure = Structure(elements, lib.param.BOHR * np.array([place for _, place in mol["_atom"]]))
    level = Level.checked(found).covering(structure.species)
    overlap, filled = molecule(structure, level).intor_symmetric("int1e_ovlp"), occupations > 0
    if len(orbitals) != len(overlap) or level.correlated or filled.all():
        raise InputError(field, f"its {len(orbitals)} orbitals are not those of an SCF at {level}")
    dual, rdm1 = overlap @ orbitals, (orbitals * occupations) @ orbitals.T
    fock = (dual * levels) @ dual.T if len(levels) == len(overlap) else None
    edges = float(levels[filled].max()), float(levels[~filled].min())
    return Reference(structure, level, float(energy), 0, *edges, "PySCF", rdm1, fock=fock)


def _from_solver(field: str, solver: Any) -> tuple[dict[str, Any], list[Any], dict[str, Any]]:
    if not isinstance(solver, scf.hf.SCF):
        raise InputError(
            field, f"it is a {type(solver).__name__}; give an RHF or RKS, or a checkpoint's path"
        )
    if not solver.converged:
        raise InputError(field, "it has not converged; run its kernel() to the end")
    fitting = getattr(solver, "with_df", None)
    level = {"method": getattr(solver, "xc", "hf")} | (
        _named(fitting.auxbasis, "auxbasis") if fitting else {"auxbasis": None}
    )
    level |= {"grid_level": solver.grids.level} if hasattr(solver, "grids") else {}
    return vars(solver.mol), [getattr(solver, name) for name in _RESULTS], level


def _from_file(field: str, path: Path | str) -> tuple[dict[str, Any], list[Any], dict[str, Any]]:
    """PySCF's own reader would run the text in it as Python."""
    if not Path(path).is_file():
        raise InputError(field, "there is no such file")
    with reading(field), read_only(path) as file:
        if not {"mol", "scf"} <= set(file):
            raise InputError(field, "it holds no SCF of PySCF's; give the solver's chkfile")
        mol = json.loads(file["mol"][()])
        basis = {"basis": literal_eval(mol["basis"]) if mol["basis"][0] in "'{" else None}
        return mol | basis | {"_atom": list(mol["_atom"])}, [file["scf"][name][()] for name in _RESULTS], {}


def _named(basis: object, field: str) -> dict[str, str]:
    """If one name stands for every element."""
    names = list(basis.values()) if isinstance(basis, dict) else [basis]
    return {field: names[0]} if isinstance(names[0], str) and names.count(names[0]) == len(names) else {}
