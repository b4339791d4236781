"""What a request is about: a chain of a family's blocks, or a structure given as atoms or as a file."""

from collections.abc import Callable, Mapping
from typing import Annotated, Self

import numpy as np
from pydantic import AfterValidator, Discriminator, Field, PrivateAttr, Tag

from polyrdm.chain import Chain, ChainSpec
from polyrdm.errors import InputError, listed
from polyrdm.family import Family, builtin_families
from polyrdm.structure import Frames, Structure
from polyrdm.structure.elements import known_element
from polyrdm.structure.ensemble import MAX_ATOMS, Ensemble
from polyrdm.types import Name, Spec


class Atoms(Spec):
    elements: list[Annotated[str, AfterValidator(known_element)]] = Field(
        min_length=1, max_length=MAX_ATOMS, fail_fast=True
    )
    positions: list[Annotated[list[float | list[float]], Field(fail_fast=True)]] = Field(
        fail_fast=True, description="[x, y, z] in ångström for each atom, or a list of such frames"
    )

    @classmethod
    def of(cls, structure: Structure) -> Self:
        return cls(elements=structure.elements, positions=structure.positions.tolist())

    def ensemble(self) -> Ensemble:
        try:
            frames = np.array(self.positions, float)
        except ValueError:
            frames = np.empty(0)
        if frames.shape[-2:] != (count := len(self.elements), 3):
            raise InputError("structure.positions", f"give [x, y, z] for each of the {count} elements")
        return Ensemble.checked(
            (Structure(self.elements, frame), None) for frame in frames.reshape(-1, count, 3)
        )


Given = Annotated[
    Annotated[Name, Tag("id")] | Annotated[Atoms, Tag("atoms")],
    Discriminator(lambda given: "id" if isinstance(given, str) else "atoms"),
]


class Subject(ChainSpec):
    """Only the caller knows what a structure's id or a family's name stands for, so it binds them first."""

    structure: Given | None = Field(
        None, description="In place of a chain: atoms, or the id of an uploaded file"
    )
    cluster: bool = Field(
        False, description="Whether to take a periodic file's molecules alone, though their images touch them"
    )
    _files: Mapping[str, Ensemble] = PrivateAttr({})
    _family: Family | None = PrivateAttr(None)

    @property
    def given(self) -> list[Given]:
        return [] if self.structure is None else [self.structure]

    @property
    def ids(self) -> list[str]:
        return [given for given in self.given if isinstance(given, str)]

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys(note for ensemble in self._files.values() for note in ensemble.notes))

    def bound(self, files: Callable[[str], Ensemble], family: Family | None = None) -> Self:
        copy = self.model_copy()
        copy._files, copy._family = {name: files(name) for name in self.ids}, family
        return copy

    def ensembles(self) -> list[Ensemble]:
        self.refuse_beside("structure", "sequence", "monomers", "distances")
        if unknown := [name for name in self.ids if name not in self._files]:
            raise InputError("structure", f"{unknown[0]} names an upload, which only a service has")
        return [self._files[given] if isinstance(given, str) else given.ensemble() for given in self.given]

    def frames(self, family: Family | None = None) -> Frames:
        """`family` is the one that a model implies."""
        if self.given:
            return self.ensembles()[0].frames(self.cluster)
        return Frames.of(self.chain(family))

    def chain(self, family: Family | None = None) -> Chain:
        return self.build(self.named_family(family))

    def named_family(self, implied: Family | None = None) -> Family:
        name, builtin = self.family and self.family.casefold(), builtin_families()
        if implied and name not in (None, implied.name.casefold()):
            raise InputError("family", f"the model is of {implied.name}, not {self.family}; leave family out")
        if found := implied or self._family or builtin.get(name or ""):
            return found
        fault = f"{self.family} is not built in" if name else "it is missing"
        raise InputError("family", f"{fault}; give a name such as {listed(builtin)}, or else a structure")
