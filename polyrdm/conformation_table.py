"""A table of conformations as text: one row each, and one column for each axial distance, in ångström."""

import csv
import re
from collections import defaultdict
from typing import NamedTuple

from polyrdm.chain import Chain
from polyrdm.errors import InputError
from polyrdm.types import Floats

_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)
_VALUE = re.compile(r"[+-]?(\d*[.,]\d|\d+e[+-]?\d|(nan?|n/a|inf|null|none)$)|#[A-Z/0]+[!?A]$", re.IGNORECASE)
"""How a distance begins, or what programs write for a missing one."""
_NUMBERED = re.compile(r"(\D*)(\d{1,6})\D*", re.ASCII)
_ANGSTROM = re.compile(r"\W*(å|a|ang|[aå]ngstr[oö]e?ms?)\W*", re.IGNORECASE)
_OTHER_UNIT = re.compile(
    r"(?:^|\bin |[(\[/_] ?)(nm|pm|a\.?u|a_?0\))\b|(bohr|(?:nano|pico)met\w+)", re.IGNORECASE
)
_SUMMARIES = {"total", "sum", "mean", "average"}
_NAME_THEM = "head the columns of distances d0, d1 and so on"


class _Line(NamedTuple):
    """A comment's `cells` lack its `#`."""

    number: int
    cells: list[str]
    comment: bool

    def fault(self, message: str) -> InputError:
        return InputError(f"line {self.number}", message)


def read_conformations(text: str, chain: Chain) -> Floats:
    """[rows, blocks - 1] for the chain's sequence. docs/properties.md has the rules.

    Every line from the first row on is read or refused, unless it is empty or a comment.
    """
    count, lines = len(chain) - 1, _lines(text)
    rows = [line for line in lines if not line.comment]
    start = next((at for at, line in enumerate(rows) if _is_row(line.cells, count)), None)
    if start is None:
        raise InputError("file", f"it has no row of numbers; give {count} distances a row")
    rows = rows[start:]
    above = [line for line in lines if line.number < rows[0].number]
    columns = _headed_columns(above, rows, count) or _columns_in_order(rows, count)
    for line in above:
        _check_unit(line, columns, len(rows[0].cells))
    for line in lines:
        # Beside a column of names, `#1` may be a name as well as a row that was commented out.
        if line.comment and columns[0] and line.cells[0][:1] != " " and _holds_distances(line, columns):
            raise line.fault("it may be a row or a comment; drop its # to keep it, or put a space after it")
    distances = [_distances(row, columns) for row in rows]
    return chain.checked(distances, lambda row, column: f"line {rows[row].number}, distance {column + 1}")


def _lines(text: str) -> list[_Line]:
    """The last row shows the delimiter. NumPy writes a header as a comment, with any delimiter."""
    numbered = [(number, line) for number, line in enumerate(text.splitlines(), start=1) if line.strip()]
    plain = [line for _, line in numbered if not _is_comment(line) and re.search(r"\d", line)]
    delimiter, lines = _delimiter(plain[-1] if plain else ""), []
    for number, line in numbered:
        if comment := _is_comment(line):
            line = line.lstrip()[1:]
        cells = _cells(number, line, _delimiter(line) if comment else delimiter)
        if cells:
            lines.append(_Line(number, [" " * (comment and line[0] == " ") + cells[0], *cells[1:]], comment))
    return lines


def _is_comment(line: str) -> bool:
    return bool(re.match(r"\s*#(?![A-Z/0]+[!?A]($|[\s,;]))", line))  # Not a spreadsheet's #REF! or #N/A.


def _delimiter(line: str) -> str:
    unquoted = re.sub('"[^"]*"', "", line.strip())
    return next((delimiter for delimiter in ";\t," if delimiter in unquoted), " ")


def _cells(number: int, line: str, delimiter: str) -> list[str]:
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        raise InputError(f"line {number}", "it is not split into cells as the last line is") from None
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _is_row(cells: list[str], count: int) -> bool:
    """A title has few cells, and headings are distinct words, or whole numbers that count the columns."""
    numbers = [cell for cell in cells if _NUMBER.fullmatch(cell)]
    if len(numbers) > (count > 1) and "".join(numbers).isdecimal() and _counts(list(map(float, numbers))):
        return len(cells) == count == 1 and numbers != ["0"]
    words = [cell for cell in cells if cell and not _ANGSTROM.fullmatch(cell)]
    repeats = len(set(words)) == 1 < count <= len(words) and not _OTHER_UNIT.search(words[0])
    return 2 * len(numbers) > len(cells) or repeats or (len(cells) >= count and any(map(_VALUE.match, cells)))


def _counts(numbers: list[float]) -> bool:
    return any(numbers == list(range(first, first + len(numbers))) for first in (0, 1))


def _headed_columns(above: list[_Line], rows: list[_Line], count: int) -> list[int] | None:
    """The column of each distance, if a line above the rows numbers them."""
    for header in reversed(above):
        series = defaultdict(list)
        for column, name in enumerate(header.cells):
            if found := _NUMBERED.fullmatch(name.strip()):
                series[found[1].strip(" _").casefold()].append((float(found[2]), column))
        named = [sorted(found) for found in series.values() if len(set(dict(found))) > (count > 1)]
        if len(named) > 1 and (usual := series.keys() & {"d", "distance"}):
            named = [sorted(series[stem]) for stem in usual]
        as_wide = len(header.cells) == len(rows[0].cells)
        if not (named and as_wide) and all(len(found) != count for found in named):
            continue
        if len(named) > 1:
            raise header.fault(f"it numbers several sets of columns; {_NAME_THEM}")
        numbers, columns = map(list, zip(*named[0], strict=True))
        if len(columns) != count or not _counts(numbers):
            raise header.fault(
                f"it numbers {len(columns)} distances, from {numbers[0]:g} to {numbers[-1]:g}, but "
                f"{count + 1} blocks need {count}; number them from 0 or 1, once each"
            )
        for row in rows:
            if len(row.cells) > len(header.cells):
                raise row.fault("it has more cells than the header; name every column")
        return columns
    return None


def _columns_in_order(rows: list[_Line], count: int) -> list[int]:
    """After a first column of names or row numbers, if every row has one."""
    labels = [_whole_number(row.cells[0]) for row in rows]
    first = rows[0].cells
    # Decimal commas between commas would look like a row number and whole distances.
    labelled = len(first) == count + 1 and not "".join(first).isdecimal()
    labelled &= labels[0] is not None or not _VALUE.match(first[0])
    for row in rows:
        if len(row.cells) != count + labelled:
            found = len(row.cells) - labelled
            raise row.fault(f"{count + 1} blocks need {count} distances, not {found}; or {_NAME_THEM}")
    if not labelled and len(rows) > 1 and count > 1 and _counts([label or 0 for label in labels]):
        raise rows[0].fault(
            f"the first column numbers the rows, which leaves {count - 1} of {count} distances"
        )
    return list(range(labelled, count + labelled))


def _whole_number(cell: str) -> float | None:
    value = float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell) else 0.5
    return value if value.is_integer() else None


def _check_unit(line: _Line, columns: list[int], width: int) -> None:
    cells = [line.cells[column] for column in columns] if len(line.cells) == width > columns[-1] else None
    for text in cells if cells and not line.comment else [" ".join(line.cells).strip()]:
        if unit := _OTHER_UNIT.search(text):
            raise line.fault(f"it says {unit[1] or unit[2]}; give the distances in ångström")


def _holds_distances(line: _Line, columns: list[int]) -> bool:
    return len(line.cells) > max(columns) and all(_VALUE.match(line.cells[column]) for column in columns)


def _distances(row: _Line, columns: list[int]) -> list[float]:
    if row.cells[0].casefold() in _SUMMARIES:
        raise row.fault(f"a row named {row.cells[0]} is not a conformation; delete or rename it")
    cells = [row.cells[column] if column < len(row.cells) else "" for column in columns]
    for place, cell in enumerate(cells, start=1):
        if not _NUMBER.fullmatch(cell):
            raise InputError(
                f"line {row.number}, distance {place}",
                f"{cell[:30]!r} is not a number; give ångström, with no unit",
            )
    return [float(cell.replace(",", ".")) for cell in cells]
