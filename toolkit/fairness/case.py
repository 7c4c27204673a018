"""Everything that an audit knows, and its file.

The record's ``state`` has ``settings``; ``population``, with each row's ``side`` and ``weights``;
``hypotheses``, with its ``kind`` and the feature ``columns`` or the candidates' ``labels``; the
rows that are ``spot_checks``; a sample's ``draws``; the strategy's ``queue`` and ``round``; the
``source`` of the answers, if the command named one; and the ``claim`` that a third party can check.
"""

import copy
import dataclasses
import math
import os
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from multiagentic import records
from multiagentic.fairness import hypotheses as classes
from multiagentic.fairness.population import Population
from multiagentic.models import HypothesisClass
from multiagentic.models.hypotheses.serialization import deserialize, serialize
from multiagentic.solvers import InputError, arrays

JOB = "audit"
NOMINAL_BUDGET = 300  # of which the spot checks are a share when there is no budget
MOST_CHECKS = 300


@dataclass(frozen=True, kw_only=True)
class Settings:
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
        if self.budget is not None:
            vars(self)["budget"] = arrays.whole(self.budget, "budget", least=0)

    @property
    def reserve(self) -> int:
        """The queries that are kept for spot checks."""
        budget = NOMINAL_BUDGET if self.budget is None else self.budget
        return min(MOST_CHECKS, math.ceil(round(self.checks * budget, 9)))


@dataclass(eq=False)
class Case:
    people: Population
    whole: HypothesisClass
    settings: Settings
    record: records.Record
    spot_checks: list[int] = field(default_factory=list)
    draws: list[list[int]] = field(default_factory=list)
    queue: list[int] = field(default_factory=list)
    round: int = 0
    source: str = ""

    def snapshot(self) -> Self:
        """Lists and the record's parts are replaced and never changed, so they can be shared."""
        return dataclasses.replace(self, record=copy.copy(self.record))

    def subject(self) -> dict[str, Any]:
        """What is audited, in plain numbers."""
        people = {"side": self.people.side.tolist(), "weights": self.people.weights.tolist()}
        people |= {"names": list(self.people.names), "measure": self.people.measure}
        return {"population": people, "hypotheses": serialize(self.whole, "columns")}

    def save(self, path: str | os.PathLike[str], claim: dict[str, Any]) -> None:
        state = {"claim": claim, "settings": dataclasses.asdict(self.settings)}
        state |= {
            name: getattr(self, name)
            for name in ("spot_checks", "draws", "queue", "round", "source")
        }
        self.record.save(path, JOB, state | self.subject())


def restored(record: records.Record, state: dict[str, Any]) -> Case:
    people, n = state["population"], len(record.ids)
    side, weights = (arrays.vector(people[name], name, size=n) for name in ("side", "weights"))
    if 0 in record.answers.values():
        raise InputError("an audit's answers are yes or no")
    if not all(state["draws"]):
        raise InputError("a sample has rows of both groups")
    return Case(
        Population(side.astype(np.int64), weights, tuple(people["names"]), people["measure"]),
        classes.class_of(deserialize(state["hypotheses"], n), None, n),
        Settings(**state["settings"]),
        record,
        record.positions(list(dict.fromkeys(state["spot_checks"]))),
        [record.positions(rows) for rows in state["draws"]],
        record.positions(state["queue"]),
        arrays.whole(state["round"], "round", least=0),
        str(state["source"]),
    )
