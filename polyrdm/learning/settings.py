"""What a user may choose about training."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from polyrdm.errors import InputError
from polyrdm.family import Family
from polyrdm.level import Level
from polyrdm.types import Spec

_ANY_CASE = BeforeValidator(lambda text: text.lower() if isinstance(text, str) else text)
Method = Annotated[Literal["weighted", "paper"], _ANY_CASE]
Scheme = Annotated[Literal["centred", "extended", "whole"], _ANY_CASE]
Steps = Annotated[int, Field(ge=0, le=40, strict=True)]

_ONLY_FOR = {"paper": ("scheme", "quadratic_spread", "cubic_spread"), "weighted": ("max_terms", "symmetry")}


class Settings(Spec):
    """Whatever is left out takes the method's default. Ranges count steps between building blocks."""

    r_q: Steps | None = Field(None, description="The range of the RDM blocks that are kept.")
    cumulant_r_q: Steps | None = Field(None, description="The same for the cumulant, if it is to differ.")
    r_c: Steps | None = Field(None, description="How far an environment reaches.")
    tolerance: float | None = Field(
        None, ge=1e-9, le=1e-3, description="The error per element that compressing the model may add."
    )
    scheme: Scheme | None = Field(None, description="Paper: how environments are cut from the chain.")
    quadratic_spread: Steps | None = Field(None, description="Paper: how far apart two factors may be.")
    cubic_spread: Steps | None = Field(None, description="Paper: how far apart three factors may be.")
    max_terms: int | None = Field(None, ge=100, le=5000, description="Weighted: the most terms in one fit.")
    symmetry: bool | None = Field(None, description="Weighted: whether to use the family's symmetries.")


class TrainingSpec(Spec):
    method: Method = "weighted"
    max_conformations: int | None = Field(None, ge=1, strict=True, description="The first n of each dataset.")
    holdout: int = Field(0, ge=0, strict=True, description="How many of those rows to set aside and score.")
    settings: Settings = Settings()

    def resolved(self, family: Family, level: Level) -> Settings:
        """The settings with their defaults filled in, but for ranges that the data will decide."""
        given = self.settings.model_dump(exclude_none=True)
        for method, names in _ONLY_FOR.items():
            for name in names:
                if name in given and method != self.method:
                    raise InputError(f"settings.{name}", f'it applies only with "method": "{method}"')
        if "cumulant_r_q" in given and not level.correlated:
            raise InputError("settings.cumulant_r_q", f"{level.method} has no cumulant; leave it out")

        defaults: dict[str, object]
        if self.method == "weighted":
            defaults = {"r_c": 16, "tolerance": 3e-7, "max_terms": 1500, "symmetry": True}
        elif level.correlated:
            defaults = {"r_q": 5, "scheme": "extended", "quadratic_spread": 5, "cubic_spread": 1}
        else:
            defaults = {"r_q": 4, "scheme": "centred", "quadratic_spread": 3, "cubic_spread": 2}
        if self.method == "paper":
            # The paper takes 5, and 6 for poly-amide: the one whose monomer is six blocks long.
            defaults |= {"r_c": max(5, len(family.repeat) // family.monomers_per_repeat), "tolerance": 1e-7}
        values = defaults | given
        if level.correlated:
            values.setdefault("cumulant_r_q", values.get("r_q"))
        return Settings.model_validate(values)
