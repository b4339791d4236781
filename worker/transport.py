"""The embedded broker: a folder of message files for each queue.

Kombu's own filesystem transport names a message before writing it, so a second consumer can read it empty,
and it polls. Here a message appears by rename, is claimed by unlink, and a named pipe wakes its consumers.
"""

import json
import math
import os
import select
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from queue import Empty
from typing import Any

from kombu.transport import virtual

from models_store.tables import new_id

POLL_SECONDS = 0.01
_BOTH_WAYS = os.O_RDWR | os.O_NONBLOCK


class Mailbox:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        try:
            with suppress(FileExistsError):
                os.mkfifo(folder / "bell")
            self.bell, self.patience = os.open(folder / "bell", _BOTH_WAYS), math.inf
        except OSError:  # This disk has no named pipes, so the bell is one that no other process hears.
            self.bell, self.patience = os.open(f"/proc/self/fd/{os.pipe()[0]}", _BOTH_WAYS), POLL_SECONDS

    def put(self, message: str) -> None:
        draft = self._folder / new_id()
        try:
            draft.write_text(message)
            draft.replace(draft.with_suffix(".json"))
        finally:
            draft.unlink(missing_ok=True)
        with suppress(BlockingIOError):
            os.write(self.bell, b".")

    def take(self) -> str | None:
        # One ring for each message, so that two messages wake two consumers.
        with suppress(BlockingIOError):
            os.read(self.bell, 1)
        for name in sorted(name for name in os.listdir(self._folder) if name.endswith(".json")):  # noqa: PTH208
            with suppress(FileNotFoundError):
                message = (self._folder / name).read_text()
                (self._folder / name).unlink()
                if message:  # A power cut can leave one empty.
                    return message
        return None


_mailbox = cache(Mailbox)


class Channel(virtual.Channel):
    def _mailbox(self, queue: str) -> Mailbox:
        return _mailbox(Path(self.connection.client.transport_options["folder"], queue))

    def _put(self, queue: str, message: Any, **options: Any) -> None:
        self._mailbox(queue).put(json.dumps(message))

    def _get_many(self, queues: list[str], timeout: float | None = None) -> None:
        deadline = time.monotonic() + (timeout or 1)
        while (left := deadline - time.monotonic()) > 0:
            for queue in queues:
                if message := self._mailbox(queue).take():
                    self.connection._deliver(json.loads(message), queue)
                    return
            boxes = list(map(self._mailbox, queues))
            select.select([box.bell for box in boxes], [], [], min(left, *(box.patience for box in boxes)))
        raise Empty


class Transport(virtual.Transport):
    Channel = Channel
    driver_type = driver_name = "filesystem"
    polling_interval = 0.001
