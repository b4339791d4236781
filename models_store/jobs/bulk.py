"""A large request or result lies in a file, and its job's row holds only a summary."""

from pydantic_core import from_json

from models_store.database import json_bytes
from models_store.files import Files, StoredFile
from models_store.tables import Job, Json

MOST_IN_A_ROW = 2**14
MOST_IN_A_SUMMARY = 1200
"""Both are bytes of JSON."""


def split(files: Files, name: str, whole: Json) -> tuple[Json, StoredFile | None]:
    """What the row is to hold, and the file that holds the whole if that is less."""
    if len(text := json_bytes(whole)) <= MOST_IN_A_ROW:
        return whole, None
    draft = files.scratch / f"{name}.json"
    try:
        draft.write_bytes(text)
        return summary(whole), files.keep(draft, draft.name)
    finally:
        draft.unlink(missing_ok=True)


def summary(whole: Json) -> Json:
    """Its smallest entries, each of them complete."""
    sizes = {key: len(json_bytes({key: value})) for key, value in whole.items()}
    kept, room = set(), MOST_IN_A_SUMMARY
    for key in sorted(sizes, key=sizes.__getitem__):
        if (room := room - sizes[key]) >= 0:
            kept.add(key)
    return {key: value for key, value in whole.items() if key in kept}


def whole_spec(files: Files, job: Job) -> Json:
    if job.spec_file is None:
        return job.spec
    return dict(from_json(files.checked(job.spec_file, f"job {job.id}").read_bytes()))
