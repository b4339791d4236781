"""Damages sound files at random and reads them, under a cap on memory and time.

    python -m tests.library.fuzzing COUNT [SEED]

It prints each input that gives neither a result nor a refusal, and keeps it in the working folder.
"""

import json
import multiprocessing
import re
import resource
import signal
import sys
import traceback
from collections import Counter
from functools import partial
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import chemfiles
import h5py
import numpy as np
import psutil

from polyrdm.chain import Chain
from polyrdm.conformation_table import read_conformations
from polyrdm.dataset import Dataset
from polyrdm.errors import CalculationError, InputError
from polyrdm.family import builtin_families
from polyrdm.files import read_text
from polyrdm.models import shipped_models
from polyrdm.models.travel import inspected, verified
from polyrdm.structure.reading import read_structures
from polyrdm.xyz import read_xyz, write_xyz

MOST_BYTES, MOST_SECONDS = 2**30, 60
DATA = Path(__file__).parents[1] / "data"
WORDS = [
    "",
    "0",
    "-1",
    "nan",
    "inf",
    "1e308",
    "999999999",
    "9" * 30,
    "1,5",
    "Å",
    "\0",
    '"',
    "#",
    "Xx",
    "U",
    "\n",
]
VALUES = [None, 0, -1, 10**9, 10**30, 1e308, "", "x", [], {}, [[]], True]
POLYETHYLENE = builtin_families()["polyethylene"]


def damaged_text(content, random):
    pieces = re.split(r"([\s,;]+)", content.decode())
    for _ in range(random.randint(1, 3)):
        at, length = random.randrange(len(pieces)), random.choice([1, 1, 1, 2, 9, 200])
        pieces[at : at + length] = random.choice([[random.choice(WORDS)], pieces[at : at + length] * 2])
    return "".join(pieces).encode()


def damaged_bytes(content, random):
    content = bytearray(content)
    for _ in range(random.choice([1, 2, 20])):
        content[int(len(content) * random.random() ** 3)] = random.randrange(256)
    return content[: random.randrange(len(content))] if random.random() < 0.1 else content


def damaged_json(value, random):
    if not (isinstance(value, dict | list) and value) or random.random() < 0.15:
        return random.choice(VALUES)
    key = random.choice(list(value) if isinstance(value, dict) else range(len(value)))
    value[key] = damaged_json(value[key], random)
    return value


def damaged_array(array, random):
    array = np.atleast_1d(array)
    choices = [array[:0], array[:-1], array[None], array.T, array[::-1], np.array(1), np.array([b"x"])]
    if array.dtype.kind in "fiu" and array.size:
        spoilt = array.astype(float if array.dtype.kind == "f" else np.int64)
        extremes = [np.nan, np.inf, 1e300, 0] if array.dtype.kind == "f" else [-1, 0, 10**9, 2**62]
        spoilt.flat[random.randrange(array.size)] = random.choice(extremes)
        choices += [spoilt] * 6 + [array.astype(float), np.zeros_like(array)]
    return random.choice(choices)


def damage_hdf5(path, random):
    """It stays a sound HDF5 file, so the damage reaches our own code."""
    with h5py.File(path, "r+") as file:
        names = []
        file.visit(names.append)
        holder = file[random.choice(names)] if random.random() < 0.7 else file
        if holder.attrs and (holder == file or random.random() < 0.5):
            name = random.choice(sorted(holder.attrs))
            if isinstance(value := holder.attrs[name], str) and value[:1] in ("{", "["):
                holder.attrs[name] = json.dumps(damaged_json(json.loads(value), random))
            else:
                holder.attrs[name] = random.choice([0, -1, 10**9, 0.5, "x", [1, 2]])
        else:
            name, is_array = holder.name, isinstance(holder, h5py.Dataset)
            array = damaged_array(holder[()], random) if is_array else None
            del file[name]
            if is_array and random.random() < 0.9:
                file[name] = array


def read_dataset(path):
    with Dataset(path) as dataset:
        dataset.verify()


def read_model(path):
    inspected(path)
    verified(path)


def samples(folder):
    """By name: a sound file's bytes, and its reader."""
    butane, found = Chain.build(POLYETHYLENE, 2), {}
    (xyz := folder / "sound.xyz").write_text(write_xyz(butane) * 2)
    frame = chemfiles.Trajectory(str(xyz)).read()
    frame.guess_bonds()
    frame.cell = chemfiles.UnitCell([20, 20, 20])
    for format in ("extxyz", "pdb", "sdf", "mol2", "gro"):
        with chemfiles.Trajectory(
            str(path := folder / f"sound.{format}"), "w", format.removeprefix("ext").upper()
        ) as file:
            file.write(frame)
        found[format] = path.read_bytes(), partial(read_structures, format=format)
    found["xyz"] = xyz.read_bytes(), partial(read_structures, format="xyz")
    found["chain.xyz"] = xyz.read_bytes(), lambda path: read_xyz(read_text(path), [POLYETHYLENE])
    table = b"d0,d1,d2,energy\n1.28,1.30,1.27,-1\n1.25,1.28,1.31,-2\n"
    found["csv"] = table, lambda path: read_conformations(read_text(path), butane)
    for level in ("dft", "ccsd"):
        found[f"{level}-dataset.h5"] = (DATA / f"released/{level}-dataset.h5").read_bytes(), read_dataset
        found[f"{level}-model.h5"] = (DATA / f"released/{level}-model.h5").read_bytes(), read_model
    return found | {"flexible.h5": (shipped_models()["flexible"].read_bytes(), read_model)}


def attempt(read, path):
    """Exits with 0 for a result and 2 for a refusal."""
    most = psutil.Process().memory_info().data + MOST_BYTES
    resource.setrlimit(resource.RLIMIT_DATA, (most, most))
    signal.alarm(MOST_SECONDS)
    try:
        read(path)
    except InputError, CalculationError:
        sys.exit(2)
    except Exception:
        traceback.print_exc(-3)
        sys.exit(1)


def fuzz(count, seed):
    """How many inputs ended in each way."""
    endings = Counter()
    with TemporaryDirectory() as folder:
        for name, (content, read) in samples(Path(folder)).items():
            (path := Path(folder, f"input.{name}")).write_bytes(content)
            read(path)
            for number in range(seed, seed + count):
                random, is_text = Random(f"{name} {number}"), not name.endswith(".h5")
                blindly = random.random() < 0.25
                path.write_bytes(
                    (damaged_bytes if blindly else damaged_text)(content, random)
                    if blindly or is_text
                    else content
                )
                if not (blindly or is_text):
                    damage_hdf5(path, random)
                (
                    child := multiprocessing.get_context("fork").Process(target=attempt, args=(read, path))
                ).start()
                child.join()
                endings[ending := {0: "result", 2: "refusal"}.get(child.exitcode, "fault")] += 1
                if ending == "fault":
                    print(path.copy(f"fault-{number}.{name}"), "ended with", child.exitcode, flush=True)
    return endings


if __name__ == "__main__":
    print(json.dumps(fuzz(int(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 0)))
