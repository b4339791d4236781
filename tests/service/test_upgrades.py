"""The first release's data folder, upgraded on the stack under test."""

import io
import json
import multiprocessing
import os
import shutil
import signal
from contextlib import closing

import h5py
import numpy as np
import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import MetaData, create_engine, event, select, text, update

from models_store import shipped
from models_store.files import sha256
from models_store.settings import Settings
from models_store.store import Store
from models_store.tables import Evaluation, Job, ModelRecord
from polyrdm.errors import InputError
from polyrdm.models import shipped_models
from tests.library.test_released import ARRAYS, EXPECTED, FOLDER
from tests.service.harness import Service, checked, succeeded


@pytest.fixture
def released(tmp_path, new_settings):
    """The settings of a service that the release filled. PostgreSQL gets the same rows, at revision 0001."""
    settings = new_settings() | {"data_dir": shutil.copytree(FOLDER / "data", tmp_path / "data")}
    if "database_url" in settings:
        source, database = (
            create_engine(f"sqlite:///{tmp_path}/data/registry.sqlite"),
            opened(settings).database,
        )
        with source.connect() as old, database.write() as session:
            migrations = Config(attributes={"connection": session.connection()})
            migrations.set_main_option("script_location", "migrations:")
            command.upgrade(migrations, "0001")
            (tables := MetaData()).reflect(old, only=lambda name, _: name != "alembic_version")
            for table in tables.sorted_tables:
                for row in old.execute(select(table).order_by(*table.primary_key)).mappings():
                    session.execute(
                        table.insert(), {name: value for name, value in row.items() if value is not None}
                    )
        source.dispose()
        database.close()
    return settings


def opened(settings):
    return Store(Settings(**settings))


def test_all_that_was_stored_is_served(released, tmp_path):
    with Service(tmp_path, **released) as service:
        assert {item["name"] for item in service.get("/v1/datasets")["items"]} == {"dft", "ccsd", "loose"}
        assert [metrics["dataset"] for metrics in service.get("/v1/models/dft")["metrics"]] == [
            "holdout",
            "dft",
        ]
        for name in ("dft", "ccsd", "paper", "polyamide"):
            old = service.get(f"/v1/jobs/{EXPECTED['jobs'][name]}")
            asked = service.get(f"/v1/jobs/{old['id']}/request")
            for job in (old, service.run("/v1/predictions", **asked)):
                dense = service.matrix(job)
                assert dense @ np.cos(np.arange(len(dense))) == pytest.approx(
                    ARRAYS[f"{name}-products"], abs=2e-6
                )
        reference = f"/v1/jobs/{EXPECTED['jobs']['reference']}"
        assert service.download(f"{reference}/xyz").read() == (FOLDER / "reference.xyz").read_bytes()
        cube = service.download(f"{reference}/rdm1", format="cube").read().split(b"\n", 10)[10]
        assert np.array(cube.split(), float)[::97] == pytest.approx(ARRAYS["cube"], rel=1e-4, abs=1e-9)
        checked(service.http.post(f"/v1/jobs/{EXPECTED['jobs']['cancelled']}/retry"))
        assert succeeded(service.wait(EXPECTED["jobs"]["cancelled"]))["result"]["rows"] == 3
        assert service.run("/v1/datasets/dft/extend", count=2, seed=9)["result"]["rows"] == 18


def test_a_large_result_moves_out_of_its_row_and_is_served_whole(released, tmp_path):
    result = {"n_orbitals": 4, "charges": np.random.default_rng(0).normal(size=5000).tolist()}
    with closing((store := opened(released)).database), store.write() as change:
        job = change.session.scalar(text("SELECT id FROM jobs WHERE kind = 'prediction'"))
        change.session.execute(update(Job.__table__).filter_by(id=job).values(result=result))
    with Service(tmp_path, ["--queues", "none"], **released) as service:
        assert service.get(f"/v1/jobs/{job}")["result"] == result
        assert next(each for each in service.get("/v1/jobs")["items"] if each["id"] == job)["result"] == {
            "n_orbitals": 4
        }


def test_a_replaced_shipped_model_keeps_its_evaluations_and_its_file(idle_api, tmp_path, monkeypatch):
    api, first = idle_api(), shipped_models()["polyethylene"]
    with h5py.File(second := shutil.copy(first, tmp_path / "second.h5"), "r+") as file:
        file.attrs["note"] = "another release"

    def install(path):
        monkeypatch.setattr(shipped, "shipped_models", lambda: {"polyethylene": path})
        shipped.install_builtins(api.store)
        return api.get("/v1/models/polyethylene").json()

    old = install(first)
    with api.store.write() as change:
        change.session.add(
            Evaluation(id="job", model_id=old["id"], metrics=old["metrics"][0] | {"rdm1_rmse": 0.5})
        )
    new = install(second)
    assert new["version"] != old["version"]
    assert [new["metrics"][-1][key] for key in ("rdm1_rmse", "model", "version")] == [
        0.5,
        old["id"],
        old["version"],
    ]
    assert [model["id"] for model in api.get("/v1/models").json()["items"]] == [new["id"]]
    assert api.get(f"/v1/models/{old['id']}").json()["file"]["sha256"] == sha256(first)
    with (
        h5py.File(io.BytesIO(api.get(f"/v1/models/{old['id']}/export").content)) as file,
        h5py.File(first) as kept,
    ):
        assert "note" not in file.attrs
        assert (file["rdm1/basis"][:] == kept["rdm1/basis"][:]).all()
        assert json.loads(file.attrs["history"])["evaluations"][0]["rdm1_rmse"] == 0.5
    assert install(first)["id"] == old["id"]


def test_a_registry_of_a_newer_release_is_refused_untouched(released):
    (store := opened(released)).create()
    with store.write() as change:
        change.session.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    for start in (store.create, store.check_shared):
        with pytest.raises(InputError, match="9999, is of a newer release"):
            start()
    with store.read() as session:
        assert session.scalar(text("SELECT version_num FROM alembic_version")) == "9999"
    store.database.close()


def upgrade(settings, commits=None):
    """Dies as it is about to make one more than so many commits."""
    store, left = opened(settings), iter(range(commits or 0))
    if commits is not None:
        die = lambda _: next(left, None) is None and os.kill(os.getpid(), signal.SIGKILL)  # noqa: E731
        event.listen(store.database._writer, "commit", die)
    store.create()
    shipped.install_builtins(store)
    return store


def test_an_upgrade_that_is_killed_can_be_run_again(released):
    for commits in (0, 2, 3):
        (
            process := multiprocessing.get_context("spawn").Process(target=upgrade, args=(released, commits))
        ).start()
        process.join()
        assert process.exitcode == -signal.SIGKILL
    store = upgrade(released)
    with store.read() as session:
        models = session.scalars(select(ModelRecord).where(~ModelRecord.key.contains("@"))).all()
        assert {model.key for model in models} == {"dft", "ccsd", "paper", *shipped_models()}
        assert all(store.files.intact(model.file) for model in models)
        assert len(session.scalars(select(Evaluation)).all()) == 1
    store.database.close()
