"""The product's settings, in a throwaway home. The toolchain store is the user's own, and shared."""

import atexit
import os
import shutil
import tempfile

SCRATCH = tempfile.mkdtemp(prefix="wrongcode-test-")
atexit.register(shutil.rmtree, SCRATCH, ignore_errors=True)
ON_POSTGRESQL = os.environ.get("WRONGCODE_TEST_DATABASE") == "postgresql"
POSTGRESQL_DIR = f"{SCRATCH}/postgresql"

for name in [name for name in os.environ if name.startswith("WRONGCODE_")]:
    if name not in ("WRONGCODE_TOOLCHAINS", "WRONGCODE_TEST_DATABASE"):
        del os.environ[name]
os.environ.pop("REDIS_URL", None)
os.environ.pop("DATABASE_URL", None)
os.environ["WRONGCODE_HOME"] = f"{SCRATCH}/home"
# Nothing listens there. A test that wants GitHub starts its own.
os.environ["WRONGCODE_GITHUB_API"] = "http://127.0.0.1:1"
os.environ["WRONGCODE_VALGRIND"] = "off"  # it takes 15 s a case; one test turns it on
os.environ["WRONGCODE_YIELD"] = "off"  # or one test would starve another's workers
if ON_POSTGRESQL:
    os.environ["DATABASE_URL"] = f"postgresql://test@{POSTGRESQL_DIR.replace('/', '%2F')}/postgres"

from dashboard.settings import *  # noqa: E402, F403
from dashboard.settings import DATABASES, STORAGES  # noqa: E402

if not ON_POSTGRESQL:
    DATABASES["default"]["TEST"] = {"NAME": f"{SCRATCH}/test.sqlite3"}  # a file, for threads
STORAGES["staticfiles"] = {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"}
SHARES_TOOLCHAINS = False  # or each test would copy one; tests/team/ does it for real
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
