"""The peers of the reference calculations: what a script in plain PySCF would do.

PySCF keeps its default tolerances, which are looser than ours, and gets enough memory to stay off the disk.
Each function returns the energy in hartree and D [m, m].
"""

import numpy as np
from pyscf import cc, dft, gto, scf

from polyrdm.chain import Chain
from polyrdm.types import Floats


def plain_dft(chain: Chain) -> tuple[float, Floats]:
    solver = dft.RKS(_molecule(chain, "6-31g*"), "b3lypg").density_fit().run()
    return solver.e_tot, np.asarray(solver.make_rdm1())


def plain_ccsd(chain: Chain, basis: str) -> tuple[float, Floats]:
    """The 2-RDM is built too, but neither kept nor turned into a cumulant."""
    solver = cc.CCSD(scf.RHF(_molecule(chain, basis)).run())
    integrals = solver.ao2mo()
    solver.kernel(eris=integrals)
    solver.solve_lambda(eris=integrals)
    solver.make_rdm2(ao_repr=True)
    return solver.e_tot, solver.make_rdm1(ao_repr=True)


def _molecule(chain: Chain, basis: str) -> gto.Mole:
    atoms = list(zip(chain.elements, chain.positions, strict=True))
    return gto.M(atom=atoms, basis=basis, max_memory=8000, verbose=0)
