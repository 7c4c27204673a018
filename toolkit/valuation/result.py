"""A valuation, and what people do with one."""

import dataclasses
import functools
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from multiagentic import parallel, plots
from multiagentic.credit import Allocation, LeastCore, SampledLeastCore, deficits, distributions
from multiagentic.credit.conversion import player_index
from multiagentic.models import Game
from multiagentic.solvers import Certificate, InputError, LinearProgram, ResultWarning, arrays
from multiagentic.solvers.arrays import Bools, Floats
from multiagentic.solvers.results import plain_data
from multiagentic.valuation import curves, methods
from multiagentic.valuation.data import take
from multiagentic.valuation.ledger import Ledger
from multiagentic.valuation.methods import Plan
from multiagentic.valuation.utilities import ModelUtility, require_labelled_rows

_FOLDS = 5


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Valuation:
    """``payoffs`` share out ``score - empty_score``, and ``stderr`` has their standard errors.

    A least core has a ``subsidy`` instead and, if it was sampled, the ``violation_rate`` among
    fresh coalitions. ``exact`` says that every coalition was scored. Of the ``calls`` to the
    utility, ``reused`` came from the store and ``failures`` failed.
    """

    method: str
    payoffs: pd.Series
    stderr: pd.Series | None
    score: float
    empty_score: float
    exact: bool
    calls: int
    reused: int
    failures: int
    notes: tuple[str, ...]
    _meaning: str
    _allocation: Allocation | None
    _plan: Plan
    _ledger: Ledger

    @property
    def subsidy(self) -> float | None:
        return self._allocation.subsidy if isinstance(self._allocation, LeastCore) else None

    @property
    def violation_rate(self) -> float | None:
        if isinstance(self._allocation, SampledLeastCore):
            return self._allocation.violation_rate
        return 0.0 if isinstance(self._allocation, LeastCore) else None

    @property
    def problem(self) -> LinearProgram:
        """The linear program of a least core."""
        if not isinstance(self._allocation, LeastCore):
            raise AttributeError(f"{self.method} solves no linear program")
        return self._allocation.problem

    @functools.cached_property
    def game(self) -> Game:
        """The game, for any other solution concept. Unknown coalitions are fitted on demand."""
        if self._allocation is not None and self.exact:
            return self._allocation.game
        return Game.from_function(self._values, self._ledger.utility.players, vectorized=True)

    def certificate(self) -> Certificate:
        """Check a least core, or an exact value, against the coalitions that were scored."""
        if self._allocation is None:
            return Certificate(False, "nothing", f"{self.method} has no certificate; see stderr")
        return self._allocation.certificate()

    def verify(self) -> bool:
        return bool(self.certificate())

    def revalue(self, method: str, *, budget: int | None = None) -> "Valuation":
        """The same game by another method or budget. No coalition is fitted twice."""
        budget = self._plan.budget if budget is None else budget
        return value(dataclasses.replace(self._plan, method=method, budget=budget), self._ledger)

    @property
    def table(self) -> pd.DataFrame:
        """Each ``player`` from the best paid down, with ``rank``, ``payoff`` and any ``stderr``."""
        table = pd.concat([self.payoffs, self.stderr], axis=1)
        table.insert(0, "rank", self.payoffs.rank(method="min", ascending=False).astype(int))
        return table.sort_values("rank", kind="stable").reset_index()

    def suspects(self) -> pd.DataFrame:
        """Rows that are likely mislabelled, the lowest paid first.

        Each is paid less than the median row, and a model fitted without it (five-fold cross
        validation) gives it a ``predicted`` class other than its ``label``.
        """
        utility = require_labelled_rows(self._ledger.utility, "the search for wrong labels")
        y = utility.data.y
        folds = np.random.default_rng([self._plan.seed, 2]).permutation(len(y)) % _FOLDS
        tasks = [folds == fold for fold in np.unique(folds)]
        work, predicted = functools.partial(_second_opinion, utility), y.copy()
        found = parallel.replicate(
            work, tasks, jobs=self._ledger.jobs, cluster=self._ledger.cluster
        )
        for left_out, labels in zip(tasks, found, strict=True):
            predicted[left_out] = labels
        table = self.payoffs.to_frame().assign(label=y, predicted=predicted)
        doubted = (y != predicted) & (self.payoffs < self.payoffs.median())
        return table[doubted].sort_values("payoff", kind="stable")

    def curves(self, *, X_test: Any = None, y_test: Any = None, steps: int = 20) -> curves.Curves:
        """The score as players are removed or added, best first, worst first and at random.

        Give fresh test data if you have some: the payoffs were fitted to the first.
        """
        utility, notes = self._ledger.utility, tuple[str, ...]()
        if X_test is not None or y_test is not None:
            if not isinstance(utility, ModelUtility):
                raise InputError("a Python utility takes no test data")
            utility = utility.tested_on(X_test, y_test)
        elif isinstance(utility, ModelUtility):
            notes += ("The curves use the test rows that set the payoffs, which flatters them.",)
        steps, payoffs = arrays.whole(steps, "steps"), self.payoffs.to_numpy()
        return curves.trace(self._ledger, utility, payoffs, steps, self._plan.seed, notes)

    def largest_deficit(self, *, samples: int = 1000) -> float:
        """The most that a coalition would gain by leaving.

        That is over all coalitions if all have been scored or ``samples`` covers them, and else
        over that many fresh uniform ones, the same for every method. Payoffs that do not add up
        to the whole are first shifted equally until they do.
        """
        ledger, n, samples = self._ledger, len(self.payoffs), arrays.whole(samples, "samples")
        if n == 1:
            return 0.0
        x = self.payoffs.to_numpy() + (ledger.grand - self.payoffs.sum()) / n
        if n < 30 and max(samples, len(ledger.scores) + len(ledger.faults)) >= (1 << n) - 1:
            return float(deficits(self.game, x, count=1)["deficit"].iloc[0])
        rng = np.random.default_rng([self._plan.seed, 3])
        fresh = distributions.draw(distributions.sampler("uniform", n), n, samples, rng)
        return float((self._values(fresh) - fresh @ x).max())

    def plot(self, *, beside: Sequence["Valuation"] = ()) -> Any:
        """The ranked payoffs with two standard errors on each side, and any ``beside`` them."""
        drawing, (axes,) = plots.figure(size=(6.4, plots.height(len(self.payoffs))))
        draw_payoffs(axes, [self, *beside])
        return drawing

    def to_dict(self) -> dict[str, Any]:
        sampled = self._allocation if isinstance(self._allocation, SampledLeastCore) else None
        counts = "score", "empty_score", "exact", "calls", "reused", "failures"
        return {
            "method": self.method,
            "payoffs": plain_data(self.payoffs),
            "stderr": None if self.stderr is None else plain_data(self.stderr),
            "subsidy": self.subsidy,
            "violation_rate": self.violation_rate,
            "violation_bound": sampled and sampled.violation_bound,
            **{name: getattr(self, name) for name in counts},
            "certificate": self._allocation and self.certificate().to_dict(),
            "notes": list(self.notes),
        }

    def __repr__(self) -> str:
        table = self.table.drop(columns="rank").to_string(max_rows=20, index=False)
        return "\n".join([methods.TITLES[self.method], table, self._meaning, *self.notes])

    def _values(self, coalitions: Bools) -> Floats:
        with self._ledger.calls(len(coalitions), "Coalitions") as calls:
            values = calls(coalitions)
        if calls.failures and not self.failures:
            warnings.warn(_failed(calls.failures, len(calls.asked)), ResultWarning, stacklevel=3)
        return values


def value(plan: Plan, ledger: Ledger) -> Valuation:
    with ledger.calls(plan.calls - 1, methods.TITLES[plan.method]) as calls:
        found = methods.run(plan, calls)
    index, notes = player_index(ledger.utility.players), ledger.utility.notes
    if isinstance(found, Allocation):
        payoffs, meaning, notes = found.payoffs.to_numpy(), found.describe(), notes + found.notes
        stderr = None if isinstance(found, LeastCore) else np.zeros(plan.n)
    else:
        payoffs, stderr, meaning = found.payoffs, found.stderr, found.meaning
    if failures := calls.failures:
        notes += (_failed(failures, len(calls.asked)),)
        warnings.warn(notes[-1], ResultWarning, stacklevel=4)
    return Valuation(
        method=plan.method,
        payoffs=pd.Series(payoffs, index=index, name="payoff"),
        stderr=None if stderr is None else pd.Series(stderr, index=index, name="stderr"),
        score=ledger.grand + ledger.utility.empty,
        empty_score=ledger.utility.empty,
        exact=plan.is_listed,
        calls=len(calls.asked),
        reused=len(calls.asked & ledger.stored),
        failures=len(failures),
        notes=notes,
        _meaning=meaning,
        _allocation=found if isinstance(found, Allocation) else None,
        _plan=plan,
        _ledger=ledger,
    )


def draw_payoffs(axes: Any, results: list[Valuation]) -> None:
    first = results[0]
    if not all(one.payoffs.index.equals(first.payoffs.index) for one in results):
        raise InputError("valuations in one plot must have the same players")
    series = {methods.TITLES[one.method]: one.payoffs.to_numpy() for one in results}
    errors = None if first.stderr is None or not first.stderr.any() else 2 * first.stderr.to_numpy()
    plots.bars(axes, first.payoffs.index, series, errors=errors)
    axes.set_title(next(iter(series)) if len(series) == 1 else "Payoffs")


def _failed(reasons: list[str], calls: int) -> str:
    return (
        f"{len(reasons):,} of {calls:,} utility calls failed, and each was given the score of the "
        f"empty coalition. The commonest reason: {Counter(reasons).most_common(1)[0][0]}"
    )


def _second_opinion(utility: ModelUtility, left_out: Bools) -> Any:
    with utility.quietly():
        return utility.fitted(~left_out).predict(take(utility.data.X, left_out, 0))
