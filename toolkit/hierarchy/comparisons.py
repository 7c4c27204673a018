"""Hier-REGIME (Algorithm 27): a hierarchical policy from a rater's preferences, by ask-and-tell.

The record's ``state`` has the ``model``'s checksum, the ``seed``, the counts ``low`` and ``high``,
and the ``questions`` as they were asked.
"""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from multiagentic import records
from multiagentic.ask_tell import AskTell
from multiagentic.hierarchy import design
from multiagentic.hierarchy.hierarchy import Hierarchy
from multiagentic.hierarchy.levels import HierarchicalPolicy
from multiagentic.hierarchy.queries import PreferenceQuery, QueryDesigner
from multiagentic.models.choices import logistic
from multiagentic.models.decisions.features import read_features
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.aliases import ByName, FilePath
from multiagentic.solvers.arrays import Floats, Seed
from multiagentic.solvers.frames import accepts_polars
from multiagentic.solvers.results import Json, Result

MOST_FEATURES, MOST_QUESTIONS = 100, 10**6
_JOB, _PRECISION = "hierarchy", 0.1
_ANSWERS = {"first": 1, "second": -1, "skip": 0}


class Comparisons(AskTell):
    """Learn a hierarchical policy from a rater's pairwise preferences, by Hier-REGIME [1]_.

    The rater follows a Bradley–Terry model, with a reward that is linear in the features. It
    compares ways to one goal; then, unless those cover all that matters, lists of goals.

    Parameters
    ----------
    hierarchy : Hierarchy
        Its transitions are used, and its rewards are not.
    features : DataFrame or array-like
        By state, or by state and action.
    low : int, default 100
        The comparisons of two ways to one goal.
    high : int, default 50
        The comparisons of two lists of goals, if they are needed.
    rng : int or Generator, optional
        The source of randomness.

    References
    ----------
    .. [1] Yan, Machine Learning for Our Multi-agentic World, chapter 11.

    Examples
    --------
    >>> from multiagentic.hierarchy import Maze
    >>> maze = Maze("S~.+.E", low_steps=5)
    >>> job = Comparisons(maze, maze.features, low=10, rng=0)
    >>> job.tell(job.ask(count=2).index, ["first", "second"])
    >>> job.undo(), job.result().answers
    (2, 1)
    """

    @accepts_polars
    def __init__(
        self,
        hierarchy: Hierarchy,
        features: "pd.DataFrame | ArrayLike",
        *,
        low: int = 100,
        high: int = 50,
        rng: Seed = None,
    ) -> None:
        self._set_up(hierarchy, features)
        self._counts = arrays.whole(low, "low", least=0), arrays.whole(high, "high", least=0)
        if sum(self._counts) > MOST_QUESTIONS:
            raise InputError(f"there may be up to {MOST_QUESTIONS:,} comparisons")
        self._seed = int(arrays.generator(rng).integers(2**53))
        self._questions = self._designer.low_queries(
            self._counts[0], np.random.default_rng(self._seed)
        )
        self._record = records.Record(range(1, sum(self._counts) + 1))

    def ask(self, *, count: int = 20) -> pd.DataFrame:
        """Give the next comparisons.

        Parameters
        ----------
        count : int, default 20
            The most to give.

        Returns
        -------
        DataFrame
            By ``number``: the ``level``, and the ``first`` and the ``second`` in words. It is
            empty when there are no more.
        """
        waiting = self._unanswered()[: arrays.whole(count, "count")]
        self._record.pending = waiting
        table = pd.DataFrame(
            [self._questions[row] for row in waiting], columns=["level", "first", "second"]
        )
        return table.set_index(pd.Index(np.add(waiting, 1), name="number", dtype=np.int64))

    def tell(self, numbers: Iterable[int], answers: Iterable[str]) -> None:
        """Record answers: all of them or, if one is refused, none.

        Parameters
        ----------
        numbers : iterable of int
            The comparisons, as ``ask`` numbered them.
        answers : iterable of {"first", "second", "skip"}
            The better one of each.
        """
        if isinstance(answers, str) or not isinstance(numbers, Iterable):
            raise InputError("give a list of numbers, and a list of their answers")
        rows = [arrays.whole(number, "a comparison's number") - 1 for number in numbers]
        if max(rows, default=-1) >= len(self._questions):
            raise InputError(f"comparison {max(rows) + 1} has not been asked")
        self._record.tell(
            rows, [_ANSWERS[arrays.choice(a, "an answer", _ANSWERS)] for a in answers]
        )

    def undo(self) -> int:
        """Forget the last answer.

        The lists of goals are drawn up from the low-level answers. So if one of those is forgotten
        before any list has been judged, the lists are drawn up afresh and must be asked again.

        Returns
        -------
        int
            The number of the comparison, which will be asked again.
        """
        answers = self._record.answers
        if not answers:
            raise InputError("there is no answer to undo")
        row, _ = answers.popitem()
        n_low = sum(question["level"] == "low" for question in self._questions)
        if row < n_low and max(answers, default=-1) < n_low:
            del self._questions[n_low:]
            self._record.pending = [one for one in self._record.pending if one < n_low]
        return row + 1

    @accepts_polars
    def rate(self, weights: ByName, *, feedback: str = "current", rng: Seed = None) -> Self:
        """Answer the rest as a simulated Bradley–Terry rater, who puts the goal first.

        Parameters
        ----------
        weights : mapping or array-like
            The rater's weight for each feature.
        feedback : {"current", "idealized"}, default "current"
            Whether it judges lists of goals by the current low-level policies, or by the best.
        rng : int or Generator, optional
            The source of randomness.

        Returns
        -------
        Comparisons
            This same job.
        """
        true_weights = self._weights(weights)
        generator = arrays.generator(rng)
        is_ideal = arrays.choice(feedback, "feedback", ("current", "idealized")) == "idealized"
        designer = self._designer
        kappa = designer.levels.intrinsic_reward(designer.features @ true_weights).kappa
        option_values = (
            designer.option_models(true_weights).occupancy @ designer.features @ true_weights
        )
        while waiting := self._unanswered():
            log_odds = self._differences(waiting) @ np.r_[true_weights, kappa]
            if is_ideal and self._questions[waiting[0]]["level"] == "high":
                sides = (self._questions[row]["options"] for row in waiting)
                log_odds = np.array(
                    [option_values[a].sum() - option_values[b].sum() for a, b in sides]
                )
            is_first = generator.random(len(log_odds)) < special.expit(log_odds)
            self._record.tell(waiting, np.where(is_first, 1, -1).tolist())
        return self

    def result(self) -> "Preferences":
        """Fit the weights to the answers so far, and plan with them.

        Returns
        -------
        Preferences
            Its policy's low level rests on low-level answers alone.
        """
        designer = self._designer
        left = len(self._unanswered())
        option_models = designer.option_models(self._fit("low")[0])
        weights, errors = self._fit("low", "high")
        by_option = designer.levels.option_models(
            option_models.low_policy, designer.features @ weights
        )
        is_covered = self._is_covered(designer.high_pool(option_models))
        rows, _ = self._record.labelled()
        unseen = design.residual(np.eye(len(weights)), self._differences(rows)[:, :-1])
        errors = np.where(np.abs(unseen).max(axis=1) > 1e-6, np.nan, errors)
        notes = [f"{left:,} comparisons at this level are still to be answered."] if left else []
        if not is_covered and not any(self._questions[row]["level"] == "high" for row in rows):
            notes.append("Low-level answers cannot rank the lists of goals, so those are a guess.")
        table = pd.DataFrame({"weight": weights, "error": errors}, self._names).div(
            self._units, axis=0
        )
        return Preferences(
            table, designer.levels.policy(by_option), is_covered, len(rows), tuple(notes), self
        )

    def save(self, path: FilePath) -> None:
        """Write the questions and answers so far.

        Parameters
        ----------
        path : str or path
            A JSON file, which ``load`` reads.
        """
        state = {"model": self._checksum, "seed": self._seed, "questions": self._questions}
        self._record.save(path, _JOB, state | dict(zip(("low", "high"), self._counts, strict=True)))

    @classmethod
    @accepts_polars
    def load(
        cls, path: FilePath, hierarchy: Hierarchy, features: "pd.DataFrame | ArrayLike"
    ) -> Self:
        """Resume from a record.

        Parameters
        ----------
        path : str or path
            A file that ``save`` wrote.
        hierarchy : Hierarchy
            The same as before; the record holds only a checksum of it.
        features : DataFrame or array-like
            The same as before.

        Returns
        -------
        Comparisons
            The job where it was left.
        """
        job = cls.__new__(cls)
        job._set_up(hierarchy, features)
        with records.opened(path, _JOB) as (job._record, state):
            checksum = state["model"]
            job._seed = int(state["seed"])
            job._counts = int(state["low"]), int(state["high"])
            job._questions = state["questions"]
            if checksum == job._checksum:
                job._differences([*range(len(job._questions)), *job._record.answers])
        if checksum != job._checksum:
            raise InputError(f"{path} was begun with another model, other goals or other features")
        return job

    def _set_up(self, hierarchy: Hierarchy, features: "pd.DataFrame | ArrayLike") -> None:
        if not isinstance(hierarchy, Hierarchy):
            raise InputError(f"expected a Hierarchy, not a {type(hierarchy).__name__}")
        regions, goals = hierarchy._region_names, hierarchy._given_goals
        steps = {"low_steps": hierarchy.low_steps, "high_steps": hierarchy.high_steps}
        levels = Hierarchy(hierarchy.mdp, regions, goals=goals, share=False, **steps)._levels
        names, by_pair, by_state = read_features(levels.model, features)
        if len(names) > MOST_FEATURES:
            raise InputError(f"there may be up to {MOST_FEATURES} features")
        stage = levels.model.stage_at(0)
        by_pair = by_pair + stage.transition_matrix() @ (by_state * (stage.is_terminal())[:, None])
        sizes = np.abs(by_pair).max(axis=0)
        self._names = names.rename("feature")
        self._units = np.where(sizes > 0, sizes, 1)
        self._designer = QueryDesigner(
            levels, by_pair[levels.pair] / self._units, pd.Series(self._units, names)
        )
        options = levels.options
        known = (
            by_pair,
            stage.next_state,
            stage.probability,
            options.offsets,
            options.goal,
            [*steps.values()],
        )
        digits = np.concatenate([np.ravel(one) for one in known]).astype("<f4")
        self._checksum = hashlib.sha256(digits.tobytes()).hexdigest()

    def _unanswered(self) -> list[int]:
        """Once the low level is answered, the high level's questions are drawn up."""
        waiting = [row for row in range(len(self._questions)) if row not in self._record.answers]
        if waiting:  # of one level, since an undone low-level answer can precede high-level ones
            level = self._questions[waiting[0]]["level"]
            return [row for row in waiting if self._questions[row]["level"] == level]
        if any(one["level"] == "high" for one in self._questions[-1:]):
            return []
        count = len(self._questions)
        option_models = self._designer.option_models(self._fit("low")[0])
        pool = self._designer.high_pool(option_models)
        if not self._is_covered(pool):
            asked = self._differences(range(count))[:, :-1]
            rng = np.random.default_rng([self._seed, 1])
            self._questions += self._designer.high_queries(
                option_models, pool, asked, self._counts[1], rng
            )
        return list(range(count, len(self._questions)))

    def _is_covered(self, pool: design.CandidatePairs) -> bool:
        known = self._designer.low_pool.differences[: None if self._counts[0] else 0]
        return bool(np.abs(design.residual(pool.differences, known)).max(initial=0) < 1e-5)

    def _differences(self, rows: Iterable[int]) -> Floats:
        questions: list[PreferenceQuery] = self._questions
        differences = np.array([questions[row]["gap"] for row in rows], dtype=np.float64)
        return differences.reshape(len(differences), len(self._names) + 1)

    def _fit(self, *levels: str) -> tuple[Floats, Floats]:
        rows, is_first = self._record.labelled()
        used = np.array([self._questions[row]["level"] in levels for row in rows], dtype=bool)
        differences = self._differences(rows[used])
        size = len(self._names)
        precision = np.r_[np.full(size, _PRECISION), 1e-4]  # the goal's weight is large
        wins = 1.0 * is_first[used]
        trials = np.ones(len(differences))
        weights, hessian = logistic.fit(differences, wins, trials, precision, np.zeros(size + 1))
        return weights[:-1], np.sqrt(np.diag(np.linalg.inv(hessian)))[:-1]

    def _weights(self, given: ByName) -> Floats:
        values = arrays.by_label(given, self._names, "weights")
        return arrays.vector(values, "weights", size=len(self._names)) * self._units


@dataclass(frozen=True, eq=False, repr=False)
class Preferences(Result):
    """A rater's reward weights as its answers show them, and the policy that they give.

    Attributes
    ----------
    table : DataFrame
        Each feature's ``weight`` and standard ``error``, NaN if no answer sets it apart.
    policy : HierarchicalPolicy
        Its ``value`` is by these weights.
    is_covered : bool
        Whether low-level feedback is enough.
    answers : int
        How many answers the weights rest on.
    """

    table: pd.DataFrame
    policy: HierarchicalPolicy
    is_covered: bool
    answers: int
    notes: tuple[str, ...] = field()  # required, though the base class has a default
    _source: Comparisons

    @accepts_polars
    def gap(self, weights: ByName) -> float:
        """Find the policy's suboptimality gap, if some weights are the true ones.

        Parameters
        ----------
        weights : mapping or array-like
            A weight for each feature.

        Returns
        -------
        float
            What the policy loses against the best hierarchical one.
        """
        designer = self._source._designer
        true_weights = self._source._weights(weights)
        levels = designer.levels
        reward = designer.features @ true_weights
        learned = levels.policy(
            levels.option_models(self.policy._option_models.low_policy, reward),
            self.policy._high_policy,
        )
        return levels.policy(designer.option_models(true_weights)).value - learned.value

    def overview(self) -> pd.DataFrame:
        """Give the weights.

        Returns
        -------
        DataFrame
            ``table``, with the features in a column.
        """
        return self.table.reset_index()

    def describe(self) -> str:
        """Say what the weights rest on.

        Returns
        -------
        str
            Two sentences.
        """
        enough = "is enough" if self.is_covered else "is not enough"
        return f"These weights rest on {self.answers:,} answers. Low-level feedback {enough} here."

    def _details(self) -> Json:
        return {
            "weights": self.table.to_dict("index"),
            "policy": self.policy,
            "is_covered": self.is_covered,
            "answers": self.answers,
        }
