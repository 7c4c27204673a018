"""How the interval narrowed, and the rates of all the groups."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from multiagentic import plots
from multiagentic.fairness import sampling
from multiagentic.fairness.confidence_sequence import ConfidenceSequence
from multiagentic.fairness.disparities import Findings
from multiagentic.fairness.rates import SELECTION
from multiagentic.fairness.state import AuditState
from multiagentic.models.hypotheses.hypothesis_class import ConflictError
from multiagentic.solvers.arrays import Bools, Ints
from multiagentic.solvers.threads import one_thread

if TYPE_CHECKING:
    from matplotlib.axes import Axes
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
    name = f"a sample's {100 * state.settings.confidence:g}% interval, at worst"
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


def plot_rates(state: AuditState, found: Findings, ax: "plots.AxesLike | None") -> "Figure":
    """A panel for each kind of rate. Two groups get the history of their gap beside it."""
    rates = found.rates
    kinds, groups = rates["rate"].unique(), rates.drop_duplicates(["among", "group"])
    # A blank line parts the intersections from each column's own groups.
    places = np.arange(len(groups)) + 0.7 * pd.factorize(groups["among"])[0]
    rates = rates.merge(groups[["among", "group"]].assign(place=places))
    names = [
        f"{plots.plain(a)} ({b:,})" for a, b in zip(groups["group"], groups["rows"], strict=True)
    ]
    size = (5.0 if len(kinds) == 1 else 4.0, max(3.8, 1.4 + 0.26 * places[-1]))
    drawing, panels = plots.figure(len(kinds) + (not state.every_group), size=size, ax=ax)
    if not state.every_group:
        _draw_history(panels.pop(0), state)
    for axes, kind in zip(panels, kinds, strict=True):
        shown = rates[rates["rate"] == kind]
        colours = [plots.COLOURS[k % 7] for k in pd.factorize(shown["among"])[0]]
        axes.hlines(shown["place"], shown["low"], shown["high"], colors=colours, linewidth=2)
        axes.scatter(shown["estimate"], shown["place"], c=colours, s=18, zorder=3, clip_on=False)
        axes.set_yticks(places, names)
        axes.tick_params(labelleft=axes is panels[0])
        level = f"{100 * state.settings.confidence:g}%"
        axes.set(xlabel=f"{kind} rate, {level} for all at once", ylim=(places[-1] + 0.7, -0.7))
        axes.set_xlim(left=0)
        if kind == SELECTION:
            finest = shown[shown["among"] == shown["among"].iloc[0]]
            ends = 0.8 * finest["low"].max(), 0.8 * finest["high"].max()
            axes.axvspan(*ends, color="0.88", zorder=0, label="4/5 of the highest rate")
            axes.set_title(f"Four-fifths rule: {found.four_fifths}")
            axes.legend(frameon=False, loc="upper center", bbox_to_anchor=(0.5, -0.6 / size[1]))
    return drawing


def _draw_history(axes: "Axes", state: AuditState) -> None:
    counts = np.unique(np.linspace(0, len(state.record.answers), _STEPS + 1).round().astype(int))
    with one_thread():
        sequence = ConfidenceSequence(state)
    assert sequence.gap is not None
    history = [sequence.estimates([sequence.gap], sequence.signs(count))[0] for count in counts]
    estimates, lows, highs = np.transpose(history)
    plots.band(axes, counts, estimates, lows, highs, "this audit")
    first, second = (plots.plain(name, longest=20) for name in state.groups.names)
    axes.set(xlabel="queries", ylabel=f"gap, {first} less {second}")
    axes.set_title(f"The {100 * state.settings.confidence:g}% confidence sequence")
