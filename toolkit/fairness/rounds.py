"""One round of random draws, with all that is needed to work out their probabilities again."""

from dataclasses import dataclass
from typing import Any, Self

from multiagentic import records
from multiagentic.solvers import InputError, arrays


@dataclass(frozen=True, kw_only=True)
class Round:
    """All but ``rows`` was fixed before the draws, and no later undo or setting changes it.

    ``yes`` and ``no`` are the rows whose answers were new or corrected since the round before.
    ``shares`` divide the draws among the cells of an audit of every group. The bets aim at
    ``epsilon``, or at the best that the queries ``left`` allow, at the level ``confidence``.
    """

    yes: list[int]
    no: list[int]
    uses_features: bool
    shares: list[float]
    left: int
    epsilon: float
    confidence: float
    rows: list[int]

    @classmethod
    def deserialize(cls, saved: dict[str, Any], record: records.Record) -> Self:
        if not all(0 < share <= 1 for share in saved["shares"]):
            raise InputError("every group has a share of a round's draws")
        return cls(
            yes=record.positions(saved["yes"]),
            no=record.positions(saved["no"]),
            uses_features=bool(saved["uses_features"]),
            shares=saved["shares"],
            left=arrays.whole(saved["left"], "left"),
            epsilon=arrays.number(saved["epsilon"], "epsilon", 0, 1),
            confidence=arrays.share(saved["confidence"], "confidence"),
            rows=record.positions(saved["rows"]),
        )
