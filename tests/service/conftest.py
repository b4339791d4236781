from contextlib import ExitStack

import pytest
from fastapi.testclient import TestClient

import app.api.service
from app.api.application import create_app
from models_store import catalog
from models_store.settings import Settings
from models_store.store import Store
from polyrdm.family import Family, builtin_families
from tests.service.harness import Service, checked
from tests.service.samples import ATOMS, LADDER, ladder
from tests.service.servers import Servers


@pytest.fixture(scope="session")
def servers(pytestconfig):
    """PostgreSQL and Redis, or None on the embedded stack."""
    with ExitStack() as stack:
        yield (
            stack.enter_context(Servers(fsync=False))
            if pytestconfig.getoption("stack") == "servers"
            else None
        )


@pytest.fixture(scope="session")
def new_settings(servers):
    """Makes the settings of a new, empty service on the stack under test."""
    return lambda: {"threads": 1, "nice": 0, "memory": "8GB", **(servers.settings() if servers else {})}


@pytest.fixture(scope="session")
def service(tmp_path_factory, new_settings):
    """The running service that most tests share. It knows the families `LADDER` and `ATOMS`."""
    with Service(tmp_path_factory.mktemp("service"), **new_settings()) as running:
        for family in (LADDER, ATOMS):
            checked(running.http.post("/v1/families", json=family))
        yield running


@pytest.fixture(scope="session")
def dataset(service):
    """The name of 12 rows of a ladder of six hydrogen molecules, at HF/STO-3G."""
    service.run("/v1/datasets", name="ladder6", count=12, seed=1, **ladder(6))
    return "ladder6"


@pytest.fixture(scope="session")
def model(service, dataset):
    """The name of the default model of `dataset`."""
    service.run("/v1/models", name="ladder", datasets=[dataset], holdout=2)
    return "ladder"


@pytest.fixture
def idle_api(tmp_path, new_settings):
    """Makes a client of an API in this process. It has no workers, so its jobs stay queued."""
    with ExitStack() as stack:

        def make(**settings):
            settings = {"data_dir": tmp_path / "data"} | new_settings() | settings
            store = Store(Settings(**settings))
            stack.callback(store.database.close)
            store.create()
            with store.write() as change:
                for family in (*builtin_families().values(), Family(**LADDER)):
                    catalog.add_family(change.session, family)
            client = TestClient(create_app(app.api.service.Service(store)), "http://127.0.0.1:8000")
            client.store, client.settings = store, settings
            return client

        yield make
