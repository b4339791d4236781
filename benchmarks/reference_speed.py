"""Time reference calculations and energies against plain PySCF, on geometries drawn afresh.

    python benchmarks/reference_speed.py [dft] [ccsd] [ccsd-large] [energy]

Both sides get one thread and are timed in CPU seconds. PySCF keeps its default tolerances, which are
the looser ones, and is given enough memory to stay off the disk.
"""

import argparse
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

import numpy as np
from pyscf import cc, dft, gto, scf
from threadpoolctl import threadpool_limits

from polyrdm.chain import Chain
from polyrdm.dataset import Dataset, write_dataset
from polyrdm.family import builtin_families
from polyrdm.level import Level
from polyrdm.reference import run_reference
from polyrdm.reference.energy import rdm_energy
from polyrdm.types import Floats

Value = TypeVar("Value")
Guess = Callable[[Chain], Floats]
"""A chain's D, such as a model predicts it."""


@dataclass(frozen=True)
class Comparison:
    """CPU seconds of each side, and the largest difference between their energies in hartree."""

    work: str
    pyscf_seconds: float
    seconds: float
    energy_difference: float

    @property
    def speedup(self) -> float:
        return self.pyscf_seconds / self.seconds

    def __str__(self) -> str:
        cells = f"{self.pyscf_seconds:.1f} s | {self.seconds:.1f} s | {self.speedup:.1f}x"
        return f"| {self.work} | {cells} | {self.energy_difference:.0e} |"


def dft_dataset(monomers: int = 2, rows: int = 20, guess: Guess | None = None) -> Comparison:
    return _dataset(monomers, rows, Level(), _plain_dft, guess)


def ccsd_dataset(monomers: int = 3, rows: int = 20, basis: str = "sto-3g") -> Comparison:
    return _dataset(
        monomers, rows, Level(method="ccsd", basis=basis), partial(_plain_ccsd, basis=basis), None
    )


def energy(monomers: int = 9, guess: Guess | None = None) -> Comparison:
    """The energy of a given D against the whole SCF. Without `guess`, D is PySCF's."""
    (chain,) = _conformations(monomers, 1)
    pyscf_seconds, (expected, rdm1) = _timed(lambda: _plain_dft(chain))
    seconds, found = _timed(lambda: rdm_energy(chain, Level(), guess(chain) if guess else rdm1))
    return Comparison(
        f"Energy of PE-{monomers}, against its SCF", pyscf_seconds, seconds, abs(found - expected)
    )


def _dataset(
    monomers: int,
    rows: int,
    level: Level,
    plain: Callable[[Chain], tuple[float, Floats]],
    guess: Guess | None,
) -> Comparison:
    """Our side also compresses and writes its file; PySCF's results are thrown away."""
    chains = _conformations(monomers, rows)
    pyscf_seconds, expected = _timed(lambda: [plain(chain)[0] for chain in chains])
    references = (run_reference(chain, level, guess=guess(chain) if guess else None) for chain in chains)
    with TemporaryDirectory() as folder:
        path = Path(folder, "dataset.h5")
        seconds, _ = _timed(lambda: write_dataset(path, references))
        with Dataset(path) as dataset:
            difference = np.abs(dataset.energies - expected).max()
    return Comparison(f"{rows} x PE-{monomers}, {level}", pyscf_seconds, seconds, float(difference))


def _plain_dft(chain: Chain) -> tuple[float, Floats]:
    solver = dft.RKS(_plain_molecule(chain, "6-31g*"), "b3lypg").density_fit().run()
    return solver.e_tot, np.asarray(solver.make_rdm1())


def _plain_ccsd(chain: Chain, basis: str) -> tuple[float, Floats]:
    solver = cc.CCSD(scf.RHF(_plain_molecule(chain, basis)).run())
    integrals = solver.ao2mo()
    solver.kernel(eris=integrals)
    solver.solve_lambda(eris=integrals)
    solver.make_rdm2(ao_repr=True)
    return solver.e_tot, solver.make_rdm1(ao_repr=True)


def _plain_molecule(chain: Chain, basis: str) -> gto.Mole:
    atoms = list(zip(chain.elements, chain.coordinates, strict=True))
    return gto.M(atom=atoms, basis=basis, max_memory=8000, verbose=0)


def _conformations(monomers: int, count: int) -> list[Chain]:
    chain = Chain.build(builtin_families()["polyethylene"], monomers)
    return [chain.at(distances) for distances in chain.sample(count, secrets.randbits(32))]


def _timed(work: Callable[[], Value]) -> tuple[float, Value]:
    with threadpool_limits(1):
        start = time.process_time()
        value = work()
        return time.process_time() - start, value


CASES: dict[str, Callable[[], Comparison]] = {
    "dft": dft_dataset,
    "ccsd": ccsd_dataset,
    "ccsd-large": partial(ccsd_dataset, 3, 1, "6-31g*"),
    "energy": energy,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", help="all by default")
    names = parser.parse_args().cases or list(CASES)
    if unknown := set(names) - set(CASES):
        parser.error(f"there is no case {min(unknown)}")
    print("| Work | PySCF | polyrdm | Speed-up | Energy difference, Eh |\n|---|---|---|---|---|")
    for name in names:
        print(CASES[name](), flush=True)


if __name__ == "__main__":
    main()
