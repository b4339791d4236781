"""One file that holds a report in each of its forms."""

import json
from pathlib import Path
from typing import Literal

import h5py
import numpy as np

from polyrdm.analysis.base import Report
from polyrdm.hdf5 import open_hdf5

FORMAT = "polyrdm-analysis"
Form = Literal["json", "png", "svg"]
MEDIA_TYPES: dict[Form, str] = {"json": "application/json", "png": "image/png", "svg": "image/svg+xml"}


def write_report(path: Path, report: Report) -> None:
    from polyrdm.analysis.pictures import draw  # Whoever only reads reports is spared Matplotlib.

    with h5py.File(path, "w", locking=False) as file:
        file.attrs["format"] = FORMAT
        for form in MEDIA_TYPES:
            content = json.dumps(report, allow_nan=False).encode() if form == "json" else draw(report, form)
            file.create_dataset(form, data=np.frombuffer(content, np.uint8), compression="gzip")


def read_report(path: Path, form: Form, field: str = "file") -> bytes:
    with open_hdf5(path, FORMAT, None, field) as file:
        return bytes(file[form][:])
