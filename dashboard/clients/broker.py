"""Wakes workers. A lost message costs a few seconds, since beat's tick sends another."""

import logging
from functools import cache
from typing import TYPE_CHECKING

from django.conf import settings

if TYPE_CHECKING:
    from celery import Celery

WORK_TASK = "wrongcode.work"
logger = logging.getLogger(__name__)


def wake(queue: str, workers: int = 1) -> None:
    if not settings.REDIS_URL:
        return
    from kombu.exceptions import OperationalError  # noqa: PLC0415 - commands need no Celery
    from redis import RedisError  # noqa: PLC0415

    try:
        for _ in range(workers):
            _app(settings.REDIS_URL).send_task(
                WORK_TASK, [queue], queue=queue, expires=60, retry=False, ignore_result=True
            )
    except (OperationalError, RedisError) as error:
        logger.warning("Could not wake a worker, so the job waits for the broker: %s", error)


def trouble() -> str:
    """Returns why the broker does not answer, or nothing."""
    from kombu.exceptions import OperationalError  # noqa: PLC0415

    try:
        with _app(settings.REDIS_URL).connection_for_write() as connection:
            connection.ensure_connection(max_retries=0)
    except OperationalError as error:
        return str(error)
    return ""


@cache
def _app(url: str) -> "Celery":
    from celery import Celery  # noqa: PLC0415

    app = Celery(broker=url, set_as_current=False, fixups=[])
    app.conf.broker_transport_options = {
        "max_retries": 0,
        "socket_timeout": 2,
        "socket_connect_timeout": 2,
    }
    return app
