"""How much memory this process may use."""

from contextlib import suppress
from pathlib import Path

import psutil

_LIMIT_FILES = {"": ("", "memory.max"), "memory": ("memory", "memory.limit_in_bytes")}
"""By controller, which has no name in version 2 of cgroups: its folder, and the file of its limit."""


def usable_memory(root: Path = Path("/")) -> int:
    """Bytes: the machine's, or the lowest limit of the cgroups in which Slurm or a container has put us."""
    limits, listing = [psutil.virtual_memory().total], root / "proc/self/cgroup"
    for line in listing.read_text().splitlines() if listing.exists() else ():
        _, controllers, group = line.split(":", 2)
        for folder, name in map(_LIMIT_FILES.__getitem__, _LIMIT_FILES.keys() & controllers.split(",")):
            own = Path(group.lstrip("/"))
            for ancestor in (own, *own.parents):
                with suppress(OSError, ValueError):  # "max" is no limit.
                    limits.append(int((root / "sys/fs/cgroup" / folder / ancestor / name).read_text()))
    return min(limits)
