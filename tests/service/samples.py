"""Small inputs for the service's tests."""

from app.api.routes.families import EXAMPLE as LADDER
from polyrdm.chain import Chain
from polyrdm.family import Family

HF = {"method": "hf", "basis": "sto-3g"}
CCSD = {"method": "ccsd", "basis": "sto-3g"}

ATOMS = {
    "name": "hydrogen-atoms",
    "start": "H",
    "repeat": ["H"],
    "end": "H",
    "monomers_in_caps": 2,
    "blocks": {"H": [["H", 0, 0, 0]]},
    "nominal_distances": [["H", "H", 1.0]],
}


def ladder(monomers, **more):
    """A request for so many hydrogen molecules side by side, at HF/STO-3G."""
    return {"family": LADDER["name"], "monomers": monomers, "level": HF, **more}


def ladder_chain(monomers, distances=None):
    return Chain.build(Family(**LADDER), monomers, distances)
