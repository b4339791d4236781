"""Which molecules are computed: small ones to train on, and longer ones to choose settings and to test."""

import zlib

import numpy as np

from benchmarks.flexible.conformers import conformation

ALA, GLY, PRO = "N[C@@H](C)C(=O)", "NCC(=O)", "N1CCC[C@H]1C(=O)"
LACTIDE, HELIX = "O[C@@H](C)C(=O)", (-60, -45)


def peptide(*residues):
    return f"CC(=O){''.join(residues)}NC"


# SMILES by how many conformations of each are drawn. Dots join molecules in contact.
TRAINING = {
    12: ["CCCCCCCC", "CCCC.CCCC", peptide(GLY), peptide(ALA), "COCCOCCOC", "CC(=O)NC.CC(=O)NC"],
    8: [
        *["CCCCCCCCCC", "CC(C)CC(C)CC(C)C", "CC(O)CC(O)CC(O)C", "CCCC(=O)NCCCC", peptide(PRO)],
        *[f"CC(=O){LACTIDE}OC", "COCCOC.COC", "OCCOCCO", peptide(GLY, GLY), "CC(O)C.CC(O)CO"],
    ],
    5: [
        *["CCC(C)(C)CC(C)C", "CCC(CC)C(C)CC", "CC(C)C.CCC(C)C", "CCC.CCC.CCC", "COCOCOC", "CC(OC)COC(C)C"],
        *[f"N{GLY[1:]}{GLY}O", f"{ALA}{ALA}O", f"{LACTIDE}{LACTIDE}O", "NCCCCCC(=O)O", "CCCC(=O)OCCCC"],
        *["CCNCCN(C)CC", "CC(=O)N(C)CC(N)=O", "CNC=O.CNC=O.CNC=O", "CC(=O)OC.CC(=O)OC", "CC(=O)NC.CCCC"],
        *["CCC(=O)O.CC(=O)O", "CCO.CCO.CO", "CC(=O)NC.CCO", peptide(ALA, ALA)],
    ],
    3: [
        *["CC1CCCCC1", "CC1CCCC1C", "CC(C)(C)C(C)(C)C", "CCC(C)(C)C(=O)OC", "CC(OC(C)=O)CC(C)O", "CC1CCCO1"],
        *["CC(C)(O)CCOC(C)(C)C", "COC(C)OCO", "CC(N)CC(C)(C)N", "NCCO.CNC", "CCN.CC(=O)NC", f"{PRO}O"],
        *["CC(=O)OC.CCO", "COC.CC(=O)NC", "COCC.CCCC", "CC(=O)OC.CCCC", "CCC(=O)O.COC", "CCC(N)=O.CC(N)=O"],
        *["CC(=O)N[C@@H](CO)C(=O)NC", "CC(=O)N[C@@H](C(C)C)C(N)=O", "CC(=O)NC(C)(C)C(=O)NC", "O.O.CC(=O)NC"],
        *["CC(C)C(=O)N(CC)CC", "COC(=O)CCC(=O)O", "O.O.COCCO", "C.CC.CCOC=O", "CC(=O)OCC(=O)NC"],
        *[peptide(PRO, PRO), peptide(GLY, PRO), "CC(=O)N(C)C.CCO", "CN(C)C.CCO"],
    ],
}
HELICAL_TRAINING = [peptide(ALA), peptide(ALA, ALA), peptide(ALA, ALA, ALA), peptide(GLY, ALA, GLY)] * 2

VALIDATION = {
    "alkane": "C" * 14,
    "polyether": "CO" + "CCO" * 4 + "C",
    "peptide": peptide(ALA, GLY, ALA),
    "helix": peptide(*[ALA] * 5),
    "polypropylene": "C" + "C(C)C" * 4,
    "nylon": "CC(=O)" + "NCCCCCC(=O)" * 2 + "NC",
    "polylactide": LACTIDE * 4 + "O",
    "polyvinyl-alcohol": "C" + "C(O)C" * 5,
}
TEST = {
    "c30": "C" * 30,
    "three-octanes": ".".join(["C" * 8] * 3),
    "polyether": "O" + "CCO" * 8,
    "peptide": peptide(ALA, PRO, GLY, ALA, GLY),
    "helix": peptide(*[ALA] * 9),
    "polypropylene": "C" + "C(C)C" * 7,
    "nylon-6": "CC(=O)" + "NCCCCCC(=O)" * 3 + "NC",
    "polylactide": LACTIDE * 7 + "O",
    "polyvinyl-alcohol": "C" + "C(O)C" * 9,
}


def training():
    """Names with their elements and positions. Every molecule comes once before any comes again."""
    for turn in range(max(TRAINING)):
        for smiles in (smiles for count, group in TRAINING.items() if turn < count for smiles in group):
            seed = _seed(f"{smiles} {turn}")
            random = np.random.default_rng(seed)
            yield (
                f"train-{seed:08x}",
                conformation(
                    smiles,
                    seed,
                    kelvin=random.uniform(200, 650),
                    pull=random.uniform(0.1, 0.4) if "." in smiles else random.choice([0, 0, 0.1, 0.3]),
                    field="uff" if turn % 5 == 2 else "mmff",
                    scatter=random.choice([0, 0.015, 0.03]),
                ),
            )
        if turn < len(HELICAL_TRAINING):
            seed = _seed(f"helix {turn}")
            yield f"train-{seed:08x}", conformation(HELICAL_TRAINING[turn], seed, backbone=HELIX)


def longer(purpose, molecules):
    """One conformation of each, at room temperature."""
    for name, smiles in molecules.items():
        backbone, pull = (HELIX, 0) if name == "helix" else (None, 0.1 if "." in smiles else 0.02)
        label = f"{purpose}-{name}"
        yield label, conformation(smiles, _seed(label), kelvin=300, pull=pull, backbone=backbone)


def _seed(text):
    return zlib.crc32(text.encode()) >> 2
