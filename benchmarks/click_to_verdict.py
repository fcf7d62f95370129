"""Seconds from pressing Run to the verdict being on the page, and the memory of an idle `up`.

python -m benchmarks.click_to_verdict TOOLCHAIN REPORT...
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import httpx
import psutil

from tests.homes import Home

POLL_SECONDS = 0.4  # as the case page does


def click(browser: httpx.Client, case: int) -> float:
    started = time.monotonic()
    token = browser.cookies["wrongcode_csrf"]
    page = browser.post(f"/cases/{case}/run/", data={"csrfmiddlewaretoken": token})
    while 'id="live" hx-get' in page.text:
        time.sleep(POLL_SECONDS)
        page = browser.get(f"/cases/{case}/")
    return time.monotonic() - started


def main(toolchain: str, *reports: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        home = Home(Path(folder))
        home.json("toolchain", "add", toolchain)
        rows = home.json("ingest", *(Path(report).resolve() for report in reports))
        with (
            home.up() as server,
            httpx.Client(base_url=server.url, follow_redirects=True) as browser,
        ):
            browser.get(server.link)
            time.sleep(8)
            for row in rows:
                first, *again = (click(browser, row["case"]) for _ in range(4))
                name = Path(row["source"]).name
                print(f"{name}: first {first:.1f} s, again {statistics.median(again):.1f} s")
            processes = [psutil.Process(server.process.pid), *server.descendants()]
            resident = sum(process.memory_info().rss for process in processes)
            print(f"idle: {resident / 1e6:.0f} MB resident in {len(processes)} processes")


if __name__ == "__main__":
    main(*sys.argv[1:])
