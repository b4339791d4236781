"""The energy of a chain from a fit of the energy itself, which needs no matrix."""

from collections.abc import Callable
from typing import Any, ClassVar, Protocol

from polyrdm.chain import Chain
from polyrdm.structure import Frames
from polyrdm.types import Floats

_NO_CONSTANT = (
    "the training chains do not fix this sequence's energy per monomer, so local_energy is null; "
    "use local_strain_energy, the energy above nominal distances, or add a dataset of another length"
)


class Surface(Protocol):
    """The energy of one sequence, in hartree, as a function of its distances [blocks - 1] in ångström."""

    reach: ClassVar[int]
    """No term couples distances more steps apart."""

    @property
    def nominal_energy(self) -> float | None:
        """None if the training data does not fix it."""

    @property
    def error(self) -> Callable[[Floats], float]: ...

    def __call__(self, distances: Floats) -> tuple[float, Floats]:
        """The energy above that at nominal distances, and its gradient."""


class EnergyModel(Protocol):
    def surface(self, chain: Chain) -> Surface: ...


def local_energy(chain: Chain, model: EnergyModel, conformations: Floats | None = None) -> dict[str, Any]:
    """Given `conformations`, each value is a list."""
    surface, frames, rows = model.surface(chain), Frames.of(chain, conformations), []
    nominal = surface.nominal_energy
    for distances in frames.geometries:
        strain_energy, gradient = surface(distances)
        row = {
            "local_energy": None if nominal is None else nominal + strain_energy,
            "local_strain_energy": strain_energy,
            "local_gradient": gradient.tolist(),
            "local_energy_rmse": surface.error(distances),
        }
        rows.append(row | ({"local_energy_note": _NO_CONSTANT} if nominal is None else {}))
    return frames.gathered(rows)
