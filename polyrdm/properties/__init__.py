"""What a chemist reads off the density matrices, and the levels and sizes at which each holds."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from polyrdm.cost import Cost
from polyrdm.errors import InputError
from polyrdm.level import Level
from polyrdm.level.molecule import n_orbitals
from polyrdm.properties import one_electron, whole
from polyrdm.properties.correlation import correlation
from polyrdm.properties.energy import energy
from polyrdm.properties.fitted_charges import esp_charges, esp_cost
from polyrdm.properties.spectrum import spectrum
from polyrdm.properties.surface import EnergyModel, local_energy
from polyrdm.reference.cost import energy_cost
from polyrdm.requests import Property
from polyrdm.result import Result
from polyrdm.structure import Structure

__all__ = ["check_properties", "compute_properties", "distinct", "local_energy"]


@dataclass(frozen=True)
class Recipe:
    """`only` is whether the level must be correlated or must not, with the reason. `limit` is the most
    orbitals, with what to do beyond them."""

    compute: Callable[[Result], dict[str, Any]]
    cost: Callable[[Structure, Level], Cost]
    only: tuple[bool, str] | None = None
    limit: tuple[int, str] | None = None


_SHORTER = "it converges with length, so ask for it on a shorter chain"
_LOCAL = "a prediction's local_energy has no limit"

RECIPES: dict[Property, Recipe] = {
    "energy": Recipe(energy, energy_cost, limit=(2000, _LOCAL)),
    "dipole": Recipe(one_electron.dipole, one_electron.window_cost),
    "charges": Recipe(one_electron.charges, one_electron.root_cost),
    "esp_charges": Recipe(esp_charges, esp_cost),
    "bond_orders": Recipe(one_electron.bond_orders, one_electron.window_cost),
    "levels": Recipe(
        whole.levels,
        energy_cost,
        only=(False, "its density matrices give no orbital energies; use hf or a functional"),
        limit=(2000, _SHORTER),
    ),
    "spectrum": Recipe(
        spectrum,
        energy_cost,
        only=(False, "its density matrices give no orbital energies; use hf or a functional"),
        limit=(2000, "a flexible model gives it at any size"),
    ),
    "occupations": Recipe(
        whole.occupations,
        whole.eigenvalue_cost,
        only=(True, "its occupations are all 2 or 0; use ccsd"),
        limit=(5000, _SHORTER),
    ),
    "correlation": Recipe(
        correlation, energy_cost, only=(True, "it has no cumulant; use ccsd"), limit=(2000, _SHORTER)
    ),
    "gradient": Recipe(
        whole.gradient,
        whole.gradient_cost,
        only=(False, "its density matrices are unrelaxed; a prediction's local_energy gives the gradient"),
        limit=(1200, _LOCAL),
    ),
}


def distinct(names: Iterable[Property]) -> list[Property]:
    """Each once. `correlation` gives the energy too, from the same costly integrals."""
    once = dict.fromkeys(names)
    return [name for name in once if not (name == "energy" and "correlation" in once)]


def check_properties(
    names: Iterable[Property], structure: Structure, level: Level, predicted: bool = True
) -> Cost:
    """What the properties cost for one conformation, if each holds at this level and size. Cheap."""
    cost = Cost()
    for name in distinct(names):
        if name == "local_energy":
            if not predicted:
                raise InputError("properties", "local_energy comes from a model; ask a reference for energy")
            continue
        if name == "atom_errors":
            raise InputError("properties", "only a flexible or a learned model gives atom_errors")
        recipe = RECIPES[name]
        if recipe.only and recipe.only[0] != level.correlated:
            raise InputError("properties", f"{level.method} has no {name}: {recipe.only[1]}")
        if recipe.limit and (size := n_orbitals(structure, level)) > recipe.limit[0]:
            most, instead = recipe.limit
            raise InputError("properties", f"{name} is limited to {most} orbitals, not {size}; {instead}")
        cost += recipe.cost(structure, level)
    return cost


def compute_properties(
    result: Result, names: Iterable[Property], energy_model: EnergyModel | None = None
) -> dict[str, Any]:
    """Plain numbers and lists, under the keys that docs/properties.md gives."""
    names = distinct(names)
    check_properties(names, result.structure, result.level, predicted=energy_model is not None)
    found: dict[str, Any] = {}
    for name in names:
        if name in RECIPES:
            found |= RECIPES[name].compute(result)
        elif energy_model is not None:
            found |= local_energy(result.chain, energy_model)
    return found
