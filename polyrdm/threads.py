"""Work shared among Python's threads, which wastes less than BLAS's threads do on small products."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

_MOST_TO_A_THREAD = 3000
"""Orbitals."""


def frames_at_once(frames: int, orbitals: int, threads: int) -> int:
    """Small frames take a thread each, which wastes less than to share each frame's work."""
    return threads if orbitals <= _MOST_TO_A_THREAD and frames >= 2 * threads else 1


@contextmanager
def own_threads(count: int, initializer: Callable[[], object] | None = None) -> Iterator[Executor]:
    """A pool, during which BLAS starts no threads of its own. That of one thread is the caller's."""
    pool = ThreadPoolExecutor(count, initializer=initializer) if count > 1 else AtOnce()
    with _blas().limit(limits=1):
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)


class AtOnce(Executor):
    """Works in the caller's thread."""

    def submit[R](self, work: Callable[..., R], /, *arguments: Any, **options: Any) -> Future[R]:
        done = Future[R]()
        done.set_result(work(*arguments, **options))
        return done

    def map[R](self, fn: Callable[..., R], *iterables: Iterable[Any], **_: Any) -> Iterator[R]:
        return iter(list(map(fn, *iterables, strict=False)))


def in_order[T, R](pool: Executor, work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """As `pool.map`, but only so far ahead of the reader, so that results do not pile up."""
    waiting, ahead = deque[Future[R]](), 4 * (os.process_cpu_count() or 1)
    for item in items:
        waiting.append(pool.submit(work, item))
        if len(waiting) > ahead:
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
