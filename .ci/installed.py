"""Run by `packaging` in a new environment, with the address of its service and its own file of PE-50."""

import sys
import time
from importlib.metadata import files

import httpx
import numpy as np
import scipy.sparse

import polyrdm
from polyrdm.client import Unavailable

url, file = sys.argv[1:]
assert polyrdm.__file__.startswith(sys.prefix), f"{polyrdm.__file__} is not the installed copy"
assert any(path.name == "LICENSE" for path in files("polyrdm"))

client, deadline = polyrdm.Client(url), time.monotonic() + 300
while True:
    try:
        client.health()
        break
    except Unavailable:
        if time.monotonic() > deadline:
            raise

assert {model.name for model in client.models()} >= {"flexible", "polyethylene", "polyamide", "polyproline2"}
result = client.predict("polyethylene", monomers=50)
dm, mol = result.rdm1.dense(), result.molecule()
assert abs(np.vdot(dm, mol.intor("int1e_ovlp")) - mol.nelectron) < 1e-3
assert np.allclose(dm, scipy.sparse.load_npz(file).toarray(), atol=1e-6)
for page in ("/", "/static/main.js", "/docs", "/swagger/swagger-ui-bundle.js", "/openapi.json"):
    httpx.get(url + page).raise_for_status()
