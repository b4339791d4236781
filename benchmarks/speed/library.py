"""In process: against QMLearn, and against the bare arithmetic."""

import warnings

import numpy as np
from ase import Atoms
from qmlearn.drivers.mol import QMMol
from qmlearn.model import QMModel
from scipy.linalg import LinAlgWarning
from sklearn.kernel_ridge import KernelRidge

from benchmarks.report import cell
from benchmarks.speed.timing import fresh, longer, median, quicker
from polyrdm.axial.environments import Typing
from polyrdm.dataset import Dataset
from polyrdm.models import shipped_model
from polyrdm.prediction import predict, raw_rdm1s
from polyrdm.training import train

RIDGES = [10.0**power for power in range(-8, 0)]


def peer_molecule(chain):
    """With no reference molecule, QMLearn is spared aligning the chain."""
    return QMMol(Atoms(chain.elements, chain.coordinates), basis="6-31g*", xc="b3lyp")


def best_ridge(potentials, matrices, held_out=50):
    """Scored on a sample of the elements, which is quicker and picks the same."""
    kernel, targets = potentials @ potentials.T, matrices[:, ::16]
    inner, outer = slice(-held_out), slice(-held_out, None)

    def error(ridge):
        fit = KernelRidge(alpha=ridge, kernel="precomputed").fit(kernel[inner, inner], targets[inner])
        return np.linalg.norm(fit.predict(kernel[outer, inner]) - targets[outer])

    return min(RIDGES, key=error)


def against_qmlearn(reference):
    warnings.simplefilter("ignore", LinAlgWarning)  # Its most accurate ridges are the ill-conditioned ones.
    with Dataset(reference / "pe7-train.h5") as data:
        potentials = np.array([peer_molecule(data.chain(number)).vext.ravel() for number in range(len(data))])
        matrices = np.array([data.rdm1(number).ravel() for number in range(len(data))])
        peer = QMModel(
            mmodels={"gamma": KernelRidge(alpha=best_ridge(potentials, matrices), kernel="linear")}
        )
        theirs = median(lambda _: peer.fit(potentials, matrices), range(4))
        ours = median(lambda _: train([data]), range(4))
    longer("Training on 900 rows of PE-7", "QMLearn's fit", theirs, ours)

    def peer_matrix(chain, purify):
        molecule = peer_molecule(chain)
        matrix = peer.predict(molecule).reshape(molecule.nao, -1)
        return molecule.purify_gamma(matrix) if purify else matrix

    model = shipped_model("polyethylene")
    with Dataset(reference / "pe7-test.h5") as test:
        for purify, label in ((False, "raw"), (True, "purified")):
            theirs = median(lambda chain, purify=purify: peer_matrix(chain, purify), fresh(7, 21))
            ours = median(
                lambda chain, purify=purify: predict(model, chain, purify).rdm1.dense(), fresh(7, 201)
            )
            errors = [
                peer_matrix(test.chain(number), purify) - test.rdm1(number) for number in range(len(test))
            ]
            against = f"QMLearn, {label} (RMSE {cell(float(np.sqrt(np.mean(np.square(errors)))))})"
            quicker(f"PE-7 in process, {label}", against, theirs, ours)


def against_bare_arithmetic(count=1000):
    """Bare: each type's two matrix products, for all of its blocks at once, and writing the result."""
    model, chains = shipped_model("polyethylene"), fresh(9, count)
    fits, conformations = model.assemblers["rdm1"].fits, np.array([chain.distances for chain in chains])
    layout, values = raw_rdm1s(model, chains[0], conformations)
    typing = Typing(chains[0].sequence, model.info.scheme, model.symmetry.operations)
    types = [typing.match(place, fits)[0] for place in layout.index]
    work = [
        (fit, fit.basis.unpacked(), np.ones((count * types.count(kind), len(fit.coefficients)), "f4"))
        for kind, fit in fits.items()
    ]

    def bare(_):
        for fit, basis, features in work:
            (features @ fit.coefficients)[:, : len(basis)] @ basis
        np.ones(values.shape)

    theirs, ours = (
        median(bare, range(6)),
        median(lambda _: raw_rdm1s(model, chains[0], conformations), range(6)),
    )
    longer(f"{count:,} raw PE-9 in one call", "its bare products and writes", theirs, ours)
