"""What a backend is, what it is asked, and what it reports."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol

from multiagentic.solvers.arrays import Floats, Matrix
from multiagentic.solvers.problems import LinearProgram


class Status(StrEnum):
    """How a solve ended. Only ``optimal`` and ``feasible`` come with a point.

    Attributes
    ----------
    OPTIMAL : Status
        A checked point whose objective meets the bound.
    FEASIBLE : Status
        A checked point that is not proved optimal.
    INFEASIBLE : Status
        No point meets every constraint.
    UNBOUNDED : Status
        Feasible points exist, and their objective improves without limit.
    TIME_LIMIT : Status
        Time ran out before any feasible point was found.
    FAILED : Status
        The solver gave up, or its point failed the check.
    """

    OPTIMAL = "optimal"
    FEASIBLE = "feasible"
    INFEASIBLE = "infeasible"
    UNBOUNDED = "unbounded"
    TIME_LIMIT = "time_limit"
    FAILED = "failed"

    def __repr__(self) -> str:
        return repr(self.value)


@dataclass(frozen=True, eq=False)
class Report:
    """A backend's word on a minimization, before it is checked.

    Attributes
    ----------
    status : Status
        A backend that cannot tell infeasible from unbounded reports ``infeasible``.
    x : ndarray, optional
        The best point found.
    duals : ndarray, optional
        Each row's shadow price, if the program is continuous.
    bound : float, optional
        The dual bound of an integer program, with the objective's offset.
    message : str
        Why the engine stopped short, if it did.
    ray : ndarray, optional
        The direction of an unbounded program. A backend need not give it.
    warm_start : object, optional
        Whatever lets this backend resume, such as a basis. It comes back as the setting
        ``warm_start`` when the solution is the ``start`` of another solve.
    """

    status: Status
    x: Floats | None = None
    duals: Floats | None = None
    bound: float | None = None
    message: str = ""
    ray: Floats | None = None
    warm_start: object = None


class Session(Protocol):
    """A program that stays loaded, so that a solve after added rows starts from the last."""

    def add_rows(self, A: Matrix, b: Floats) -> None: ...

    def solve(self, time_limit: float | None) -> Report: ...


@dataclass(frozen=True, kw_only=True)
class Backend:
    """One engine that ``solve`` can use.

    Attributes
    ----------
    name : str
        ``family`` or ``family:engine``.
    kinds : collection of str
        Some of ``lp``, ``milp``, ``qp``, ``miqp`` and ``sdp``.
    solve : callable
        ``solve(problem, time_limit)`` gets a minimization and returns a ``Report``.
    description : str
        One line for the list of solvers.
    objection : callable, optional
        ``objection(problem)`` gives a reason to decline a problem, or None.
    session : callable, optional
        ``session(problem)`` returns an object with ``add_rows(A, b)`` and ``solve(time_limit)``.
        Without it, row generation solves each round afresh.
    settings : collection of str
        The keywords that ``solve`` also takes: some of ``gap``, ``threads``, ``start`` (a point),
        ``warm_start``, ``options`` and ``log``. Each is passed only when the user gave it.
    """

    name: str
    kinds: Collection[str]
    solve: Callable[..., Report]
    description: str = ""
    objection: Callable[..., str | None] | None = None
    session: Callable[[LinearProgram], Session] | None = None
    settings: Collection[str] = ()


@dataclass(frozen=True, eq=False)
class Settings:
    """What the user asked of the engine; None where nothing was."""

    gap: float | None = None
    threads: int | None = None
    start: Floats | None = None
    warm_start: object = None
    options: Mapping[str, object] | None = None
    log: bool | None = None

    def keywords(self, backend: Backend) -> dict[str, object]:
        """Those that were given and that ``backend`` takes."""
        taken = {name: getattr(self, name) for name in backend.settings}
        return {name: value for name, value in taken.items() if value is not None}


DEFAULTS = Settings()
