"""The flexible model over HTTP, from the file to the matrix in hand."""

import secrets
from functools import partial

from benchmarks.flexible.alkanes import coil, crystal
from benchmarks.reference_speed import plain_dft
from benchmarks.report import row
from benchmarks.speed.timing import duration, median, peak_memory, ratio, seconds
from polyrdm.xyz import write_xyz
from tests.service.harness import checked


def drawn(carbons, count=1):
    return [coil(carbons, secrets.randbits(32)) for _ in range(count)]


def fetch(service, format, *frames):
    text = "".join(map(write_xyz, frames))
    upload = checked(service.http.post("/v1/structures?format=xyz", content=text)).json()
    job = service.run("/v1/predictions", model="flexible", structure=upload["id"])
    with service.http.stream("GET", f"/v1/jobs/{job['id']}/rdm1?format={format}") as response:
        return sum(map(len, response.raise_for_status().iter_raw()))


def coils(service):
    pyscf, one = seconds(plain_dft, *drawn(20)), median(partial(fetch, service, "npy"), drawn(20, 21))
    row("Coiled C20H42", "PySCF", duration(pyscf), duration(one), ratio(pyscf / one))
    short = median(partial(fetch, service, "npz"), drawn(400, 4))
    row(
        "A coil of 1,202 atoms, as `npz`",
        "PySCF on C20H42",
        duration(pyscf),
        duration(short),
        ratio(pyscf / short),
    )
    frame = seconds(fetch, service, "h5", *drawn(20, 100)) / 100
    row("100 frames of C20H42, a frame", "one alone", duration(one), duration(frame), ratio(one / frame))
    _larger(service, "A coil of 12,002 atoms, as `npz`", "1,202 atoms", short, "npz", *drawn(4000))


def solids(service):
    small, large = (crystal(atoms, secrets.randbits(32)) for atoms in (3000, 12_000))
    theirs = seconds(fetch, service, "h5", small)
    _larger(
        service,
        f"A crystal of {len(large.numbers):,} atoms",
        f"{len(small.numbers):,} atoms",
        theirs,
        "h5",
        large,
    )


def _larger(service, work, against, theirs, format, structure):
    with peak_memory(service) as peak:
        ours = seconds(fetch, service, format, structure)
    row(
        work,
        against,
        duration(theirs),
        duration(ours),
        f"{ratio(ours / theirs)} as long; {peak[0] / 1e9:.1f} GB in all",
    )
