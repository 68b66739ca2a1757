"""The real settings, on a temporary data directory."""

import atexit
import os
import shutil
import tempfile

for name in [name for name in os.environ if name.startswith("STRUCTIP_") and not name.startswith("STRUCTIP_TEST_")]:
    del os.environ[name]
os.environ["STRUCTIP_DATA_DIR"] = tempfile.mkdtemp(prefix="structip-test-")
os.environ["STRUCTIP_DATABASE_URL"] = os.environ.get("STRUCTIP_TEST_DATABASE_URL", "")
atexit.register(shutil.rmtree, os.environ["STRUCTIP_DATA_DIR"], ignore_errors=True)

from structip_web.settings import *  # noqa: E402, F403
from structip_web.settings import DATA_DIR, DATABASES  # noqa: E402

if "sqlite" in DATABASES["default"]["ENGINE"]:
    DATABASES["default"]["TEST"] = {"NAME": DATA_DIR / "test.sqlite3"}  # a file, so that threads contend for its lock
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
