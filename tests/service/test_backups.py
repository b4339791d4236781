"""A backup holds one moment of a service, whatever happens to the service meanwhile."""

from contextlib import closing

import pytest

from models_store.backup import back_up
from models_store.settings import Settings
from models_store.store import Store
from tests.service.harness import Service, checked, command
from tests.service.samples import LADDER, ladder
from tests.service.servers import until


def contents(service):
    """Every dataset's and model's file, and every job."""
    files = {
        (kind, item["name"]): service.download(f"/v1/{kind}/{item['name']}/export").read()
        for kind in ("datasets", "models")
        for item in service.get(f"/v1/{kind}")["items"]
    }
    return files, [service.get(f"/v1/jobs/{job['id']}") for job in service.get("/v1/jobs")["items"]]


@pytest.mark.slow
def test_a_restore_gives_back_what_was_replaced_or_deleted_during_the_backup(tmp_path, new_settings):
    folder = tmp_path / "backup"
    with (
        Service(tmp_path, **new_settings()) as service,
        closing((store := Store(Settings(**service.settings))).database),
    ):
        checked(service.http.post("/v1/families", json=LADDER))
        service.run("/v1/datasets", name="grows", count=6, seed=1, **ladder(4))
        assert command(service.settings, "backup", folder).returncode == 0
        for name in ("goes", "stays"):
            service.run("/v1/models", name=name, datasets=["grows"])
        service.run("/v1/energies", model="polyethylene", monomers=9, conformations=[[1.28] * 17] * 500)
        before, meddled = contents(service), []

        def meddle(done, total):
            if not meddled:
                meddled.extend(
                    service.run("/v1/datasets/grows/extend", count=2, seed=seed) for seed in (2, 3)
                )
                checked(service.http.delete("/v1/models/goes"))

        (folder / "files").rename(tmp_path / "earlier")  # So that every file is still to be copied.
        assert back_up(store, folder, meddle).damaged == []
        assert service.get("/v1/datasets/grows")["rows"] == 10
        until(lambda: not any((service.data / "held").iterdir()))

    # Into the stack under test, and from there into the embedded one.
    for number, settings in enumerate((new_settings(), {"threads": 1})):
        settings["data_dir"] = tmp_path / f"restored{number}"
        assert command(settings, "restore", folder).returncode == 0
        with Service(tmp_path, **settings) as restored:
            assert contents(restored) == before
            restored.run("/v1/predictions", model="goes", monomers=6)
        assert "holds a registry already" in command(settings, "restore", folder).stderr


def test_a_backup_overwrites_nothing_else_and_names_damaged_files(idle_api, tmp_path):
    api, folder = idle_api(), tmp_path / "backup"
    checked(api.post("/v1/structures?format=xyz", content="2\n\nH 0 0 0\nH 0 0 0.74\n"))
    for taken in (tmp_path, api.store.files.root):
        assert "holds other things" in command(api.settings, "backup", taken).stderr
    (path,) = api.store.files.stored.iterdir()
    sound = path.read_bytes()
    assert "1 files" in command(api.settings, "backup", folder).stdout

    path.write_bytes(b"damaged")
    assert command(api.settings, "backup", folder).returncode == 0
    assert (folder / "files" / path.name).read_bytes() == sound
    fresh = command(api.settings, "backup", tmp_path / "fresh")
    assert fresh.returncode == 1 and path.name in fresh.stderr
    assert "has no backup.sqlite" in command(api.settings, "restore", api.store.files.root).stderr
