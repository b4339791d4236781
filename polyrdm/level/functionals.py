"""Which density functionals can be computed, going by what PySCF and Libxc say of them."""

import ctypes
import re
import warnings
from functools import lru_cache

from pyscf.dft import libxc
from pyscf.scf.dispersion import parse_dft

# PySCF wraps few of Libxc's flags. The numbers are those of its header, xc.h.
_LIBXC = libxc._itrf
_KINETIC = 3
_NEEDED_FLAGS = {
    1 << 0: "has a potential but no energy",
    1 << 1: "has no potential",
    1 << 7: "is made for one or two dimensions",
}
_FORBIDDEN_FLAGS = {
    1 << 9 | 1 << 12: "separates ranges by a Yukawa kernel, which PySCF lacks",
    1 << 15: "needs the density's Laplacian, which PySCF lacks",
}
_DISPERSION = "includes a dispersion correction, which is not supported"
_NAME = re.compile(r"[a-z][a-z0-9-]*(,[a-z][a-z0-9-]*)?")
"""One name, or an exchange and a correlation. PySCF would also parse sums, with coefficients."""
# A PySCF configuration file can swap these functionals' local correlation. Their other names are fixed.
WITH_VWN_RPA = {"b3lyp": "b3lypg", "b3p86": "b3p86g", "x3lyp": "x3lypg"}


def pyscf_name(name: str) -> str:
    """PySCF would read a hyphen in an unknown name as a minus sign between two functionals."""
    return WITH_VWN_RPA.get(name, name.replace("-", "_"))


@lru_cache
def fault(name: str) -> str | None:
    """Why PySCF would not give this functional's true energy and potential."""
    if _names_dispersion(name):
        return f"{name} {_DISPERSION}; choose another functional"
    if not (parts := _parts(name)):
        return f"{name!r} is not a method; give hf, ccsd or a functional such as b3lyp or pbe0"
    for number, part in parts.items():
        info = ctypes.c_void_p(_LIBXC.xc_func_get_info(part))
        flags = _LIBXC.xc_func_info_get_flags(info)
        faults = [reason for flag, reason in _NEEDED_FLAGS.items() if not flags & flag]
        faults += [reason for flag, reason in _FORBIDDEN_FLAGS.items() if flags & flag]
        faults += ["is a kinetic energy"] * (_LIBXC.xc_func_info_get_kind(info) == _KINETIC)
        # No flag marks the functionals that were fitted together with such a term, but Libxc's names do.
        if _LIBXC.xc_functional_get_name(number).endswith((b"_d", b"_d3", b"_3c")):
            faults.append(_DISPERSION)
        if faults:
            return f"{name} {faults[0]}; choose another functional"
    return None


def _parts(name: str) -> dict[int, ctypes.c_void_p]:
    """Libxc's functionals by their numbers. PySCF keeps them alive."""
    try:
        return dict(libxc._get_xc(pyscf_name(name)).obj_by_id()) if _NAME.fullmatch(name) else {}
    except KeyError, ValueError, NotImplementedError:
        return {}


def _names_dispersion(name: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            return bool(parse_dft(name)[2])
    except NotImplementedError:
        return True
