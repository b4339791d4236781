"""A table of conformations in CSV: one row each, and one column for each axial distance, in ångström."""

import csv
import re
from io import StringIO

from polyrdm.chain import Chain, checked_distances
from polyrdm.errors import InputError
from polyrdm.types import Floats

_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)
_NUMBERED = re.compile(r"(\D*)(\d{1,6})\D*", re.ASCII)
_COMMENT = re.compile(r"#(?![A-Z])")  # Not a spreadsheet's #REF! or #N/A.
_OTHER_UNIT = re.compile(r"(?<![a-z])(bohr|nm|pm)(?![a-z])", re.IGNORECASE)
_SUMMARIES = {"total", "sum", "mean", "average"}
_Row = tuple[int, list[str]]


def read_conformations(text: str, chain: Chain) -> Floats:
    """[rows, blocks - 1] for the chain's sequence.

    Cells are split by commas, or by semicolons or tabs, which allow decimal commas. Titles, `#` comments and
    empty rows are passed over. A header such as d0, d1, d2 picks the columns. Without one they are taken in
    order, after any first column of names or row numbers.
    """
    count, rows = len(chain) - 1, max((_rows(text, delimiter) for delimiter in ";\t,"), key=_digits)
    start = next((at for at, (_, cells) in enumerate(rows) if _is_data(cells)), None)
    if start is None:
        raise InputError("file", f"it has no row of numbers; give {count} distances a row")
    columns = _columns(*rows[start - 1], count) if start else None
    for line, cells in rows[start:] if columns else ():
        if len(cells) > len(rows[start - 1][1]):
            raise InputError(f"line {line}", "it has more cells than the header; name every column")
    distances = [_distances(line, cells, count, columns) for line, cells in rows[start:]]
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
        return []  # The wrong delimiter makes one overlong cell of a long chain's row.
    for _, cells in rows:
        while cells and not cells[-1]:
            cells.pop()
    return [(line, cells) for line, cells in rows if cells and not _COMMENT.match(cells[0])]


def _digits(rows: list[_Row]) -> int:
    """How much of the last rows reads as numbers, which is most with the right delimiter."""
    return sum(len(cell) for _, cells in rows[-20:] for cell in cells if _NUMBER.fullmatch(cell))


def _is_data(cells: list[str]) -> bool:
    """A header may be numbers that count the columns, and a title may hold a year."""
    numbers = [cell for cell in cells if _NUMBER.fullmatch(cell)]
    return not _counts(numbers) and (2 * len(numbers) > len(cells) or not "".join(numbers).isdecimal())


def _counts(numbers: list[str]) -> bool:
    return any(numbers == [str(first + step) for step in range(len(numbers))] for first in (0, 1))


def _columns(line: int, names: list[str], count: int) -> list[int] | None:
    """The column of each distance, if the header numbers that many under one name."""
    by_stem: dict[str, list[tuple[int, int]]] = {}
    for column, name in enumerate(names):
        if found := _NUMBERED.fullmatch(name):
            by_stem.setdefault(found[1].casefold(), []).append((int(found[2]), column))
    series = [sorted(found) for found in by_stem.values() if len(found) == count]
    columns = None
    if len(series) == 1 and _counts([str(number) for number, _ in series[0]]):
        columns = [column for _, column in series[0]]
    if unit := _OTHER_UNIT.search(" ".join(names if columns is None else (names[at] for at in columns))):
        raise InputError(f"line {line}", f"the header says {unit[0]}; give the distances in ångström")
    return columns


def _distances(line: int, cells: list[str], count: int, columns: list[int] | None) -> list[float]:
    if cells[0].casefold() in _SUMMARIES:
        raise InputError(f"line {line}", f"a row named {cells[0]} is not a conformation; delete or rename it")
    if columns is not None:
        cells = [cells[column] if column < len(cells) else "" for column in columns]
    elif len(cells) == count + 1 and (cells[0].isdecimal() or not _NUMBER.fullmatch(cells[0])):
        cells = cells[1:]
    if len(cells) != count:
        raise InputError(
            f"line {line}",
            f"{count + 1} blocks need {count} distances, not {len(cells)}; "
            "if other columns belong there, head the distances d0, d1 and so on",
        )
    for column, cell in enumerate(cells, start=1):
        if not _NUMBER.fullmatch(cell):
            raise InputError(
                f"line {line}, distance {column}", f"{cell[:30]!r} is not a number; give ångström"
            )
    return [float(cell.replace(",", ".")) for cell in cells]
