"""The sequence of a chain, and the chain once it is built."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from secrets import randbelow
from typing import Any

import numpy as np
from numpy.random import Generator
from rdkit import Chem

from polyrdm.building.annealing import annealed
from polyrdm.building.growth import grown
from polyrdm.building.units import HEAD, TAIL, Unit, end_group, joined, repeat_unit
from polyrdm.errors import CalculationError, InputError, listed
from polyrdm.files import drafted
from polyrdm.formats import format_of
from polyrdm.requests import BuildSpec, takes
from polyrdm.structure import Structure
from polyrdm.structure.atoms import Residues
from polyrdm.structure.checks import find_flaw
from polyrdm.types import Floats, Progress, no_progress
from polyrdm.xyz import write_xyz

MAX_ATOMS = 99_999
FORMATS = ("xyz", "pdb", "sdf", "mol")
_CIS_AND_TRANS = "A double bond has no / or \\ in its SMILES, so cis and trans were drawn at random."


class Polymer(Structure):
    """Its atoms come unit by unit. `sequence` numbers each monomer's SMILES, and `seed` makes it again."""

    def __init__(self, units: Sequence[Unit], positions: Floats, sequence: list[int], seed: int) -> None:
        kinds = ["END", *(f"MN{chr(65 + kind)}" for kind in sequence), "END"]
        residues = Residues(
            np.arange(len(units)).repeat([len(unit.atoms) for unit in units]),
            [f"{kind}{number}" for number, kind in enumerate(kinds, 1)],
        )
        super().__init__([element for unit in units for element in unit.elements], positions, None, residues)
        self._units, self.sequence, self.seed, self.warnings = units, sequence, seed, list[str]()

    def save(self, path: Path | str) -> None:
        """The suffix names the format. A PDB file has a residue for each monomer and end group."""
        writers = {"pdb": Chem.MolToPDBBlock, "mol": partial(Chem.MolToMolBlock, includeStereo=False)}
        kind = checked_format(path)
        text = write_xyz(self) if kind == "xyz" else writers.get(kind, writers["mol"])(self.to_rdkit())
        with drafted(Path(path)) as draft:
            draft.write_text(text + "$$$$\n" * (kind == "sdf"))

    def to_rdkit(self) -> Any:
        mol, conformer = joined(self._units), Chem.Conformer(len(self.numbers))
        conformer.SetPositions(self.positions.copy())
        mol.AddConformer(conformer)
        assert self.residues
        names, atoms = [name[:3] for name in self.residues.names], mol.GetAtoms()
        places = [(residue, k) for residue, unit in enumerate(self._units) for k in range(len(unit.atoms))]
        for atom, (residue, k) in zip(atoms, places, strict=True):
            name = f"{atom.GetSymbol().upper():>2}{np.base_repr(k + 1, 10 if k < 99 else 36):<2}"
            number = residue % 9999 + 1
            atom.SetMonomerInfo(Chem.AtomPDBResidueInfo(name, 0, "", names[residue], number, "A", "", 1.0))
        return mol


def checked_format(path: Path | str) -> str:
    if (kind := format_of(path)) not in FORMATS:
        raise InputError("output", f"a chain is not written as {kind[:20]!r}; give {listed(FORMATS)}")
    return kind


@takes(BuildSpec)
def build(smiles: str | Sequence[str], *, progress: Progress = no_progress, **fields: Any) -> Polymer:
    """A relaxed thermal coil, from the SMILES of one repeat unit or of a copolymer's."""
    spec = BuildSpec.checked(fields | {"smiles": smiles})
    seed = randbelow(2**32) if spec.seed is None else spec.seed
    random, kinds = np.random.default_rng(seed), [repeat_unit(text, "smiles") for text in spec.smiles]
    sequence = _sequence(spec, random)
    if (count := sum(len(kinds[kind][0].atoms) for kind in sequence)) > MAX_ATOMS - 300:
        raise InputError(
            "monomers", f"the chain would have {count:,} atoms; the limit is {MAX_ATOMS - 300:,}"
        )
    monomers = _isomers([kinds[kind] for kind in sequence], spec.tacticity, random)
    first, last = (
        end_group(spec.ends[end], side) if spec.ends else monomers[end].usual_end(side)
        for end, side in ((0, HEAD), (-1, TAIL))
    )
    units = [first, *monomers, last]
    positions = annealed(units, grown(units, spec.kelvin, random), spec.kelvin, random, progress)
    polymer = Polymer(units, positions - positions.mean(axis=0), sequence, seed)
    if flaw := find_flaw(polymer):
        raise CalculationError(f"the chain did not relax: {flaw.message}; try another seed")
    doubles = ({tuple(bond.GetStereo() for bond in each.mol.GetBonds()) for each in own} for own in kinds)
    polymer.warnings += [_CIS_AND_TRANS] * any(len(forms) > 1 for forms in doubles)
    return polymer


def _sequence(spec: BuildSpec, random: Generator) -> list[int]:
    kinds, counts = len(spec.smiles), spec.monomers
    if len(counts) not in (1, kinds) or sum(counts) < kinds:
        raise InputError("monomers", f"give their number in all, or one number for each of the {kinds} units")
    in_turn = np.arange(sum(counts)) % kinds
    blocks = np.repeat(np.arange(kinds), counts) if len(counts) == kinds else np.sort(in_turn)
    if spec.order == "alternating" and (np.sort(in_turn) != blocks).any():
        raise InputError("monomers", "units that alternate come in equal numbers; give their number in all")
    orders = {"random": random.permutation(blocks), "block": blocks, "alternating": in_turn}
    return list(orders[spec.order].tolist())


def _isomers(choices: Sequence[list[Unit]], tacticity: str, random: Generator) -> list[Unit]:
    if tacticity != "atactic" and not any(isomers[0].hands for isomers in choices):
        raise InputError("tacticity", "the SMILES leaves no centre of the backbone open; leave it out")
    chosen, centres = [], 0
    for isomers in choices:
        places = range(centres, centres := centres + len(isomers[0].hands))
        wanted = tuple((-1) ** place if tacticity == "syndiotactic" else 1 for place in places)
        if not (fitting := [unit for unit in isomers if tacticity == "atactic" or unit.hands == wanted]):
            raise InputError("tacticity", f"the unit's ring cannot be {tacticity}; mark its centres with @")
        chosen.append(fitting[random.integers(len(fitting))])
    return chosen
