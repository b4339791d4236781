"""How kernels are compiled: once for a machine, and free to run in threads."""

import logging
from functools import cache

from numba import njit
from numba.core import event

compiled = njit(cache=True, fastmath=True, error_model="numpy", nogil=True)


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
