import json
from xml.etree import ElementTree

import numpy as np
import pytest
from pydantic import TypeAdapter
from pyscf import scf

from polyrdm.analysis import AnyAnalysis
from polyrdm.analysis.nearsightedness import bonds_per_step, decay_steps
from polyrdm.analysis.report_file import read_report, write_report
from polyrdm.chain import Chain
from polyrdm.errors import InputError
from polyrdm.evaluation import KCAL_MOL_PER_HARTREE
from polyrdm.level import Level
from polyrdm.level.molecule import molecule
from polyrdm.prediction import predict
from polyrdm.training import train


@pytest.fixture
def datasets(sampled):
    return {
        "ten": sampled("hydrogen", 10, 140),
        "twelve": sampled("hydrogen", 12, 5),
        "alkane": sampled("polyethylene", 4, 6),
    }


@pytest.fixture
def analyse(datasets, ladder_model, tmp_path):
    """The report as JSON gives it back, after both of its pictures have been drawn."""

    def analyse(analysis, trained=None, **fields):
        request = TypeAdapter(AnyAnalysis).validate_python({"analysis": analysis} | fields)
        write_report(
            path := tmp_path / "report.h5", request.run(trained or {"ladder": ladder_model}, datasets)
        )
        assert read_report(path, "png").startswith(b"\x89PNG")
        assert ElementTree.fromstring(read_report(path, "svg")).tag.endswith("svg")
        return json.loads(read_report(path, "json"))

    return analyse


def test_the_matrix_map_is_the_rows_matrix(analyse, datasets):
    report = analyse("matrix", dataset="alkane", row=2)
    assert 10 ** np.array(report["series"]["log10"]) == pytest.approx(
        abs(datasets["alkane"].rdm1(2)), rel=0.012, abs=2e-9
    )
    assert report["block_starts"][:3] == [0, 8, 15]


def test_a_stretch_is_local_and_a_model_sees_what_a_reference_does(analyse, datasets):
    distances = datasets["twelve"].chain(0).distances.tolist()
    computed = 10 ** np.array(analyse("stretch", dataset="twelve", join=1)["series"]["log10"])
    predicted = analyse("stretch", model="ladder", monomers=12, distances=distances, join=1)
    assert 10 ** np.array(predicted["series"]["log10"]) == pytest.approx(computed, abs=0.03 * computed.max())
    assert computed[2:6, 2:6].max() == computed.max() > 100 * computed[16:, 16:].max()


def test_the_papers_types_repeat_in_the_bulk_and_stop_at_its_range(analyse):
    types = analyse("environments", dataset="twelve")["series"]["types"]
    assert types[5][5] == types[6][6] != types[0][0]
    assert types[0][4] is not None
    assert types[0][5] is None
    short, long = (analyse("environments", model="ladder", monomers=n)["n_types"] for n in (12, 30))
    assert short == long


def test_falloff_lists_the_largest_elements(analyse, datasets):
    dataset, model = analyse("falloff", datasets=["ten"], models=["ladder"])["curves"]
    blocks = abs(datasets["ten"].rdm1(0)).reshape(10, 2, 10, 2).max(axis=(1, 3))
    assert dataset["largest"][:6] == pytest.approx([blocks.diagonal(step).max() for step in range(6)])
    assert dataset["decay_length"] == pytest.approx(model["decay_length"], rel=0.2)
    assert decay_steps([9, 9, *np.exp(-np.arange(2, 14).clip(0, 8) / 1.7)]) == pytest.approx(1.7)


@pytest.mark.parametrize(
    ("name", "bonds"), [("polyethylene", 1), ("polyamide", 1), ("polyproline2", 1.5), ("fluoride", None)]
)
def test_backbone_bonds_are_counted(families, name, bonds):
    assert bonds_per_step(Chain.build(families[name], 6)) == bonds


def test_truncation_errors_are_pyscfs(analyse, datasets):
    (curve,) = analyse("truncation", datasets=["ten"], ranges=[1, 3, 20])["curves"]
    dataset, blocks = datasets["ten"], np.arange(20) // 2
    field = scf.RHF(molecule(dataset.chain(0), dataset.level)).density_fit(dataset.level.auxbasis)
    cut = [field.energy_tot(dataset.rdm1(0) * (abs(blocks - blocks[:, None]) <= reach)) for reach in (1, 3)]
    assert curve["r_q"] == [1, 3]
    assert curve["energy_error_kcal_mol"] == pytest.approx(
        (cut - dataset.energies[0]) * KCAL_MOL_PER_HARTREE, abs=1e-3
    )


def test_errors_are_those_of_each_element(analyse, datasets, ladder_model):
    report, dataset = analyse("errors", model="ladder", dataset="twelve", energies=3), datasets["twelve"]
    computed = np.array([dataset.rdm1(row) for row in range(5)])
    predicted = np.array([predict(ladder_model, dataset.chain(row)).rdm1.dense() for row in range(5)])
    summary, series = report["tensors"]["rdm1"], report["series"]["rdm1"]
    rmse, spread = np.sqrt(np.mean((predicted - computed) ** 2, axis=0)), computed.std(axis=0, ddof=1)
    assert summary["rmse"]["max"] == pytest.approx(rmse.max())
    assert summary["normalised_rmse"]["max"] == pytest.approx((rmse / spread)[spread > 1e-5].max(), rel=1e-4)
    assert sum(series["rmse_counts"]) == summary["elements"]
    for element in series["elements"]:
        assert element["computed"] == pytest.approx(computed[:, *element["index"]])
    assert report["energies"]["predicted"] == pytest.approx(dataset.energies[:3], abs=1e-5)


def test_a_cumulant_is_analysed_beside_its_1rdm(analyse, datasets, sampled):
    datasets["ccsd"] = sampled("hydrogen", 5, 8, Level(method="ccsd", basis="sto-3g"))
    curves = analyse("falloff", datasets=["ccsd"])["curves"]
    assert curves[1]["largest"][0] == pytest.approx(abs(datasets["ccsd"].cumulant(0).dense()).max())
    report = analyse(
        "errors", {"small": train([datasets["ccsd"]])}, model="small", dataset="ccsd", energies=2
    )
    assert report["tensors"]["cumulant"]["normalised_rmse"]["median"] < 0.1


def test_wider_environments_fit_better_and_the_widest_cannot_change_length(analyse):
    schemes = analyse("schemes", dataset="ten", holdout=5, tests=["twelve"], energies=1)["schemes"]
    assert [scores[0]["seen_in_training"] for scores in schemes.values()] == [0, 0, 0]
    centred, extended, whole = (scores[0]["rdm1_rmse"] for scores in schemes.values())
    assert centred > 1.2 * max(extended, whole)
    assert schemes["extended"][1]["rdm1_rmse"] < schemes["centred"][1]["rdm1_rmse"]
    assert "refused" in schemes["whole"][1]


def test_a_learning_curve_falls_on_unseen_rows(analyse):
    report = analyse("learning_curve", dataset="ten", holdout=5, max_conformations=16, points=3)
    assert [point["rows"] for point in report["points"]] == [4, 8, 16]
    first, middle, last = (point["scores"][0] for point in report["points"])
    assert last["seen_in_training"] == 0
    assert last["rdm1_rmse"] < middle["rdm1_rmse"] < first["rdm1_rmse"]
    assert report["outlook"][0]["rdm1_rmse_if_doubled"] < last["rdm1_rmse"]


@pytest.mark.parametrize(
    ("analysis", "fields", "message"),
    [
        ("matrix", {}, "either a dataset"),
        ("matrix", {"dataset": "ten", "monomers": 3}, "either a dataset"),
        ("matrix", {"dataset": "twelve", "row": 5}, "give 0 to 4"),
        ("matrix", {"model": "ladder", "monomers": 3000}, "limited to 5000 orbitals"),
        ("stretch", {"dataset": "ten", "join": 9}, "give 0 to 8"),
        ("falloff", {}, "at least one"),
        ("errors", {"model": "ladder", "dataset": "alkane"}, "differs from the model's"),
        ("schemes", {"dataset": "alkane"}, "too few for the paper's least squares"),
        ("learning_curve", {"dataset": "twelve", "holdout": 4}, "1 rows are left"),
        (
            "learning_curve",
            {"dataset": "ten", "tests": ["alkane"]},
            r"tests\[0\]: give a dataset of hydrogen",
        ),
    ],
)
def test_what_cannot_be_analysed_is_refused(analyse, analysis, fields, message):
    with pytest.raises(InputError, match=message):
        analyse(analysis, **fields)
