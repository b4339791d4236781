"""Dataset files: round trips, and files that are wrong, damaged or hostile."""

import json
import re
import shutil
from dataclasses import replace
from itertools import product

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from polyrdm.chain import Chain
from polyrdm.cost import Cost
from polyrdm.dataset import Dataset, checks, merge_datasets, write_dataset
from polyrdm.dataset.schema import COARSE_STEP
from polyrdm.errors import InputError
from polyrdm.level import Level
from polyrdm.level.molecule import block_sizes
from polyrdm.reference import Reference, run_reference
from polyrdm.reference.energy import rdm_energy
from polyrdm.sparse import BlockSparse, Layout
from tests.library.polymers import CCSD, HF, POLYETHYLENE, sampled


def random_reference(rng, monomers, level=HF, reach=None):
    """Numbers of the right shapes, which obey no physics."""
    chain = Chain.build(POLYETHYLENE, monomers)
    sizes = block_sizes(chain, level)
    square = rng.normal(size=(sum(sizes),) * 2)
    chain = chain.at(chain.nominal * rng.uniform(0.9, 1.1, len(chain) - 1))
    reference = Reference(
        chain, level, rng.normal(), 1, -rng.random(), rng.random(), "random", square + square.T
    )
    if not level.correlated:
        return reference
    layout = Layout.band(sizes, 4, reach)
    values = rng.uniform(-1, 1, layout.offsets[-1]) * 10.0 ** rng.integers(
        -9, rng.choice([2, 4]), layout.offsets[-1]
    )
    return replace(
        reference, cumulant=BlockSparse(layout, values), cumulant_range=reach, dropped_squares=rng.random()
    )


@settings(max_examples=15, derandomize=True, deadline=None, database=None)
@given(
    lengths=st.lists(st.sampled_from([2, 3]), min_size=1, max_size=4),
    level=st.sampled_from([HF, CCSD]),
    reach=st.sampled_from([0, 1, 2]),
    cut=st.integers(0, 4),
    seed=st.integers(0, 99),
)
def test_rows_survive_writing_and_merging(tmp_path_factory, lengths, level, reach, cut, seed):
    folder, rng = tmp_path_factory.mktemp("round-trip"), np.random.default_rng(seed)
    references = [random_reference(rng, length, level, reach) for length in lengths]
    pieces = {folder / f"{n}.h5": rows for n, rows in enumerate([references[:cut], references[cut:]]) if rows}
    for path, rows in pieces.items():
        write_dataset(path, iter(rows))
    merge_datasets(folder / "all.h5", pieces)

    with Dataset(folder / "all.h5") as dataset:
        assert (dataset.family, dataset.level, dataset.program) == (POLYETHYLENE, level, "random")
        assert dataset.cumulant_range == references[0].cumulant_range
        assert len(dataset.parts) == len(set(lengths))
        assert dataset.energies.tolist() == [reference.energy for reference in references]
        assert dataset.dropped_squares.tolist() == [reference.dropped_squares for reference in references]
        for row, reference in enumerate(references):
            assert dataset.chain(row).sequence == reference.chain.sequence
            np.testing.assert_array_equal(dataset.chain(row).distances, reference.chain.distances)
            np.testing.assert_array_equal(dataset.rdm1(row), reference.rdm1)
            if level.correlated:
                assert (
                    np.abs(dataset.cumulant(row).values - reference.cumulant.values).max() <= COARSE_STEP / 2
                )


def test_a_later_row_may_have_larger_cumulant_elements_than_the_first(tmp_path):
    first = random_reference(np.random.default_rng(0), 2, CCSD, 0)
    layout, unit = first.cumulant.layout, first.cumulant.values / np.abs(first.cumulant.values).max()
    scales = [7.9, -1e4, 1]
    write_dataset(
        tmp_path / "wide.h5", (replace(first, cumulant=BlockSparse(layout, s * unit)) for s in scales)
    )
    with Dataset(tmp_path / "wide.h5") as dataset:
        for row, scale in enumerate(scales):
            np.testing.assert_allclose(dataset.cumulant(row).values, scale * unit, atol=COARSE_STEP, rtol=0)


def test_blocks_read_across_rows_are_those_of_the_dense_cumulants(tmp_path):
    references = [run_reference(chain, CCSD, 2) for chain in sampled(POLYETHYLENE, 2, 3, seed=0)]
    write_dataset(tmp_path / "ccsd.h5", references)
    places, dense = list(product(range(4), repeat=4)), np.array([r.cumulant.dense() for r in references])
    with Dataset(tmp_path / "ccsd.h5") as dataset:
        dataset.verify(recompute_energy=True)
        (part,) = dataset.parts
        for place, block in zip(places, part.cumulant_blocks(places, slice(1, 3)), strict=True):
            expected = dense[1:3, *part.cumulant_layout.slices(place)].reshape(2, -1)
            np.testing.assert_allclose(block, expected, atol=1e-7)


def test_a_stored_cumulant_gives_back_the_energy_and_a_wrong_one_is_caught(tmp_path):
    (chain,) = sampled(POLYETHYLENE, 2, 1, seed=0)
    reference = run_reference(chain, CCSD)
    write_dataset(tmp_path / "right.h5", [reference])
    with Dataset(tmp_path / "right.h5") as dataset:
        dataset.verify()
        assert rdm_energy(chain, CCSD, dataset.rdm1(0), dataset.cumulant(0)) == pytest.approx(
            reference.energy, abs=2e-7
        )
    halved = BlockSparse(reference.cumulant.layout, reference.cumulant.values / 2)
    write_dataset(tmp_path / "wrong.h5", [replace(reference, cumulant=halved)])
    with (
        Dataset(tmp_path / "wrong.h5") as dataset,
        pytest.raises(InputError, match=r"cumulant\[0\]: its trace"),
    ):
        dataset.verify()


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    path = tmp_path_factory.mktemp("original") / "hf.h5"
    write_dataset(path, (run_reference(chain, HF) for chain in sampled(POLYETHYLENE, 2, 2, seed=0)))
    return path


@pytest.fixture
def path(original, tmp_path):
    return shutil.copy(original, tmp_path / "copy.h5")


def put(file, name, value=None, **options):
    del file[name]
    if options:
        file.create_dataset(name, data=value, **options)
    elif value is not None:
        file[name] = value


def test_one_sequence_is_written_as_version_1(original):
    with h5py.File(original) as file:
        assert sorted(file.attrs) == ["family", "format", "level", "program", "version"]
        assert (file.attrs["format"], file.attrs["version"]) == ("polyrdm-dataset", 1)
        assert file["sequence"].asstr()[:].tolist() == ["CH3_L", "CH2_A", "CH2_B", "CH3_R"]
        assert {name: array.shape for name, array in file.items()} == {
            "sequence": (4,),
            "distances": (2, 3),
            "energy": (2,),
            "homo": (2,),
            "lumo": (2,),
            "rdm1_tril": (2, 465),
        }
        with Dataset(original) as dataset:
            np.testing.assert_array_equal(file["rdm1_tril"][1], dataset.rdm1(1)[np.tril_indices(30)])


@pytest.mark.parametrize("dtype", ["<f2", "<f4", ">f8"])
def test_a_minimal_file_from_another_program_is_read_and_merged(path, original, tmp_path, dtype):
    with h5py.File(path, "r+") as file:
        put(file, "rdm1_tril", file["rdm1_tril"][:].astype(dtype))
        put(file, "sequence", file["sequence"][:].astype("S8"))
        del file["homo"], file["lumo"]
        file.attrs.update(level=json.dumps({"method": "HF", "basis": "STO-3G"}), program=np.bytes_("other"))
    merge_datasets(tmp_path / "both.h5", [original, path])
    with Dataset(path) as dataset, Dataset(tmp_path / "both.h5") as both:
        dataset.verify()
        assert both.program.endswith("; other")
        np.testing.assert_array_equal(both.rdm1(3), dataset.rdm1(1))


def test_mixed_levels_are_refused_and_the_target_is_untouched(tmp_path):
    rng, target = np.random.default_rng(0), tmp_path / "dataset.h5"
    target.write_text("before")
    with pytest.raises(InputError, match="level: row 1 has another level"):
        write_dataset(target, [random_reference(rng, 2), random_reference(rng, 2, Level(basis="sto-3g"))])
    with pytest.raises(InputError, match="at least one"):
        write_dataset(target, [])
    assert [path.read_text() for path in tmp_path.iterdir()] == ["before"]


def virtual(file, other):
    layout = h5py.VirtualLayout((2,), float)
    layout[:] = h5py.VirtualSource(other, "energy", (2,))
    del file["energy"]
    file.create_virtual_dataset("energy", layout)


HEADER_FAULTS = {
    "external link": (lambda f, other: put(f, "energy", h5py.ExternalLink(other, "energy")), "is a link"),
    "soft link": (lambda f, _: put(f, "energy", h5py.SoftLink("/homo")), "is a link"),
    "external storage": (
        lambda f, other: put(f, "energy", shape=2, dtype="f8", external=[(other, 0, 16)]),
        "another file",
    ),
    "virtual dataset": (virtual, "another file"),
    "plug-in": (
        lambda f, _: put(f, "energy", shape=2, dtype="f8", compression=32001, allow_unknown_filter=True),
        "plug-in",
    ),
    "huge shape": (
        lambda f, _: put(f, "distances", shape=(2**40, 3), dtype="f8", chunks=True),
        "distances: its shape",
    ),
    "huge chunk": (
        lambda f, _: put(f, "energy", shape=2, dtype="f8", maxshape=(None,), chunks=2**28),
        "too large",
    ),
    "unwritten": (
        lambda f, _: put(f, "rdm1_tril", shape=(2, 465), dtype="f4", chunks=True),
        "more than the file holds",
    ),
    "missing array": (lambda f, _: put(f, "energy"), "energy: the file lacks"),
    "text for numbers": (lambda f, _: put(f, "energy", ["a", "b"]), "energy: .* floating-point"),
    "other basis": (lambda f, _: f.attrs.update(level='{"method": "hf"}'), "rdm1_tril: its shape"),
    "unknown basis": (lambda f, _: f.attrs.update(level='{"basis": "x"}'), "level.basis: "),
    "family not JSON": (lambda f, _: f.attrs.update(family="{"), "family: "),
    "other format": (lambda f, _: f.attrs.update(format="other"), "format attribute"),
    "later version": (lambda f, _: f.attrs.update(version=4), "version: "),
    "no parts": (lambda f, _: f.attrs.update(version=2), "parts: "),
    "NaN energy": (lambda f, _: put(f, "energy", [0, np.nan]), r"energy\[1\]"),
    "negative distance": (lambda f, _: put(f, "distances", -f["distances"][:]), r"distances.*\[0\]\[0\]"),
    "uncapped": (lambda f, _: put(f, "sequence", ["CH2_A", "CH2_B"] * 2), "not capped"),
}


@pytest.mark.parametrize("fault", HEADER_FAULTS)
def test_a_faulty_header_is_refused_on_opening(path, original, fault):
    spoil, message = HEADER_FAULTS[fault]
    with h5py.File(path, "r+") as file:
        spoil(file, str(original))
    with pytest.raises(InputError, match=message):
        Dataset(path)


def swap_p_functions(file):
    square = np.zeros((2, 30, 30))
    square[:, *np.tril_indices(30)] = file["rdm1_tril"]
    square += np.tril(square, -1).mT
    order = np.r_[0, 1, 3, 4, 2, 5:30]
    put(file, "rdm1_tril", square[:, order][:, :, order][:, *np.tril_indices(30)])


ROW_FAULTS = {
    "bohr": (lambda f: put(f, "distances", f["distances"][:] / 0.529), "ångström"),
    "one spin": (lambda f: put(f, "rdm1_tril", f["rdm1_tril"][:] / 2), r"Tr\(DS\) is 17.0"),
    "orbital order": (swap_p_functions, "orbital order"),
    "rows out of step": (lambda f: put(f, "distances", f["distances"][:][::-1]), r"rdm1_tril\[0\]"),
    "NaN": (lambda f: f["rdm1_tril"].__setitem__((1, 7), np.nan), r"rdm1_tril\[1\]: .* not finite"),
    "other method": (lambda f: f.attrs.update(level='{"basis": "sto-3g", "grid_level": 0}'), "^level: "),
}


@pytest.mark.parametrize("fault", ROW_FAULTS)
def test_a_row_that_does_not_fit_its_geometry_or_level_is_caught(path, fault):
    spoil, message = ROW_FAULTS[fault]
    with h5py.File(path, "r+") as file:
        spoil(file)
    with Dataset(path) as dataset, pytest.raises(InputError, match=message):
        dataset.verify()


@pytest.fixture(scope="module")
def two_levels():
    """The same 14 conformations at B3LYP and at HF."""
    levels = Level(basis="sto-3g", grid_level=1), HF
    return [
        [run_reference(chain, level) for chain in sampled(POLYETHYLENE, 2, 14, seed=0)] for level in levels
    ]


@pytest.mark.parametrize("large", [False, True], ids=["recomputed", "too large to recompute"])
@pytest.mark.parametrize("rows", [[], [0], [9], [13], range(0, 14, 2), range(14)], ids=str)
@pytest.mark.parametrize("fault", ["eV", "rydberg", "HF", "HF's matrix"])
def test_a_wrong_unit_or_level_is_refused_whichever_rows_hold_it(
    two_levels, tmp_path, monkeypatch, fault, rows, large
):
    monkeypatch.setattr(checks, "_SPARE_SECONDS", 0)
    monkeypatch.setattr(checks, "AFFORDABLE", Cost() if large else checks.AFFORDABLE)
    references = list(two_levels[0])
    for row in rows:
        right, other = references[row], two_levels[1][row]
        changes = {
            "eV": {"energy": 27.2114 * right.energy},
            "rydberg": {"energy": 2 * right.energy},
            "HF": {"energy": other.energy, "rdm1": other.rdm1},
            "HF's matrix": {"rdm1": other.rdm1},
        }
        references[row] = replace(right, **changes[fault])
    write_dataset(tmp_path / "rows.h5", references)
    with Dataset(tmp_path / "rows.h5") as dataset:
        if not rows:
            return dataset.verify()
        with pytest.raises(InputError, match=r"hartree|level") as caught:
            dataset.verify()
    assert int(re.search(r"(row |\[)(\d+)", str(caught.value))[2]) in rows
    return None


def test_a_stored_geometry_opens_but_is_not_imported(path):
    with h5py.File(path, "r+") as file:
        file["distances"][1] = 0.128
    with Dataset(path) as dataset:
        assert dataset.chain(1).distances.tolist() == [0.128] * 3
        with pytest.raises(InputError, match=r"distances\[1\].*overlap.*nanometres"):
            dataset.verify()


@pytest.mark.parametrize("damage", ["cut short", "not HDF5", "energy", "rdm1_tril"])
def test_a_damaged_file_is_reported_as_such(path, damage):
    data = bytearray(path.read_bytes())
    if damage in ("energy", "rdm1_tril"):
        with h5py.File(path) as file:
            data[file[damage].id.get_chunk_info(0).byte_offset + 10] ^= 0xFF
    path.write_bytes({"cut short": data[:-100], "not HDF5": b"a,b\n"}.get(damage, data))
    with pytest.raises(InputError, match="damaged"), Dataset(path) as dataset:
        dataset.verify()
