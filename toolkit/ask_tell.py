"""The one protocol for work with a person, a lab or a black box in the loop."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, Self

from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.aliases import FilePath
from multiagentic.solvers.results import Result


class AskTell(ABC):
    """Ask what to do next, tell what came back, and save the work to resume it later.

    Every subclass can be driven by the same loop. What a question or an answer is differs by job,
    and a job may add optional keywords to each method.

    - ``ask(count=n)`` gives up to ``n`` questions. Their ``len`` is 0 once the work has ended, and
      asking again without telling gives the same questions.
    - ``tell(...)`` records answers: all of them or, if one is refused, none.
    - ``undo()`` forgets the last answer, and returns what it was an answer to.
    - ``result()`` says what the answers so far show, at any time, as a ``Result``.
    - ``save(path)`` writes a versioned JSON record, and ``load(path)`` resumes from it.

    Where the questions are rows, ``ids`` names them, ``undo(rows=)`` forgets chosen ones, and
    ``by="position"`` or ``by="id"`` says how ``ask``, ``tell`` and ``undo`` refer to them.
    """

    @abstractmethod
    def ask(self, *, count: int = ...) -> object:
        """Give the next questions."""

    @abstractmethod
    def tell(self, *args: Any, **kwargs: Any) -> None:
        """Record answers."""

    @abstractmethod
    def undo(self) -> object:
        """Forget the last answer."""

    @abstractmethod
    def result(self) -> Result:
        """Say what the answers so far show."""

    @abstractmethod
    def save(self, path: FilePath) -> None:
        """Write the record."""

    @classmethod
    @abstractmethod
    def load(cls, path: FilePath, *args: Any, **kwargs: Any) -> Self:
        """Resume from a record."""


class RowIndex:
    """Turns rows' positions into what ``by`` calls for, and back. The ids 1 and "1" are one."""

    def __init__(self, ids: Sequence[Hashable]) -> None:
        self.ids = ids
        self._positions = {str(name): position for position, name in enumerate(ids)}

    def positions(self, rows: Iterable[Any], by: str) -> list[int]:
        if _is_by_id(by):
            return [self._position_of(name) for name in rows]
        return arrays.positions(rows, len(self.ids))

    def shown(self, positions: Iterable[int], by: str) -> list[Any]:
        return [self.ids[position] for position in positions] if _is_by_id(by) else list(positions)

    def _position_of(self, name: Hashable) -> int:
        if str(name) not in self._positions:
            raise InputError(f"no row has the id {name!r}")
        return self._positions[str(name)]


def _is_by_id(by: str) -> bool:
    return arrays.choice(by, "by", ("position", "id")) == "id"
