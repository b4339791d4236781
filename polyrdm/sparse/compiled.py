"""How kernels are compiled, once for a machine, and the threads in which they run."""

import logging
import platform
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from functools import cache
from inspect import getsourcefile, ismodule
from pathlib import Path
from typing import Any, cast
from zlib import crc32

from llvmlite import ir
from numba import extending, njit, types
from numba.core import cgutils, event

from polyrdm.threads import own_threads

_OPTIONS: dict[str, Any] = {"fastmath": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_INNER: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}
_FLUSH_TO_ZERO = 0x9FC0
"""The control word of x86's vector units."""


def compiled[K: Callable[..., Any]](kernel: K) -> K:
    """For a kernel that Python calls."""
    # Numba's cache would miss a change in what the kernel takes from other modules.
    given = kernel.__globals__.values()
    names = {each.__name__ if ismodule(each) else getattr(each, "__module__", "") for each in given}
    sources = (getsourcefile(sys.modules[name]) for name in sorted(names) if name.startswith("polyrdm."))
    kernel.__qualname__ += f"_{crc32(b''.join(Path(str(source)).read_bytes() for source in sources)):x}"
    return cast(K, njit(cache=True, nogil=True, **_OPTIONS)(kernel))


def inner[K: Callable[..., Any]](kernel: K) -> K:
    """For one that only kernels call. It is cached as a part of them."""
    return cast(K, njit(**_INNER)(kernel))


def intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    """For a function that writes LLVM's code. Its callers leave out the first argument."""
    return extending.intrinsic(definition)


@contextmanager
def kernel_threads(count: int) -> Iterator[Executor]:
    """They and the caller take numbers under 1e-38 for zero.

    Decaying matrices abound in such numbers, which slow Intel's processors tenfold.
    """
    before = _swap_control_word(_FLUSH_TO_ZERO)
    try:
        with own_threads(count, lambda: _swap_control_word(_FLUSH_TO_ZERO)) as pool:
            yield pool
    finally:
        _swap_control_word(before)


@compiled
def _swap_control_word(word: int) -> int:
    return int(_swapped(word))


@intrinsic
def _swapped(_: Any, word: Any) -> Any:
    def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
        old, new = (cgutils.alloca_once_value(builder, values[0]) for _ in range(2))
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t])
        for name, place in (("stmxcsr", old), ("ldmxcsr", new)) if platform.machine() == "x86_64" else ():
            function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.x86.sse.{name}")
            builder.call(function, [builder.bitcast(place, cgutils.voidptr_t)])
        return builder.load(old)

    return types.int32(types.int32), lower


class _Announcer(event.Listener):
    def on_start(self, happening: event.Event) -> None:
        if happening.data["dispatcher"].py_func.__module__.startswith("polyrdm."):
            _announce()

    def on_end(self, happening: event.Event) -> None:
        pass


@cache
def _announce() -> None:
    logging.getLogger(__name__).warning("Compiling kernels, which takes some seconds, once for this machine")


event.register("numba:compile", _Announcer())
