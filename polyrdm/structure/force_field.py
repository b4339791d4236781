"""RDKit's bond orders and force fields. Positions are [atoms, xyz] in ångström."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.random import Generator
from rdkit import Chem, rdBase
from rdkit.Chem import rdDetermineBonds, rdForceFieldHelpers
from scipy.spatial.transform import Rotation

from polyrdm.structure.atoms import Structure
from polyrdm.structure.space import connected
from polyrdm.types import Floats

BOLTZMANN = 1.9872e-3
"""kcal/mol/K."""
_STEP = 1 / 48.888
"""1 fs, in the units that kcal/mol, ångström and dalton imply."""
_DAMPED_STEPS = 300
_ROTOR = Chem.MolFromSmarts("[!D1&!$(*#*)&!$([CX4H3])]-&!@[!D1&!$(*#*)&!$([CX4H3])]")


class ForceField:
    """MMFF94s, or UFF if that is asked for or MMFF lacks an atom. `mol` has every hydrogen as an atom."""

    def __init__(self, mol: Any, positions: Floats, universal: bool = False) -> None:
        self.mol = mol = Chem.Mol(mol)
        Chem.SanitizeMol(mol)
        conformer = Chem.Conformer(len(positions))
        conformer.SetPositions(np.ascontiguousarray(positions))
        mol.RemoveAllConformers()
        mol.AddConformer(conformer)
        helpers, whole = rdForceFieldHelpers, {"ignoreInterfragInteractions": False}
        with rdBase.BlockLogs():
            typed = None if universal else helpers.MMFFGetMoleculeProperties(mol, "MMFF94s")
            self.terms = (
                helpers.MMFFGetMoleculeForceField(mol, typed, **whole)
                if typed
                else helpers.UFFGetMoleculeForceField(mol, **whole)
            )
        self.bonds = np.array([(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()) for bond in mol.GetBonds()])

    def energy(self, positions: Floats) -> float:
        """In kcal/mol."""
        return float(self.terms.CalcEnergy(positions.ravel().tolist()))

    def relaxed(self) -> Floats:
        """The minimum nearest to the positions that it was made with."""
        self.terms.Minimize(maxIts=1000)
        return np.reshape(self.terms.Positions(), (-1, 3))

    def heated(
        self,
        positions: Floats,
        kelvin: float,
        steps: int,
        random: Generator,
        extra: Callable[[Floats], Floats] = np.zeros_like,
        free: np.ndarray | bool = True,
    ) -> Floats:
        """After so many femtoseconds of Langevin dynamics of the `free` atoms, under `extra` forces too."""
        masses, velocities = np.array([[atom.GetMass()] for atom in self.mol.GetAtoms()]), 0 * positions
        strides = _STEP * np.reshape(free, (-1, 1))
        for step in range(steps):
            self.terms.CalcEnergy(flat := positions.ravel().tolist())  # The gradient uses its distances.
            force = extra(positions) - np.reshape(self.terms.CalcGrad(flat), positions.shape)
            memory = 0.9 if step < min(_DAMPED_STEPS, steps / 2) else 0.99
            kicks = np.sqrt((1 - memory**2) * BOLTZMANN * kelvin / masses) * random.normal(size=force.shape)
            velocities = memory * (velocities + _STEP * force.clip(-300, 300) / masses) + kicks
            positions = positions + strides * velocities
        return positions

    def twisted(self, positions: Floats, kelvin: float, sweeps: int, random: Generator) -> Iterator[Floats]:
        """Endless Metropolis samples of the torsions, whose barriers are too high for dynamics."""
        rotors, energy = [], self.energy(positions)
        for a, b in self.mol.GetSubstructMatches(_ROTOR):
            sides = connected(len(positions), self.bonds[~np.isin(self.bonds, [a, b]).all(axis=1)])
            rotors.append((a, b, sides == sides[b]))
        while True:
            for a, b, moving in rotors * sweeps:
                axis, trial = positions[b] - positions[a], positions.copy()
                angle = np.radians(random.choice([0, 120, 180, 240]) + random.normal(0, 12))
                turn = Rotation.from_rotvec(angle / np.linalg.norm(axis) * axis)
                trial[moving] = positions[b] + turn.apply(positions[moving] - positions[b])
                if (found := self.energy(trial)) < energy + BOLTZMANN * kelvin * random.exponential():
                    positions, energy = trial, found
            yield positions

    def scattered(self, spread: float, random: Generator) -> Callable[[Floats], Floats]:
        """Forces that shift each bond's rest length by about `spread` ångström, as force fields differ."""
        tensions = 700 * spread * random.normal(size=(len(self.bonds), 1))  # That is a bond's stiffness.
        atoms = np.eye(self.mol.GetNumAtoms())
        ends = atoms[self.bonds[:, 0]] - atoms[self.bonds[:, 1]]

        def forces(positions: Floats) -> Floats:
            along = ends @ positions
            return np.asarray(ends.T @ (along * tensions / np.linalg.norm(along, axis=1, keepdims=True)))

        return forces


def lewis_structure(structure: Structure) -> Any:
    """RDKit's molecule, or None if no neutral closed shell has these bonds."""
    mol = Chem.RWMol()
    for number in structure.numbers.tolist():
        atom = Chem.Atom(number)
        atom.SetNoImplicit(True)
        mol.AddAtom(atom)
    for a, b in structure.bonds.tolist():
        mol.AddBond(a, b, Chem.BondType.SINGLE)
    try:
        with rdBase.BlockLogs():
            rdDetermineBonds.DetermineBondOrders(mol, charge=0, embedChiral=False)
            Chem.SanitizeMol(mol)
    except ValueError:
        return None
    for atom in mol.GetAtoms():
        charge, others = atom.GetFormalCharge(), atom.GetNeighbors()
        if atom.GetNumRadicalElectrons() or (
            charge and all(charge * n.GetFormalCharge() >= 0 for n in others)
        ):
            return None
    return mol
