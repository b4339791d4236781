"""Users' text and JSON files, and files that appear only once they are whole."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from polyrdm.errors import InputError


def decoded(content: bytes, field: str) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(field, "it is not UTF-8 text; save it as UTF-8") from None


def read_text(path: Path | str) -> str:
    return decoded(Path(path).read_bytes(), str(path))


def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A JSON object. Parsers keep the last of two equal keys without a word."""
    if len(fields := dict(pairs)) < len(pairs):
        ((name, _),) = Counter(name for name, _ in pairs).most_common(1)
        raise InputError(name[:100], "it is given twice; keep one, or rename the other")
    return fields


@contextmanager
def drafted(target: Path) -> Iterator[Path]:
    """A path to write to. The file takes the target's place only if all goes well."""
    with TemporaryDirectory(prefix=".polyrdm-", dir=target.parent) as folder:
        yield (draft := Path(folder, target.name))
        draft.replace(target)
