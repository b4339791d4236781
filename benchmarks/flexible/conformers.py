"""Thermal conformations of small molecules, alone or in contact, from a SMILES and a seed."""

import numpy as np
from rdkit import Chem
from rdkit.Chem import AllChem, rdMolTransforms

from polyrdm.structure.force_field import ForceField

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
    forces = ForceField(mol, positions, universal=field == "uff")
    for atoms, degrees in torsions:
        forces.terms.MMFFAddTorsionConstraint(
            *atoms, False, max(degrees - 8, -180), min(degrees + 8, 180), 0.02
        )
    shifts = forces.scattered(scatter, random)
    positions = forces.heated(
        positions, kelvin, 1500, random, lambda at: shifts(at) - pull * (at - at.mean(axis=0))
    )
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
