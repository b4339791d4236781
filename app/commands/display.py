"""Results as text for people. Programs should read `--json`, which leaves nothing out."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import islice
from typing import Any

_LONGEST_LIST = 6
_LONGEST_TABLE = 60
_LESSER_SCORES = (
    "purified",
    "beyond_purifying",
    "energies",
    "estimated_rmse",
    "contraction_residual",
    "job",
    "dataset_id",
)


def cell(value: object) -> str:
    """Text from files and from other users can hold control characters, which a terminal would obey."""
    match value:
        case None:
            return "-"
        case bool():
            return "yes" if value else "no"
        case float():
            return f"{value:.2e}" if 0 < abs(value) < 1e-3 else f"{value:.6f}".rstrip("0").rstrip(".")
        case list() | tuple():
            shown = [
                f"[{cell(item)}]" if isinstance(item, list) else cell(item) for item in value[:_LONGEST_LIST]
            ]
            return " ".join(shown) + (f" ... ({len(value)} in all)" if len(value) > _LONGEST_LIST else "")
    return printable(str(value)).replace("\n", " ")


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() or letter in "\n\t" else "?" for letter in text)


def table(rows: Iterable[Mapping[str, object]]) -> str:
    """A column for each key that has a value somewhere. Numbers are set to the right."""
    rows, columns = list(rows), []
    for name in dict.fromkeys(name for row in rows for name, value in row.items() if value is not None):
        values = [row.get(name) for row in rows]
        cells = [name, *_column(values)]
        is_number = any(type(value) in (int, float) for value in values)
        columns.append(
            [(str.rjust if is_number else str.ljust)(text, max(map(len, cells))) for text in cells]
        )
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True)) or "none"


def fields(data: Mapping[str, Any]) -> str:
    """A line for each value. Those of a nested object have dotted names."""
    lines = dict(_flattened(data))
    width = max(map(len, lines), default=0)
    return "\n".join(f"{name:{width}}  {cell(value)}".rstrip() for name, value in lines.items())


def summary(result: Mapping[str, Any], sequence: Sequence[str] = ()) -> str:
    """A job's result. Charges get a table by block, named from `sequence`, and a scan a table by strain."""
    rest = {
        name: value
        for name, value in result.items()
        if name not in ("conventions", "worst_block", "least_sure")
    }
    rest |= {"level": level_name(rest["level"])} if isinstance(rest.get("level"), dict) else {}
    tables, warnings = [], rest.pop("warnings", [])
    reasons = zip(rest.get("frame", ()), rest.pop("refused", ()), strict=True)
    warnings = (
        warnings + [f"frame {frame} was refused: {why}" for frame, why in reasons if why][:_LONGEST_LIST]
    )
    if "force_nn" in rest:
        curves = {name: rest.pop(name) for name, value in dict(rest).items() if isinstance(value, list)}
        tables.append(
            table(dict(zip(curves, row, strict=True)) for row in zip(*curves.values(), strict=True))
        )
    if isinstance(rest.get("charges"), dict):
        tables.append(_charges(rest.pop("charges"), sequence))
    if isinstance(result.get("least_sure", [[]])[0], dict):
        rest["least_sure_atoms"] = [entry["atom"] for entry in result["least_sure"]]
    if spectra := rest.pop("spectrum", None):
        frames = [each or {} for each in spectra] if isinstance(spectra, list) else [spectra]
        edges = (
            {name: each.get(name) for name in ("homo", "lumo", "gap_ev", "edge_rmse")} for each in frames
        )
        tables.append(table(islice(edges, _LONGEST_TABLE)))
    if "schemes" in rest:
        rest["schemes"] = [{"scheme": name, "scores": scores} for name, scores in rest["schemes"].items()]
    for name in ("metrics", "curves", "points", "schemes", "outlook"):
        if records := rest.pop(name, None):
            tables.append(table(row for record in records for row in _scored(record)))
    tables += [f"warning: {cell(warning)}" for warning in warnings]
    return "\n\n".join(filter(None, [fields(rest), *tables]))


def level_name(level: Mapping[str, Any]) -> str:
    return f"{level['method']}/{level['basis']}"


def moment(time: datetime) -> str:
    return f"{time.astimezone():%Y-%m-%d %H:%M}"


def _charges(charges: Mapping[str, Any], sequence: Sequence[str]) -> str:
    count = len(charges["mulliken"]["blocks"])
    rows = table(
        {"block" if sequence else "atom": block, "name": sequence[block] if sequence else None}
        | {scheme: round(found["blocks"][block], 6) + 0.0 for scheme, found in charges.items()}
        for block in range(min(count, _LONGEST_TABLE))
    )
    return rows + (f"\n... and {count - _LONGEST_TABLE} more, which --json has" * (count > _LONGEST_TABLE))


def _scored(record: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """A row for each of the record's `scores`, or its only row if it has none."""
    for scores in record.get("scores", [{}]):
        yield {
            name: value
            for name, value in (record | scores).items()
            if name not in ("scores", *_LESSER_SCORES)
        }


def _column(values: Sequence[object]) -> list[str]:
    """A column's floats share one form, so that their points line up."""
    largest = max((abs(value) for value in values if isinstance(value, float)), default=0)
    form = ".2e" if largest < 1e-2 and largest else ".6f"
    return [f"{value:{form}}" if isinstance(value, float) else cell(value) for value in values]


def _flattened(data: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, object]]:
    for name, value in data.items():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            value = dict(enumerate(value[:_LONGEST_LIST]))
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        elif value is not None:
            yield f"{prefix}{cell(name)}", value
