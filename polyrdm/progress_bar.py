"""A progress bar that shows only when someone is watching and the work lasts."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm

from polyrdm.types import Progress

_COUNTED = "{desc} {percentage:3.0f}%|{bar:30}| {n_fmt}/{total_fmt}{unit} [{elapsed}<{remaining}]"
_UNCOUNTED = "{desc} [{elapsed}]"


@contextmanager
def progress_bar(label: str, shown: bool | None = None, unit: str = "") -> Iterator[Progress]:
    """By default it is shown in terminals and notebooks. Work of a single step shows its time alone."""
    if shown is None:
        shown = sys.stderr.isatty() or "ipykernel" in sys.modules
    with tqdm(
        desc=label, unit=unit, unit_scale=bool(unit), disable=not shown, delay=0.4, leave=False, miniters=0
    ) as bar:

        def report(done: int, total: int) -> None:
            bar.total, bar.bar_format = total, _COUNTED if total > 1 else _UNCOUNTED
            bar.update(done - bar.n)

        yield report
