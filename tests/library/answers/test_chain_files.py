import io

import ase.io
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from polyrdm.chain import Chain
from polyrdm.conformation_table import read_conformations
from polyrdm.errors import InputError
from polyrdm.xyz import read_xyz, write_xyz
from tests.library.polymers import FAULTS, sampled


@pytest.fixture
def known(families):
    return list(families.values())


def strained(family, monomers, seed=0):
    return sampled(family, monomers, 1, seed)[0]


def through_ase(chain):
    return ase.io.read(io.StringIO(write_xyz(chain)), format="extxyz")


def as_text(atoms, format="xyz", **options):
    ase.io.write(stream := io.StringIO(), atoms, format=format, **options)
    return stream.getvalue()


@pytest.mark.parametrize(
    ("name", "monomers"), [("polyethylene", 5), ("polyamide", 2), ("polyproline2", 6), ("fluoride", 3)]
)
@pytest.mark.parametrize("options", [{"format": "extxyz"}, {"fmt": "%.3f"}])
def test_a_chain_survives_a_trip_through_ase(families, known, name, monomers, options):
    chain = strained(families[name], monomers)
    atoms = through_ase(chain)
    assert atoms.positions == pytest.approx(chain.coordinates, abs=1e-8)
    assert atoms.numbers.sum() == sum(chain.family.electrons[block] for block in chain.sequence)
    atoms.translate((1.5, -2, 7))
    (found,) = read_xyz(as_text(atoms, **options), known)
    assert (found.family, found.sequence) == (chain.family, chain.sequence)
    assert found.distances == pytest.approx(chain.distances, abs=1e-3 if "fmt" in options else 1e-7)


def test_frames_become_conformations_of_one_sequence(families, known):
    chains = [strained(families["polyethylene"], monomers, seed) for seed, monomers in enumerate((3, 3, 4))]
    found = read_xyz(as_text([through_ase(chain) for chain in chains[:2]]), known)
    assert found[1].distances == pytest.approx(chains[1].distances, abs=1e-7)
    with pytest.raises(InputError, match="line 47: this frame is another sequence"):
        read_xyz("".join(map(write_xyz, chains)), known)


@pytest.mark.parametrize("name", ["polyethylene", "polyamide", "polyproline2"])
@pytest.mark.parametrize("shift", [(0.05, 0, 0), (0, 0, 0.05)])
def test_whichever_atom_is_moved_is_named(families, known, name, shift):
    chain = strained(families[name], 3)
    sizes = np.repeat(*[[len(chain.family.blocks[block]) for block in chain.sequence]] * 2)
    # Along z, either atom of a two-atom block could be the one that moved.
    for atom in np.flatnonzero((sizes > 2) | (shift[2] == 0)):
        atoms = through_ase(chain)
        atoms.positions[atom] += shift
        with pytest.raises(InputError, match=f"line {atom + 3}: atom {atom + 1} .* does not fit: {name}"):
            read_xyz(as_text(atoms), known)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda lines: [], "it is empty"),
        (lambda lines: lines[1:], "line 1: a frame should begin"),
        (lambda lines: lines[:-1], "announces 14 atoms, but 13 follow"),
        (lambda lines: ["13", *lines[1:-1]], "atom 13 .* ends with it, inside polyethylene's CH3_R"),
        (lambda lines: ["10", *lines[1:-4]], "not capped"),
        (lambda lines: ["15", *lines[1:], "H 0 0 9"], "atom 15 .* has ended with CH3_R"),
        (
            lambda lines: [*lines[:6], "N" + lines[6][1:], *lines[7:]],
            r"atom 5 \(N\) does not fit: .* has C at",
        ),
        (lambda lines: [*lines[:6], "C 0 nan 1", *lines[7:]], "line 7: give an element"),
        (lambda lines: [*lines[:6], "C 0,4 0,0 1,3", *lines[7:]], "decimal points"),
    ],
)
def test_a_faulty_xyz_is_refused_at_its_line(families, known, edit, message):
    lines = write_xyz(strained(families["polyethylene"], 2)).splitlines()
    with pytest.raises(InputError, match=message):
        read_xyz("\n".join(edit(lines)), known)


@pytest.mark.parametrize(
    "text",
    [
        "1.25,1.3,1.2\n1.28,1.31,1.4",
        "d0,d1,d2\r\n1.25,1.3,1.2\r\n1.28,1.31,1.4\r\n",
        "d2,energy,d0,d1\n1.2,-158.4,1.25,1.3\n1.4,-158.3,1.28,1.31\n",
        ",0,1,2\n0,1.25,1.3,1.2\n1,1.28,1.31,1.4\n",
        "Butane, 2027\n\nname;d1 (Å);d2 (Å);d3 (Å)\nshort;1,25;1,3;1,2\n;;;\nlong;1,28;1,31;1,4;\n",
        "# made by savetxt\n1.25e+00\t1.3e+00\t1.2e+00\n1.28e+00\t1.31e+00\t1.4e+00\n",
        '"1,25", "1,3", "1,2"\n"1,28", "1,31", "1,4"\n',
    ],
)
def test_tables_are_read_as_people_save_them(families, text):
    rows = read_conformations(text, Chain.build(families["polyethylene"], 2))
    assert rows.tolist() == [[1.25, 1.3, 1.2], [1.28, 1.31, 1.4]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("d0,d1,d2\n", "no row of numbers"),
        ("1.25,1.3,1.2,1.3\n", "line 1: 4 blocks need 3 distances, not 4"),
        ("1.25,1.3,1.2\n1.28,,1.4\n", "line 2, distance 2: '' is not a number"),
        ("1.25,oops,oops\n1.28,1.31,1.4\n", "line 1, distance 2"),
        ("a,b,c\n1.25,1.3,1.2\n\n1.28,1.3,-1.4\n", "line 4, distance 3: -1.4 Å between CH2_B and CH3_R"),
        ("d0 (bohr),d1 (bohr),d2 (bohr)\n2.4,2.4,2.4\n", "says bohr"),
        ("d0,d1,d2\n1,25,1,3,1,2\n", "more cells than the header"),
        ("1.25,1.3,1.2\n#REF!,1.3,1.2\n", "line 2, distance 1: '#REF!'"),
        ("a,1.25,1.3,1.2\nTotal,1.25,1.3,1.2\n", "not a conformation"),
        ("nan,nan,nan\n1.25,1.3,1.2\n", "line 1, distance 1: 'nan'"),
        ("missing,missing,missing\n1.25,1.3,1.2\n", "line 1, distance 1: 'missing'"),
        ("1,1.25,1.3\n2,1.25,1.3\n", "first column numbers the rows"),
        ("1,25,1,3\n", "need 3 distances, not 4"),
        ("d0,d1,d3\n1.25,1.3,1.2\n", "number them from 0 or 1"),
        ("d0,d1,d2\nnm,nm,nm\n1.25,1.3,1.2\n", "line 2: it says nm"),
        ("# distances in bohr\n1.25 1.3 1.2\n", "says bohr"),
        ("1.28,1.28,1.28\n0.128,0.128,0.128\n", "line 2, distance .*overlap.*nanometres"),
    ],
)
def test_a_faulty_table_is_refused_at_its_line(families, text, message):
    with pytest.raises(InputError, match=message):
        read_conformations(text, Chain.build(families["polyethylene"], 2))


IN_ORDER = [[1.22, 1.23, 1.24, 1.25, 1.26, 1.27, 1.28, 1.29, 1.30, 1.31, 1.32, 1.33, 1.34]]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("control.csv", IN_ORDER),
        ("units-row.csv", IN_ORDER),
        ("hash-header.csv", IN_ORDER),
        ("savetxt.txt", [[1.28] * 13]),
        ("first-row-na.csv", "line 2, distance 1: '#N/A' is not a number"),
        ("first-row-units.csv", "line 2, distance 1: '1.30 Å' is not a number"),
        ("hash-names.csv", "line 2: it may be a row or a comment"),
        ("missing-column.csv", "line 1: it numbers 12 distances, from 0 to 11, but 14 blocks need 13"),
    ],
)
def test_a_table_is_read_right_or_refused_with_the_cause(families, name, expected):
    arguments = (FAULTS / name).read_text(), Chain.build(families["polyethylene"], 7)
    if isinstance(expected, str):
        with pytest.raises(InputError, match=expected):
            read_conformations(*arguments)
    else:
        assert read_conformations(*arguments).tolist() == expected


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(
    order=st.permutations(range(3)),
    rows=st.integers(1, 3),
    delimiter=st.sampled_from([" ", ",", "\t", ";", ", "]),
    heading=st.sampled_from([None, " ", ",", "\t"]),
    title=st.sampled_from(["", "Butane\n", "run 1 of 2, at 300 K\n"]),
    fmt=st.sampled_from(["%.18e", "%.6f", "%12.6f"]),
)
def test_whatever_savetxt_writes_is_read(families, order, rows, delimiter, heading, title, fmt):
    chain = Chain.build(families["polyethylene"], 2)
    distances, order = chain.sample(rows, seed=rows).round(6), order if heading else range(3)
    header = title + (heading or "").join(f"d{column}" for column in order if heading)
    np.savetxt(text := io.StringIO(), distances[:, order], fmt, delimiter, header=header, footer="end")
    np.testing.assert_array_equal(read_conformations(text.getvalue(), chain), distances)
