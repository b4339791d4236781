"""The elements, with their covalent radii and usual valences. Arrays are indexed by atomic number."""

import numpy as np

ELEMENTS = (  # noqa: SIM905
    "H He Li Be B C N O F Ne Na Mg Al Si P S Cl Ar K Ca Sc Ti V Cr Mn Fe Co Ni Cu Zn Ga Ge As Se Br Kr "
    "Rb Sr Y Zr Nb Mo Tc Ru Rh Pd Ag Cd In Sn Sb Te I Xe Cs Ba La Ce Pr Nd Pm Sm Eu Gd Tb Dy Ho Er Tm Yb "
    "Lu Hf Ta W Re Os Ir Pt Au Hg Tl Pb Bi Po At Rn"
).split()
NUMBERS = {symbol: number for number, symbol in enumerate(ELEMENTS, start=1)}

_PICOMETRES = (
    "0 31 28 128 96 84 76 71 66 57 58 166 141 121 111 107 105 102 106 203 176 170 160 153 139 139 132 126 "
    "124 132 122 122 120 119 120 120 116 220 195 190 175 164 154 147 146 142 139 145 144 142 139 139 138 139 "
    "140 244 215 207 204 203 201 199 198 198 196 194 192 192 189 190 187 187 175 170 162 151 144 141 136 136 "
    "132 145 146 148 140 150 150"
)
RADII = np.array(_PICOMETRES.split(), float) / 100
"""Ångström, from Cordero and others, Dalton Trans. 2008, 2832."""

VALENCES = {
    "H": (1, 1),
    "C": (4, 4),
    "N": (3, 5),
    "O": (2, 2),
    "F": (1, 1),
    "Si": (4, 6),
    "P": (3, 6),
    "S": (2, 6),
    "Cl": (1, 7),
    "Se": (2, 6),
    "Br": (1, 7),
    "I": (1, 7),
}
"""The least and the most, a double bond counting twice. Metals, boron and noble gases follow no such rule."""
NONMETALS = ("H", "B", "C", "N", "O", "F", "Si", "P", "S", "Cl", "Se", "Br", "I")
"""Those of which chains are built and learned."""


def known_element(symbol: str) -> str:
    if symbol.capitalize() not in NUMBERS:
        raise ValueError(f"{symbol[:10]!r} is not an element; give a symbol from H to Rn")
    return symbol.capitalize()
