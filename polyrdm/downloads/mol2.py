"""Tripos MOL2 with the fitted charges, as force fields' tools take them."""

from pathlib import Path
from typing import Any

from rdkit import Chem

from polyrdm.downloads.selection import Selection
from polyrdm.downloads.tables import mean_charges
from polyrdm.errors import InputError
from polyrdm.structure.force_field import lewis_structure

_ORDERS = {1.0: "1", 1.5: "ar", 2.0: "2", 3.0: "3"}
_AMIDE = Chem.MolFromSmarts("[NX3]C=O")


def write(selection: Selection, path: Path) -> None:
    structure, (charges, _) = selection.file.frames[selection.rows[0]], mean_charges(selection)
    if (mol := lewis_structure(structure)) is None:
        raise InputError("format", "mol2 needs a neutral Lewis structure, and none was found; give charges")
    residues, amides = structure.residues, mol.GetSubstructMatches(_AMIDE, maxMatches=len(charges))
    names, nitrogens = residues.names if residues else ["MOL"], {nitrogen for nitrogen, *_ in amides}
    lines = ["@<TRIPOS>MOLECULE", structure.name, f"{len(charges)} {mol.GetNumBonds()} {len(names)} 0 0"]
    lines += ["SMALL", "USER_CHARGES", "****", f"RESP charges at {selection.file.level}", "@<TRIPOS>ATOM"]
    for number, (atom, (x, y, z)) in enumerate(zip(mol.GetAtoms(), structure.positions, strict=True)):
        residue, name = residues.of_atoms[number] if residues else 0, f"{atom.GetSymbol()}{number + 1}"
        kind = "N.am" if number in nitrogens else _sybyl_type(atom)
        place, group = f"{x:10.4f} {y:10.4f} {z:10.4f}", f"{residue + 1:4} {names[residue]:<8}"
        lines += [f"{number + 1:7} {name:<8} {place} {kind:<6} {group} {charges[number]:10.6f}"]
    lines += ["@<TRIPOS>BOND"]
    peptides = {frozenset(match[:2]) for match in amides}
    for number, bond in enumerate(mol.GetBonds(), 1):
        a, b = bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()
        kind = "am" if frozenset((a, b)) in peptides else _ORDERS[bond.GetBondTypeAsDouble()]
        lines += [f"{number:6} {a + 1:5} {b + 1:5} {kind}"]
    path.write_text("\n".join(lines) + "\n")


def _sybyl_type(atom: Any) -> str:
    symbol, degree = atom.GetSymbol(), atom.GetDegree()
    if symbol not in ("C", "N", "O", "S", "P"):
        return str(symbol)
    if atom.GetIsAromatic() and symbol in "CN":
        return f"{symbol}.ar"
    if symbol == "S" and degree > 2:
        return "S.O2" if degree == 4 else "S.O"
    if symbol == "N" and degree == 3 and atom.GetFormalCharge():
        return "N.pl3"
    lacking = {"C": 4, "N": 3, "O": 2, "S": 2, "P": 3}[symbol] - degree
    return f"{symbol}.{3 - max(lacking, 0)}"
