"""A progress bar that shows only when someone is watching and the work lasts."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from tqdm import tqdm

_COUNTED = "{desc} {percentage:3.0f}%|{bar:30}| {n_fmt}/{total_fmt}{unit} [{elapsed}<{remaining}]"
_UNCOUNTED = "{desc} [{elapsed}]"
_NOTED = "{desc} |{bar:20}| {n_fmt}/{total_fmt} [{elapsed}{postfix}]"


class Report(Protocol):
    """A `Progress`. Work that knows better than the bar may give its error so far and its seconds left."""

    def __call__(self, done: int, total: int, rmse: float | None = ..., left: float | None = ...) -> None: ...


@contextmanager
def progress_bar(label: str, shown: bool | None = None, unit: str = "") -> Iterator[Report]:
    """By default it is shown in terminals and notebooks. Work of a single step shows its time alone."""
    if shown is None:
        shown = sys.stderr.isatty() or "ipykernel" in sys.modules
    with tqdm(
        desc=label, unit=unit, unit_scale=bool(unit), disable=not shown, delay=0.4, leave=False, miniters=0
    ) as bar:

        def report(done: int, total: int, rmse: float | None = None, left: float | None = None) -> None:
            bar.total, bar.bar_format = total, _COUNTED if total > 1 else _UNCOUNTED
            if left is not None:
                error = "" if rmse is None else f"error {rmse:.1e}, "
                bar.bar_format, bar.postfix = _NOTED, f"{error}about {bar.format_interval(left)} to go"
            bar.update(done - bar.n)

        yield report
