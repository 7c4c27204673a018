"""Run one program on every engine that takes it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from multiagentic.solvers.certificates import TOLERANCE
from multiagentic.solvers.errors import InputError
from multiagentic.solvers.interface import Backend, Status
from multiagentic.solvers.problems import LinearProgram, Problem
from multiagentic.solvers.registry import list_solvers
from multiagentic.solvers.results import Json, Result
from multiagentic.solvers.solving import solve

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS = ["solver", "status", "objective", "bound", "time", "check", "message"]


@dataclass(frozen=True, eq=False, repr=False)
class SolverComparison(Result):
    """How each engine did on one program.

    Attributes
    ----------
    table : DataFrame
        A row for each ``solver``: its ``status``, ``objective``, ``bound``, ``time`` in seconds,
        which ``check`` its point passed, and its ``message``.
    """

    table: "pd.DataFrame"

    @property
    def agree(self) -> bool:
        """Whether no engine's verdict is contradicted by another's verdict or point."""
        statuses = set(self.table["status"])
        verdicts = statuses & {Status.OPTIMAL, Status.INFEASIBLE, Status.UNBOUNDED}
        if len(verdicts) > 1 or {Status.INFEASIBLE, Status.FEASIBLE} <= statuses:
            return False
        optima = self.table.loc[self.table["status"] == Status.OPTIMAL, "objective"].to_numpy()
        if not len(optima):
            return True
        return bool(np.ptp(optima) <= 10 * TOLERANCE * max(1.0, np.abs(optima).max()))

    def overview(self) -> "pd.DataFrame":
        """Give the table.

        Returns
        -------
        DataFrame
            Without the bounds and messages.
        """
        return self.table.drop(columns=["bound", "message"])

    def describe(self) -> str:
        """Say whether the engines agree, and which was fastest.

        Returns
        -------
        str
            A sentence, and then the message of each engine that stopped short.
        """
        table = self.table
        is_done = table["status"].isin([Status.OPTIMAL, Status.INFEASIBLE, Status.UNBOUNDED])
        if not self.agree:
            verdict = "The engines disagree, so at least one of them is wrong."
        elif is_done.any():
            fastest = table.loc[table.loc[is_done, "time"].idxmin(), "solver"]
            verdict = (
                f"{is_done.sum()} of {len(table)} engines finished, and they agree. "
                f"The fastest was {fastest}."
            )
        else:
            verdict = "No engine finished."
        stopped = table[~is_done & (table["message"] != "")]
        return "\n".join([verdict, *(stopped["solver"] + ": " + stopped["message"])])

    def _details(self) -> Json:
        return {"solvers": self.table, "agree": self.agree}


def compare_solvers(
    problem: Problem,
    *,
    time_limit: float | None = 10.0,
    gap: float | None = None,
    threads: int | None = None,
) -> SolverComparison:
    """Solve a program with each engine that takes it, one after another.

    Parameters
    ----------
    problem : LinearProgram or SemidefiniteProgram
        The program.
    time_limit : float or None, default 10
        Seconds for each engine. Loading its library is not counted.
    gap : float, optional
        As for ``solve``.
    threads : int, optional
        As for ``solve``.

    Returns
    -------
    SolverComparison
        The status, objective, time and check of each.

    Examples
    --------
    >>> compare_solvers(LinearProgram([3, 5], A_ub=[[1, 2]], b_ub=[4], maximize=True)).agree
    True
    """
    import pandas as pd

    if not isinstance(problem, Problem):
        raise InputError(f"cannot compare solvers on a {type(problem).__name__}")
    solve(_trivial("lp"), time_limit=time_limit, gap=gap, threads=threads)  # refuses bad settings
    records = []
    for backend in list_solvers():
        if problem.kind in backend.kinds and not (backend.objection and backend.objection(problem)):
            records.append(_record(problem, backend, time_limit, gap, threads))
    return SolverComparison(pd.DataFrame(records, columns=_COLUMNS))


def _record(
    problem: Problem,
    backend: Backend,
    time_limit: float | None,
    gap: float | None,
    threads: int | None,
) -> tuple[object, ...]:
    name = backend.name
    try:
        for kind in {"lp", "milp"}.intersection(backend.kinds):  # loads the library
            solve(_trivial(kind), solver=name)
        found = solve(problem, solver=name, time_limit=time_limit, gap=gap, threads=threads)
    except Exception as error:  # one engine's fault, such as a lapsed licence, is its result
        return name, Status.FAILED.value, np.nan, np.nan, np.nan, "", str(error)
    objective, check = np.nan, ""
    if found.status in (Status.OPTIMAL, Status.FEASIBLE):
        certificate = found.certificate()
        objective = found.objective
        check = certificate.checked if certificate else "FAILED"
    return name, found.status.value, objective, found.bound, found.time, check, found.message


def _trivial(kind: str) -> LinearProgram:
    return LinearProgram([1], A_ub=[[1]], b_ub=[1], bounds=(0, 1), integer=kind == "milp")
