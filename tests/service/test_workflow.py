"""The main job from end to end, over HTTP, against PySCF."""

import json

import h5py
import numpy as np
import pytest
from pyscf import cc, scf
from scipy import sparse

import polyrdm
from tests.library.polymers import plain_molecule
from tests.service.harness import checked, refusal, succeeded
from tests.service.samples import CCSD, HF, ladder, ladder_chain
from tests.service.servers import until


def solved(chain):
    return scf.RHF(plain_molecule(chain)).run(conv_tol=1e-12)


def test_a_reference_agrees_with_pyscf(service):
    distances = [1.9, 2.1, 2.05]
    job = service.run("/v1/references", distances=distances, properties=["dipole", "energy"], **ladder(4))
    expected = solved(ladder_chain(4, distances))
    result = job["result"]
    assert result["energy"] == pytest.approx(expected.e_tot, abs=1e-8)
    assert (result["n_orbitals"], result["n_electrons"]) == (8, 8)
    assert result["dipole_debye"] == pytest.approx(expected.dip_moment(verbose=0), abs=1e-4)
    assert result["level"]["auxbasis"] is None and "PySCF" in result["program"]
    assert np.abs(service.matrix(job) - expected.make_rdm1()).max() < 1e-5
    assert "sto-3g" in service.http.get(f"/v1/jobs/{job['id']}/log").text


def test_a_longer_chain_is_predicted_and_downloaded_in_each_format(service, model):
    (distances,) = ladder_chain(9).sample(1, seed=5).tolist()
    job = service.run("/v1/predictions", model=model, monomers=9, distances=distances, properties=["energy"])
    expected = solved(ladder_chain(9, distances))
    matrix, path = service.matrix(job), f"/v1/jobs/{job['id']}/rdm1"
    assert np.abs(matrix - expected.make_rdm1()).max() < 1e-4
    assert job["result"]["energy"] == pytest.approx(expected.e_tot, abs=1e-6)
    assert job["result"]["trace"] == pytest.approx(18, abs=1e-6)
    assert np.array_equal(sparse.load_npz(service.download(path, format="npz")).toarray(), matrix)
    assert json.loads(h5py.File(service.download(path, format="H5")).attrs["level"])["method"] == "hf"
    assert "rdm2" in refusal(service.http.get(f"/v1/jobs/{job['id']}/rdm2?format=npz"))


def test_a_model_of_few_rows_serves_a_long_chain_and_knows_its_worst_block(service, model):
    job = service.run("/v1/predictions", model=model, monomers=50, purify=False)
    worst = abs(service.matrix(job) - solved(ladder_chain(50)).make_rdm1()).max()
    assert 1 / 3 < worst / job["result"]["worst_block"]["estimated_rmse"] < 3


def test_a_batch_has_a_leading_axis(service, model):
    rows = ladder_chain(7).sample(3, seed=6).tolist()
    batch = service.run("/v1/predictions", model=model, monomers=7, conformations=rows)
    last = service.run("/v1/predictions", model=model, monomers=7, distances=rows[-1])
    assert len(batch["result"]["trace"]) == 3
    assert service.matrix(batch).shape == (3, 14, 14)
    assert service.matrix(batch)[-1] == pytest.approx(service.matrix(last), abs=1e-9)


def test_small_predictions_take_the_fast_queue_and_large_ones_do_not(service, model):
    assert service.run("/v1/predictions", model=model, monomers=8)["queue"] == "fast"
    large = checked(service.http.post("/v1/predictions", json={"model": model, "monomers": 90_000}))
    assert large.status_code == 202 and large.json()["queue"] != "fast"
    checked(service.http.post(f"/v1/jobs/{large.json()['id']}/cancel"))


def test_a_dataset_is_sampled_from_its_seed(service, dataset):
    file = service.exported(dataset)
    chain = ladder_chain(6)
    assert np.array_equal(
        file["distances"], chain.nominal * np.random.default_rng(1).normal(1, 0.05, (12, 5))
    )
    assert file["energy"][7] == pytest.approx(solved(chain.at(file["distances"][7])).e_tot, abs=1e-8)
    job = service.get(f"/v1/jobs/{service.get(f'/v1/datasets/{dataset}')['id']}")
    assert job["progress"] == {"done": 12, "total": 12}
    assert (
        service.get(f"/v1/jobs/{job['id']}/rows")["items"][-1]["result"]["started_from"] == "atomic densities"
    )


def test_a_dataset_can_hold_several_sequences_and_be_extended(service):
    request = ladder(None, name="Mixed", sequences=[3, ["h2"] * 4], count=3, seed=2)
    first = service.run("/v1/datasets", **request)["result"]["dataset"]
    assert "seed" in refusal(service.http.post("/v1/datasets/mixed/extend", json={"count": 2, "seed": 2}))
    assert service.run("/v1/datasets/mixed/extend", count=2)["result"]["dataset"] == first
    parts = service.get("/v1/datasets/MIXED")["parts"]
    assert [(len(part["sequence"]), part["rows"]) for part in parts] == [(3, 3), (4, 2)]


def test_the_registry_keeps_lineage_and_metrics(service, dataset, model):
    scores = service.run("/v1/evaluations", model=model, dataset=dataset, energies=2)["result"]
    assert (scores["conformations"], scores["seen_in_training"]) == (12, 10)
    assert 0 < scores["rdm1_rmse"] < 1e-4 and scores["energy_rmse_kcal_mol"] < 1e-3
    assert scores["cumulant_rmse"] is None
    shown, source = service.get(f"/v1/models/{model}"), service.get(f"/v1/datasets/{dataset}")
    assert shown == service.get(f"/v1/models/{shown['id']}")
    assert [(d["id"], d["sha256"], d["rows"]) for d in shown["datasets"]] == [
        (source["id"], source["file"]["sha256"], 10)
    ]
    assert shown["metrics"][0]["conformations"] == 2
    assert shown["metrics"][-1]["rdm1_rmse"] == scores["rdm1_rmse"]


def test_a_model_shortens_the_scf(service, model):
    (distances,) = ladder_chain(8).sample(1, seed=7).tolist()
    warm = service.run("/v1/references", distances=distances, **ladder(8))["result"]
    assert warm["started_from"].startswith("model")
    assert warm["energy"] == pytest.approx(solved(ladder_chain(8, distances)).e_tot, abs=1e-8)


def test_ccsd_gives_the_2_rdm_of_pyscf(service):
    job = service.run("/v1/references", **ladder(3, level=CCSD))
    solver = cc.CCSD(solved(ladder_chain(3))).run(conv_tol=1e-10)
    assert job["result"]["energy"] == pytest.approx(solver.e_tot, abs=1e-6)
    full, d = service.matrix(job, "rdm2", part="full"), service.matrix(job)
    assert np.abs(full - solver.make_rdm2(ao_repr=True)).max() < 1e-4
    products = np.einsum("pq,rs->pqrs", d, d) - np.einsum("ps,rq->pqrs", d, d) / 2
    assert service.matrix(job, "rdm2") == pytest.approx(full - products, abs=1e-12)
    short = service.matrix(service.run("/v1/references", **ladder(3, level=CCSD, cumulant_range=1)), "rdm2")
    assert short[:2, :2, 2:4, 2:4].any() and not short[:2, :2, 4:, 4:].any()


def test_an_export_can_be_imported_and_its_faults_are_found(service, dataset, tmp_path):
    original = service.download(f"/v1/datasets/{dataset}/export").read()
    succeeded(service.upload("copy", original, recompute_energy=True).json())
    assert service.download("/v1/datasets/copy/export").read() == original
    stored = service.stored_files()

    assert "name" in refusal(service.upload("COPY", original), 409)
    assert "damaged" in refusal(service.upload("bad", original[: len(original) // 2]))
    assert "file" in refusal(service.upload("bad", b""))
    (path := tmp_path / "bohr.h5").write_bytes(original)
    with h5py.File(path, "r+") as file:
        file["distances"][3] *= 1.89
    failed = service.upload("bad", path.read_bytes()).json()
    assert failed["status"] == "failed" and "rdm1_tril[3]" in failed["error"]["detail"]
    refusal(service.http.get("/v1/datasets/bad"), 404)
    until(lambda: service.stored_files() <= stored)


def test_a_model_of_another_level_or_with_too_few_rows_is_refused(service, dataset, model):
    service.run("/v1/datasets", name="other-level", count=1, **ladder(6, level=HF | {"basis": "6-31G"}))
    post = service.http.post
    assert "level" in refusal(post("/v1/evaluations", json={"model": model, "dataset": "other-level"}))
    assert "level" in refusal(post("/v1/models", json={"name": "m", "datasets": [dataset, "other-level"]}))
    assert "rows" in refusal(post("/v1/models", json={"name": "m", "datasets": [dataset], "method": "paper"}))
    refusal(service.http.get("/v1/models/m"), 404)


def test_the_shipped_2_rdm_is_served_small_and_read_by_block(service, tmp_path):
    job = service.run("/v1/predictions", model="polyethylene-ccsd", monomers=6)
    (path := tmp_path / "pe6.h5").write_bytes(
        service.download(f"/v1/jobs/{job['id']}/rdm2", format="h5").read()
    )
    result, block = polyrdm.load_result(path), service.matrix(job, "rdm2", block="5,5,6,6")
    assert path.stat().st_size < 1e8 and np.array_equal(block, result.cumulant.block((5, 5, 6, 6)))
    # A block's electrons avoid each other, so its own share of the repulsion is negative.
    shells = [*result.molecule().offset_nr_by_atom()[[16, 19], 0]] * 4
    assert (
        np.vdot(result.cumulant.block((5,) * 4), result.molecule().intor("int2e", shls_slice=shells)) < -0.1
    )
