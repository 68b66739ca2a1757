"""Stored and temporary files in the data directory."""

from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

from django.conf import settings
from django.core.files.storage import FileSystemStorage
from django.core.files.uploadedfile import UploadedFile
from django.core.files.uploadhandler import FileUploadHandler

from structip_web.server.durability import sync_paths


class SyncedFileSystemStorage(FileSystemStorage):
    """Returns from `save` and `delete` only when the change is on disk."""

    def save(self, name: str | None, content: IO[Any], max_length: int | None = None) -> str:
        name = super().save(name, content, max_length)
        path = Path(self.path(name))
        # Each directory may be new, up to and including the storage's root.
        sync_paths(path, *path.parents[: len(Path(name).parts) + 1])
        return name

    def read_range(self, name: str, offset: int, byte_count: int) -> bytes:
        with self.open(name) as file:
            file.seek(offset)
            return file.read(byte_count)

    def delete(self, name: str) -> None:
        super().delete(name)
        with suppress(FileNotFoundError):
            sync_paths(Path(self.path(name)).parent)


class UnnamedFileUploadHandler(FileUploadHandler):
    """Spools an upload to a file with no directory entry, which the kernel frees even if the process is killed."""

    def new_file(self, *args: Any, **kwargs: Any) -> None:
        super().new_file(*args, **kwargs)
        # The multipart parser closes `self.file` after an error, and the request closes it otherwise.
        self.file = TemporaryFile(dir=settings.FILE_UPLOAD_TEMP_DIR)  # noqa: SIM115

    def receive_data_chunk(self, raw_data: bytes, start: int) -> None:
        self.file.write(raw_data)

    def file_complete(self, file_size: int) -> UploadedFile[bytes]:
        self.file.seek(0)
        return UploadedFile(self.file, self.file_name, self.content_type, file_size, self.charset)
