"""Band edges and fitted charges of the shipped flexible model, against PySCF's.

python -m benchmarks.flexible.spectra FOLDER/flexible/test.h5
"""

import sys
from dataclasses import replace

import h5py
import numpy as np
from pyscf import lib
from pyscf.data.nist import HARTREE2EV

import polyrdm
from benchmarks.report import header, row
from polyrdm.properties import compute_properties
from polyrdm.sparse import BlockSparse, Layout


def score(name, group):
    structure = polyrdm.Structure(list(group["elements"].asstr()), group["positions"][:])
    result = polyrdm.predict("flexible", structure=structure, properties=["spectrum", "esp_charges"])
    found, levels, filled = result.summary["spectrum"], group["levels"][:], result.summary["n_electrons"] // 2
    exact = levels if len(levels) == 2 else levels[filled - 1 : filled + 1]
    errors = np.array([found["homo"] - exact[0], found["lumo"] - exact[1], found["edge_rmse"]]) * HARTREE2EV
    rdm1 = BlockSparse.from_dense(
        lib.unpack_tril(group["rdm1_tril"][:].astype(float)), Layout.band(result.rdm1.layout.sizes, 2, None)
    )
    charges = compute_properties(replace(result, rdm1=rdm1), ["esp_charges"])["esp_charges"]
    misfit = np.std(np.subtract(charges, result.summary["esp_charges"]))
    row(f"`{name}`", *(f"{error:.3f}" for error in errors), f"{misfit:.4f}")


if __name__ == "__main__":
    header("Molecule", "HOMO's error, eV", "LUMO's", "`edge_rmse`", "`esp_charges`, RMS error")
    with h5py.File(sys.argv[1]) as file:
        for name, group in file.items():
            score(name, group)
