"""Over HTTP, from submission to the matrix in hand."""

import os
import secrets
from functools import partial

import h5py
import numpy as np
import psutil

import polyrdm
from benchmarks.report import row
from benchmarks.speed.timing import (
    duration,
    fresh,
    longer,
    median,
    peak_memory,
    quicker,
    ratio,
    seconds,
    times,
)
from polyrdm.reference.energy import fock_matrix
from polyrdm.reference.mean_field import pyscf_solver
from tests.service.servers import until


def submitted(service, chain, **options):
    body = {"model": "polyethylene", "monomers": len(chain) // 2, "distances": chain.distances.tolist()}
    return service.run("/v1/predictions", **body, **options)


def matrix(service, chain):
    return service.matrix(submitted(service, chain))


def download(service, chain, format="h5"):
    path = f"/v1/jobs/{submitted(service, chain)['id']}/rdm1"
    with service.http.stream("GET", path, params={"format": format}) as response:
        return sum(map(len, response.raise_for_status().iter_raw()))


def latency(service, stack, pyscf):
    idle = times(partial(matrix, service), fresh(9, 301))
    typical = float(np.median(idle))
    quicker(f"PE-9 over HTTP, {stack}, median", "PySCF", pyscf, typical)

    cores = len(os.sched_getaffinity(0))
    body = {"family": "polyethylene", "monomers": 9, "count": 8 * cores}
    load = service.submit("/v1/datasets", name=f"load-{secrets.token_hex(4)}", **body)
    until(lambda: len(service.get(f"/v1/jobs/{load}/rows", status="running")["items"]) == cores)
    until(lambda: psutil.cpu_percent(interval=3) > 95)
    busy = float(np.quantile(times(partial(matrix, service), fresh(9, 301)), 0.95))
    assert service.get(f"/v1/jobs/{load}")["status"] == "running", "the load ended too early"
    service.http.post(f"/v1/jobs/{load}/cancel").raise_for_status()
    work = f"The same, 95th percentile, while references fill {cores} cores"
    longer(work, "its idle median", typical, busy)


def scaling(service, pyscf):
    with peak_memory(service) as small:
        short = median(partial(download, service), fresh(100, 8))
    with peak_memory(service) as large:
        long = median(partial(download, service), fresh(1000, 4))
    longer("PE-1000 over HTTP, purified, as `h5`", "PE-100", short, long)
    memories = (f"{peak[0] / 1e9:.2f} GB" for peak in (small, large))
    row("The same, memory of all processes", "PE-100", *memories, f"{ratio(large[0] / small[0])} as much")
    quicker("The same", "PySCF on PE-9", pyscf, long)
    sparse = [
        median(partial(download, service, format="npz"), fresh(*size)) for size in ((100, 8), (1000, 4))
    ]
    longer("PE-1000 as `npz`", "PE-100", *sparse)
    longer("The same", "as `h5`", long, sparse[1])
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
    quicker("`energy` of PE-9 over HTTP", "PySCF's SCF", pyscf, ours)


def gradient(service):
    """PySCF is given the orbitals and their energies."""
    *_, chain = chains = fresh(7, 2)
    ours = median(lambda chain: submitted(service, chain, properties=["gradient"]), chains)
    result = polyrdm.predict("polyethylene", monomers=7, distances=chain.distances)
    solver = pyscf_solver(result.molecule(), result.level)
    solver.mo_energy, solver.mo_coeff = solver.eig(
        fock_matrix(chain, result.level, result.rdm1.dense()), solver.get_ovlp()
    )
    solver.mo_occ = solver.get_occ()
    derivative = solver.Gradients().set(grid_response=True)
    quicker("`gradient` of PE-7 over HTTP", "PySCF's gradient alone", seconds(derivative.kernel), ours)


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
