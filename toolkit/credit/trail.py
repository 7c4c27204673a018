"""The trail that row generation leaves, for a line of progress and for an answer if time ends."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from contextvars import ContextVar

from multiagentic.models.games.characteristic import CharacteristicFunction
from multiagentic.models.games.deadline import require_time
from multiagentic.models.games.span import Span
from multiagentic.solvers.arrays import Bools, Floats


class Trail:
    """The ``points`` that were searched, the coalitions ``found``, and the ``levels`` finished."""

    def __init__(self, show: Callable[[str], None] | None) -> None:
        self.points: list[Floats] = []
        self.found: list[tuple[Bools, Floats]] = []
        self.levels: list[tuple[Floats, float, Span]] = []
        self._show = show

    def add_round(self, x: Floats, coalitions: Bools, values: Floats) -> None:
        self.points.append(x)
        self.found.append((coalitions, values))
        if self._show is None:
            return
        text = f"round {len(self.points):,}, {sum(len(one) for _, one in self.found):,} coalitions"
        if self.levels:
            subsidy, span = self.levels[0][1], self.levels[-1][2]
            text += f", subsidy {subsidy:.6g}, {span.nullity} directions still free"
        elif len(values):
            text += f", largest deficit found {values[0] - coalitions[0] @ x:.6g}"
        self._show(text)


_TRAIL: ContextVar[Trail | None] = ContextVar("trail", default=None)


@contextlib.contextmanager
def leaving_a_trail(title: str, progress: bool) -> Iterator[Trail]:
    with progress_line(title, progress) as show:
        trail = Trail(show)
        token = _TRAIL.set(trail)
        try:
            yield trail
        finally:
            _TRAIL.reset(token)


def separate(
    v: CharacteristicFunction, x: Floats, count: int, threshold: float, span: Span
) -> tuple[Bools, Floats]:
    """One round's violated coalitions, if there is time for it."""
    require_time()
    coalitions, values = v.violated_coalitions(x, count, threshold, span)
    if trail := _TRAIL.get():
        trail.add_round(x, coalitions, values)
    return coalitions, values


def record_level(x: Floats, level: float, span: Span) -> None:
    if trail := _TRAIL.get():
        trail.levels.append((x, level, span))


@contextlib.contextmanager
def progress_line(title: str, wanted: bool) -> Iterator[Callable[[str], None] | None]:
    """A way to rewrite one line on standard error; None unless that is a terminal."""
    if not (wanted and sys.stderr is not None and sys.stderr.isatty()):
        yield None
        return
    from rich import console, progress

    columns = progress.TimeElapsedColumn(), progress.TextColumn("{task.description}")
    terminal = console.Console(stderr=True)
    with progress.Progress(
        *columns, console=terminal, transient=True, redirect_stdout=False
    ) as display:
        task = display.add_task(title, total=None)
        yield lambda text: display.update(task, description=f"{title}: {text}")
