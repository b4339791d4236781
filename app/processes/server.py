"""The API process: uvicorn, the reconciler, and the workers beside it."""

import asyncio
import gc
import logging
import os
import socket
from collections.abc import Sequence
from threading import Thread
from types import FrameType

import uvicorn
from threadpoolctl import threadpool_limits
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from app.api.application import create_app
from app.api.guards import is_loopback
from app.api.peers import owner
from app.api.service import Service
from app.processes.supervisor import Supervisor
from models_store.settings import Queue, Settings
from models_store.shipped import install_builtins
from models_store.store import Store
from polyrdm.errors import InputError

log = logging.getLogger(__name__)

SHUTDOWN_SECONDS = 3


class KnowingProtocol(HttpToolsProtocol):
    """Tells the guard whether another user has connected. Root could read the files anyway."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        peer, own = map(transport.get_extra_info, ("peername", "sockname"))
        self.app_state = {"is_stranger": not peer or owner(peer, own) not in (os.geteuid(), 0)}


def serve(settings: Settings, host: str, port: int, queues: Sequence[Queue]) -> None:
    if not (is_loopback(host) or settings.keys):
        raise InputError("host", f"others can reach {host}; set POLYRDM_API_KEYS, or serve on 127.0.0.1")
    service = Service(Store(settings, pooled=True, patience=5))
    listener = _listen(host, port)
    service.store.create()
    install_builtins(service.store)
    port = listener.getsockname()[1]
    supervisor = Supervisor(settings, queues, f"{socket.gethostname()}-port{port}")

    class Server(uvicorn.Server):
        def handle_exit(self, sig: int, frame: FrameType | None) -> None:
            self.should_exit = (
                True  # Uvicorn's own would also raise the signal again, before the workers stop.
            )

        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            service.watcher.close()
            supervisor.stopping.set()
            await super().shutdown(sockets)

    workers = Thread(target=supervisor.run)
    workers.start()
    try:
        config = uvicorn.Config(
            create_app(service),
            log_config=None,
            access_log=False,
            http=HttpToolsProtocol if settings.keys else KnowingProtocol,
            ws="none",
            timeout_keep_alive=75,
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        )
        log.info("serving", extra={"url": f"http://{host}:{port}", "data_dir": settings.data_dir})
        gc.freeze()
        with service.running(), threadpool_limits(1):
            Server(config).run([listener])
    finally:
        supervisor.stopping.set()
        workers.join()
        service.store.database.leave_host()


def _listen(host: str, port: int) -> socket.socket:
    """Before anything else, so that a second start on a port in use touches nothing."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise InputError("port", f"cannot listen on {host}:{port} ({error.strerror}); give another") from None
