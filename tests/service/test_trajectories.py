"""Tables of properties over frames, in process, over HTTP and in parts."""

import csv
import subprocess

import numpy as np
import pytest

import polyrdm
from benchmarks.flexible.conformers import conformation
from polyrdm.xyz import write_xyz
from tests.service.harness import POLYRDM, Service, refusal

WANTED = ["spectrum", "dipole", "esp_charges"]


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    """A file of six, in the third and fourth of which a bond is far too long."""
    every = [conformation("COC", seed, kelvin=300) for seed in range(6)]
    for _, positions in every[2:4]:
        positions[3] = positions[0] + 1.45 * (bond := positions[3] - positions[0]) / np.linalg.norm(bond)
    (path := tmp_path_factory.mktemp("frames") / "run.xyz").write_text(
        "".join(write_xyz(polyrdm.Structure(*each)) for each in every)
    )
    return path


def test_a_refused_frame_is_marked_and_the_others_are_as_alone(frames):
    table = polyrdm.trajectory("flexible", structure=frames, select="1:3, -1", properties=WANTED)
    assert table["frame"].tolist() == [1, 2, 5]
    assert ["outside the model's range" in why for why in table["refused"]] == [False, True, False]
    assert np.isnan(table["esp_charges"][1]).all()
    alone = polyrdm.predict(
        "flexible", structure=polyrdm.read_structures(frames)[5], properties=WANTED
    ).summary
    assert table["spectrum.homo"][2] == pytest.approx(alone["spectrum"]["homo"])
    assert table["dipole_debye"][2] == pytest.approx(alone["dipole_debye"])


@pytest.mark.parametrize("select", ["6", "3:3", "1:2:0", "1:2:3:4", "0,:", "1,,2"])
def test_a_bad_selection_is_refused(frames, select):
    with pytest.raises(polyrdm.InputError, match="select: "):
        polyrdm.trajectory("flexible", structure=frames, select=select)


def test_the_service_keeps_no_matrix_and_averages_the_charges(service, frames, tmp_path):
    with polyrdm.Client(service.url) as client:
        job = client.submit.trajectory("flexible", structure=frames, properties=WANTED)
        table = job.table()
        rows = list(csv.DictReader(job.download(tmp_path / "table.csv").read_text().splitlines()))
        assert [row["spectrum.gap_ev"] for row in rows][1:3] == [str(table["spectrum.gap_ev"][1]), ""]
        means = np.loadtxt(job.download(tmp_path / "charges.csv"), delimiter=",", skiprows=1, usecols=4)
        assert means == pytest.approx(np.nanmean(table["esp_charges"], axis=0), abs=2e-6)
        assert "no matrix for row 0" in refusal(service.http.get(f"/v1/jobs/{job.id}/rdm1"))
        atoms = [polyrdm.read_structures(frames)[number].to_ase() for number in (0, 1)]
        assert client.trajectory("flexible", structure=atoms)["trace"] == pytest.approx([26, 26])


def test_parts_join_up_though_one_has_only_refusals(frames, tmp_path, new_settings):
    with (
        Service(tmp_path, **new_settings(), part_seconds=0.001) as service,
        polyrdm.Client(service.url) as client,
    ):
        job = client.submit.trajectory(
            "flexible", structure=frames, select="2:", matrices=True, properties=["dipole"]
        )
        assert np.isnan(job.table()["dipole_debye"][:, 0]).tolist() == [True, True, False, False]
        assert job.state.progress.total == 4
        alone = polyrdm.predict("flexible", structure=polyrdm.read_structures(frames)[5])
        assert abs(np.load(job.download(tmp_path / "last.npy", row=3)) - alone.rdm1.dense()).max() < 1e-9


def test_the_command_needs_no_service(frames, tmp_path):
    files = "-o", tmp_path / "table.csv", "-o", tmp_path / "mean.mol2"
    command = [
        POLYRDM,
        "trajectory",
        "flexible",
        frames,
        "-p",
        "esp_charges,spectrum",
        "--equivalent",
        *files,
    ]
    assert "frame 2 was refused" in subprocess.run(command, check=True, capture_output=True, text=True).stdout
    assert len((tmp_path / "table.csv").read_text().splitlines()) == 7
    charges = [float(line.split()[-1]) for line in (tmp_path / "mean.mol2").read_text().splitlines()[8:17]]
    assert np.ptp(charges[3:]) < 2e-6
