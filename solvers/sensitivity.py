"""Slacks, reduced costs, and the ranges of costs and right-hand sides that keep a basis optimal."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from multiagentic.solvers.arrays import Bools, Floats
from multiagentic.solvers.continuous import check_point
from multiagentic.solvers.errors import SolverError
from multiagentic.solvers.interface import Status
from multiagentic.solvers.problems import LinearProgram
from multiagentic.solvers.results import Json, Result
from multiagentic.solvers.scaling import well_scaled

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Sensitivity(Result):
    """How far each cost and each right-hand side of an LP can move, one at a time.

    The ranges are those of one optimal basis, which HiGHS finds whichever engine solved the
    program. At a degenerate optimum the point or price may hold beyond its range too.

    Attributes
    ----------
    variables : DataFrame
        By variable: its ``value``, ``reduced_cost`` and ``cost``. The point stays optimal while
        the cost lies between ``cost_low`` and ``cost_high``.
    rows : DataFrame
        By row: its ``activity``, ``slack``, ``dual`` and ``rhs``, which is the nearer limit if it
        has two. The dual is the objective's slope while that lies between ``rhs_low`` and
        ``rhs_high``.
    notes : tuple of str
        Says so if the basis has another optimal point, or other duals, than the solution.
    """

    variables: "pd.DataFrame"
    rows: "pd.DataFrame"
    notes: tuple[str, ...] = ()

    def overview(self) -> "pd.DataFrame":
        """Give the ranges of the costs and of the right-hand sides together.

        Returns
        -------
        DataFrame
            Each one's ``kind``, ``name``, ``current`` value, ``low`` and ``high``.
        """
        import pandas as pd

        parts = [
            pd.DataFrame(
                {
                    "kind": kind,
                    "name": table.index,
                    "current": table[kind].to_numpy(),
                    "low": table[f"{kind}_low"].to_numpy(),
                    "high": table[f"{kind}_high"].to_numpy(),
                }
            )
            for kind, table in (("cost", self.variables), ("rhs", self.rows))
        ]
        return pd.concat(parts, ignore_index=True)

    def describe(self) -> str:
        """Say what the ranges mean.

        Returns
        -------
        str
            Two sentences.
        """
        return (
            "While one cost stays in its range, the point stays optimal. While one right-hand "
            "side (rhs) stays in its range, its shadow price holds."
        )

    def _details(self) -> Json:
        return {"variables": self.variables.reset_index(), "rows": self.rows.reset_index()}


def slacks(lp: LinearProgram, x: Floats) -> Floats:
    activity = lp.A @ x
    return np.asarray(np.minimum(activity - lp.row_lower, lp.row_upper - activity).clip(0) + 0.0)


def reduced_costs(lp: LinearProgram, x: Floats, duals: Floats) -> Floats:
    gradient = lp.c if lp.Q is None else lp.c + lp.Q @ x
    reduced = gradient - lp.A.T @ duals
    rounding = 1e-12 * (np.abs(gradient) + lp._coefficients.absolute.T @ np.abs(duals))
    return np.where(np.abs(reduced) <= rounding, 0.0, reduced)


def analyse(lp: LinearProgram, x: Floats, duals: Floats) -> Sensitivity:
    """The ranges of a program whose solution has this point and these duals."""
    from multiagentic.solvers.backends import via_highs

    scaled, cost_unit, row_units = well_scaled(lp._minimized())
    session = via_highs.HighsSession(scaled)
    report = session.solve(None)
    if report.x is not None:
        report = check_point(scaled, report)
    if report.status != Status.OPTIMAL or report.x is None or report.duals is None:
        raise SolverError("HiGHS found no optimal basis, so there are no ranges")
    cost_ends, rhs_ends, is_basic = session.ranging()

    sign = -1.0 if lp.maximize else 1.0
    vertex = report.x
    prices = sign * report.duals * cost_unit / row_units + 0.0
    cost_ends = np.sort(sign * cost_unit * cost_ends, axis=0) + 0.0
    cost_ends[:, lp.lower == lp.upper] = [[-np.inf], [np.inf]]
    activity = lp.A @ vertex
    rhs, rhs_low, rhs_high = _rhs_ranges(lp, activity, rhs_ends * row_units, is_basic)
    variables = {
        "value": vertex,
        "reduced_cost": reduced_costs(lp, vertex, prices),
        "cost": lp.c,
        "cost_low": cost_ends[0],
        "cost_high": cost_ends[1],
    }
    rows = {
        "activity": activity,
        "slack": slacks(lp, vertex),
        "dual": prices,
        "rhs": rhs,
        "rhs_low": rhs_low,
        "rhs_high": rhs_high,
    }
    notes: tuple[str, ...] = ()
    if not (_is_close(vertex, x) and _is_close(prices, duals)):
        notes = (
            "The optimal point or its duals are not unique. The ranges belong to the values and "
            "duals listed with them, which differ from the solution's.",
        )
    return Sensitivity(
        _table(variables, lp._variable_names, "variable"), _table(rows, lp._row_names, "row"), notes
    )


def _rhs_ranges(
    lp: LinearProgram, activity: Floats, ends: Floats, is_basic: Bools
) -> tuple[Floats, Floats, Floats]:
    """Each row's nearer limit and its range. One that does not bind can move up to the activity."""
    is_upper = lp.row_upper - activity <= activity - lp.row_lower
    is_equality = lp.row_lower == lp.row_upper
    rhs = np.where(is_upper, lp.row_upper, lp.row_lower)
    low = np.where(is_basic, np.where(is_upper | is_equality, activity, -np.inf), ends[0])
    high = np.where(is_basic, np.where(is_upper & ~is_equality, np.inf, activity), ends[1])
    low = np.where(is_upper & ~is_equality, np.maximum(low, lp.row_lower), low)
    high = np.where(~is_upper & ~is_equality, np.minimum(high, lp.row_upper), high)
    return rhs, np.minimum(low, rhs), np.maximum(high, rhs)


def _is_close(one: Floats, other: Floats) -> bool:
    return bool(np.abs(one - other).max(initial=0.0) <= 1e-5 * (1 + np.abs(one).max(initial=0.0)))


def _table(columns: dict[str, Any], names: Sequence[Hashable], title: str) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(columns, index=pd.Index(names, name=title, tupleize_cols=False))
