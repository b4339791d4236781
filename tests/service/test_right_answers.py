"""What once succeeded with a wrong answer, over HTTP. The library's tests hold more of each kind."""

import json

import h5py
import numpy as np
import pytest
from pyscf import scf

from polyrdm.chain import Chain
from tests.library.polymers import ETHENE, FAULTS, plain_molecule, stack
from tests.service.harness import checked, refusal
from tests.service.samples import HF, ladder

JSON = {"content-type": "application/json"}


def register(api, name):
    return api.post("/v1/families", content=(FAULTS / f"{name}.json").read_bytes(), headers=JSON)


def test_a_row_does_not_depend_on_the_row_before_it(service):
    checked(register(service.http, "ethene"))
    energies = {1.9: -76.825766, 2.9: scf.RHF(plain_molecule(Chain.build(ETHENE, 0, [2.9]))).kernel()}
    for order in ([1.9, 2.9], [2.9, 1.9]):
        rows, name = [[distance] for distance in order], f"ethene-{order[0]}"
        service.run(
            "/v1/datasets", name=name, family="ethene", sequence=["L", "R"], level=HF, conformations=rows
        )
        assert service.exported(name)["energy"][:] == pytest.approx([energies[d] for d in order], abs=1e-6)
    assert "ethene-" in refusal(service.http.delete("/v1/families/ethene"), 409)


def test_an_open_shell_enters_no_dataset_and_its_family_can_be_deleted(service):
    family = stack(("O", 0, 0, 0), ("O", 1.21, 0, 0), distance=3.0).model_dump(mode="json")
    checked(service.http.post("/v1/families", json=family))
    job = service.wait(
        service.submit("/v1/datasets", name="oxygen", family="stack", monomers=2, count=1, level=HF)
    )
    assert "not a gapped singlet" in job["error"]["detail"]
    refusal(service.http.get("/v1/datasets/oxygen"), 404)
    checked(service.http.delete("/v1/families/stack"))
    checked(service.http.post("/v1/families", json=family | {"nominal_distances": [["M", "M", 4.0]]}))
    assert "was deleted" in refusal(service.http.post(f"/v1/jobs/{job['id']}/retry"), 409)
    checked(service.http.delete("/v1/families/stack"))
    assert "ships" in refusal(service.http.delete("/v1/families/polyethylene"), 409)


def test_absurd_input_is_refused_at_submission(idle_api):
    api, butane = idle_api(), {"family": "polyethylene", "monomers": 2}
    assert "beyond its valence" in refusal(register(api, "misplaced-hydrogen"))
    assert "O: it is given twice" in refusal(register(api, "duplicate-block"))
    assert "nanometres" in refusal(api.post("/v1/references", json=butane | {"distances": [0.128] * 3}))
    rows = {"name": "rows", "conformations": [[1.28] * 3, [0.05, 0.05, 1.28]]}
    assert "conformations[1][0]" in refusal(api.post("/v1/datasets", json=butane | rows))
    for method in ("camyb3lyp", "gga_x_lb", "lda_x_2d", "gga_k_apbe", "wb97x-d"):
        assert method.replace("_", "-") in refusal(
            api.post("/v1/references", json=butane | {"level": {"method": method}})
        )
    checked(api.post("/v1/references", json=butane | {"level": {"basis": "6-31G(2df,p)"}}))


@pytest.mark.parametrize("fault", ["unit", "level"])
def test_an_import_is_checked_by_default(service, dataset, fault):
    content = service.download(f"/v1/datasets/{dataset}/export")
    with h5py.File(content, "r+") as file:
        if fault == "unit":
            file["energy"][7] *= 27.2114
        else:
            file.attrs["level"] = json.dumps({"method": "b3lyp", "basis": "sto-3g"})
    job = checked(service.upload(f"wrong-{fault}", content.getvalue())).json()
    assert job["error"]["field"] == {"unit": "energy[7]", "level": "level"}[fault]


def test_a_retry_cannot_repeat_rows_that_were_added_since(service):
    service.run("/v1/datasets", name="repeats", count=2, seed=1, **ladder(3))
    path = "/v1/datasets/repeats/extend"
    first = service.submit(path, count=8, seed=2)
    checked(service.http.post(f"/v1/jobs/{first}/cancel"))
    service.run(path, count=8, seed=2)
    assert "repeats a row" in refusal(service.http.post(f"/v1/jobs/{first}/retry"))
    assert len(np.unique(service.exported("repeats")["distances"], axis=0)) == 10


def test_a_cube_holds_the_charges_that_the_electrons_see(service):
    family = stack(("I", 0, 0, 0), ("H", 1.6, 0, 0), distance=4.0, name="iodide").model_dump(mode="json")
    checked(service.http.post("/v1/families", json=family))
    job = service.run(
        "/v1/references", family="iodide", monomers=2, level={"method": "hf", "basis": "def2-svp"}
    )
    lines = service.download(f"/v1/jobs/{job['id']}/rdm1", format="cube").read().decode().splitlines()
    assert np.loadtxt(lines[6:8])[:, :2].tolist() == [[53, 25], [1, 1]]
