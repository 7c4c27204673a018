"""The rare losses that a person cannot see.

After Lee, Park, Abel and Jin, *A Hypothesis on Black Swan in Unchanging Environments*.
"""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import optimize

from multiagentic import plots
from multiagentic.blackswan import caveats, drawing
from multiagentic.blackswan.events import Events
from multiagentic.blackswan.hitting_time import HittingTime
from multiagentic.blackswan.losses import CRITERIA, Criteria, MetRewards
from multiagentic.blackswan.people_fit import PeopleFit
from multiagentic.models import MDP, Person
from multiagentic.models.decisions.estimation import EstimatedMDP, model_or_estimate
from multiagentic.models.decisions.policies import TabularPolicy, read_policy
from multiagentic.planning.result import text_records
from multiagentic.solvers import InputError, arrays, magnitudes
from multiagentic.solvers.arrays import Bools, Floats
from multiagentic.solvers.frames import accepts_polars
from multiagentic.solvers.results import Json, Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from multiagentic.models.decisions.policies import PolicyLike

FORMS = ("discrete", "continuous")
_NEVER = 2**401  # more steps than any that is known


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BlackSwans(Result):
    """The losses that a person overlooks under one policy, and the hitting time of the first.

    Attributes
    ----------
    losses : DataFrame
        Every way to a loss that the policy can meet, ranked by its expected total. A
        ``probability`` is a share of the discounted steps before an end.
    by_loss : DataFrame
        A row for each size of loss, on which the verdicts rest: its ``ways``, the likeliest one's
        state and action, and their totals. From a log, how often it was ``seen``, a 95% interval
        (``low``, ``high``), and whether the verdict ``is_settled`` over it. For a population, the
        ``share_missing`` it, with an interval, and the ``share_underweighting`` it.
    unseen_bound : float
        From a log, a 95% upper bound on the probability of a loss that it never saw. Otherwise 0.
    value : float
        The policy's true value.
    perceived_value : float
        What it seems worth to the person.
    """

    losses: pd.DataFrame
    by_loss: pd.DataFrame = field(default_factory=pd.DataFrame)
    unseen_bound: float = 0.0
    value: float
    perceived_value: float
    _events: Events
    _policy: TabularPolicy
    _is_swan: Bools
    _criteria: Criteria
    _notes: tuple[str, ...]

    @property
    def table(self) -> pd.DataFrame:
        """The losses that are black swans."""
        swans = self.losses[self.losses[CRITERIA].all(axis=1)]
        return swans.drop(columns=CRITERIA).reset_index(drop=True)

    @property
    def gap(self) -> float:
        """The perceived value less the true one."""
        return self.perceived_value - self.value

    @property
    def reason(self) -> str:
        """Why there is no black swan, or nothing if there is one."""
        if self.losses.empty:
            return "The policy meets no loss."
        margin = self._criteria.margin
        smaller = f"more than {margin:g} smaller" if margin > 0 else "smaller"
        reasons = {
            "is_misjudged": f"No loss that the policy meets seems {smaller} than it is. That "
            "depends on the units of the rewards.",
            "is_rare": "Every loss that seems too small has a probability of "
            f"{self._criteria.rare:g} or more.",
            "is_unseen": "Every rare loss that seems too small still gets some weight. To overlook "
            "one takes a wider blind zone, or a tolerance.",
        }
        left = self.losses
        for criterion, reason in reasons.items():
            left = left[left[criterion]]
            if left.empty:
                return reason
        return ""

    @property
    def notes(self) -> tuple[str, ...]:
        """On the model, any part of the wait that is not known, and what the verdict turns on."""
        notes = self._events.task.model.notes
        last = self._hitting_time.last_known_step
        if last == math.inf:
            return (*notes, *self._notes)
        unknown = f"The wait is not known past {last:.3g} steps"
        if math.isnan(self.mean_time):
            unknown += ", nor is its mean"
        return (*notes, f"{unknown}: the chain settles too slowly.", *self._notes)

    @property
    def mean_time(self) -> float:
        """In steps, to the first black swan. Infinite if there may be none; NaN if not known."""
        return self._hitting_time.mean

    def chance_within(self, steps: int) -> float:
        """Give the distribution function of the hitting time.

        Parameters
        ----------
        steps : int
            The number of steps, which are not discounted.

        Returns
        -------
        float
            The probability of a black swan in them. NaN if the chain is too large and slow to tell.
        """
        return self._hitting_time.cdf(min(arrays.whole(steps, "steps", least=0), _NEVER))

    def steps_until(self, chance: float) -> float:
        """Give a quantile of the hitting time.

        Parameters
        ----------
        chance : float
            A probability strictly between 0 and 1.

        Returns
        -------
        float
            The fewest steps in which a black swan is this likely. Infinite if it never is, and NaN
            if that is not known.
        """
        chance = arrays.share(arrays.number(chance, "the chance", 0, 1), "the chance")
        cdf = self._hitting_time.cdf
        low, high = 0, 1
        while cdf(high) < chance and high < _NEVER:
            low, high = high, 2 * high
        while high - low > max(1, low >> 52):
            middle = (low + high) // 2
            if cdf(middle) < chance:
                low = middle
            else:
                high = middle
        reached = cdf(high)
        if math.isnan(reached):
            return math.nan
        return float(high) if reached >= chance else math.inf

    def bounds(self, *, chance: float = 0.5) -> dict[str, float]:
        """Put the exact wait beside the source's bounds.

        Parameters
        ----------
        chance : float, default 0.5
            The probability of a black swan that is to be reached.

        Returns
        -------
        dict
            The ``exact`` steps, and Theorem 15's as ``printed`` and ``corrected``. ``printed_gap``
            is the expression of Theorem 14, whose constant is not known.
        """
        steps = {"exact": self.steps_until(chance), "corrected": self._corrected_bound(chance)}
        swans = self.table
        if swans.empty:
            return steps | {"printed": math.nan, "printed_gap": math.nan}
        rarest = float(swans["probability"].min())
        largest = float(np.abs(self._events.rewards).max())
        ratio = self._least_misjudged_loss(swans["loss"].min()) / largest
        share = max(1 - ratio, 1e-16) / 2
        logs = math.log(chance / share) - math.log(rarest)
        printed = 1 + logs / math.log1p(-share * self._criteria.rare)
        gap = 2 * share * self._criteria.margin * (2 * share * rarest - ratio * self._criteria.rare)
        return steps | {"printed": printed, "printed_gap": gap + 0.0}  # never -0.0

    def overview(self) -> pd.DataFrame:
        """Give the table that is printed above the description.

        Returns
        -------
        DataFrame
            The black swans of ``by_loss``. From a log or for a population, all its losses.
        """
        shown = self.by_loss.drop(columns=[*CRITERIA, "perceived_loss", "expected_count"])
        if "seen" in shown or "share_missing" in shown:
            return shown.drop(columns=["state", "action", "perceived_probability"])
        return shown[shown["is_swan"]].drop(columns="is_swan")

    def describe(self) -> str:
        """Say how soon a black swan comes, or why there is none.

        Returns
        -------
        str
            A few sentences. For a population, the first is on the loss that most of them miss.
        """
        if "share_missing" not in self.by_loss or self.by_loss.empty:
            return self._describe_wait()
        most = self.by_loss.loc[self.by_loss["share_missing"].idxmax()]
        return (
            f"{most['share_missing']:.0%} of these people would miss the loss of "
            f"{most['loss']:.6g} ({most['share_low']:.0%} to {most['share_high']:.0%}), and no "
            f"more would miss any other. For their median person: {self._describe_wait()}"
        )

    def _describe_wait(self) -> str:
        if self.reason:
            return f"There is no black swan. {self.reason}"
        horizon = self._events.task.horizon
        if horizon:
            probability = self.chance_within(horizon)
            return f"The probability of a black swan in the horizon is {probability:.4g}."
        text = f"The probability of a black swan in 100 steps is {self.chance_within(100):.4g}."
        median = self.steps_until(0.5)
        if math.isfinite(median):
            text += f" It reaches a half after {median:,.0f}."
        if math.isfinite(self.mean_time):
            text += f" The mean wait is {self.mean_time:,.0f} steps."
        return text

    def plot(self, *, ax: "plots.AxesLike | None" = None) -> "Figure":
        """Draw true against perceived risk, and the time to the first black swan.

        Parameters
        ----------
        ax : Axes or sequence of Axes, optional
            Where to draw the two panels.

        Returns
        -------
        Figure
            The figure that was drawn in.
        """
        figure, (left, right) = plots.figure(2, size=(6.2, 4.6), ax=ax)
        drawing.draw_risks(left, self.by_loss)
        drawing.draw_hitting_time(right, *self._wait_curve())
        return figure

    def _wait_curve(self) -> tuple[Floats, list[float]]:
        highest = self._hitting_time.cdf(int(min(self._hitting_time.last_known_step, _NEVER)))
        last = self._events.task.horizon or (self.steps_until(0.99 * highest) if highest else 100)
        steps = np.unique(np.linspace(0, last, 150).round())
        return steps, [self.chance_within(int(step)) for step in steps]

    def _details(self) -> Json:
        swans = self.table
        return {
            "swans": text_records(swans.assign(next_state=swans["next_state"].map(str))),
            "by_loss": text_records(self.by_loss),
            "unseen_bound": self.unseen_bound,
            "reason": self.reason,
            "value": self.value,
            "perceived_value": self.perceived_value,
            "gap": self.gap,
            "times": {"mean": self.mean_time, **self.bounds()},
        }

    def _corrected_bound(self, chance: float) -> float:
        hazard = self._hitting_time.least_hazard
        if not hazard:
            return math.inf
        steps = math.log1p(-chance) / math.log1p(-min(hazard, 1 - 1e-16))
        is_late = steps > (self._events.task.horizon or math.inf)
        return math.inf if is_late else float(np.ceil(steps))

    def _least_misjudged_loss(self, misjudged: float) -> float:
        """The size from which every loss, up to one that is ``misjudged``, passes the margin."""
        value = self._events.person.value
        sizes = np.geomspace(1e-12, 1, 500) * misjudged
        within = np.flatnonzero(value(-sizes) + sizes <= self._criteria.margin)
        if not len(within):
            return 0.0
        bracket = sizes[within[-1] : within[-1] + 2]
        return float(
            optimize.brentq(lambda size: value(-size) + size - self._criteria.margin, *bracket)
        )

    @cached_property
    def _hitting_time(self) -> HittingTime:
        events, task = self._events, self._events.task
        is_hit = self._is_swan[events.of_entry]
        return HittingTime(events.stage, task.model.start, self._policy, is_hit, task.horizon)


@accepts_polars
def black_swans(
    mdp: MDP | pd.DataFrame,
    *,
    policy: "PolicyLike | None" = None,
    person: Person | PeopleFit | None = None,
    discount: float | None = None,
    horizon: int | None = None,
    margin: float = 0.0,
    rare: float = 0.01,
    tolerance: float = 0.0,
    form: str = "discrete",
    order: str = "reward",
) -> BlackSwans:
    """Find the losses under a policy that a person misjudges, rarely meets, and gives no weight.

    Parameters
    ----------
    mdp : MDP or DataFrame
        The true model, which is the same at every step; or a log, or its ``estimate_mdp``.
    policy : Plan, mapping, Series, DataFrame or array, optional
        As for ``evaluate_policy``. By default the optimal one or, for a log, the log's own.
    person : Person or PeopleFit, optional
        By default ``Person().blinded(0.001)``. A population is judged by its median person, and
        ``by_loss`` has the share of its people who miss each loss.
    discount : float, optional
        The weight of the next step. Give this, a horizon or both.
    horizon : int, optional
        The number of steps.
    margin : float, default 0.0
        A black swan seems smaller than it is by more than this.
    rare : float, default 0.01
        Its probability, by all the ways to a loss of that size, is under this.
    tolerance : float, default 0.0
        Its decision weight is at most this times its probability.
    form : {"discrete", "continuous"}, default "discrete"
        The weight is what the loss adds to the weighting of a cumulative probability; or its
        probability times the weighting's slope there.
    order : {"reward", "probability"}, default "reward"
        The order in which the discrete form cumulates the probabilities.

    Returns
    -------
    BlackSwans
        Their ``table``, the ``gap`` in value, and the wait for the first.

    References
    ----------
    Lee, Park, Abel and Jin, *A Hypothesis on Black Swan in Unchanging Environments*.

    Examples
    --------
    >>> import pandas as pd
    >>> outcomes = {"probability": [0.9995, 0.0005], "reward": [10, -50_000]}
    >>> table = pd.DataFrame({"state": "on", "action": "run", "next_state": "on", **outcomes})
    >>> found = black_swans(MDP.from_table(table), discount=0.9)
    >>> found.table["loss"].tolist(), round(found.mean_time)
    ([50000.0], 2000)
    """
    model = model_or_estimate(mdp)
    typical = person.person if isinstance(person, PeopleFit) else person
    events = Events.of(model, typical, discount, horizon)
    margin = magnitudes.nonnegative(margin, "the margin", limit=magnitudes.SUMMED)
    rare = arrays.number(rare, "rare", 0, 1)
    tolerance = arrays.number(tolerance, "the tolerance", 0, 1)
    arrays.choice(order, "order", ("reward", "probability"))
    if arrays.choice(form, "form", FORMS) == "continuous" and order != "reward":
        raise InputError("the continuous form is always in order of reward")
    criteria = Criteria(margin, rare, tolerance, form, order)
    task = events.task
    notes: list[str] = []
    if policy is None and isinstance(model, EstimatedMDP):
        policy = model.behaviour
        notes.append("The policy is the one that the log followed.")
    if policy is None:
        followed = task.solve().policy
    else:
        followed = read_policy(policy, task.model, task.horizon)

    met = MetRewards(events, events.counts(events.occupancy(followed)))
    by_loss = met.by_loss(criteria)
    losses = met.by_way(by_loss)
    is_swan = np.zeros(len(met.counts), dtype=bool)
    is_swan[met.ways] = losses[CRITERIA].all(axis=1)
    unseen_bound = 0.0
    if isinstance(model, EstimatedMDP):
        errors, unseen_bound = caveats.sampling_error(
            met, model.counts["count"].to_numpy(np.float64)
        )
        by_loss = by_loss.join(errors)
        by_loss["is_settled"] = caveats.is_settled(met, criteria, errors)
        notes += caveats.log_notes(by_loss, unseen_bound)
    if isinstance(person, PeopleFit):
        by_loss = by_loss.join(caveats.population_shares(person, criteria, met))
        notes += caveats.population_notes(person, by_loss)
    notes += caveats.units_notes(by_loss, events.person, margin)
    return BlackSwans(
        losses=losses.sort_values("expected_loss", ascending=False, ignore_index=True),
        by_loss=by_loss.sort_values("expected_loss", ascending=False, ignore_index=True),
        unseen_bound=unseen_bound,
        value=float(met.counts @ events.rewards),
        perceived_value=events.perceived_value(met.counts),
        _events=events,
        _policy=followed,
        _is_swan=is_swan,
        _criteria=criteria,
        _notes=tuple(notes),
    )
