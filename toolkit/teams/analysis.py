"""A fit, and the further questions that the command asks of it, as one result."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from multiagentic.credit.allocation import Allocation
from multiagentic.credit.analysis import allocate
from multiagentic.plots import AxesLike
from multiagentic.solvers.results import Result
from multiagentic.teams.posterior import TeamPosterior
from multiagentic.teams.result import TeamFit
from multiagentic.teams.selection import BestTeam

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SHARES_REST_ON_THE_RIDGE = (
    "The shares rest on what each part of a team would score alone, which these lineups leave "
    "partly to the ridge."
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TeamAnalysis(Result):
    """An answer that was not asked for is None or empty.

    ``reading`` says how the file was read. ``predictions`` and ``shares`` are by team, with the
    names joined by ``+``. ``rivals`` are two players for the ``posterior`` to compare.
    """

    reading: str
    fit: TeamFit
    best: BestTeam | None
    predictions: dict[str, float]
    shares: dict[str, Allocation]
    held_out: pd.DataFrame | None
    posterior: TeamPosterior | None
    rivals: Sequence[Hashable]

    @property
    def notes(self) -> tuple[str, ...]:
        return () if self.posterior is None else self.posterior.notes

    @property
    def table(self) -> pd.DataFrame:
        """The players from the best down: by the posterior if there is one, or else the fit."""
        if self.posterior is None:
            return self.fit.table
        played = self.fit.table.set_index("player")["played"]
        table = self.posterior.summary.join(played)
        return table.sort_values("mean", ascending=False).reset_index()

    def overview(self) -> pd.DataFrame:
        return self.table

    def plot(self, *, ax: "AxesLike | None" = None) -> "Figure":
        return (self.posterior or self.fit).plot(ax=ax)

    def describe(self) -> str:
        lines = [self.reading, self.fit.describe()]
        if self.best is not None:
            lines.append(self.best.describe())
        for team, score in self.predictions.items():
            lines.append(f"{team} is predicted to score {score:.6g}.")
        lines.extend(dict.fromkeys(share.describe() for share in self.shares.values()))
        if self.shares and not self.fit.identification.model:
            lines.append(_SHARES_REST_ON_THE_RIDGE)
        if self.posterior is not None and self.rivals:
            first, second = self.rivals
            probability = self.posterior.beats(first, second)
            lines.append(f"{first} is better than {second} with probability {probability:.3f}.")
        return "\n".join(lines)

    def _details(self) -> dict[str, Any]:
        details = self.fit.to_dict()
        if self.best is not None:
            details["best"] = self.best
        if self.predictions:
            details["predictions"] = self.predictions
        if self.shares:
            details["shares"] = self.shares
        if self.held_out is not None:
            details["held_out"] = self.held_out.to_dict("index")
        if self.posterior is not None:
            details["posterior"] = self.posterior
            if self.rivals:
                details["versus"] = self.posterior.beats(*self.rivals)
        return details


def predicted_scores(fit: TeamFit, teams: Sequence[Sequence[Hashable]]) -> dict[str, float]:
    if not teams:
        return {}
    return dict(zip(map(_label, teams), fit.predict(teams).tolist(), strict=True))


def shared_scores(
    fit: TeamFit,
    best: BestTeam | None,
    teams: Sequence[Sequence[Hashable]],
    method: str | None,
    solver: str | None,
) -> dict[str, Allocation]:
    """Share out the score of the best team and of ``teams``, or else that of all the players."""
    if method is None:
        return {}
    if best is not None:
        teams = [best.team, *teams]
    return {
        _label(team): allocate(fit.game.among(team), method, solver=solver)
        for team in teams or [fit.players]
    }


def _label(team: Sequence[Hashable]) -> str:
    return "+".join(map(str, team))
