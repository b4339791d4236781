"""Downloads that resume where they stopped, and take their name only once their checksum is right."""

import glob
import hashlib
import re
from collections.abc import Mapping
from pathlib import Path

from polyrdm.client.connection import Connection, Unavailable, given
from polyrdm.progress_bar import progress_bar


def download(connection: Connection, path: str, target: Path | str, **parameters: object) -> Path:
    """Until it is whole, the file is `<target>.<its SHA-256>.part`, from which a later call goes on."""
    target = Path(target)
    # A part that was damaged on disk or on the way costs one fresh start.
    for _ in range(2):
        part = connection.persist(lambda: _fetch(connection, path, given(parameters), target))
        with part.open("rb") as stream:
            intact = hashlib.file_digest(stream, "sha256").hexdigest() == _checksum(part)
        if intact:
            return part.replace(target)
        part.unlink()
    raise Unavailable(
        f"{target.name} arrived damaged twice: its SHA-256 is not the one that the service gave"
    )


def _fetch(connection: Connection, path: str, parameters: Mapping[str, str], target: Path) -> Path:
    part = next(target.parent.glob(f"{glob.escape(target.name)}.{'[0-9a-f]' * 64}.part"), None)
    resume = {"Range": f"bytes={part.stat().st_size}-", "If-Range": f'"{_checksum(part)}"'} if part else {}
    headers = resume | {"Accept-Encoding": "identity"}
    with connection.http.stream("GET", path, params=parameters, headers=headers) as response:
        if part and response.status_code == 416:
            return part
        connection.checked(response)
        if part is None or response.status_code != 206:
            if part:
                part.unlink()
            part = target.with_name(f"{target.name}.{_announced(response.headers)}.part")
        with part.open("ab") as stream, progress_bar(target.name, connection.progress, "B") as report:
            size = stream.tell() + int(response.headers.get("content-length", 0))
            for chunk in response.iter_bytes():
                stream.write(chunk)
                report(stream.tell(), size)
    return part


def _checksum(part: Path) -> str:
    return part.suffixes[-2][1:]


def _announced(headers: Mapping[str, str]) -> str:
    if found := re.search("[0-9a-f]{64}", headers.get("etag", "")):
        return found[0]
    raise Unavailable("the download came without its checksum; a proxy may have removed the ETag header")
