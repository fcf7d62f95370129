"""Tells the database that this process is there, and that it has gone."""

import logging
import os
import threading
from typing import NoReturn

from django.db import DatabaseError, InterfaceError, connection

from dashboard.services import jobs, workers
from workers.jobs.worker import STOPPING, worker_name

EVERY_SECONDS = 10
logger = logging.getLogger(__name__)


def announce(queue: str) -> None:
    def keep_saying() -> None:
        while not STOPPING.is_set():
            try:
                workers.seen(worker_name(os.getpid()), queue)
            except (DatabaseError, InterfaceError) as error:
                logger.warning("The database does not answer: %s", error)
            finally:
                connection.close()
            STOPPING.wait(EVERY_SECONDS)

    threading.Thread(target=keep_saying, daemon=True).start()


def leave() -> NoReturn:
    """Ends the process at once, since a build can take hours.

    Its jobs go back, and its tools die with it.
    """
    STOPPING.set()
    try:
        jobs.release([worker_name(os.getpid())])
    finally:
        os._exit(0)
