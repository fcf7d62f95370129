"""Lets a command do queued jobs itself, beside any workers that there may be."""

import os
import threading
import time
from collections.abc import Callable

from django.conf import settings
from django.db import connection
from django.db.models import Q

from dashboard.domain.errors import PlatformError
from dashboard.models import Job
from dashboard.services import jobs
from workers.jobs.worker import perform, worker_name

POLL_SECONDS = 0.25


def finish(wanted: Q, is_unfinished: Callable[[], bool]) -> None:
    """Does the wanted jobs for as long as `is_unfinished`, which is asked many times a second."""
    name, done = worker_name(os.getpid()), threading.Event()

    def serve() -> None:
        try:
            while not done.is_set():
                if job := jobs.claim_next(wanted, name):
                    perform(job)
                else:
                    done.wait(POLL_SECONDS)
        finally:
            connection.close()

    threads = [
        threading.Thread(target=serve, daemon=True) for _ in range(max(settings.RUN_THREADS, 2))
    ]
    for thread in threads:
        thread.start()
    try:
        while is_unfinished() or Job.objects.active().filter(wanted).exists():
            if not any(thread.is_alive() for thread in threads):
                raise PlatformError("The work stopped. Run the command again to go on.")
            jobs.take_back_the_lost()
            time.sleep(POLL_SECONDS)
    finally:
        done.set()
        jobs.release([name])
