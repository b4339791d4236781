"""Registering the families and models that ship with the program."""

import shutil
from pathlib import Path

from models_store import catalog
from models_store.files import sha256
from models_store.jobs.products import model_record
from models_store.store import Store
from models_store.tables import ModelRecord, new_id
from polyrdm.family import builtin_families
from polyrdm.models import read_info, shipped_models


def install_builtins(store: Store) -> None:
    with store.write() as change:
        for builtin in builtin_families().values():
            catalog.add_family(change.session, builtin)
    for name, path in shipped_models().items():
        _install(store, name, path)


def _install(store: Store, name: str, path: Path) -> None:
    """Another release's version gives up the name, and keeps its id, file and evaluations."""
    checksum = sha256(path)
    with store.read() as session:
        holder = catalog.lookup(session, ModelRecord, name)
        same = next(
            (model for model in catalog.versions(session, name) if model.file.sha256 == checksum), None
        )
    if holder and (not holder.shipped or (holder is same and store.files.intact(holder.file))):
        return
    file = store.files.keep(shutil.copyfile(path, store.files.scratch / new_id()), new_id())
    with store.write() as change:
        if holder := catalog.lookup(change.session, ModelRecord, name):
            holder.key = f"{name}@{holder.version}"
            change.session.flush()
        if same is None:
            record = model_record(name, read_info(path).model_dump(mode="json"), file, [])
        else:
            record = change.session.get_one(ModelRecord, same.id)
            change.discard(record.file)
        record.key, record.file, record.shipped = name, file, True
        change.session.add(record)
