"""What a chemist reads off the density matrices, and the levels and sizes at which each holds."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal

from polyrdm.chain import Chain
from polyrdm.cost import Cost
from polyrdm.errors import InputError
from polyrdm.level import Level
from polyrdm.molecule import chain_sizes
from polyrdm.properties import whole
from polyrdm.reference.cost import energy_cost
from polyrdm.result import Result

Property = Literal["energy", "levels", "occupations", "gradient"]


@dataclass(frozen=True)
class Recipe:
    """`only` is whether the level must be correlated or must not, with the reason. `limit` is the most
    orbitals, with what to do beyond them."""

    compute: Callable[[Result], dict[str, Any]]
    cost: Callable[[Chain, Level], Cost]
    only: tuple[bool, str] | None = None
    limit: tuple[int, str] | None = None


_SHORTER = "it converges with length, so ask for it on a shorter chain"
_LOCAL = "a prediction's local_energy has no limit"

RECIPES: dict[Property, Recipe] = {
    "energy": Recipe(whole.energy, energy_cost, limit=(2000, _LOCAL)),
    "levels": Recipe(
        whole.levels,
        energy_cost,
        only=(False, "its density matrices give no orbital energies; use hf or a functional"),
        limit=(2000, _SHORTER),
    ),
    "occupations": Recipe(
        whole.occupations,
        whole.eigenvalue_cost,
        only=(True, "its occupations are all 2 or 0; use ccsd"),
        limit=(5000, _SHORTER),
    ),
    "gradient": Recipe(
        whole.gradient,
        whole.gradient_cost,
        only=(False, "its density matrices are unrelaxed; a prediction's local_energy gives the gradient"),
        limit=(1200, _LOCAL),
    ),
}


def check_properties(names: Iterable[Property], chain: Chain, level: Level) -> Cost:
    """What the properties cost for one conformation, if each holds at this level and size. Cheap."""
    cost = Cost()
    for name in dict.fromkeys(names):
        recipe = RECIPES[name]
        if recipe.only and recipe.only[0] != level.correlated:
            raise InputError("properties", f"{level.method} has no {name}: {recipe.only[1]}")
        if recipe.limit and (size := sum(chain_sizes(chain, level))) > recipe.limit[0]:
            most, instead = recipe.limit
            raise InputError("properties", f"{name} is limited to {most} orbitals, not {size}; {instead}")
        cost += recipe.cost(chain, level)
    return cost


def compute_properties(result: Result, names: Iterable[Property], energy_model: Any = None) -> dict[str, Any]:
    """Plain numbers and lists, under the keys that docs/properties.md gives."""
    names = list(dict.fromkeys(names))
    check_properties(names, result.chain, result.level)
    return {key: value for name in names for key, value in RECIPES[name].compute(result).items()}
