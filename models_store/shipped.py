"""Registering the families and models that ship with the program."""

import shutil

from models_store import catalog
from models_store.files import sha256
from models_store.products import model_record
from models_store.store import Store
from models_store.tables import ModelRecord, new_id
from polyrdm.family import builtin_families
from polyrdm.learning.model import read_info
from polyrdm.learning.shipped import shipped_models


def install_builtins(store: Store) -> None:
    """A model that is already there is replaced only if it is of another release, or damaged."""
    with store.write() as change:
        for builtin in builtin_families().values():
            catalog.add_family(change.session, builtin)
    for name, path in shipped_models().items():
        with store.read() as session:
            old = catalog.lookup(session, ModelRecord, name)
        if old and (not old.shipped or (old.file.sha256 == sha256(path) and store.files.intact(old.file))):
            continue
        file = store.files.keep(shutil.copyfile(path, store.files.scratch / new_id()), new_id())
        record = model_record(name, read_info(path).model_dump(mode="json"), file, [])
        record.shipped = True
        with store.write() as change:
            if old := catalog.lookup(change.session, ModelRecord, name):
                change.discard(old.file)
                change.session.delete(old)
                change.session.flush()
            change.session.add(record)
