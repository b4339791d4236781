"""The data folder. Every path in it is made of ids, never of users' text."""

import hashlib
import os
import re
import shutil
import stat
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from models_store.errors import Gone

_OWN_NAME = re.compile(r"files|logs|scratch|downloads|held|queues|registry\.sqlite.*|(registry|store)-\w{32}")


@dataclass(frozen=True)
class StoredFile:
    """A complete file that never changes."""

    name: str
    sha256: str
    size: int


class Files:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.stored = root / "files"
        self.logs = root / "logs"
        self.scratch = root / "scratch"
        self.downloads = root / "downloads"
        self.held = root / "held"

    def create(self) -> None:
        """The folders, closed to other users. One that its group may write to stays open to that group."""
        self.root.mkdir(0o700, parents=True, exist_ok=True)
        for folder in (self.stored, self.logs, self.scratch, self.downloads, self.held):
            folder.mkdir(exist_ok=True)
        entries, allowed = list(self.root.iterdir()), ~self.umask()
        own = [entry for entry in entries if _OWN_NAME.fullmatch(entry.name)]
        # A folder that holds other things too, such as a home, is not ours to close.
        for path in own + [self.root] * (own == entries):
            with suppress(PermissionError, FileNotFoundError):
                path.chmod(stat.S_IMODE(path.stat().st_mode) & allowed)

    def umask(self) -> int:
        mode = self.root.stat().st_mode if self.root.exists() else 0
        return 0o007 if mode & stat.S_IWGRP and not mode & stat.S_IWOTH else 0o077

    def path(self, name: str) -> Path:
        """A name with no suffix is that of an HDF5 file."""
        return self.stored / (name if "." in name else f"{name}.h5")

    def log(self, job_id: str, attempt: int) -> Path:
        return self.logs / f"{job_id}-{attempt}.log"

    def keep(self, draft: Path, name: str) -> StoredFile:
        """Make a file written under `scratch` durable. Only then may a row that points to it be committed."""
        sync(draft)
        stored = StoredFile(name, sha256(draft), draft.stat().st_size)
        draft.replace(self.path(name))
        sync(self.stored)
        return stored

    def intact(self, file: StoredFile) -> bool:
        return has_checksum(self.path(file.name), file.sha256)

    def checked(self, file: StoredFile, field: str) -> Path:
        if not self.intact(file):
            raise Gone(
                field,
                "its stored file is damaged or missing; restore a backup, or delete it and make it again",
            )
        return self.path(file.name)

    def free_bytes(self) -> int:
        return shutil.disk_usage(self.root).free


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def has_checksum(path: Path, expected: str) -> bool:
    """A file is read again only if it has been touched since it was last checked."""
    try:
        status = path.stat()
        return _remembered_sha256(path, status.st_size, status.st_ctime_ns) == expected
    except FileNotFoundError:
        return False


@lru_cache(maxsize=256)
def _remembered_sha256(path: Path, *version: int) -> str:
    return sha256(path)


def remove(path: Path) -> None:
    """Remove a file or a folder, if it is there."""
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
