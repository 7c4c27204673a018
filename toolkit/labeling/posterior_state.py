"""Where the method ``posterior`` stands after some answers, and what it asks next."""

import dataclasses
import functools
import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import ClassVar, TypeAlias

import numpy as np

from multiagentic.labeling.classes import Classes
from multiagentic.labeling.evidence import UNLABELLED, Evidence
from multiagentic.labeling.learners import EstimatorLearner, LinearLearner
from multiagentic.labeling.selection import Candidates, Selection
from multiagentic.labeling.settings import History, LabelingSettings
from multiagentic.labeling.training import Training
from multiagentic.solvers.arrays import Bools, Ints

POSTERIOR = "posterior"

Learner: TypeAlias = Candidates | LinearLearner | EstimatorLearner


@dataclass(frozen=True, eq=False, kw_only=True)
class PosteriorState:
    """``given`` has the labels that the user began with, which are free and cannot be undone."""

    method: ClassVar[str] = POSTERIOR

    settings: LabelingSettings
    classes: Classes
    learner: Learner
    budget: float | None
    random_share: float
    given: History
    history: History

    def with_history(self, history: History) -> "PosteriorState":
        return dataclasses.replace(self, history=history)

    def with_replies(self, replies: History) -> "PosteriorState":
        """What is known already is dropped, so that nothing is paid for twice."""
        answers, history = dict(self.answers), list(self.history)
        for row, reply in replies:
            if row not in answers or reply not in (0, answers[row]):
                answers[row] = reply
                history.append((row, reply))
        return self.with_history(history)

    @functools.cached_property
    def answers(self) -> dict[int, int]:
        """Each row's commonest label, and of those the latest; or else its skip."""
        replies = defaultdict(list)
        for row, reply in [*self.given, *self.history]:
            replies[row].append(reply)
        return {row: _standing(said) for row, said in replies.items()}

    @functools.cached_property
    def evidence(self) -> Evidence:
        codes = np.full(self.learner.n_rows, UNLABELLED)
        is_skipped, is_given = np.zeros((2, len(codes)), dtype=bool)
        for row, reply in self.answers.items():
            if reply:
                codes[row] = self.classes.code(reply)
            else:
                is_skipped[row] = True
        is_given[[row for row, _ in self.given]] = True
        return Evidence(
            codes=codes,
            is_skipped=is_skipped,
            is_given=is_given,
            n_classes=len(self.classes.names),
            settings=self.settings,
        )

    @functools.cached_property
    def fit(self) -> Selection | Training:
        if isinstance(self.learner, Candidates):
            return Selection(self.learner, self.evidence)
        return Training(self.learner, self.evidence)

    @functools.cached_property
    def unanswered(self) -> Bools:
        return ~self.evidence.is_labelled & ~self.evidence.is_skipped

    @functools.cached_property
    def spent(self) -> float:
        return self.settings.bill(self.history)

    @property
    def worst_case(self) -> float:
        if self.status != "asking":
            return self.spent
        most = self.spent + self.settings.prices[self.unanswered].sum()
        return float(f"{min(most, math.inf if self.budget is None else self.budget):.12g}")

    @functools.cached_property
    def status(self) -> str:
        if self.fit.is_confident or self.evidence.is_labelled.all():
            return "identified"
        if self._has_question(self.unanswered & (self.settings.prices <= self._budget_left)):
            return "asking"
        return "budget" if self._has_question(self.unanswered) else "impossible"

    @functools.cached_property
    def random_sample(self) -> Ints:
        """The answered rows at the head of the random order, as far as their share goes."""
        head = self._random_head(self.spent)
        return np.asarray(head[np.cumsum(self.unanswered[head]) == 0])

    def questions(self, count: int) -> list[int]:
        """Up to ``count`` rows that the budget covers together. Random ones come when due."""
        if self.status != "asking":
            return []
        prices, cost = self.settings.prices, 0.0
        is_askable = self.unanswered & (prices <= self._budget_left)
        proposals = (row for row in self.fit.proposals(is_askable, count) if is_askable[row])
        chosen: list[int] = []
        while len(chosen) < count and is_askable.any():
            head = self._random_head(self.spent + cost + prices[is_askable].min())
            due = head[is_askable[head]]
            row = int(due[0]) if len(due) else next(proposals, None)
            if row is None:
                break
            chosen.append(row)
            cost += prices[row]
            is_askable[row] = False
            is_askable &= prices <= self._budget_left - cost
        return chosen

    def _has_question(self, is_askable: Bools) -> bool:
        if not isinstance(self.fit, Selection):
            return bool(is_askable.any())
        return next(self.fit.proposals(is_askable, 1), None) is not None

    def _random_head(self, spent: float) -> Ints:
        """The rows in random order that the random share of this sum pays for."""
        order, evidence = self.settings.random_order, self.evidence
        if not self.random_share:
            return order[:0]
        costs = self.settings.prices * ~(evidence.is_given | evidence.is_skipped)
        return np.asarray(order[np.cumsum(costs[order]) <= self.random_share * spent * (1 + 1e-12)])

    @property
    def _budget_left(self) -> float:
        return math.inf if self.budget is None else self.budget * (1 + 1e-12) - self.spent


def _standing(replies: list[int]) -> int:
    if len(replies) == 1:
        return replies[0]
    labels = Counter(reply for reply in reversed(replies) if reply)
    return labels.most_common(1)[0][0] if labels else 0
