"""The Celery app, and sending a job to it. A message holds only the job's id."""

import logging
import os
from urllib.parse import urlsplit

from celery import Celery
from kombu.exceptions import OperationalError
from redis import RedisError

from models_store.settings import EMBEDDED_BROKER, QUEUES, Settings
from polyrdm.errors import InputError

log = logging.getLogger(__name__)

TASK = "polyrdm.run"
UNREACHABLE = (OperationalError, RedisError, OSError)


def celery_app(settings: Settings) -> Celery:
    # Celery puts these above its own settings, and those in a shell are another application's.
    for name in [name for name in os.environ if name.startswith("CELERY_")]:
        del os.environ[name]
    app = Celery("polyrdm", broker=settings.broker_url, fixups=[])
    app.conf.update(
        accept_content=["json"],
        task_ignore_result=True,
        # The database knows what is unfinished, so messages need no acknowledgement. One that failed while
        # Redis was down would count against the prefetch limit for ever, and its worker would stop consuming.
        task_queues={name: {"routing_key": name, "no_ack": True} for name in QUEUES},
        task_default_queue=QUEUES[0],
        task_publish_retry_policy={"max_retries": 1, "interval_start": 0, "interval_step": 0},
        broker_connection_max_retries=None,
        worker_enable_remote_control=False,
        worker_prefetch_multiplier=1,
    )
    if settings.broker_url == EMBEDDED_BROKER:
        app.conf.broker_url = f"{EMBEDDED_BROKER}localhost"  # Kombu warns of a URL without a host.
        app.conf.broker_transport = "worker.transport:Transport"
        app.conf.broker_transport_options = {"folder": str(settings.data_dir / "queues")}
    elif settings.broker_url.startswith(("redis://", "rediss://", "redis+socket://")):
        app.conf.broker_url = _checking_certificates(settings.broker_url)
        app.conf.worker_disable_prefetch = True
        app.conf.broker_transport_options = {
            "socket_connect_timeout": 2,
            "socket_timeout": 5,
            "socket_keepalive": True,
        }
    else:
        raise InputError("POLYRDM_BROKER_URL", f"give redis://host:port/number or {EMBEDDED_BROKER}")
    return app


def _checking_certificates(url: str) -> str:
    """Kombu would trust any server, unless the address says otherwise."""
    if not url.startswith("rediss://") or "ssl_cert_reqs=" in (query := urlsplit(url).query):
        return url
    return f"{url.rstrip('?')}{'&' if query else '?'}ssl_cert_reqs=required"


class Broker:
    def __init__(self, settings: Settings) -> None:
        self._app = celery_app(settings)

    def send(self, job_id: str, queue: str) -> bool:
        """Whether it was sent. The job is in the database either way, and will be sent again if need be."""
        try:
            self._app.send_task(TASK, [job_id], queue=queue, task_id=job_id, ignore_result=True)
        except UNREACHABLE:
            return False
        return True

    def is_reachable(self) -> bool:
        try:
            with self._app.connection_for_write() as connection:
                connection.ensure_connection(max_retries=0)
        except UNREACHABLE as error:
            log.warning("the broker is unreachable", extra={"error": str(error)})
            return False
        return True
