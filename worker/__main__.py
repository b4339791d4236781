"""One worker process: `python -m worker QUEUE NODE NUMBER`. The `polyrdm` command starts these."""

import gc
import os
import signal
import sys
from importlib import import_module
from threading import Event, Thread

from models_store.logs import log_as_json
from models_store.settings import Settings
from models_store.store import Store
from models_store.tables import Worker
from models_store.version import version
from worker.broker import TASK, celery_app
from worker.runner import Runner


def main(queue: str, node: str, number: str) -> None:
    settings = Settings()
    log_as_json(settings)
    version()  # That of the code as it was loaded.
    worker = Worker(id=f"{node}-{queue}-{number}", node=node, queue=queue, memory_bytes=settings.memory)
    runner = Runner(Store(settings, pooled=queue == "fast"), worker)
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: runner.stopping.set())

    def stop_with_parent() -> None:
        os.read(sys.stdin.fileno(), 1)
        runner.stopping.set()

    def keep() -> None:
        try:
            while not signed_on.wait(0.05):
                if runner.stopping.is_set():
                    return
            runner.keep()
        finally:
            os._exit(1)

    signed_on = Event()

    def sign_on(*_: object) -> None:
        """Only once it can take messages, so that one which cannot never counts as alive."""
        runner.sign_on()
        signed_on.set()

    if queue == "fast":
        import_module("worker.kinds.prediction")

    app = celery_app(settings)

    @app.task(name=TASK)  # type: ignore[untyped-decorator]
    def run(job_id: str) -> None:
        runner.run(job_id)

    Thread(target=stop_with_parent, daemon=True).start()
    Thread(target=keep, daemon=True).start()
    gc.freeze()
    # Unlike Celery's command, a bare controller leaves signals and logging to us.
    app.WorkController(
        hostname=worker.id,
        queues=[queue],
        pool_cls="solo",
        concurrency=1,
        ready_callback=sign_on,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    ).start()


if __name__ == "__main__":
    main(*sys.argv[1:])
