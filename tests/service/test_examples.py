"""The OpenAPI document is complete, and each of its examples runs."""

import pytest

from tests.service.harness import Service, checked, succeeded

# Routes that make what others need come first, and those that delete come last.
FIRST = ["/v1/families", "/v1/datasets", "/v1/datasets/{name}/extend", "/v1/models"]


def operations(document):
    return [(method, path, each) for path, item in document["paths"].items() for method, each in item.items()]


def example(holder):
    return holder.get("example") or next(iter(holder["schema"].get("examples", [])), None)


def test_every_route_has_a_summary_typed_answers_and_examples(service):
    for method, path, operation in operations(service.get("/openapi.json")):
        responses, route = operation["responses"], (method, path)
        assert operation["summary"], route
        assert "application/problem+json" in responses["4XX"]["content"], route
        for status in responses.keys() & {"200", "201", "202"}:
            assert all(media["schema"] for media in responses[status]["content"].values()), route
        bodies = operation.get("requestBody", {}).get("content", {}).values()
        typed_in = [body for body in bodies if body["schema"].get("format") != "binary"]
        named = [
            each for each in operation.get("parameters", []) if each["required"] and each["name"] != "id"
        ]
        assert all(map(example, typed_in + named)), route


@pytest.mark.slow
def test_every_example_runs(tmp_path, new_settings):
    def order(operation):
        method, path, _ = operation
        if method == "delete":
            return 100 + ("datasets" in path) + 2 * ("families" in path)
        return FIRST.index(path) if method == "post" and path in FIRST else 10 + ("{id}" in path)

    with Service(tmp_path, **new_settings()) as service:
        jobs = {}
        for method, path, operation in sorted(operations(service.get("/openapi.json")), key=order):
            request = _request(service, path, operation, jobs)
            answer = checked(service.http.request(method, **request))
            if "202" in operation["responses"]:
                job = succeeded(service.wait(answer.json()["id"]))
                jobs[job["kind"]] = job["id"]
            if path.endswith("/retry"):
                checked(service.http.post(request["url"].replace("retry", "cancel")))


def _request(service, path, operation, jobs):
    """The route's own examples, with the id of a job and the file that a reader would have to supply."""
    values = {"path": {}, "query": {}, "header": {}}
    for parameter in operation.get("parameters", []):
        if (value := example(parameter)) is not None:
            values[parameter["in"]][parameter["name"]] = value
    request = {"url": path.format(**values["path"], id=_job(service, path, jobs)), "params": values["query"]}
    for media_type, body in operation.get("requestBody", {}).get("content", {}).items():
        if media_type == "application/json":
            return request | {"json": example(body)}
        request["content"] = example(body) or service.download(path.replace("import", "butane/export")).read()
    return request


def _job(service, path, jobs):
    request = {"family": "hydrogen-ladder", "monomers": 2, "level": {"method": "ccsd", "basis": "sto-3g"}}
    if path.startswith("/v1/structures/"):
        return service.get("/v1/structures")["items"][0]["id"]
    match path.rpartition("/")[2]:
        case "rdm2":
            return service.run("/v1/references", **request)["id"]
        case "retry":
            job = service.submit("/v1/references", **request | {"monomers": 12})
            return checked(service.http.post(f"/v1/jobs/{job}/cancel")).json()["id"]
        case "analysis":
            return jobs["analysis"]
        case "rows":
            return jobs["dataset"]
    return jobs.get("prediction")
