"""A bar with the time left, on a terminal only."""

import contextlib
import sys
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def progress_bar(
    expected: int, title: str, *, is_wanted: bool
) -> Iterator[Callable[[int, int], None]]:
    """Takes the calls made and those skipped; only the first count toward the speed."""
    if not is_wanted or sys.stderr is None or not sys.stderr.isatty():
        yield lambda made, skipped: None
        return
    from rich import console, progress

    columns = [
        progress.TextColumn(title),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TextColumn("calls, time left"),
        progress.TimeRemainingColumn(),
    ]
    with progress.Progress(
        *columns,
        console=console.Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        speed_estimate_period=600,
    ) as bar:
        task = bar.add_task(title, total=expected)

        def advance(made: int, skipped: int) -> None:
            nonlocal expected
            if skipped:
                expected -= skipped
                bar.update(task, total=expected)
            bar.advance(task, made)

        yield advance
