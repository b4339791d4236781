"""The long-lived parts of the API process, which routes receive as a dependency."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Thread
from typing import Annotated

from fastapi import Depends, Request

from app.api.conversions import Conversions
from app.api.errands import Errands
from app.api.metrics import Metrics
from app.api.reconciler import Reconciler
from app.api.watcher import Watcher
from models_store.store import Store
from worker.broker import Broker


class Service:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.broker = Broker(store.settings)
        self.errands = Errands(store.settings)
        self.conversions = Conversions(store, self.errands)
        self.reconciler = Reconciler(store, self.broker, self.conversions)
        self.watcher = Watcher(store)
        self.metrics = Metrics(store)

    @contextmanager
    def running(self) -> Iterator[None]:
        for part in (self.reconciler, self.watcher):
            Thread(target=part.run, daemon=True).start()
        try:
            yield
        finally:
            self.reconciler.close()
            self.watcher.close()


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def _store(request: Request) -> Store:
    return (await _service(request)).store


TheService = Annotated[Service, Depends(_service)]
TheStore = Annotated[Store, Depends(_store)]
