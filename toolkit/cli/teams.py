"""``multiagentic teams``."""

from collections.abc import Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import multiagentic as ma
from multiagentic.cli import options, output
from multiagentic.cli.groups import FlagGroup
from multiagentic.cli.options import Names, flag

if TYPE_CHECKING:
    from multiagentic.teams.analysis import TeamAnalysis
    from multiagentic.teams.files import LineupColumns
    from multiagentic.teams.observations import TeamObservations

_SHARES = ("nucleolus", "prenucleolus", "least-core", "shapley", "banzhaf")


@dataclass(frozen=True)
class LineupFlags(FlagGroup):
    heading = "The lineups"

    team: Annotated[
        Names, flag("The lineup's column, or one for each slot.", metavar="COLUMNS")
    ] = None
    opponents: Annotated[Names, flag("The same for the other side.", metavar="COLUMNS")] = None
    score: Annotated[str | None, flag("The score, margin or result.", metavar="COLUMN")] = None
    weight: Annotated[str | None, flag("Minutes or possessions.", metavar="COLUMN")] = None
    game: Annotated[str | None, flag("Rows that are held out together.", metavar="COLUMN")] = None
    joiner: Annotated[str | None, flag("What stands between names.", metavar="TEXT")] = None
    names: Annotated[Path | None, flag("A table of id and name.", metavar="FILE")] = None
    wins: Annotated[bool, flag("Count only who won (Bradley–Terry).", "--wins")] = False
    home: Annotated[bool | None, flag("Whether the first side is at home.", "--home/--no-home")] = (
        None
    )

    def columns(self) -> "LineupColumns":
        from multiagentic.teams.files import LineupColumns

        return LineupColumns(
            team=options.listed(self.team),
            opponents=options.listed(self.opponents),
            score=self.score,
            weight=self.weight,
            game=self.game,
            joiner=self.joiner,
        )


@dataclass(frozen=True)
class ModelFlags(FlagGroup):
    heading = "The model"

    order: Annotated[
        int, typer.Option(metavar="K", help="The most players in one interaction.")
    ] = 2
    ridge: Annotated[
        float | None, flag("Fix the ridge; no cross-validation.", metavar="NUMBER")
    ] = None
    rank: Annotated[int | None, flag("Fit pair weights of this rank.", metavar="N")] = None
    compare: Annotated[bool, flag("Test each order on a fifth of the games.", "--compare")] = False
    seed: options.Seed = 0


@dataclass(frozen=True)
class BayesFlags(FlagGroup):
    heading = "The Bayesian fit"

    bayes: Annotated[bool, flag("Give posterior intervals.", "--bayes")] = False
    draws: Annotated[int, typer.Option(metavar="N", help="For each of four chains.")] = 1000
    versus: Annotated[
        str | None, flag("The probability that A is better than B.", metavar="A,B")
    ] = None


@dataclass(frozen=True)
class SelectionFlags(FlagGroup):
    heading = "The best team"

    best: Annotated[int | None, flag("Find the best team of this size.", metavar="N")] = None
    require: Annotated[Names, flag("Players that it must have.", metavar="NAMES")] = None
    exclude: Annotated[Names, flag("Players that it must not have.", metavar="NAMES")] = None
    salaries: Annotated[Path | None, flag("A table of player and salary.", metavar="FILE")] = None
    cap: Annotated[float | None, flag("The most that it may be paid.", metavar="NUMBER")] = None
    time_limit: Annotated[float, typer.Option(metavar="SECONDS", help="For that search.")] = 60
    solver: options.Solver = None

    def require_size(self) -> None:
        is_constrained = self.require or self.exclude or self.salaries or self.cap is not None
        if self.best is None and is_constrained:
            raise ma.InputError("--require, --exclude, --salaries and --cap need --best")


@dataclass(frozen=True)
class ScoreFlags(FlagGroup):
    heading = "Predicting and sharing a score"

    predict: Annotated[Names, flag("Predict this team's score.", metavar="A,B,C")] = None
    share: Annotated[
        str | None,
        flag(
            "Share out the score of each --best or --predict team, or else of all the players: "
            f"{', '.join(_SHARES)}.",
            metavar="METHOD",
        ),
    ] = None

    def require_known_method(self) -> None:
        from multiagentic.solvers import arrays

        if self.share is not None:
            arrays.choice(self.share, "--share", _SHARES)


def teams(
    file: options.TableFile,
    *,
    lineups: LineupFlags,
    model: ModelFlags,
    sampling: BayesFlags,
    selection: SelectionFlags,
    scores: ScoreFlags,
    outputs: options.Output,
    format: options.Reading,
) -> None:
    """Find who contributes what, from the scores of lineups.

    \b
    These columns are found without flags:
      team, score                        names joined by + _ ; | or a comma
      player1, player2, …, score         a column for each slot
      home_lineup, away_lineup, margin   or team, opponents, win
      weight, game                       optional

    Example: multiagentic teams examples/league.csv --weight minutes --best 3
    """
    from multiagentic.tables.table import Format
    from multiagentic.teams import files

    outputs.require_writable(file, lineups.names, selection.salaries)
    selection.require_size()
    scores.require_known_method()
    side_format = Format(**format.side_keywords())
    names = files.read_names(lineups.names, side_format) if lineups.names else None
    observations, reading = files.read_lineups(
        file, lineups.columns(), format.format(), names=names, wins=lineups.wins, home=lineups.home
    )
    players = observations.lineups.players

    def resolved(typed: Names) -> list[str]:
        return files.resolve_players(options.listed(typed), players, names, file)

    salaries = None
    if selection.salaries:
        salaries = files.read_salaries(selection.salaries, side_format, players, names)
    named = _NamedPlayers(
        required=resolved(selection.require),
        excluded=resolved(selection.exclude),
        rivals=resolved([sampling.versus or ""]),
        teams=[resolved([team]) for team in scores.predict or ()],
        salaries=salaries,
    )
    if sampling.versus and (len(named.rivals) != 2 or not sampling.bayes):
        raise ma.InputError("--versus takes two names, and needs --bayes")
    result = _analyse(observations, reading, named, model, sampling, selection, scores.share)
    output.save(result, outputs.out, outputs.plot)
    if outputs.json:
        output.print_json(result.to_dict())
    else:
        _print(result)


@dataclass(frozen=True)
class _NamedPlayers:
    """What the flags say about players, in the spelling of the file."""

    required: list[str]
    excluded: list[str]
    rivals: list[str]
    teams: list[list[str]]
    salaries: dict[Hashable, float] | None


def _analyse(
    observations: "TeamObservations",
    reading: str,
    named: _NamedPlayers,
    model: ModelFlags,
    sampling: BayesFlags,
    selection: SelectionFlags,
    share: str | None,
) -> "TeamAnalysis":
    from multiagentic.teams import analysis
    from multiagentic.teams.fitting import fit_observations

    fit = fit_observations(
        observations, order=model.order, ridge=model.ridge, rank=model.rank, rng=model.seed
    )
    best = posterior = None
    if selection.best is not None:
        best = fit.best_team(
            selection.best,
            required=named.required,
            excluded=named.excluded,
            salaries=named.salaries,
            cap=selection.cap,
            solver=selection.solver,
            time_limit=selection.time_limit,
        )
    predictions = analysis.predicted_scores(fit, named.teams)
    shares = analysis.shared_scores(fit, best, named.teams, share, selection.solver)
    held_out = fit.held_out() if model.compare else None
    if sampling.bayes:
        with output.notes_only():
            posterior = fit.posterior(draws=sampling.draws, rng=model.seed)
    return analysis.TeamAnalysis(
        reading=reading,
        fit=fit,
        best=best,
        predictions=predictions,
        shares=shares,
        held_out=held_out,
        posterior=posterior,
        rivals=named.rivals,
    )


def _print(result: "TeamAnalysis") -> None:
    beside = "and among all players" if result.posterior is None else "with a 95% interval"
    title = f"Each player's Shapley value within its teams, {beside}"
    output.show(result.table, title=title, digits=4)
    if result.held_out is not None:
        title = "Error on held-out games, and the gain over the mean"
        output.show(result.held_out.reset_index(), title=title)
    for share in result.shares.values():
        title = f"{share.title}, for a predicted score of {share.game.grand_value:.6g}"
        output.show(share.table, title=title, digits=4)
    output.say(*result.describe().splitlines(), *result.notes)
