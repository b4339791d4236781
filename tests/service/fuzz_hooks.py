"""Loaded by schemathesis. Random names would nearly all end at a 404, so half are swapped for real ones."""

import json
import os
import random

import schemathesis

KNOWN = json.loads(os.environ["KNOWN_NAMES"])
chance = random.Random(0)


@schemathesis.hook
def before_call(context, case, kwargs):
    if isinstance(case.query, dict) and "wait" in case.query:
        case.query["wait"] = case.query["wait"] if _is_short(case.query["wait"]) else 0.01
    if case.method == "DELETE" or chance.random() < 0.5:
        return
    resource = case.path.split("/")[2:3]
    for name in case.path_parameters or {}:
        case.path_parameters[name] = chance.choice(KNOWN[resource[0]])
    if isinstance(case.body, dict):
        for field, known in (("family", "families"), ("model", "models"), ("dataset", "datasets")):
            if isinstance(case.body.get(field), str):
                case.body[field] = chance.choice(KNOWN[known])
        if case.body.get("datasets"):
            case.body["datasets"] = KNOWN["datasets"]


def _is_short(wait):
    try:
        return not float(wait) > 0.01
    except (TypeError, ValueError):
        return not isinstance(wait, list)
