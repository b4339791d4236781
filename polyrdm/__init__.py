"""Learned reduced density matrices of polymers.

>>> result = polyrdm.predict("polyethylene", monomers=12)
>>> dm, mol = result.rdm1.dense(), result.molecule()
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from polyrdm.building import build as build
    from polyrdm.client import Client as Client
    from polyrdm.dataset.collecting import collect as collect
    from polyrdm.errors import CalculationError as CalculationError
    from polyrdm.errors import InputError as InputError
    from polyrdm.in_process import energies as energies
    from polyrdm.in_process import learn as learn
    from polyrdm.in_process import load_result as load_result
    from polyrdm.in_process import predict as predict
    from polyrdm.in_process import relax as relax
    from polyrdm.in_process import scan as scan
    from polyrdm.in_process import trajectory as trajectory
    from polyrdm.models import load_model as load_model
    from polyrdm.result import Result as Result
    from polyrdm.structure import Structure as Structure
    from polyrdm.structure.reading import read_structures as read_structures

__version__ = "0.2.0"

# Each is imported on first use: PySCF takes a second, which `polyrdm --help` should not wait for.
_HOMES = {
    "Client": "client",
    "build": "building",
    "collect": "dataset.collecting",
    "Result": "result",
    "Structure": "structure",
    "read_structures": "structure.reading",
    "load_model": "models",
    **dict.fromkeys(["CalculationError", "InputError"], "errors"),
    **dict.fromkeys(
        ["energies", "learn", "load_result", "predict", "relax", "scan", "trajectory"], "in_process"
    ),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *_HOMES]
