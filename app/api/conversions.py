"""Files derived from stored ones. They are kept under their checksums, so that a download can resume."""

import hashlib
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from app.api.errands import Errands
from models_store.errors import NoSpace
from models_store.files import has_checksum, sha256
from models_store.jobs.capacity import readable
from models_store.store import Store
from models_store.tables import new_id
from polyrdm.cost import Cost

KEPT_SECONDS = 3600
OPENING_SECONDS = 2
"""A file that has just been handed out is spared until its response has opened it."""
_SPARE_BYTES = 2**24
"""The registry must still be able to commit."""


class Conversions:
    def __init__(self, store: Store, errands: Errands) -> None:
        self._files, self._most_bytes, self._errands = store.files, store.settings.max_downloads, errands
        self._used: dict[Path, float] = {}

    async def file(
        self, owner_id: str, variant: str, suffix: str, cost: Cost, make: Callable[[Path], object]
    ) -> Path:
        """What `make(path)` derives from a job or a model. `variant` tells it from their others.

        Its suffix is its checksum.
        """
        stem = self._files.downloads / owner_id / hashlib.sha256(variant.encode()).hexdigest()[:32]
        return await self._errands.once(stem, partial(self._file, stem, suffix, cost, make))

    async def _file(self, stem: Path, suffix: str, cost: Cost, make: Callable[[Path], object]) -> Path:
        errands = self._errands
        if not (path := await errands.slight(_candidate, stem)) or not await self._is_intact(path):
            await errands.slight(self._make_room, cost.disk_bytes)
            draft = self._files.scratch / f"{new_id()}{suffix}"
            try:
                path = await errands.run(cost.seconds, _made, make, draft, stem, cost.disk_bytes)
            finally:
                draft.unlink(missing_ok=True)
            self._used[path] = time.time()
            await errands.slight(self.trim)
        self._used[path] = time.time()
        return path

    async def _is_intact(self, path: Path) -> bool:
        self._used[path] = time.time()
        return await self._errands.on_disk(has_checksum, path, path.suffix[1:])

    def _make_room(self, size: int) -> None:
        self.trim(self._most_bytes if size + _SPARE_BYTES > self._files.free_bytes() else size)
        _check_free(self._files.root, size)

    def trim(self, room: int = 0) -> None:
        """Remove the old ones, and those used longest ago until there is `room` under the cap."""
        found = {}
        for path in self._files.downloads.glob("*/*"):
            with suppress(FileNotFoundError):
                status = path.stat()
                found[path] = self._used.get(path, status.st_mtime), status.st_size
        for path in self._used.copy().keys() - found:
            self._used.pop(path, None)
        excess = sum(size for _, size in found.values()) + room - self._most_bytes
        for path in sorted(found, key=found.__getitem__):
            used, size = found[path]
            if time.time() - used > (OPENING_SECONDS if excess > 0 else KEPT_SECONDS):
                excess -= size
                with suppress(OSError):
                    path.unlink()
                    path.parent.rmdir()


def _candidate(stem: Path) -> Path | None:
    return next(stem.parent.glob(f"{stem.name}.*"), None)


def _check_free(folder: Path, size: int) -> None:
    if size + _SPARE_BYTES > (free := shutil.disk_usage(folder).free):
        raise NoSpace(
            "format",
            f"the file would take about {readable(size)}, and the server has {readable(free)} free; "
            "download h5, and write it with `polyrdm convert`",
        )


def _made(make: Callable[[Path], object], draft: Path, stem: Path, size: int) -> Path:
    _check_free(draft.parent, size)  # Others may have filled the disk while this one waited.
    make(draft)
    checksum = sha256(draft)
    if damaged := _candidate(stem):
        damaged.unlink()
    stem.parent.mkdir(exist_ok=True)
    return draft.replace(stem.with_suffix(f".{checksum}"))
