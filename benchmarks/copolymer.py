"""Take a random copolymer of CH2 and CF2 through the API: register, compute, train, predict and check.

    python -m benchmarks.copolymer WORK

The service keeps its data in WORK, so a second run goes on with the first one's dataset.
"""

import argparse
from itertools import product
from pathlib import Path
from uuid import uuid4

import numpy as np

from benchmarks.report import header, row
from polyrdm.chain import Chain
from polyrdm.family import Family, builtin_families
from tests.service.harness import Service, checked

LEVEL = {"method": "b3lyp", "basis": "sto-3g"}
CARBON_FLUORINE = 1.35


def fluorinated():
    """Polyethylene, with fluorine along the C-H bonds of any inner block."""
    parent = builtin_families()["polyethylene"]
    blocks = dict(parent.blocks)
    for side in "AB":
        carbon, *hydrogens = parent.coordinates(f"CH2_{side}")
        fluorines = [carbon + CARBON_FLUORINE * (h - carbon) / np.linalg.norm(h - carbon) for h in hydrogens]
        blocks[f"CF2_{side}"] = [("C", *carbon), *(("F", *xyz) for xyz in fluorines)]
    joins = [
        (*pair, distance)
        for left, right, distance in parent.nominal_distances
        for pair in product(*(sorted({name, name.replace("CH2", "CF2")}) for name in (left, right)))
    ]
    return Family(
        **parent.model_dump() | {"name": "fluorinated", "blocks": blocks, "nominal_distances": joins}
    )


def random_sequence(random, inner):
    units = random.choice(["CH2", "CF2"], inner)
    return ["CH3_L", *(f"{unit}_{'AB'[site % 2]}" for site, unit in enumerate(units)), "CH3_R"]


def main(work):
    family, random, model = fluorinated(), np.random.default_rng(0), f"model-{uuid4().hex[:8]}"
    sequences = [random_sequence(random, 8) for _ in range(60)]
    with Service(work, ["--threads", "1"], nice=0) as service:
        if not service.get("/v1/jobs", kind="dataset")["items"]:
            checked(service.http.post("/v1/families", json=family.model_dump()))
            body = {"family": family.name, "sequences": sequences, "count": 60, "seed": 1, "level": LEVEL}
            service.submit("/v1/datasets", name="fluorinated", **body)
        (job,) = service.get("/v1/jobs", kind="dataset")["items"]
        while job["status"] in ("queued", "running"):
            job = service.get(f"/v1/jobs/{job['id']}", wait=600)
        service.run("/v1/models", name=model, datasets=["fluorinated"])

        header("Unseen sequence (F is CF2)", "RMSE", "Estimated", "Largest error")
        for seed, inner in enumerate((12, 14, 16)):
            sequence = random_sequence(random, inner)
            chain = {
                "sequence": sequence,
                "distances": Chain.build(family, sequence).sample(1, seed)[0].tolist(),
            }
            job = service.run("/v1/predictions", model=model, **chain)
            reference = service.run("/v1/references", family=family.name, level=LEVEL, **chain)
            errors = service.matrix(job) - service.matrix(reference)
            word = "".join(name[1] for name in sequence)
            row(word, np.sqrt(np.mean(errors**2)), job["result"]["estimated_rmse"], np.abs(errors).max())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", type=Path)
    folder = parser.parse_args().work
    folder.mkdir(parents=True, exist_ok=True)
    main(folder)
