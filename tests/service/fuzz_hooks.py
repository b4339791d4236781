"""Loaded by schemathesis. Random names and chains nearly all fail the first check, so half become real."""

import json
import os
import random

import schemathesis

KNOWN = json.loads(os.environ["KNOWN_NAMES"])
SHORT_WAIT = 0.01
chance = random.Random(0)


@schemathesis.hook
def before_call(context, case, kwargs):
    if isinstance(case.query, dict) and _is_long(case.query.get("wait")):
        case.query["wait"] = SHORT_WAIT
    if case.path.endswith("/build") and isinstance(case.body, dict) and case.body.get("monomers"):
        case.body["monomers"] = [chance.randrange(1, 5)]  # A long chain would take minutes.
    if case.method == "DELETE" or chance.random() < 0.5:
        return
    for name in case.path_parameters or {}:
        case.path_parameters[name] = chance.choice(KNOWN[case.path.split("/")[2]])
    if isinstance(case.body, dict):
        _make_real(case.body)


def _make_real(body):
    for field, known in (
        ("family", "families"),
        ("model", "models"),
        ("dataset", "datasets"),
        ("structure", "structures"),
    ):
        if field in body:
            body[field] = chance.choice(KNOWN[known])
    if "datasets" in body:
        body["datasets"] = KNOWN["datasets"]
    if "structure" in body and chance.random() < 0.5:
        body.update({"model": "flexible"} if "model" in body else {})
        for field in ("family", "sequence", "monomers", "distances", "conformations", "structures"):
            body.pop(field, None)
    if "sequence" in body or "monomers" in body:
        body.update(family=KNOWN["families"][0], monomers=chance.randrange(2, 7))
        for field in (
            "sequence",
            "sequences",
            "distances",
            "conformations",
            "level",
            "structure",
            "structures",
        ):
            if chance.random() < 0.8:
                body.pop(field, None)


def _is_long(wait):
    try:
        return float(wait) > SHORT_WAIT
    except TypeError, ValueError:
        return isinstance(wait, list)
