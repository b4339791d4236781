"""Over HTTP, from submission to the matrix in hand."""

import os
import secrets
from functools import partial

import h5py
import numpy as np
import psutil

from benchmarks.report import row
from benchmarks.speed.timing import duration, fresh, median, peak_memory, ratio, seconds, times
from tests.service.servers import until


def submitted(service, chain, **options):
    body = {"model": "polyethylene", "monomers": len(chain) // 2, "distances": chain.distances.tolist()}
    return service.run("/v1/predictions", **body, **options)


def matrix(service, chain):
    return service.matrix(submitted(service, chain))


def download(service, chain):
    with service.http.stream("GET", f"/v1/jobs/{submitted(service, chain)['id']}/rdm1?format=h5") as response:
        return sum(map(len, response.raise_for_status().iter_raw()))


def latency(service, stack, pyscf):
    idle = times(partial(matrix, service), fresh(9, 301))
    typical = float(np.median(idle))
    row(
        f"PE-9 over HTTP, {stack}, median",
        "PySCF",
        duration(pyscf),
        duration(typical),
        ratio(pyscf / typical),
    )

    cores = len(os.sched_getaffinity(0))
    body = {"family": "polyethylene", "monomers": 9, "count": 8 * cores}
    load = service.submit("/v1/datasets", name=f"load-{secrets.token_hex(4)}", **body)
    until(lambda: len(service.get(f"/v1/jobs/{load}/rows", status="running")["items"]) == cores)
    until(lambda: psutil.cpu_percent(interval=3) > 95)
    busy = float(np.quantile(times(partial(matrix, service), fresh(9, 301)), 0.95))
    assert service.get(f"/v1/jobs/{load}")["status"] == "running", "the load ended too early"
    service.http.post(f"/v1/jobs/{load}/cancel").raise_for_status()
    work = f"The same, 95th percentile, while references fill {cores} cores"
    row(work, "its idle median", duration(typical), duration(busy), f"{ratio(busy / typical)} as long")


def scaling(service, pyscf):
    with peak_memory(service) as small:
        short = median(partial(download, service), fresh(100, 8))
    with peak_memory(service) as large:
        long = median(partial(download, service), fresh(1000, 4))
    row(
        "PE-1000 over HTTP, purified",
        "PE-100",
        duration(short),
        duration(long),
        f"{ratio(long / short)} as long",
    )
    memories = (f"{peak[0] / 1e9:.2f} GB" for peak in (small, large))
    row("The same, memory of all processes", "PE-100", *memories, f"{ratio(large[0] / small[0])} as much")
    row("The same", "PySCF on PE-9", duration(pyscf), duration(long), ratio(pyscf / long))
    with peak_memory(service) as largest:
        longest = seconds(download, service, *fresh(10_000, 1))
    row(
        "PE-10000, purified and downloaded as `h5`",
        None,
        None,
        duration(longest),
        f"{largest[0] / 1e9:.2f} GB at most",
    )


def energy(service, pyscf):
    ours = median(lambda chain: submitted(service, chain, properties=["energy"]), fresh(9, 3))
    row("`energy` of PE-9 over HTTP", "PySCF's SCF", duration(pyscf), duration(ours), ratio(pyscf / ours))


def dataset(service, chains, level, plain):
    """`plain` runs one chain in PySCF and returns its energy first."""
    expected, name = [], f"speed-{secrets.token_hex(4)}"
    theirs = seconds(lambda: expected.extend(plain(chain)[0] for chain in chains))
    monomers, conformations = len(chains[0]) // 2, [chain.distances.tolist() for chain in chains]
    body = {"family": "polyethylene", "monomers": monomers, "conformations": conformations, "level": level}
    ours = seconds(partial(service.run, "/v1/datasets", name=name, **body))
    with h5py.File(service.download(f"/v1/datasets/{name}/export")) as file:
        difference = np.abs(file["energy"][:] - expected).max()
    work = f"A dataset of {len(chains)} PE-{monomers}, {level['method']}/{level['basis']}"
    row(
        work,
        f"a PySCF loop (energies within {difference:.0e} Eh)",
        duration(theirs),
        duration(ours),
        ratio(theirs / ours),
    )
