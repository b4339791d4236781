import json
import re
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import httpx
import numpy as np
import pytest
import scipy.sparse
from tqdm import tqdm

import polyrdm
from polyrdm.client import Client, JobFailed, Refused, Unavailable, connection
from tests.library.polymers import plain_molecule
from tests.service.harness import Service
from tests.service.samples import CCSD, HF, LADDER
from tests.service.servers import free_port, until

FAMILY = LADDER["name"]
ENDLESS = {"monomers": 7, "level": {"method": "b3lyp", "grid_level": 9}}


@pytest.fixture
def client(service):
    with Client(service.url) as connected:
        yield connected


@pytest.fixture
def wire(monkeypatch):
    """`sent` lists the requests. Each of `faults` spoils one answer of the real service, in turn."""
    wire, handle = SimpleNamespace(sent=[], faults=[]), httpx.HTTPTransport.handle_request

    def through(transport, request):
        wire.sent.append(request)
        response = handle(transport, request)
        return wire.faults.pop(0)(response) if wire.faults else response

    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", through)
    return wire


def lost(response):
    response.close()
    raise httpx.ReadError("connection reset")


def cut(response):
    content = response.read()

    def half():
        yield content[: len(content) // 2]
        raise httpx.ReadError("connection reset")

    return httpx.Response(response.status_code, headers=response.headers, content=half())


def garbled(response):
    return httpx.Response(response.status_code, headers=response.headers, content=response.read()[::-1])


@pytest.fixture
def finished(client, model):
    job = client.submit.prediction(model, monomers=7)
    job.wait()
    return job


def test_a_prediction_starts_pyscf_at_its_answer(client, model):
    result = client.predict(model, monomers=np.int64(9), distances=np.linspace(1.95, 2.05, 8))
    dm, solver = result.rdm1.dense(), result.molecule().RHF()
    solver.kernel(dm0=dm)
    cold = plain_molecule(result.chain).RHF().run()
    assert solver.e_tot == pytest.approx(cold.e_tot, abs=1e-8)
    assert solver.cycles < cold.cycles
    assert np.allclose(dm, cold.make_rdm1(), atol=5e-3)


def test_the_service_and_this_process_give_the_same_result(client):
    asked = {"monomers": 8, "tension_nn": 1.0, "properties": ["dipole"]}
    there, here = client.relax("polyethylene", **asked), polyrdm.relax("polyethylene", **asked)
    assert type(there) is type(here) is polyrdm.Result
    assert there.summary.keys() == here.summary.keys()
    assert np.allclose(there.chain.distances, here.chain.distances)
    assert np.allclose(there.rdm1.values, here.rdm1.values, atol=1e-6)


def test_the_client_reaches_every_route(client, service, model, dataset, wire, tmp_path):
    client.add_family(LADDER | {"name": "toured"})
    assert client.family("toured") in client.families()
    rows = client.submit.dataset("toured", "toured", monomers=2, count=2, level=HF)
    assert rows.wait()["rows"] == len(list(rows.rows())) == 2
    assert client.submit.extension("toured", conformations=np.array([[2.1]])).wait()["rows"] == 3
    assert len(client.geometries(FAMILY, monomers=3, count=4, level=HF)["rows"]) == 4
    client.submit.dataset_file("toured-copy", client.export_dataset(dataset, tmp_path / "d.h5")).wait()
    assert client.dataset("toured-copy").rows == client.dataset(dataset).rows
    client.submit.training("toured", "toured-copy", max_conformations=4).wait()
    assert client.submit.evaluation("toured", dataset).wait()["seen_in_training"] == 4
    assert client.model("toured") in client.models()
    assert polyrdm.load_model(client.export_model("toured", tmp_path / "m.h5")).family.name == FAMILY
    client.delete_model(client.import_model("travelled", tmp_path / "m.h5").id)
    client.delete_model("toured")
    assert client.submit.learning("unlearned", smiles="*CC*", level=HF).cancel().status == "cancelled"
    client.delete_dataset("toured-copy")
    assert "toured-copy" not in [entry.name for entry in client.datasets()]
    client.delete_dataset("toured")
    client.delete_family("toured")

    (tmp_path / "a.xyz").write_text(client.xyz(FAMILY, monomers=2, distances=[2.1]))
    (tmp_path / "a.csv").write_text("2.1\n1.9\n")
    assert client.read_xyz(tmp_path / "a.xyz", FAMILY)["distances"] == [2.1]
    assert client.read_csv(tmp_path / "a.csv", FAMILY, monomers=2)["conformations"] == [[2.1], [1.9]]
    upload = client.add_structure(tmp_path / "a.xyz")
    assert client.structure(upload.id) in client.structures() and upload.name == "a.xyz"
    client.delete_structure(upload.id)
    ethane = client.atoms(client.build_structure("*C*", monomers=2).id)
    assert (len(ethane["elements"]), len(ethane["bonds"])) == (8, 7)
    few, many = (client.cost("dataset", name="a", family=FAMILY, monomers=4, count=n) for n in (2, 20))
    assert many.seconds == pytest.approx(10 * few.seconds) and many.memory_bytes == few.memory_bytes
    assert client.cost("training", name="a", datasets=[dataset]).seconds > 0
    assert client.cost("evaluation", model=model, dataset=dataset).seconds > 0
    assert client.cost("learning", name="a", smiles="*CC*", level=HF).seconds > 0
    assert client.trajectory("flexible", structure=polyrdm.build("*C*", monomers=2, seed=1))[
        "trace"
    ] == pytest.approx([18])
    assert client.energies(model, monomers=7)["local_strain_energy"] == pytest.approx(0, abs=1e-9)
    assert np.diff(client.scan("polyethylene", monomers=8, strains=[0, 0.01])["force_nn"]) > 0
    assert client.relax("polyethylene", monomers=8, length=19.5).chain.distances.sum() == pytest.approx(19.5)
    assert len(client.submit.prediction(model, monomers=6, conformations=[[2.0] * 5] * 3).load_batch()) == 3
    report = client.submit.analysis("falloff", models=[model]).download(tmp_path / "r.json", "analysis")
    assert json.loads(report.read_text())["analysis"] == "falloff"

    job = client.submit.reference(FAMILY, monomers=2, distances=[2.03], level=CCSD)
    overlap = scipy.sparse.load_npz(job.download(tmp_path / "s.npz", "overlap")).toarray()
    rdm2 = np.load(job.download(tmp_path / "g.npy", "rdm2", part="full"))
    assert np.einsum("pqrs,pq,rs", rdm2, overlap, overlap) == pytest.approx(4 * 3)
    assert job.download(tmp_path / "b.xyz", "xyz").read_text().startswith("4\n")
    assert job.orbitals()["block_starts"] == job.heat_map()["block_starts"] == [0, 2, 4]
    assert job.atoms()["positions"][-1][2] == 2.03
    assert job.request()["distances"] == [2.03] and "succeeded" in job.log()
    assert job.id in (other.id for other in client.jobs("succeeded", "reference"))
    client.job(job.id).delete()
    assert client.submit.reference("polyethylene", **ENDLESS).cancel().retry().cancel().status == "cancelled"
    assert client.health().workers["fast"] and "polyrdm" in client.metrics()

    reached = {f"{request.method.lower()} {request.url.path}" for request in wire.sent}
    routes = [
        f"{method} {path}" for path, item in service.get("/openapi.json")["paths"].items() for method in item
    ]
    patterns = {route: re.compile(re.sub(r"{\w+}", "[^/]+", route)) for route in routes}
    assert [route for route, pattern in patterns.items() if not any(map(pattern.fullmatch, reached))] == []


def test_a_refusal_carries_the_servers_message(client, model):
    with pytest.raises(Refused, match="7 blocks need 6 distances") as refusal:
        client.predict(model, monomers=7, distances=[2.0])
    assert (refusal.value.field, refusal.value.status) == ("distances", 422)
    with pytest.raises(polyrdm.InputError, match=r"distances\[0\]"):
        client.predict(model, monomers=7, distances=[np.nan] * 6)


@pytest.mark.parametrize("name", ["../models/polyethylene", "..", "x?limit=1", ""])
def test_a_name_cannot_lead_to_another_route(client, name):
    with pytest.raises(polyrdm.InputError):
        client.dataset(name)


def test_a_batch_is_not_taken_for_one_result(client, model):
    with pytest.raises(polyrdm.InputError, match="load_batch"):
        client.predict(model, monomers=6, conformations=[[2.0] * 5] * 2)


def test_a_proxy_is_not_asked_for_this_machines_service(service, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("no_proxy", "")
    assert Client(service.url, patience=0).health().workers


def test_waiting_for_a_cancelled_job_raises(client):
    job = client.submit.reference("polyethylene", **ENDLESS).cancel()
    with pytest.raises(JobFailed, match="cancelled") as failure:
        job.wait()
    assert failure.value.job is job


def test_a_lost_answer_makes_no_second_job(client, model, wire):
    before = {job.id for job in client.jobs()}
    wire.faults += [lost, lost]
    job = client.submit.prediction(model, monomers=7)
    assert not wire.faults
    assert {job.id for job in client.jobs()} - before == {job.id}


def test_a_list_is_read_page_by_page(client, model):
    made = [client.submit.energies(model, monomers=6).id for _ in range(3)]
    listed = [item["id"] for item in client._connection.items("/v1/jobs", kind="energy", limit=2)]
    assert listed[:3] == made[::-1]


def test_a_cut_download_resumes(finished, wire, tmp_path):
    whole = finished.download(tmp_path / "whole.h5").read_bytes()
    wire.faults += [cut]
    assert finished.download(tmp_path / "resumed.h5").read_bytes() == whole
    assert wire.sent[-1].headers["range"] == f"bytes={len(whole) // 2}-"


def test_a_later_call_resumes_a_download_of_the_same_file_only(
    service, client, finished, model, wire, tmp_path
):
    other = client.submit.prediction(model, monomers=8)
    other.wait()
    for job, orbitals in ((finished, 14), (other, 16)):
        impatient = Client(service.url, patience=0).job(finished.id)
        wire.faults += [cut]
        with pytest.raises(Unavailable):
            impatient.download(tmp_path / "d.npy")
        assert len(list(tmp_path.glob("*.part"))) == 1
        assert np.load(job.download(tmp_path / "d.npy")).shape == (orbitals, orbitals)
        assert "range" in wire.sent[-1].headers
        assert [path.name for path in tmp_path.iterdir()] == ["d.npy"]


def test_a_damaged_download_is_fetched_again_and_never_kept(finished, wire, tmp_path):
    wire.faults += [garbled]
    good = finished.download(tmp_path / "d.npy").read_bytes()
    assert good.startswith(b"\x93NUMPY")
    wire.faults += [garbled, garbled]
    with pytest.raises(Unavailable, match="SHA-256"):
        finished.download(tmp_path / "d.npy")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [good]


def test_an_absent_service_is_reported_with_the_cure(monkeypatch):
    monkeypatch.setattr(connection, "FIRST_CONTACT_SECONDS", 0.1)
    with pytest.raises(Unavailable, match="polyrdm serve"):
        Client(f"127.0.0.1:{free_port()}").models()


def test_a_bar_counts_a_datasets_rows(service, monkeypatch, capsys):
    monkeypatch.setattr(
        "polyrdm.progress_bar.tqdm", lambda **options: tqdm(**options | {"delay": 0, "mininterval": 0})
    )
    Client(service.url, progress=True).submit.dataset("watched", FAMILY, monomers=2, count=3, level=HF).wait()
    assert re.search(r"dataset watched 100%.* 3/3", capsys.readouterr().err)


def test_a_heat_map_shows_any_window(client, model):
    job = client.submit.prediction(model, monomers=30)
    window, dense = job.heat_map(first=20, count=6), job.load().rdm1.dense()
    assert (window["blocks"], window["first_atom"], len(window["sequence"])) == (30, 40, 6)
    assert np.allclose(10 ** np.array(window["log10"]), abs(dense[40:52, 40:52]), rtol=0.02, atol=1e-9)
    with pytest.raises(Refused, match="give 0 to 29"):
        job.heat_map(first=30)


@pytest.mark.slow
def test_the_client_rides_out_a_restart(tmp_path, new_settings):
    with Service(tmp_path, api_keys="secret", **new_settings()) as service, ThreadPoolExecutor() as pool:
        with pytest.raises(Refused, match="API key"):
            Client(service.url, "wrong").models()
        client = Client(service.url, "secret")
        job = client.submit.dataset("outlasting", "polyethylene", monomers=3, count=30, level=HF)
        waiting = pool.submit(job.wait)
        until(lambda: job.state.progress.done)
        service.command.stop()
        assert not waiting.done()
        submitting = pool.submit(client.predict, "polyethylene", monomers=8)
        service.start()
        assert waiting.result()["rows"] == 30
        assert submitting.result().summary["n_electrons"] == 130
