"""Repeat units and end groups, from their SMILES."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations
from typing import Any

import numpy as np
from rdkit import Chem, rdBase
from rdkit.Chem.rdEnumerateStereoisomers import StereoEnumerationOptions, StereoisomerEnumerator

from polyrdm.errors import InputError, listed
from polyrdm.structure.elements import NONMETALS
from polyrdm.types import Ints

HEAD, TAIL = 1, 2
"""The isotopes that mark a unit's stars. A tail joins the next unit's head."""
MAX_ATOMS, _MOST_OPEN = 150, 4
_TAKES_HYDROXYL = Chem.MolFromSmarts("[$([#6]=O),Si,P]")


@dataclass(frozen=True, eq=False)
class Unit:
    """One stereoisomer, with its hydrogens as atoms. `hands` are ±1, for the centres on its backbone that
    the SMILES left open."""

    mol: Any
    hands: tuple[int, ...] = ()

    @cached_property
    def stars(self) -> dict[int, int]:
        return {atom.GetIsotope(): atom.GetIdx() for atom in self.mol.GetAtoms() if not atom.GetAtomicNum()}

    @cached_property
    def atoms(self) -> Ints:
        """All but the stars."""
        return np.setdiff1d(np.arange(self.mol.GetNumAtoms()), list(self.stars.values()))

    @cached_property
    def elements(self) -> list[str]:
        return [atom.GetSymbol() for atom in self.mol.GetAtoms() if atom.GetAtomicNum()]

    @cached_property
    def joints(self) -> dict[int, int]:
        """Which of `atoms` holds each star."""
        return {
            side: int(np.searchsorted(self.atoms, self.mol.GetAtomWithIdx(star).GetNeighbors()[0].GetIdx()))
            for side, star in self.stars.items()
        }

    @cached_property
    def depths(self) -> dict[int, Ints]:
        """[atoms]: the bonds from each star."""
        steps = Chem.GetDistanceMatrix(self.mol).astype(int)
        return {side: steps[star, self.atoms] for side, star in self.stars.items()}

    @property
    def span(self) -> int:
        """The atoms on its backbone."""
        return int(self.depths[HEAD][self.joints[TAIL]]) if len(self.stars) == 2 else 1

    def usual_end(self, side: int) -> Unit:
        """For that star: hydroxyl if it makes an acid or a silanol, and otherwise hydrogen."""
        is_acid = (self.atoms[self.joints[side]],) in self.mol.GetSubstructMatches(_TAKES_HYDROXYL)
        return end_group("*O" if is_acid else "*[H]", side)


def repeat_unit(smiles: str, field: str) -> list[Unit]:
    """Its stereoisomers. Its first star is its head, unless they are numbered."""
    mol = _parsed(smiles, (HEAD, TAIL), field)
    undecided = [each for each in Chem.FindPotentialStereo(mol) if not each.specified]
    if len(undecided) > _MOST_OPEN:
        reason = f"{smiles} leaves {len(undecided)} centres or double bonds open; mark them with @, / and \\"
        raise InputError(field, reason)
    centres = {each.centeredOn for each in undecided if each.type == Chem.StereoType.Atom_Tetrahedral}
    path = Chem.GetShortestPath(mol, *(Unit(mol).stars[side] for side in (HEAD, TAIL)))
    steps = [path[place - 1 : place + 2] for place, atom in enumerate(path) if atom in centres]
    options = StereoEnumerationOptions()
    options.unique, options.tryEmbedding = (
        False,
        len(centres) > 1,
    )  # Centres in a ring may rule each other out.
    with rdBase.BlockLogs():
        isomers = list(iter(StereoisomerEnumerator(mol, options).next, None))
    if not isomers:
        raise InputError(field, f"{smiles} has no shape in space; check its rings and its marks")
    return [Unit(isomer, tuple(_hand(isomer, *step) for step in steps)) for isomer in isomers]


@cache
def end_group(smiles: str, side: int) -> Unit:
    """To join that star of a repeat unit."""
    return Unit(_parsed(smiles, (HEAD + TAIL - side,), "ends"))


def joined(units: Sequence[Unit]) -> Any:
    """The molecule of a run from one end group to another. It has each unit's `atoms` in turn."""
    whole = Chem.RWMol()
    for number, unit in enumerate(units):
        start = whole.GetNumAtoms()
        whole.InsertMol(unit.mol)
        for side, star in unit.stars.items():
            whole.GetAtomWithIdx(start + star).SetAtomMapNum(number + (side == TAIL))
    with rdBase.BlockLogs():
        mol = Chem.molzip(whole)
    Chem.SanitizeMol(mol)
    return mol


def _parsed(smiles: str, sides: Sequence[int], field: str) -> Any:
    options = Chem.SmilesParserParams()
    options.parseName = options.allowCXSMILES = options.removeHs = options.sanitize = False
    with rdBase.BlockLogs():
        if (mol := Chem.MolFromSmiles(smiles, options)) is None:
            raise InputError(field, f"{smiles!r} does not parse as SMILES; give one such as [*]CC([*])Cl")
        for problem in Chem.DetectChemistryProblems(mol):
            raise InputError(field, f"{smiles} is no molecule: {problem.Message().strip()}")
        Chem.SanitizeMol(mol)
    stars = [atom for atom in mol.GetAtoms() if not atom.GetAtomicNum()]
    if len(stars) != len(sides):
        wanted = (
            "a repeat unit has two, as in [*]CC([*])Cl" if sides[1:] else "an end group has one, as in *O"
        )
        raise InputError(field, f"{smiles} has {len(stars)} * to join by; {wanted}")
    if fault := _fault(mol, stars):
        raise InputError(field, f"{smiles} {fault}")
    stars.sort(key=lambda star: star.GetAtomMapNum() or star.GetIsotope())
    for atom in mol.GetAtoms():
        atom.SetAtomMapNum(0)
    for star, side in zip(stars, sides, strict=True):
        star.SetIsotope(side)
    with rdBase.BlockLogs():
        Chem.AssignStereochemistry(mol := Chem.AddHs(mol), cleanIt=True, force=True)
    if mol.GetNumAtoms() > MAX_ATOMS:
        raise InputError(field, f"it has more than the limit of {MAX_ATOMS} atoms; give one repeat unit")
    return mol


def _fault(mol: Any, stars: Sequence[Any]) -> str | None:
    atoms = [atom for atom in mol.GetAtoms() if atom.GetAtomicNum()]
    if others := sorted({atom.GetSymbol() for atom in atoms} - set(NONMETALS)):
        return f"has {listed(others)}; metals are not served, and the elements are {listed(NONMETALS)}"
    for atom in atoms:
        name = f"its atom {atom.GetIdx()} ({atom.GetSymbol()})"
        if atom.GetNumRadicalElectrons():
            return f"is a radical: {name} has unpaired electrons. An atom in brackets needs its H written out"
        # A nitro group's charges are only a way to draw it.
        charge = atom.GetFormalCharge()
        if charge and (
            Chem.GetFormalCharge(mol) or all(charge * n.GetFormalCharge() >= 0 for n in atom.GetNeighbors())
        ):
            return f"is an ion: {name} is charged; give the neutral form"
    if len(Chem.GetMolFrags(mol)) > 1 or not atoms:
        return "is not one connected group of atoms; for a copolymer, give each unit as a SMILES of its own"
    if any([bond.GetBondType() for bond in star.GetBonds()] != [Chem.BondType.SINGLE] for star in stars):
        return "has a * that is not on one single bond; cut the chain at a single bond"
    return None


def _hand(mol: Any, before: int, centre: int, after: int) -> int:
    """On which side of the backbone its larger substituent lies."""
    atom = mol.GetAtomWithIdx(centre)
    ranks = [
        (other.GetIdx() == before, other.GetIdx() == after, other.GetMass(), -other.GetTotalNumHs(True))
        for other in (bond.GetOtherAtom(atom) for bond in atom.GetBonds())
    ]
    swaps = sum(first > second for first, second in combinations(ranks, 2))
    return 1 if (swaps + (atom.GetChiralTag() == Chem.ChiralType.CHI_TETRAHEDRAL_CW)) % 2 else -1
