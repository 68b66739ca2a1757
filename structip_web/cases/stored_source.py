"""A stored blob as a `Source` that is read on demand."""

from functools import cached_property

from django.core.files.storage import default_storage

from structip_web.imaging.lazy_sources import LazySource


class StoredSource(LazySource):
    def __init__(self, name: str, blob_name: str) -> None:
        super().__init__(name)
        self.blob_name = blob_name

    @cached_property
    def size(self) -> int:
        return default_storage.size(self.blob_name)

    def fetch_range(self, offset: int, byte_count: int) -> bytes:
        return default_storage.read_range(self.blob_name, offset, byte_count)  # type: ignore[attr-defined]
