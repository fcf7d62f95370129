"""A report's verdict in so many new homes, each time beside cases that share their runners.

python -m benchmarks.new_homes TOOLCHAIN REPORT [HOMES]
"""

import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.cases import write_reports
from tests.homes import Home

COMPANY = 4


def main(toolchain, report, homes="50"):
    verdicts = Counter()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        home = Home(folder)
        home.json("ingest", Path(report).resolve(), *write_reports(folder, COMPANY))
        unrun = shutil.copytree(folder / "home", folder / "unrun")
        for _ in range(int(homes)):
            verdicts[home.json("run", "--toolchain", toolchain)[0]["verdict"]] += 1
            shutil.rmtree(folder / "home")
            shutil.copytree(unrun, folder / "home")
    print(", ".join(f"{verdict} in {count} of {homes}" for verdict, count in verdicts.items()))


if __name__ == "__main__":
    main(*sys.argv[1:])
