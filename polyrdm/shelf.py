"""Objects with large arrays, kept in temporary files. They take memory only while they are in use."""

import mmap
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import cast

_ALIGNMENT = 64


def shelved[T](value: T, path: Path) -> Callable[[], T]:
    """A function that gives the value back, with its arrays read-only and mapped from `path`."""
    buffers: list[pickle.PickleBuffer] = []
    outline, spans = pickle.dumps(value, 5, buffer_callback=buffers.append), []
    with path.open("wb") as file:
        for buffer in buffers:
            start = file.seek(-(-file.tell() // _ALIGNMENT) * _ALIGNMENT)
            spans.append(slice(start, start + file.write(buffer.raw())))

    def read() -> T:
        with path.open("rb") as file:
            view = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        return cast(T, pickle.loads(outline, buffers=[view[span] for span in spans]))

    return read
