"""Work that the API does while a request waits: conversions, pictures, and the reading of users' files.

All but the slightest is done in processes of low priority, so that it cannot hold Python's lock against
other requests, and a damaged file cannot crash the service. A request that waits its turn holds no thread.
"""

import asyncio
import heapq
import os
import resource
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable
from contextlib import asynccontextmanager
from itertools import count
from typing import Any

import anyio
import psutil
from anyio import CapacityLimiter, to_process, to_thread
from threadpoolctl import threadpool_limits

from models_store.errors import Busy
from models_store.settings import Settings

SLIGHT, SLIGHT_IF_ALONE, SHORT = 0.02, 0.3, 3.0
"""Expected seconds."""
MOST_WAITING = 500
_THREADS_PER_PROCESS, _MOST_PROCESSES = 4, 4
_DEFERENCE = 10
"""An errand lets shorter ones pass for so many times its own length."""


class Lane:
    """So many at once, the shortest first."""

    def __init__(self, width: int) -> None:
        self._free, self._arrivals = width, count()
        self._waiting: list[tuple[float, int, asyncio.Future[None]]] = []

    @asynccontextmanager
    async def turn(self, seconds: float) -> AsyncIterator[None]:
        if len(self._waiting) >= MOST_WAITING:
            raise Busy("request", f"{MOST_WAITING} like it are waiting; send it again when some have ended")
        called = asyncio.get_running_loop().create_future()
        heapq.heappush(self._waiting, (time.monotonic() + _DEFERENCE * seconds, next(self._arrivals), called))
        self._call()
        try:
            await called
            yield
        finally:
            self._free += not called.cancelled()
            self._call()

    def _call(self) -> None:
        while self._free and self._waiting:
            if not (called := heapq.heappop(self._waiting)[-1]).cancelled():
                self._free -= 1
                called.set_result(None)


class Errands:
    def __init__(self, settings: Settings) -> None:
        width = min(max(settings.threads // _THREADS_PER_PROCESS, 1), _MOST_PROCESSES)
        self._nice, self._under_way = settings.nice, 0
        self._short, self._long, self._processes = Lane(width), Lane(width), CapacityLimiter(2 * width)
        self._threads, self._disk = CapacityLimiter(2), CapacityLimiter(2)
        self._shared: dict[Hashable, asyncio.Future[Any]] = {}

    async def run[T](self, seconds: float, work: Callable[..., T], *arguments: object) -> T:
        """`seconds` is how long it should take. What it is given and what it returns must pickle."""
        if seconds < SLIGHT:
            return await self.slight(work, *arguments)
        self._under_way += 1
        try:
            # A lone user, whose page asks for two things at once, is spared a process's start.
            if seconds < SLIGHT_IF_ALONE and self._under_way <= 2:
                return await self.slight(work, *arguments)
            return await self.apart(seconds, work, *arguments)
        finally:
            self._under_way -= 1

    async def slight[T](self, work: Callable[..., T], *arguments: object) -> T:
        return await to_thread.run_sync(work, *arguments, limiter=self._threads)

    async def on_disk[T](self, work: Callable[..., T], *arguments: object) -> T:
        """Such as the checksum of a large file, which takes long but leaves Python's lock free."""
        return await to_thread.run_sync(work, *arguments, limiter=self._disk)

    async def apart[T](
        self,
        seconds: float,
        work: Callable[..., T],
        *arguments: object,
        most_seconds: float | None = None,
        most_bytes: int | None = None,
    ) -> T:
        """Past its limits it raises `TimeoutError` or `MemoryError`."""
        async with (self._short if seconds < SHORT else self._long).turn(seconds):
            with anyio.fail_after(most_seconds):
                return await to_process.run_sync(
                    _meekly,
                    self._nice,
                    most_bytes,
                    work,
                    arguments,
                    cancellable=True,
                    limiter=self._processes,
                )

    async def once[T](self, key: Hashable, work: Callable[[], Awaitable[T]]) -> T:
        """Requests with equal keys share one run, which goes on if some of them leave."""
        if key not in self._shared:
            self._shared[key] = asyncio.ensure_future(work())
            self._shared[key].add_done_callback(lambda _: self._shared.pop(key))
        answer: T = await asyncio.shield(self._shared[key])
        return answer


def _meekly[T](nice: int, most_bytes: int | None, work: Callable[..., T], arguments: tuple[object, ...]) -> T:
    os.nice(max(nice - os.nice(0), 0))
    usual = resource.getrlimit(resource.RLIMIT_DATA)
    if most_bytes is not None and usual[0] == resource.RLIM_INFINITY:
        resource.setrlimit(resource.RLIMIT_DATA, (psutil.Process().memory_info().data + most_bytes, usual[1]))
    try:
        with threadpool_limits(1):
            return work(*arguments)
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, usual)
