"""Everything that an audit knows, and its file.

The record's ``state`` has ``settings``; ``population``, with each row's ``side`` and ``weights``;
``hypotheses``, with its ``kind`` and the feature ``columns`` or the candidates' ``labels``; the
rows that are ``spot_checks``; a sample's ``draws``; the strategy's ``queue`` and ``round``; the
``source`` of the answers, if the command named one; and the ``claim`` that a third party can check.
The claim is null while a black box that is called has queries to come.

These keys are optional: the ``rounds`` of random draws (``rounds.py``); the surrogate's
``features``; the ``early_checks``, and the ``early_tries`` to find one; and ``every_group``, with
the protected columns and true labels. With that key the population's ``side`` is not used.
"""

import copy
import dataclasses
import functools
import math
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from multiagentic import records
from multiagentic.fairness import assumed_class
from multiagentic.fairness.population import ComparedGroups
from multiagentic.fairness.rates import EveryGroup
from multiagentic.fairness.rounds import Round
from multiagentic.fairness.surrogate import Features
from multiagentic.models import HypothesisClass
from multiagentic.models.hypotheses.serialization import deserialize, serialize
from multiagentic.saving import Encoded
from multiagentic.solvers import InputError, arrays
from multiagentic.solvers.aliases import FilePath

JOB = "audit"
NOMINAL_BUDGET = 300  # of which the spot checks are a share when there is no budget
MOST_CHECKS = 300
DRAWS_WITHOUT_BUDGET = 300  # at which an audit that sought a proof ends, if its class is refuted
RANDOM_METHODS = ("active", "sampling")  # which assume no class


@dataclass(frozen=True, kw_only=True)
class AuditSettings:
    method: str
    epsilon: float
    budget: int | None
    checks: float
    confidence: float
    solver: str | None
    seed: int

    def __post_init__(self) -> None:
        for name in ("epsilon", "checks", "confidence"):
            vars(self)[name] = arrays.number(getattr(self, name), name, 0, 1)
        arrays.share(self.confidence, "confidence")
        if self.method == "bisect":  # as labeling spells it
            vars(self)["method"] = "bisection"
        if self.budget is not None:
            vars(self)["budget"] = arrays.whole(self.budget, "budget", least=0)

    @property
    def reserve(self) -> int:
        """The queries that are kept for spot checks."""
        budget = NOMINAL_BUDGET if self.budget is None else self.budget
        return min(MOST_CHECKS, math.ceil(round(self.checks * budget, 9)))

    @property
    def limits_draws(self) -> bool:
        """Whether neither a budget nor the method allows the thousands that epsilon may take."""
        return self.budget is None and self.method not in RANDOM_METHODS


@dataclass(eq=False)
class AuditState:
    groups: ComparedGroups
    hypothesis_class: HypothesisClass
    settings: AuditSettings
    record: records.Record
    spot_checks: list[int] = field(default_factory=list)
    draws: list[list[int]] = field(default_factory=list)
    queue: list[int] = field(default_factory=list)
    round: int = 0
    source: str = ""
    rounds: list[Round] = field(default_factory=list)
    features: Features | None = None
    every_group: EveryGroup | None = None
    early_checks: list[int] = field(default_factory=list)
    early_tries: int = 0

    @property
    def answered_draws(self) -> int:
        return sum(row in self.record.answers for one in self.rounds for row in one.rows)

    def snapshot(self) -> Self:
        """Lists and the record's parts are replaced and never changed, so they can be shared."""
        return dataclasses.replace(self, record=copy.copy(self.record))

    def subject(self) -> dict[str, Any]:
        """What is audited, in plain numbers."""
        population = {
            "side": self.groups.side.tolist(),
            "weights": self.groups.weights.tolist(),
            "names": list(self.groups.names),
            "measure": self.groups.measure,
        }
        return {
            "population": population,
            "hypotheses": serialize(self.hypothesis_class, "columns"),
            "features": self.features and self.features.serialize(),
            "every_group": self.every_group and self.every_group.serialize(),
        }

    @functools.cached_property
    def _encoded_subject(self) -> dict[str, Encoded]:
        return {name: Encoded(part) for name, part in self.subject().items()}

    def save(self, path: FilePath, claim: dict[str, Any] | None) -> None:
        """Without a claim this is quick enough to follow every query."""
        saved = {
            "claim": claim,
            "settings": dataclasses.asdict(self.settings),
            "spot_checks": self.spot_checks,
            "draws": self.draws,
            "queue": self.queue,
            "round": self.round,
            "source": self.source,
            "rounds": [vars(one) for one in self.rounds],
            "early_checks": self.early_checks,
            "early_tries": self.early_tries,
        }
        self.record.save(path, JOB, saved | self._encoded_subject)


def restore_state(record: records.Record, saved: dict[str, Any]) -> AuditState:
    population, n = saved["population"], len(record.ids)
    side = arrays.vector(population["side"], "side", size=n).astype(np.int64)
    weights = arrays.vector(population["weights"], "weights", size=n)
    if 0 in record.answers.values():
        raise InputError("an audit's answers are yes or no")
    if not all(saved["draws"]):
        raise InputError("a sample has rows of both groups")
    features, every_group = saved.get("features"), saved.get("every_group")
    return AuditState(
        groups=ComparedGroups(side, weights, tuple(population["names"]), population["measure"]),
        hypothesis_class=assumed_class.from_argument(deserialize(saved["hypotheses"], n), None, n),
        settings=AuditSettings(**saved["settings"]),
        record=record,
        spot_checks=record.positions(list(dict.fromkeys(saved["spot_checks"]))),
        draws=[record.positions(rows) for rows in saved["draws"]],
        queue=record.positions(saved["queue"]),
        round=arrays.whole(saved["round"], "round", least=0),
        source=str(saved["source"]),
        rounds=[Round.deserialize(one, record) for one in saved.get("rounds", [])],
        features=Features.deserialize(features, n) if features else None,
        every_group=EveryGroup.deserialize(every_group, n) if every_group else None,
        early_checks=record.positions(saved.get("early_checks", [])),
        early_tries=arrays.whole(saved.get("early_tries", 0), "early_tries", least=0),
    )
