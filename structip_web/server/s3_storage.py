"""Stored files in an S3 bucket."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import BoundedSemaphore
from typing import Any

from botocore.config import Config
from django.conf import settings
from storages.backends.s3 import S3Storage

MAX_MEMORY_BYTES = 10_000_000
MAX_ATTEMPTS = 2  # clients retry a 503 themselves, without holding a request thread
MAX_CONCURRENT_CALLS = 8  # half of the request threads
SLOT_TIMEOUT_SECONDS = 1


class CallLimiter:
    """Limits the concurrent calls of a process. After one wait times out, nothing waits until a call has succeeded."""

    def __init__(self) -> None:
        self._semaphore, self._is_stalled = BoundedSemaphore(MAX_CONCURRENT_CALLS), False

    @contextmanager
    def hold_slot(self) -> Iterator[None]:
        if not self._semaphore.acquire(timeout=0 if self._is_stalled else SLOT_TIMEOUT_SECONDS):
            self._is_stalled = True
            raise TimeoutError(f"{MAX_CONCURRENT_CALLS} calls to S3 are unanswered.")
        try:
            yield
            self._is_stalled = False
        finally:
            self._semaphore.release()


_limiter = CallLimiter()


class TimeoutS3Storage(S3Storage):
    """Limits the number of concurrent calls, and each connection attempt and read to STORAGE_TIMEOUT_SECONDS."""

    client_config: Config

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        timeout = settings.STORAGE_TIMEOUT_SECONDS
        retries = {"mode": "standard", "total_max_attempts": MAX_ATTEMPTS}
        self.client_config = self.client_config.merge(
            Config(connect_timeout=timeout, read_timeout=timeout, retries=retries)
        )
        self.max_memory_size = MAX_MEMORY_BYTES  # by default, a file that is read is held in memory whole
        self.transfer_config.num_download_attempts = 1  # s3transfer's retries would multiply botocore's

    @_limiter.hold_slot()
    def _open(self, name: str, mode: str = "rb") -> Any:
        file = super()._open(name, mode)
        file.seek(0)  # downloads it now, within the limit
        return file

    @_limiter.hold_slot()
    def read_range(self, name: str, offset: int, byte_count: int) -> bytes:
        blob = self.bucket.Object(self._normalize_name(name))
        return blob.get(Range=f"bytes={offset}-{offset + byte_count - 1}")["Body"].read()

    _save = _limiter.hold_slot()(S3Storage._save)
    delete = _limiter.hold_slot()(S3Storage.delete)
    exists = _limiter.hold_slot()(S3Storage.exists)
    listdir = _limiter.hold_slot()(S3Storage.listdir)
    size = _limiter.hold_slot()(S3Storage.size)
