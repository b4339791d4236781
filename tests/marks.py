import pytest

from polyrdm.downloads.trexio import HAS_HDF5

needs_trexio = pytest.mark.skipif(not HAS_HDF5, reason="trexio was built without HDF5")
