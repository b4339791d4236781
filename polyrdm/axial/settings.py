"""The defaults of each axial method."""

from typing import Any

import numpy as np

from polyrdm.axial.environments import Scheme, Typing, block_types
from polyrdm.axial.symmetry import operations
from polyrdm.chain import Chain
from polyrdm.errors import InputError
from polyrdm.family import Family
from polyrdm.level import Level
from polyrdm.level.molecule import n_orbitals
from polyrdm.requests import Settings, TrainingSpec

_ONLY_FOR = {
    "paper": ("scheme", "quadratic_spread", "cubic_spread"),
    "weighted": ("max_terms", "symmetry", "factored"),
}
_LARGE_BLOCK = 12
"""Orbitals. Factoring a smaller block of the cumulant saves little."""


def resolved(spec: TrainingSpec, family: Family, level: Level) -> Settings:
    """The settings with their defaults filled in, but for ranges that the data will decide."""
    given = spec.settings.model_dump(exclude_none=True)
    for method, names in _ONLY_FOR.items():
        for name in names:
            if name in given and method != spec.method:
                raise InputError(f"settings.{name}", f'it applies only with "method": "{method}"')
    for name in ("cumulant_r_q", "cumulant_tolerance", "factored"):
        if name in given and not level.correlated:
            raise InputError(f"settings.{name}", f"{level.method} has no cumulant; leave it out")

    defaults: dict[str, object]
    if spec.method == "weighted":
        defaults = {"r_c": 16, "tolerance": 3e-7, "max_terms": 1500, "symmetry": True}
    elif level.correlated:
        defaults = {"r_q": 5, "scheme": "extended", "quadratic_spread": 5, "cubic_spread": 1}
    else:
        defaults = {"r_q": 4, "scheme": "centred", "quadratic_spread": 3, "cubic_spread": 2}
    if spec.method == "paper":
        # The paper takes 5, and 6 for poly-amide: the one whose monomer is six blocks long.
        defaults |= {"r_c": max(5, len(family.repeat) // family.monomers_per_repeat), "tolerance": 1e-7}
    values = defaults | given
    if level.correlated:
        values.setdefault("cumulant_r_q", values.get("r_q"))
        if spec.method == "weighted":
            sizes = [n_orbitals(Chain(family, (name,), np.empty(0)), level) for name in family.repeat]
            values.setdefault("factored", max(sizes) >= _LARGE_BLOCK)
        coarse = values.get("factored") and "tolerance" not in given
        values.setdefault("cumulant_tolerance", 2e-6 if coarse else values["tolerance"])
    return Settings.model_validate(values)


def paper_types(chain: Chain, level: Level) -> dict[str, Any]:
    """The types that the paper's model would give the blocks, if it were trained on this chain."""
    settings = resolved(TrainingSpec(method="paper"), chain.family, level)
    scheme, identity = (
        Scheme.of(settings, chain.family, [len(chain)]),
        operations(chain.family, np.eye(3)[None]),
    )
    return block_types(chain, Typing(chain.sequence, scheme, identity), settings.r_q, None)
