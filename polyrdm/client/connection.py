"""Requests that outlast a restart of the service, and errors that carry its message."""

import json
import logging
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote
from uuid import uuid4

import httpx

from polyrdm.errors import InputError
from polyrdm.progress_bar import progress_bar
from polyrdm.types import plain

log = logging.getLogger(__name__)

FIRST_CONTACT_SECONDS = 5
"""A service that has never answered is more likely absent than restarting."""
_PASSING = (429, 502, 503, 504)
_LONGEST_PAUSE = 5


class Refused(InputError):
    """The service found fault with a request. `status` is the HTTP status."""

    status = 400


class Unavailable(ConnectionError):
    """The service gave no answer, or one that says the fault is its own."""


class Interrupted(Exception):
    """A fault that another attempt may not meet."""


def route(*steps: str) -> str:
    """A path under /v1 in which each name stays one step, whatever characters it has."""
    if "" in steps:
        raise InputError("name", "it is empty; give a name or an id")
    return "/".join(["/v1", *(quote(step, safe="").replace(".", "%2E") for step in steps)])


class Connection:
    def __init__(self, url: str, api_key: str | None, patience: float, progress: bool | None) -> None:
        try:
            address = httpx.URL(url if "://" in url else f"http://{url}")
        except httpx.InvalidURL:
            address = httpx.URL()
        if address.scheme not in ("http", "https") or not address.host:
            raise InputError("url", "it is no HTTP address; give one such as http://127.0.0.1:8000")
        if api_key and not (api_key.isascii() and api_key.isprintable()):
            raise InputError("api_key", "it has a character that no key has; copy it again")
        self.url, self.progress = str(address.copy_with(userinfo=b"")), progress
        self.http = httpx.Client(
            base_url=address,
            headers={"Authorization": f"Bearer {api_key.strip()}"} if api_key else None,
            # The first byte of a download comes only once the whole file has been converted.
            timeout=httpx.Timeout(3600, connect=10),
            # Clusters often set a proxy, which could not reach this machine's own service.
            trust_env=address.host not in ("127.0.0.1", "::1", "localhost"),
        )
        self._patience, self._has_answered = patience, False

    def request(self, method: str, path: str, **options: Any) -> httpx.Response:
        return self.persist(lambda: self.checked(self.http.request(method, path, **options)))

    def get(self, path: str, **parameters: object) -> Any:
        return self.request("GET", path, params=given(parameters)).json()

    def post(self, path: str, body: Mapping[str, object]) -> Any:
        """Every attempt has the same idempotency key, so a lost answer never makes a second job."""
        headers = {"Idempotency-Key": uuid4().hex, "Content-Type": "application/json"}
        return self.request("POST", path, content=json.dumps(plain(body)), headers=headers).json()

    def upload(self, path: str, file: Path, **parameters: object) -> Any:
        size, headers = file.stat().st_size, {"Idempotency-Key": uuid4().hex}
        headers["Content-Length"] = str(size)

        def chunks() -> Iterator[bytes]:
            with file.open("rb") as stream, progress_bar(file.name, self.progress, "B") as report:
                for chunk in iter(partial(stream.read, 2**20), b""):
                    yield chunk
                    report(stream.tell(), size)

        def attempt() -> httpx.Response:
            return self.checked(
                self.http.post(path, params=given(parameters), content=chunks(), headers=headers)
            )

        return self.persist(attempt).json()

    def items(self, path: str, **parameters: object) -> Iterator[Any]:
        """The items of a list. Each page is fetched when it is reached."""
        page = self.get(path, **parameters)
        yield from page["items"]
        while page["next"] is not None:
            page = self.get(path, **parameters, cursor=page["next"])
            yield from page["items"]

    def persist[T](self, attempt: Callable[[], T]) -> T:
        """Attempt again, with growing pauses, until the service has outlasted our patience."""
        pause, waited = 0.05, 0.0
        while True:
            try:
                return attempt()
            except (httpx.TransportError, Interrupted) as error:
                patience = (
                    self._patience if self._has_answered else min(self._patience, FIRST_CONTACT_SECONDS)
                )
                cause = str(error) or type(error).__name__
                if waited >= patience:
                    hint = (
                        ""
                        if self._has_answered
                        else "; start a service with `polyrdm serve`, or set POLYRDM_URL"
                    )
                    raise Unavailable(f"{self.url} is unavailable ({cause}){hint}") from None
                if self._has_answered and not waited:
                    log.warning("%s is unavailable (%s); trying again for %g s", self.url, cause, patience)
                pause = min(2 * pause, _LONGEST_PAUSE, patience - waited)
                time.sleep(pause)
                waited += pause + 10 * isinstance(error, httpx.ConnectTimeout)

    def checked(self, response: httpx.Response) -> httpx.Response:
        self._has_answered = True
        if response.is_success:
            return response
        response.read()
        status, problem = response.status_code, {}
        if response.headers.get("content-type") == "application/problem+json":
            problem = response.json()
        detail = problem.get("detail", f"the answer is {status} {response.reason_phrase}")
        if status in _PASSING:
            raise Interrupted(detail)
        if status >= 500:
            raise Unavailable(detail)
        refusal = Refused(
            problem.get("field") or "request", problem.get("reason") or detail, problem.get("override")
        )
        refusal.status = status
        raise refusal


def given(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
