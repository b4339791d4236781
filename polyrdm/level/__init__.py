"""A level of theory, resolved so that two levels are equal exactly when they mean the same calculation."""

from typing import Annotated

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator
from pyscf import gto
from pyscf.df.addons import predefined_auxbasis

from polyrdm.errors import InputError, listed
from polyrdm.level import basis, functionals
from polyrdm.requests import LevelFields, Text

EVEN_TEMPERED = "even-tempered"
"""The fitting basis that PySCF generates for an orbital basis without a published one."""

_WAVEFUNCTION_METHODS = ("hf", "ccsd")
_STORED = "stored"


class Level(LevelFields):
    """A method and basis. Fields that have no effect on the method keep their defaults."""

    ecp: Text | None = Field(None, description="core potential; set where the basis needs one")

    @property
    def correlated(self) -> bool:
        return self.method == "ccsd"

    @property
    def functional(self) -> str | None:
        """The name to give PySCF, or None for HF and CCSD."""
        return _functional(self.method)

    def __str__(self) -> str:
        usual = _stored({"method": self.method, "basis": self.basis})
        changes = [f"{field}={value}" for field, value in self if value != getattr(usual, field)]
        return f"{self.method}/{self.basis}" + (f" ({listed(changes)})" if changes else "")

    def check_computable(self) -> None:
        if self.functional and (fault := functionals.fault(self.method)):
            raise InputError("level.method", fault)

    def covering(self, species: frozenset[str]) -> Level:
        """This level with the core potential that the elements need, if it has functions for them all."""
        elements = sorted(species)
        for field, name in (("basis", self.basis), ("auxbasis", self.auxbasis)):
            if name is None or name == EVEN_TEMPERED:
                continue
            if missing := [element for element in elements if not basis.shells(name, element)]:
                cure = "def2-svp" if field == "basis" else "def2-universal-jkfit"
                raise InputError(
                    f"level.{field}", f"{name} has no functions for {listed(missing)}; {cure} has"
                )
        if bare := [element for element in elements if not basis.describes_core(self.basis, element)]:
            raise InputError(
                "level.basis",
                f"{self.basis} has neither core functions nor a core potential for {listed(bare)}; "
                "choose a basis such as def2-svp",
            )
        needed = any(basis.core_potential(self.basis, element) for element in elements)
        return self.model_copy(update={"ecp": self.basis if needed else None})

    @field_validator("method")
    @classmethod
    def _known_method(cls, text: str, info: ValidationInfo) -> str:
        name = {"rhf": "hf", "rccsd": "ccsd"}.get(text, text).replace("_", "-").replace(" ", "")
        name = next((usual for usual, fixed in functionals.WITH_VWN_RPA.items() if fixed == name), name)
        if _functional(name) and info.context != _STORED and (fault := functionals.fault(name)):
            raise ValueError(fault)
        return name

    @field_validator("basis")
    @classmethod
    def _known_basis(cls, name: str) -> str:
        return basis.standard_name(name)

    @field_validator("auxbasis")
    @classmethod
    def _resolved_auxbasis(cls, name: str | None, info: ValidationInfo) -> str | None:
        if name == "default":
            functional = _functional(info.data.get("method", "hf"))
            name = (
                _default_auxbasis(info.data["basis"], functional)
                if functional and "basis" in info.data
                else None
            )
        return name if name is None or name == EVEN_TEMPERED else basis.standard_name(name)

    @field_validator("grid_level")
    @classmethod
    def _grid_if_dft(cls, level: int, info: ValidationInfo) -> int:
        return LevelFields().grid_level if info.data.get("method") in _WAVEFUNCTION_METHODS else level

    @field_validator("frozen_core")
    @classmethod
    def _frozen_if_correlated(cls, frozen: bool, info: ValidationInfo) -> bool:
        if frozen and info.data.get("method", "ccsd") != "ccsd":
            raise ValueError("only ccsd has a core to freeze; leave it out")
        return frozen

    @field_validator("ecp")
    @classmethod
    def _own_potential(cls, name: str | None, info: ValidationInfo) -> str | None:
        if name is not None and (name := basis.standard_name(name)) != info.data.get("basis", name):
            raise ValueError("a basis is used with its own core potential only; leave it out")
        return name


def _stored(fields: object) -> Level:
    return Level.model_validate(fields, context=_STORED)


StoredLevel = Annotated[Level, BeforeValidator(_stored)]
"""That of stored data, which opens even if no new calculation would be accepted at it."""


def _functional(method: str) -> str | None:
    return None if method in _WAVEFUNCTION_METHODS else functionals.pyscf_name(method)


def _default_auxbasis(name: str, functional: str) -> str:
    """The choice of PySCF's `density_fit()`, which looks a Pople basis up without its polarisation."""
    mol = gto.Mole(verbose=0)
    unpolarised = basis.library_key(name).partition("(")[0].rstrip("*")
    return (
        predefined_auxbasis(mol, name, functional) or predefined_auxbasis(mol, unpolarised) or EVEN_TEMPERED
    )
