"""A level of theory, resolved so that two levels are equal exactly when they mean the same calculation."""

import re
from typing import Annotated

from pydantic import Field, StringConstraints, ValidationInfo, field_validator
from pyscf import gto
from pyscf.df.addons import predefined_auxbasis
from pyscf.dft import libxc
from pyscf.scf.dispersion import parse_dft

from polyrdm import basis
from polyrdm.errors import InputError
from polyrdm.family import Family, listed
from polyrdm.types import Spec

EVEN_TEMPERED = "even-tempered"
"""The fitting basis that PySCF generates for an orbital basis without a published one."""

_WAVEFUNCTION_METHODS = ("hf", "ccsd")
_DEFAULT_GRID = 3
# A PySCF configuration file can swap these functionals' local correlation. Their other names are fixed.
_WITH_VWN_RPA = {"b3lyp": "b3lypg", "b3p86": "b3p86g", "x3lyp": "x3lypg"}
_FUNCTIONAL_NAME = re.compile(r"[a-z][a-z0-9-]*(,[a-z][a-z0-9-]*)?")
_DISPERSION_SUFFIX = re.compile(r"(-d(\d.*)?|\(?d[34]\(?(bj)?\)?|-3c|97x?d)$")

Text = Annotated[
    str, StringConstraints(strip_whitespace=True, to_lower=True, pattern="^[ -~]+$", max_length=60)
]


class Level(Spec):
    """A method and basis. Fields that have no effect on the method keep their defaults."""

    method: Text = Field("b3lyp", description="hf, ccsd or a functional; b3lyp has VWN-RPA correlation")
    basis: Text = "6-31g*"
    cartesian: bool = Field(False, description="six d functions, not five")
    auxbasis: Text | None = Field(
        "default",
        validate_default=True,
        description="fitting basis, or null for exact integrals; by default only DFT is fitted",
    )
    grid_level: int = Field(_DEFAULT_GRID, ge=0, le=9, strict=True)
    frozen_core: bool = Field(False, description="for ccsd: leave the core uncorrelated")
    ecp: Text | None = Field(None, description="core potential; set where the basis needs one")

    @property
    def correlated(self) -> bool:
        return self.method == "ccsd"

    @property
    def functional(self) -> str | None:
        """The name to give PySCF, or None for HF and CCSD."""
        return _functional(self.method)

    def __str__(self) -> str:
        usual = Level(method=self.method, basis=self.basis)
        changes = [f"{field}={value}" for field, value in self if value != getattr(usual, field)]
        return f"{self.method}/{self.basis}" + (f" ({listed(changes)})" if changes else "")

    def for_family(self, family: Family) -> "Level":
        """This level with the core potential that the family needs, if it covers all of its elements."""
        elements = sorted({element for block in family.blocks for element in family.elements(block)})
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
    def _known_method(cls, text: str) -> str:
        name = {"rhf": "hf", "rccsd": "ccsd"}.get(text, text).replace("_", "-").replace(" ", "")
        name = next((usual for usual, fixed in _WITH_VWN_RPA.items() if fixed == name), name)
        if functional := _functional(name):
            _check_functional(name, functional)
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
        return _DEFAULT_GRID if info.data.get("method") in _WAVEFUNCTION_METHODS else level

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


def _functional(method: str) -> str | None:
    # PySCF would read a hyphen in an unknown name as a minus sign between two functionals.
    return None if method in _WAVEFUNCTION_METHODS else _WITH_VWN_RPA.get(method, method.replace("-", "_"))


def _check_functional(name: str, functional: str) -> None:
    unknown = ValueError(f"{name!r} is not a method; give hf, ccsd or a functional such as b3lyp or pbe0")
    if _DISPERSION_SUFFIX.search(name) or parse_dft(name)[2]:
        raise ValueError(
            f"{name} has a dispersion correction, which is not supported; "
            "it leaves the density matrix unchanged, so give a functional without one"
        )
    if not _FUNCTIONAL_NAME.fullmatch(name):
        raise unknown
    try:
        kind = libxc.xc_type(functional)
    except (KeyError, ValueError, NotImplementedError):
        raise unknown from None
    if kind not in ("LDA", "GGA", "MGGA"):
        raise unknown
    if libxc.needs_laplacian(functional):
        raise ValueError(
            f"{name} needs the density's Laplacian, which PySCF lacks; choose another functional"
        )


def _default_auxbasis(name: str, functional: str) -> str:
    """The choice of PySCF's `density_fit()`, which looks a Pople basis up without its polarisation."""
    mol = gto.Mole(verbose=0)
    unpolarised = basis.library_key(name).rstrip("*")
    return (
        predefined_auxbasis(mol, name, functional) or predefined_auxbasis(mol, unpolarised) or EVEN_TEMPERED
    )
