"""The flexible model over HTTP, from the file to the matrix in hand."""

import secrets
import subprocess
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import polyrdm
from benchmarks.flexible.alkanes import coil, crystal
from benchmarks.reference_speed import plain_dft
from benchmarks.speed.peers import ergo, xtb
from benchmarks.speed.timing import longer, median, peak_memory, quicker, seconds
from polyrdm.xyz import write_xyz
from tests.service.harness import POLYRDM, checked


def drawn(carbons, count=1):
    return [coil(carbons, secrets.randbits(32)) for _ in range(count)]


def texts(structures):
    return list(map(write_xyz, structures))


def fetch(service, wanted, text, format="xyz"):
    upload = checked(service.http.post("/v1/structures", params={"format": format}, content=text)).json()
    job = service.run("/v1/predictions", model="flexible", structure=upload["id"])
    with service.http.stream("GET", f"/v1/jobs/{job['id']}/rdm1?format={wanted}") as response:
        return sum(map(len, response.raise_for_status().iter_raw()))


def against_pyscf(service, folder):
    """Returns PySCF's time."""
    pyscf, one = seconds(plain_dft, *drawn(20)), median(partial(fetch, service, "npy"), texts(drawn(20, 31)))
    quicker("Coiled C20H42", "PySCF", pyscf, one)
    quicker("The same", "GFN2-xTB", median(xtb, drawn(20, 6)), one)
    file = (folder / "polyethylene.pdb").read_text()
    long = median(partial(fetch, service, "npz", format="pdb"), [file] * 4)
    quicker("`polyethylene.pdb`, 1,202 atoms, as `npz`", "PySCF on C20H42", pyscf, long)
    quicker(
        "The same", "GFN2-xTB", seconds(xtb, polyrdm.read_structures(folder / "polyethylene.pdb")[0]), long
    )
    frame = seconds(fetch, service, "h5", "".join(texts(drawn(20, 100)))) / 100
    quicker("100 frames of C20H42, a frame", "one alone", one, frame)
    return pyscf


def against_ergo(service, carbons):
    (structure,), ended = drawn(carbons), []
    theirs = seconds(lambda: ended.append(ergo(structure)))
    ours = median(partial(fetch, service, "npy"), texts([structure]) * 6)
    quicker(f"Coiled {structure.name}", "Ergo" if ended[0] else "Ergo, stopped unfinished", theirs, ours)


def coils(service):
    short = median(partial(fetch, service, "npz"), texts(drawn(400, 6)))
    _larger(service, "npz", "A coil", *drawn(4000), "1,202 atoms", short)


def solids(service, pyscf):
    small, large = (crystal(atoms, secrets.randbits(32)) for atoms in (3000, 12_000))
    theirs = seconds(fetch, service, "h5", write_xyz(small))
    ours = _larger(service, "h5", "A crystal", large, f"{len(small.numbers):,} atoms", theirs)
    if pyscf:
        longer("The same", "PySCF on C20H42", pyscf, ours)


def by_command(folder):
    path = folder / "gly30.xyz"
    with TemporaryDirectory() as name:
        out = Path(name) / "gly30.npz"
        command = [POLYRDM, "predict", "flexible", "--structure", path, "-o", out]
        ours = median(lambda _: subprocess.run(command, capture_output=True, check=True), range(4))
        call = median(lambda _: polyrdm.predict("flexible", structure=path).save(out), range(4))
    longer("`gly30.xyz` by the command, with no service", "the call in process", call, ours)


def _larger(service, wanted, noun, structure, against, theirs):
    text = write_xyz(structure)
    with peak_memory(service) as peak:
        ours = seconds(fetch, service, wanted, text)
    work = f"{noun} of {len(structure.numbers):,} atoms, as `{wanted}`"
    longer(work, against, theirs, ours, f"; {peak[0] / 1e9:.1f} GB")
    return ours
