"""Properties, mechanics, analyses and file formats over HTTP. The library's tests check their science."""

import io

import ase.io
import numpy as np
import pytest
import trexio
from ase.io.cube import read_cube_data
from matplotlib.image import imread
from pyscf import scf
from pyscf.tools import molden

import polyrdm
from tests.library.polymers import plain_molecule
from tests.marks import needs_trexio
from tests.service.harness import checked, refusal
from tests.service.samples import ladder, ladder_chain


def test_a_references_properties_and_files_describe_one_molecule(service):
    job = service.run("/v1/references", **ladder(3, distances=[1.9, 2.2], properties=["levels", "charges"]))
    mol, path = plain_molecule(ladder_chain(3, [1.9, 2.2])), f"/v1/jobs/{job['id']}"
    field = scf.RHF(mol).run()
    assert job["result"]["homo"] == pytest.approx(field.mo_energy[2], abs=1e-5)
    assert job["result"]["charges"]["mulliken"]["atoms"] == pytest.approx(field.mulliken_pop()[1], abs=1e-5)
    assert service.get(f"{path}/orbitals")["labels"] == [" ".join(label.split()) for label in mol.ao_labels()]
    assert service.matrix(job, "overlap") == pytest.approx(mol.intor("int1e_ovlp"), abs=1e-9)
    atoms = ase.io.read(io.TextIOWrapper(service.download(f"{path}/xyz")), format="xyz")
    assert atoms.positions == pytest.approx(mol.atom_coords("angstrom"), abs=1e-7)
    assert "has no report" in refusal(service.http.get(f"{path}/analysis"), 409)


@needs_trexio
def test_a_row_of_a_batch_comes_as_molden_cube_and_trexio(service, model, tmp_path):
    job = service.run("/v1/predictions", model=model, monomers=6, conformations=[[2.0] * 5, [2.05] * 5])
    path = f"/v1/jobs/{job['id']}/rdm1"
    (tmp_path / "molden").write_bytes(service.download(path, format="molden", row=1).read())
    _, _, orbitals, occupations, *_ = molden.load(tmp_path / "molden")
    assert orbitals * occupations @ orbitals.T == pytest.approx(service.matrix(job)[1], abs=1e-4)
    (tmp_path / "cube").write_bytes(service.download(path, format="cube", row=1).read())
    density, atoms = read_cube_data(tmp_path / "cube")
    assert density.mean() * atoms.get_volume() / ase.units.Bohr**3 == pytest.approx(12, abs=1e-3)
    assert np.ptp(atoms.positions[:, 2]) == pytest.approx(5 * 2.05, abs=1e-4)
    (tmp_path / "trexio").write_bytes(service.download(path, format="trexio", row=1).read())
    with trexio.File(str(tmp_path / "trexio"), "r") as file:
        natural = trexio.read_mo_coefficient(file)
        assert natural.T @ trexio.read_rdm_1e(file) @ natural == pytest.approx(
            service.matrix(job)[1], abs=1e-9
        )
    assert "pick one with row" in refusal(service.http.get(path, params={"format": "cube"}))


def test_a_relaxed_chain_has_its_matrix_its_energy_and_its_place_in_a_scan(service):
    chain = {"model": "polyethylene", "monomers": 9}
    job = service.run("/v1/relaxations", **chain, tension_nn=1.0, properties=["dipole"])
    relaxed = job["result"]
    predicted = service.run("/v1/predictions", **chain, distances=relaxed["distances"])
    assert np.array_equal(service.matrix(job), service.matrix(predicted))
    energy = service.run("/v1/energies", **chain, distances=relaxed["distances"])["result"]
    assert energy["local_energy"] == relaxed["local_energy"]
    scanned = service.run("/v1/scans", **chain, strains=[relaxed["strain"]])["result"]
    assert scanned["force_nn"] == pytest.approx([1.0], abs=1e-4)
    assert "model's range" in refusal(service.http.post("/v1/scans", json=chain | {"strains": [0.5]}))
    failed = service.wait(service.submit("/v1/relaxations", **chain, tension_nn=100.0))
    assert failed["status"] == "failed"
    assert "model's range" in failed["error"]["detail"]


def test_an_analysis_comes_as_json_and_as_pictures(service, model, dataset):
    job = service.run("/v1/analyses", analysis="errors", model=model, dataset=dataset)
    path = f"/v1/jobs/{job['id']}/analysis"
    assert service.get(path).keys() - job["result"].keys() == {"series"}
    assert imread(service.download(path, format="png")).std() > 0.05
    assert f"{model} on {dataset}" in service.download(path, format="svg").read().decode()
    refusal(service.http.get(f"/v1/jobs/{job['id']}/rdm1"))
    refusal(service.http.post("/v1/analyses", json={"analysis": "falloff", "datasets": ["absent"]}), 404)
    assert "learning_curve" in refusal(service.http.post("/v1/analyses", json={"analysis": "other"}))


def test_xyz_and_csv_become_the_fields_of_a_request(idle_api):
    api, chain = idle_api(), {"family": "polyethylene", "monomers": 2, "distances": [1.25, 1.3, 1.2]}
    text = checked(api.post("/v1/chains/xyz", json=chain)).text
    found = checked(api.post("/v1/chains/from-xyz", content=text.encode("utf-8-sig"))).json()
    assert found["distances"] == chain["distances"]
    checked(api.post("/v1/references", json=found))
    assert "atom 5 (C) does not fit" in refusal(
        api.post("/v1/chains/from-xyz", content=text.replace("-0.420", "-0.520"))
    )
    assert "UTF-8" in refusal(api.post("/v1/chains/from-xyz", content=text.encode("utf-16")))

    table = api.post(
        "/v1/chains/from-csv?family=polyethylene&monomers=2", content="1,25;1,3;1,2\n1,3;1,3;1,3"
    )
    assert checked(table).json()["conformations"] == [chain["distances"], [1.3] * 3]
    checked(api.post("/v1/datasets", json=table.json() | {"name": "table"}))


def test_a_reference_of_a_file_has_its_spectrum_orbitals_and_charges_by_residue(service, tmp_path):
    polyrdm.build("*CO*", monomers=2, seed=1).save(tmp_path / "chain.pdb")
    asked = {"level": {"method": "hf", "basis": "sto-3g"}, "properties": ["spectrum", "esp_charges"]}
    with polyrdm.Client(service.url) as client:
        job = client.submit.reference(structure=tmp_path / "chain.pdb", **asked)
        found, field = job.wait(), job.load().molecule().RHF().run()
        assert found["spectrum"]["homo"] == pytest.approx(field.mo_energy[16], abs=1e-5)
        assert molden.load(job.download(tmp_path / "a.molden"))[1] == pytest.approx(field.mo_energy, abs=1e-4)
        assert found["residues"] == ["END1", "MNA2", "MNA3", "END4"]
        assert found["esp_charges_by_residue"][3] == found["esp_charges"][-1] > 0.25  # A hydroxyl's hydrogen.
        values, atoms = read_cube_data(job.download(tmp_path / "a.cube", of="lumo+1"))
    assert np.square(values).mean() * atoms.get_volume() / ase.units.Bohr**3 == pytest.approx(1, abs=0.03)
