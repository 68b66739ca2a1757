"""What a job's function uses: its decorator, its result type and progress reports."""

from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import IO

from pydantic import BaseModel

from structip_web.imaging import Source, stream_zip
from structip_web.interaction.merge_patch import Json

progress_callback: ContextVar[Callable[[float], None] | None] = ContextVar("progress_callback", default=None)


@dataclass(frozen=True)
class Download:
    """A job's result that is a file. `write` writes its content to a seekable temporary file."""

    name: str
    write: Callable[[IO[bytes]], object]
    notes: Sequence[str] = ()  # for the header StructIP-Notes

    @classmethod
    def from_source(cls, source: Source, notes: Sequence[str] = ()) -> Download:
        return cls(source.name, lambda output: output.write(source.data), notes)

    @classmethod
    def from_members(cls, name: str, members: Iterable[Source]) -> Download:
        """Return a zip that holds one of `members` in memory at a time."""
        return cls(name, lambda output: output.writelines(stream_zip(members)))


@dataclass(frozen=True)
class JobFunction:
    """Decorate a module-level function, so that `start_job` can run it. No other name in a job's row is called.

    The function takes the user, the item, case or clinic as it is when the job runs, and the job's arguments. Its
    exceptions become the same responses as those of a view.
    """

    run: Callable[..., Download | Json | Sequence[BaseModel]]

    @property
    def import_path(self) -> str:
        return f"{self.run.__module__}.{self.run.__name__}"


def report_progress(fraction: float) -> None:
    """Record that `fraction` of the running job is done. Outside a job, do nothing."""
    if callback := progress_callback.get():
        callback(fraction)


@dataclass
class ProgressCounter:
    """Reports the fraction of `total` steps that have started."""

    total: int = 1
    started_count: int = 0

    def advance(self) -> None:
        report_progress(self.started_count / max(self.total, 1))
        self.started_count += 1
