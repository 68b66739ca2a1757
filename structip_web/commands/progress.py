"""A progress bar on standard error, separate from a command's output."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager


def track_progress[T](steps: Iterable[T], title: str, total: int | None = None) -> Iterable[T]:
    """Iterate over `steps` with a progress bar, which is shown only on a terminal and erased at the end."""
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    return track(steps, title, total, console=console, transient=True, disable=not console.is_terminal)


@contextmanager
def show_progress(title: str) -> Iterator[Callable[[float], None]]:
    """Yield a callback that takes the completed fraction. From its first call, a bar is shown as above."""
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        task_id = progress.add_task(escape(title), total=1, visible=False)
        yield lambda fraction: progress.update(task_id, completed=fraction, visible=True)
