"""The backends, and the choice among them. Listing or choosing loads no solver library."""

import functools
import importlib
import warnings
from collections.abc import Callable, Collection
from dataclasses import dataclass
from importlib.metadata import entry_points
from typing import Any, Protocol

import numpy as np

from multiagentic.solvers.arrays import Floats, Matrix
from multiagentic.solvers.errors import InputError, ResultWarning
from multiagentic.solvers.problems import LinearProgram, Problem, SetCover
from multiagentic.solvers.solution import Report

KINDS = {
    "lp": "linear program",
    "milp": "mixed-integer program",
    "qp": "quadratic program",
    "sdp": "semidefinite program",
    "cvxpy": "cvxpy model that is not linear",
}


class Session(Protocol):
    """A program that stays loaded, so that a solve after added rows starts from the last."""

    def add_rows(self, A: Matrix, b: Floats) -> None: ...

    def solve(self, time_limit: float | None) -> Report: ...


@dataclass(frozen=True, kw_only=True)
class Backend:
    """One engine, named ``family`` or ``family:engine``.

    ``solve(problem, time_limit)`` gets a minimization of one of ``kinds`` and returns a
    ``Report``. ``objection(problem)`` may give a reason to decline one. ``session(problem)``
    may open a ``Session``; without it, row generation solves each round afresh.
    """

    name: str
    kinds: Collection[str]
    solve: Callable[[Any, float | None], Report]
    description: str = ""
    objection: Callable[[Any], str | None] | None = None
    session: Callable[[LinearProgram], Session] | None = None


def _lazy(module: str, attribute: str, **options: str) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        loaded = importlib.import_module(f"multiagentic.solvers.backends.{module}")
        return getattr(loaded, attribute)(*arguments, **options)

    return call


def _engine(name: str, kinds: str, description: str, **extra: Any) -> Backend:
    family, engine = name.split(":")
    solve = _lazy(f"via_{family}", "solve", engine=engine)
    return Backend(
        name=name, kinds=tuple(kinds.split()), solve=solve, description=description, **extra
    )


def _not_all_integer(problem: LinearProgram) -> str | None:
    return (
        None if problem.integer.all() else "it takes only programs whose variables are all integer"
    )


def _too_large_for_dense(problem: LinearProgram) -> str | None:
    m, n = problem.A.shape
    widest = 5000 if isinstance(problem.A, np.ndarray) else 1000
    if n > widest or m * n > 1e8:
        return "it takes at most 10⁸ matrix cells and 5,000 variables, or 1,000 if sparse"
    return None


# Within a kind, and unless `_favourites` says otherwise, the first that fits is the default.
_BUILT_IN = [
    Backend(
        name="highs",
        kinds=("lp", "milp", "qp"),
        solve=_lazy("via_highs", "solve"),
        session=_lazy("via_highs", "HighsSession"),
        description="HiGHS: simplex with warm starts, branch and cut",
    ),
    _engine("cvxpy:highs", "lp milp qp", "HiGHS through cvxpy"),
    _engine("cvxpy:clarabel", "lp qp sdp cvxpy", "Clarabel: conic interior point"),
    _engine("cvxpy:scs", "lp qp sdp cvxpy", "SCS: conic, first order"),
    _engine("ortools:glop", "lp", "GLOP: simplex"),
    _engine("ortools:scip", "milp", "SCIP: branch and cut"),
    _engine("ortools:cp-sat", "milp", "CP-SAT: all-integer programs", objection=_not_all_integer),
    _engine("ortools:pdlp", "lp qp", "PDLP: first order, for very large programs"),
    Backend(
        name="dense:interior",
        kinds=("lp",),
        solve=_lazy("interior", "solve"),
        objection=_too_large_for_dense,
        description="Interior point on the normal equations, for many dense rows",
    ),
    Backend(
        name="dense:active-set",
        kinds=("qp",),
        solve=_lazy("active_set", "solve"),
        objection=lambda qp: _too_large_for_dense(qp) or _lazy("active_set", "objection")(qp),
        description="Goldfarb–Idnani: strictly convex programs, to machine precision",
    ),
]
_registered = {backend.name: backend for backend in _BUILT_IN}


def register_solver(backend: Backend) -> None:
    """Add a backend. A package may instead use the entry points ``multiagentic.solvers``."""
    if not isinstance(backend, Backend):
        raise InputError(f"expected a Backend, not {type(backend).__name__}")
    if backend.name in _registered or backend.name in {n.split(":")[0] for n in _registered}:
        raise InputError(f"the solver name {backend.name!r} is taken")
    if not set(backend.kinds) <= KINDS.keys() - {"cvxpy"}:
        raise InputError(f"kinds must list some of lp, milp, qp and sdp, not {backend.kinds!r}")
    _registered[backend.name] = backend


def list_solvers() -> list[Backend]:
    """Every backend: ours, then those that others registered."""
    _load_entry_points()
    return list(_registered.values())


def named(solver: str | None) -> list[Backend]:
    """The engine of that name, or those of that family; all of them for ``None``."""
    if solver in _registered:
        return [_registered[solver]]
    if solver is None:
        return list(_registered.values())
    wanted = str(solver).lower()
    found = [b for b in list_solvers() if wanted in (b.name.lower(), b.name.lower().split(":")[0])]
    if not found:
        raise InputError(f"no solver is named {solver!r}; choose from {', '.join(_registered)}")
    return found


def candidates(problem: Problem, solver: str | None) -> list[Backend]:
    """The backends that ``solver`` allows and that take ``problem``, best first."""
    fitting, reasons = [], []
    for backend in named(solver):
        if problem.kind in backend.kinds:
            reason = backend.objection(problem) if backend.objection else None
            if reason:
                reasons.append(f" ({reason})")
            else:
                fitting.append(backend)
    if not fitting:
        able = ", ".join(backend.name for backend in candidates(problem, None))
        raise InputError(
            f"{solver} cannot solve this {KINDS[problem.kind]}{''.join(reasons)}; use {able}"
        )
    best = _favourites(problem)
    return sorted(fitting, key=lambda b: best.index(b.name) if b.name in best else len(best))


def require(kind: str, solver: str | None) -> None:
    """Refuse a wrong name before any long work is done."""
    if solver is not None and solver_for(kind, solver) is None:
        able = ", ".join(backend.name for backend in named(None) if kind in backend.kinds)
        raise InputError(f"{solver} cannot solve a {KINDS[kind]}; use {able}")


def solver_for(kind: str, solver: str | None) -> str | None:
    """``solver`` if it takes programs of this kind, else ``None`` for the default."""
    return solver if any(kind in backend.kinds for backend in named(solver)) else None


def _favourites(problem: Problem) -> list[str]:
    if isinstance(problem, SetCover):
        return ["ortools:cp-sat"]
    if not isinstance(problem, LinearProgram):
        return []
    m, n = problem.A.shape
    is_dense = isinstance(problem.A, np.ndarray)
    if problem.kind == "qp":
        return ["dense:active-set"] * (is_dense and n <= 2000) + ["cvxpy:clarabel"]
    if is_dense and 60 <= n <= m and np.count_nonzero(problem.A) > 0.1 * m * n:
        return ["dense:interior"]
    return []


@functools.cache
def _load_entry_points() -> None:
    for entry in entry_points(group="multiagentic.solvers"):
        try:
            register_solver(entry.load())
        except Exception as error:  # another package's fault must not disable our backends
            warnings.warn(
                f"solver {entry.name!r} did not load: {error}", ResultWarning, stacklevel=2
            )
