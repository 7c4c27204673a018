"""The rare losses that a person cannot see, after Lee, Park, Abel and Jin, *A Hypothesis on Black
Swan in Unchanging Environments*.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize

from multiagentic import plots
from multiagentic.blackswan.events import Events
from multiagentic.blackswan.hitting import Hitting
from multiagentic.models import MDP, Person
from multiagentic.models.choices.person import ROUNDING, increments, slopes
from multiagentic.models.decisions.policies import TabularPolicy, read_policy
from multiagentic.models.decisions.ragged import row_indices
from multiagentic.planning.result import text_records
from multiagentic.solvers import InputError, arrays, magnitudes
from multiagentic.solvers.arrays import Bools

FORMS = ("discrete", "continuous")
_TESTS = ["is_misjudged", "is_rare", "is_unseen"]
_NEVER = 2**401  # more steps than any that is known


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BlackSwans:
    """The losses that a person overlooks under one policy, and the wait for the first.

    ``losses`` has every loss that the policy can meet, ranked by its expected total. A
    ``probability`` is a share of the discounted steps. ``value`` is the policy's true value, and
    ``perceived_value`` what it seems worth.
    """

    losses: pd.DataFrame
    value: float
    perceived_value: float
    _events: Events
    _policy: TabularPolicy
    _is_swan: Bools
    _limits: tuple[float, float]  # C and ε

    @property
    def table(self) -> pd.DataFrame:
        """The losses that are black swans."""
        found = self.losses[self.losses[_TESTS].all(axis=1)]
        return found.filter(regex="^(?!is_)").reset_index(drop=True)

    @property
    def gap(self) -> float:
        """The perceived value less the true one."""
        return self.perceived_value - self.value

    @property
    def reason(self) -> str:
        """Why there is no black swan, or nothing if there is one."""
        left, (margin, rare) = self.losses, self._limits
        if left.empty:
            return "The policy meets no loss."
        by = f"more than {margin:g} " * (margin > 0)
        reasons = {
            "is_misjudged": f"No loss that the policy meets seems {by}smaller than it is. That "
            "depends on the units of the rewards.",
            "is_rare": f"Every loss that seems too small has a probability of {rare:g} or more.",
            "is_unseen": "Every rare loss that seems too small still gets some weight. To overlook "
            "one takes a wider blind zone, or a tolerance.",
        }
        for column, reason in reasons.items():
            if (left := left[left[column]]).empty:
                return reason
        return ""

    @property
    def notes(self) -> tuple[str, ...]:
        """On the model, and on any part of the wait that is not known."""
        last, found = self._hitting.last, self._events.task.model.notes
        mean = ", nor is its mean" * math.isnan(self.mean_time)
        short = f"The wait is not known past {last:.3g} steps{mean}: the chain settles too slowly."
        return (*found, short) if last < math.inf else found

    @property
    def mean_time(self) -> float:
        """In steps, to the first black swan. Infinite if there may be none; NaN if not known."""
        return self._hitting.mean

    def chance_within(self, steps: int) -> float:
        """Of a black swan in so many steps. NaN if the chain is too large and slow to tell."""
        return self._hitting.within(min(arrays.whole(steps, "steps", least=0), _NEVER))

    def steps_until(self, chance: float) -> float:
        """The fewest steps in which a black swan is this likely; infinite if it never is."""
        chance = arrays.share(arrays.number(chance, "the chance", 0, 1), "the chance")
        low, high = 0, 1
        while self._hitting.within(high) < chance and high < _NEVER:
            low, high = high, 2 * high
        while high - low > max(1, low >> 52):
            middle = (low + high) // 2
            low, high = (middle, high) if self._hitting.within(middle) < chance else (low, middle)
        found = self._hitting.within(high)
        return math.nan if math.isnan(found) else float(high) if found >= chance else math.inf

    def bounds(self, *, chance: float = 0.5) -> dict[str, float]:
        """The ``exact`` steps until that chance, and Theorem 15 as ``printed`` and ``corrected``.

        ``printed_gap`` is the expression of Theorem 14, whose constant is not known.
        """
        exact, least, table = self.steps_until(chance), self._hitting.least, self.table
        corrected = math.log1p(-chance) / math.log1p(-min(least, 1 - 1e-16)) if least else math.inf
        is_late = corrected > (self._events.task.horizon or math.inf)
        found = {"exact": exact, "corrected": math.inf if is_late else float(np.ceil(corrected))}
        if table.empty:
            return found | {"printed": math.nan, "printed_gap": math.nan}
        (margin, rare), value = self._limits, self._events.person.value
        largest, smallest = (
            float(np.abs(self._events.amounts).max()),
            float(table["probability"].min()),
        )
        sizes = np.geomspace(1e-12, 1, 500) * table["loss"].min()
        is_over = value(-sizes) + sizes > margin
        edge = sizes[np.flatnonzero(~is_over)[-1] :][:2] if not is_over.all() else None
        least_loss = (
            0.0
            if edge is None
            else optimize.brentq(lambda x: value(np.array([-x]))[0] + x - margin, *edge)
        )
        share = max(1 - least_loss / largest, 1e-16) / 2
        logs = math.log(chance / share) - math.log(smallest)
        gap = 2 * share * margin * (2 * share * smallest - least_loss / largest * rare)
        return found | {"printed": 1 + logs / math.log1p(-share * rare), "printed_gap": gap + 0.0}

    def to_dict(self) -> dict[str, Any]:
        times = {"mean": self.mean_time, **self.bounds()}
        return {
            "swans": text_records(self.table.assign(next_state=self.table["next_state"].map(str))),
            "reason": self.reason,
            "value": self.value,
            "perceived_value": self.perceived_value,
            "gap": self.gap,
            "times": {name: time if math.isfinite(time) else None for name, time in times.items()},
            "notes": list(self.notes),
        }

    def plot(self) -> Any:
        """True against perceived risk, and the time to the first black swan."""
        drawing, (left, right) = plots.figure(2, size=(6.2, 4.6))
        shown = self.losses.head(12)
        names = [
            plots.plain(f"{s}: {a} (-{x:.3g})")
            for s, a, x in shown[["state", "action", "loss"]].to_numpy()
        ]
        marks = np.where(shown[_TESTS].all(axis=1), "● ", "")
        seen = self._events.length * shown["perceived_probability"] * shown["perceived_loss"]
        for offset, name, amounts in (
            (-0.2, "true", shown["expected_loss"]),
            (0.2, "perceived", seen),
        ):
            left.barh(np.arange(len(shown)) + offset, amounts, 0.4, label=name)
        left.set_yticks(
            range(len(shown)), [mark + name for mark, name in zip(marks, names, strict=True)]
        )
        left.set(xlabel="expected total loss", title="The largest risks (● black swan)")
        left.invert_yaxis()
        if len(shown):
            left.legend(frameon=False)
        most = self._hitting.within(int(min(self._hitting.last, _NEVER)))
        last = self._events.task.horizon or (self.steps_until(0.99 * most) if most else 100)
        steps = np.unique(np.linspace(0, last, 150).round())
        right.plot(steps, [self.chance_within(int(step)) for step in steps], ".-", markersize=2)
        right.set(
            xlabel="steps",
            ylabel="chance of one so far",
            title="The first black swan",
            ylim=(0, None),
        )
        return drawing

    def __repr__(self) -> str:
        return (
            f"<BlackSwans: {len(self.table):,} of {len(self.losses):,} losses; gap {self.gap:.6g}>"
        )

    @cached_property
    def _hitting(self) -> Hitting:
        events = self._events
        is_hit, task = self._is_swan[events.of_entry], events.task
        return Hitting(events.stage, task.model.start, self._policy, is_hit, task.horizon)


def black_swans(
    mdp: MDP,
    *,
    policy: Any = None,
    person: Person | None = None,
    discount: float | None = None,
    horizon: int | None = None,
    margin: float = 0.0,
    rare: float = 0.01,
    tolerance: float = 0.0,
    form: str = "discrete",
    order: str = "reward",
) -> BlackSwans:
    """The losses under a ``policy``, by default the best, that a ``person`` overlooks.

    Such a loss seems over ``margin`` smaller than it is, has a probability under ``rare``, and gets
    a weight of at most ``tolerance`` times that. The weight is what it adds to the weighting of a
    running sum, in ``order`` of ``reward`` or ``probability``. In the ``continuous`` form it is
    its probability times the slope there. The other arguments are as for ``perceive``.
    """
    events = Events.of(mdp, person, discount, horizon)
    limits = (
        magnitudes.nonnegative(margin, "the margin", limit=magnitudes.SUMMED),
        arrays.number(rare, "rare", 0, 1),
    )
    is_by_reward = arrays.choice(order, "order", ("reward", "probability")) == "reward"
    if (is_smooth := arrays.choice(form, "form", FORMS) == "continuous") and not is_by_reward:
        raise InputError("the continuous form is always in order of reward")
    task, stage, curve = events.task, events.stage, events.person.losses
    own = task.solve().policy if policy is None else read_policy(policy, task.model, task.horizon)
    chances, amounts = events.chances(events.visits(own)), events.amounts
    met = np.flatnonzero(chances)
    met = met[
        np.lexsort((chances[met], amounts[met]) if is_by_reward else (amounts[met], chances[met]))
    ]
    if is_smooth:
        running = np.minimum(np.cumsum(chances[met]), 1)
        weights = chances[met] * slopes(
            curve, running[np.searchsorted(amounts[met], amounts[met], "right") - 1]
        )
    else:
        weights = increments(curve, chances[met])
    met, weights = met[amounts[met] < 0], weights[amounts[met] < 0]
    pair, names = row_indices(stage.entry_offsets)[events.entry[met]], task.model.states
    is_single = np.bincount(events.of_entry)[met] == 1
    following = names[stage.next_state[events.entry[met]]].astype(object)
    losses = pd.DataFrame(
        {
            "state": names[stage.pair_states()[pair]],
            "action": task.model.actions[stage.action[pair]],
            "next_state": following.where(is_single, "(several)"),
            "probability": chances[met],
            "perceived_probability": weights,
            "loss": -amounts[met],
            "perceived_loss": -events.values[met],
            "expected_loss": -events.length * chances[met] * amounts[met],
            "is_misjudged": amounts[met] - events.values[met] < -limits[0],
            "is_rare": chances[met] < limits[1] * (1 - ROUNDING),
            "is_unseen": weights <= arrays.number(tolerance, "the tolerance", 0, 1) * chances[met],
        }
    )
    is_swan = np.zeros(len(chances), dtype=bool)
    is_swan[met] = losses[_TESTS].all(axis=1)
    return BlackSwans(
        losses=losses.sort_values("expected_loss", ascending=False, ignore_index=True),
        value=float(events.length * chances @ amounts),
        perceived_value=events.seeming(chances),
        _events=events,
        _policy=own,
        _is_swan=is_swan,
        _limits=limits,
    )
