"""How the interval narrowed, beside what as many random rows would have given."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from multiagentic import plots
from multiagentic.fairness import sampling
from multiagentic.fairness.state import AuditState
from multiagentic.models.hypotheses.hypothesis_class import ConflictError
from multiagentic.solvers.arrays import Bools, Ints
from multiagentic.solvers.threads import one_thread

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_STEPS = 25


def intervals_by_queries(state: AuditState, rows: Ints, labels: Bools) -> pd.DataFrame:
    """The quick bounds after so many of these answers, for as long as the class allows them."""
    space, done, ends = state.hypothesis_class, 0, {}
    for count in np.unique(np.linspace(0, len(rows), _STEPS + 1).round().astype(int)):
        try:
            space, done = space.given(rows[done:count], labels[done:count]), count
        except ConflictError:
            break
        with one_thread():
            ends[count] = space.gain_bounds(state.groups.gains)
    return pd.DataFrame.from_dict(ends, "index", columns=["low", "high"])


def plot(
    state: AuditState, interval: tuple[float, float] | None, ax: "plots.AxesLike | None"
) -> "Figure":
    """Random rows are answered by a model that agrees with the audit, so they cost no queries."""
    groups, (rows, labels) = state.groups, state.record.labelled()
    own = intervals_by_queries(state, rows, labels)
    checks = np.flatnonzero(np.isin(rows, state.spot_checks))
    if interval:  # spot checks that agree add nothing, so the final bounds held before them
        own.loc[own.index >= len(rows) - len(checks)] = interval
    told = own.index[-1]
    with one_thread():
        space = state.hypothesis_class.given(rows[:told], labels[:told])
        stand_in = space.maximize(0 * groups.gains, effort="quick").labels
    drawn = np.random.default_rng([state.settings.seed, 3]).permutation(len(stand_in))[: len(rows)]
    random = intervals_by_queries(state, drawn, stand_in[drawn])
    counts = random.index[random.index >= 2]
    sizes = [sampling.allocate(groups, [count, count], count) for count in counts]
    margins = [sampling.margin(groups, size, state.settings.confidence) for size in sizes]
    drawing, (left, right) = plots.figure(2, ax=ax)
    for name, ends in (("this audit", own), ("random rows (simulated)", random)):
        (line,) = right.plot(ends.index, ends["high"] - ends["low"], marker=".", label=name)
        left.fill_between(ends.index, ends["low"], ends["high"], color=line.get_color(), alpha=0.4)
    left.collections[0].set(alpha=0.85, zorder=2)
    name = f"a sample's {100 * state.settings.confidence:g}% interval"
    right.plot(counts, np.minimum(2 * np.array(margins), 2), "--", label=name)
    for axes in (left, right):
        if len(checks):
            axes.axvspan(checks[0], checks[-1] + 1, color="0.92", zorder=0, label="spot checks")
        if interval is None:
            axes.axvline(len(rows), color=plots.COLOURS[4], label="class refuted")
    first, second = (plots.plain(name, longest=20) for name in groups.names)
    left.set(xlabel="queries", ylabel=f"gap, {first} less {second}", title="The proven interval")
    right.set_yscale("symlog", linthresh=1e-3, linscale=0.3)
    right.set(xlabel="queries", ylabel="width", ylim=(0, 3), title="Its width")
    right.legend(frameon=False, loc="lower left")
    return drawing
