"""A table of conformations in CSV: one row each, and one column for each axial distance, in ångström."""

import csv
import re
from io import StringIO

from polyrdm.chain import Chain, checked_distances
from polyrdm.errors import InputError
from polyrdm.types import Floats

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)
_OTHER_UNIT = re.compile(r"(?<![a-z])(bohr|nm|pm)(?![a-z])", re.IGNORECASE)
_Row = tuple[int, list[str]]


def read_conformations(text: str, chain: Chain) -> Floats:
    """[rows, blocks - 1] for the chain's sequence.

    Cells are split by commas, or by semicolons or tabs, which allow decimal commas. Titles, a header, `#`
    comments, empty rows, and a first column of names or row numbers are passed over.
    """
    rows = max((_rows(text, delimiter) for delimiter in ";\t,"), key=_numbers)
    start = next((at for at, (_, cells) in enumerate(rows) if _is_data(cells)), len(rows))
    if start == len(rows):
        raise InputError("file", f"it has no row of numbers; give {len(chain) - 1} distances a row")
    if start:
        _check_header(*rows[start - 1], len(chain) - 1)
    distances = [_distances(line, cells, len(chain) - 1) for line, cells in rows[start:]]
    try:
        return checked_distances(chain.family, chain.sequence, distances)
    except InputError as error:
        row, column = map(int, re.findall(r"\d+", error.field))
        raise InputError(f"line {rows[start + row][0]}, distance {column + 1}", error.message) from None


def _rows(text: str, delimiter: str) -> list[_Row]:
    reader = csv.reader(StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error:
        # One long cell is what the wrong delimiter makes of a long chain's row.
        return []
    for _, cells in rows:
        while cells and not cells[-1]:
            cells.pop()
    return [(line, cells) for line, cells in rows if cells and not cells[0].startswith("#")]


def _numbers(rows: list[_Row]) -> int:
    """How well a delimiter serves. Commas find no number with a decimal comma whole."""
    return sum(len(cell) for _, cells in rows[-20:] for cell in cells if _NUMBER.fullmatch(cell))


def _is_data(cells: list[str]) -> bool:
    """A header may be numbers too, but then it counts the columns."""
    numbers = [cell for cell in cells if _NUMBER.fullmatch(cell)]
    counting = ([str(first + step) for step in range(len(numbers))] for first in (0, 1))
    return numbers not in counting and (2 * len(numbers) > len(cells) or not "".join(numbers).isdecimal())


def _check_header(line: int, names: list[str], count: int) -> None:
    if unit := _OTHER_UNIT.search(" ".join(names)):
        raise InputError(f"line {line}", f"the header says {unit[0]}; give the distances in ångström")
    numbers = [int(found[0]) for name in names[-count:] if (found := re.search(r"\d{1,9}", name))]
    if len(set(numbers)) == count and numbers != sorted(numbers):
        raise InputError(
            f"line {line}", "the numbered columns are out of order; put them in the chain's order"
        )


def _distances(line: int, cells: list[str], count: int) -> list[float]:
    if len(cells) == count + 1 and (cells[0].isdecimal() or not _NUMBER.fullmatch(cells[0])):
        cells = cells[1:]
    if len(cells) != count:
        raise InputError(
            f"line {line}", f"it has {len(cells)} cells; {count + 1} blocks need {count} distances"
        )
    for column, cell in enumerate(cells, start=1):
        if not _NUMBER.fullmatch(cell):
            raise InputError(
                f"line {line}, distance {column}", f"{cell[:30]!r} is not a number; give ångström"
            )
    return [float(cell.replace(",", ".")) for cell in cells]
