"""Which polyrdm this is. Workers must run the very code that their service does."""

import hashlib
from functools import cache
from pathlib import Path

from polyrdm import __version__

OWN_PACKAGES = ("app", "worker", "models_store", "polyrdm")


@cache
def version() -> str:
    """The release and a checksum of its sources, since two checkouts of one release may differ."""
    digest, root = hashlib.sha256(), Path(__file__).parents[1]
    for source in sorted(source for package in OWN_PACKAGES for source in (root / package).rglob("*.py")):
        digest.update(source.read_bytes())
    return f"{__version__}+{digest.hexdigest()[:8]}"
