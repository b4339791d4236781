"""Thermal conformations of small molecules, alone or in contact, from a SMILES and a seed."""

import numpy as np
from rdkit import Chem
from rdkit.Chem import AllChem, rdMolTransforms

BOLTZMANN = 1.9872e-3  # kcal/mol/K
STEP = 1 / 48.888  # 1 fs, in the units that kcal/mol, ångström and dalton imply
BACKBONE = Chem.MolFromSmarts("C(=O)N[CX4]C(=O)N")


def conformation(smiles, seed, kelvin=400.0, pull=0.0, field="mmff", scatter=0.0, backbone=None):
    """Elements and positions [atoms, 3] in ångström, after 1.5 ps of Langevin dynamics.

    `pull` (kcal/mol/Å²) draws the atoms together. `scatter` (Å) shifts each bond's rest length at random,
    as force fields differ. `backbone` holds a peptide's (phi, psi) near the given degrees.
    """
    random = np.random.default_rng(seed)
    mol = Chem.AddHs(Chem.MolFromSmiles(smiles))
    AllChem.EmbedMolecule(mol, randomSeed=seed + 1, useRandomCoords=True)
    torsions = _set_backbone(mol, *backbone) if backbone else []
    positions = _apart(mol, random)
    forces = _force_field(mol, field, torsions)

    bonds = np.array([(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()) for bond in mol.GetBonds()])
    tensions = 700 * scatter * random.normal(size=(len(bonds), 1))  # A bond's stiffness is about 700.
    masses = np.array([[atom.GetMass()] for atom in mol.GetAtoms()])
    velocities = np.zeros_like(positions)
    for step in range(1500):
        flat = positions.ravel().tolist()
        forces.CalcEnergy(flat)  # RDKit's gradient uses the distances that this caches.
        force = -np.reshape(forces.CalcGrad(flat), positions.shape)
        force -= pull * (positions - positions.mean(axis=0))
        along = positions[bonds[:, 0]] - positions[bonds[:, 1]]
        along *= tensions / np.linalg.norm(along, axis=1, keepdims=True)
        np.add.at(force, bonds[:, 0], along)
        np.add.at(force, bonds[:, 1], -along)
        memory = 0.9 if step < 300 else 0.99
        kicks = np.sqrt((1 - memory**2) * BOLTZMANN * kelvin / masses) * random.normal(size=positions.shape)
        velocities = memory * (velocities + STEP * force.clip(-300, 300) / masses) + kicks
        positions = positions + STEP * velocities
    return [atom.GetSymbol() for atom in mol.GetAtoms()], positions - positions.mean(axis=0)


def _apart(mol, random):
    """Each molecule centred 5 Å from the origin, as far from the others as a few tries allow."""
    positions, parts = mol.GetConformer().GetPositions(), [list(part) for part in Chem.GetMolFrags(mol)]
    ways = random.normal(size=(20, len(parts), 3))
    ways /= np.linalg.norm(ways, axis=2, keepdims=True)
    for part, way in zip(parts, min(ways, key=lambda way: np.linalg.norm(way.sum(axis=0))), strict=True):
        positions[part] += 5 * way - positions[part].mean(axis=0)
    return positions


def _set_backbone(mol, phi, psi):
    torsions = []
    for before, _, nitrogen, alpha, carbon, _, after in mol.GetSubstructMatches(BACKBONE):
        torsions += [((before, nitrogen, alpha, carbon), phi), ((nitrogen, alpha, carbon, after), psi)]
    for outer, carbon, _, nitrogen, inner in mol.GetSubstructMatches(Chem.MolFromSmarts("CC(=O)[NH]C")):
        torsions.append(((outer, carbon, nitrogen, inner), 180))
    torsions = [pair for pair in torsions if not mol.GetBondBetweenAtoms(*pair[0][1:3]).IsInRing()]
    for atoms, degrees in torsions:
        rdMolTransforms.SetDihedralDeg(mol.GetConformer(), *atoms, degrees)
    return torsions


def _force_field(mol, field, torsions):
    if field == "uff":
        return AllChem.UFFGetMoleculeForceField(mol, ignoreInterfragInteractions=False)
    properties = AllChem.MMFFGetMoleculeProperties(mol, "MMFF94s")
    forces = AllChem.MMFFGetMoleculeForceField(mol, properties, ignoreInterfragInteractions=False)
    for atoms, degrees in torsions:
        forces.MMFFAddTorsionConstraint(*atoms, False, max(degrees - 8, -180), min(degrees + 8, 180), 0.02)
    return forces
