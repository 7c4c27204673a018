"""``multiagentic teams``."""

from pathlib import Path
from typing import Annotated, Any

import typer

import multiagentic as ma
from multiagentic.cli import options, output
from multiagentic.cli.options import Names, flag

_SHARES = ("nucleolus", "prenucleolus", "least-core", "shapley", "banzhaf")
_RIDGE = (
    "The shares rest on what each part of a team would score alone, which these lineups leave "
    "partly to the ridge."
)


def teams(
    file: options.TableFile,
    order: Annotated[
        int, typer.Option(metavar="K", help="The most players in one interaction.")
    ] = 2,
    team: Annotated[
        Names, flag("The lineup's column, or one for each slot.", metavar="COLUMNS")
    ] = None,
    opponents: Annotated[Names, flag("The same for the other side.", metavar="COLUMNS")] = None,
    score: Annotated[str | None, flag("The score, margin or result.", metavar="COLUMN")] = None,
    weight: Annotated[str | None, flag("Minutes or possessions.", metavar="COLUMN")] = None,
    game: Annotated[str | None, flag("Rows that are held out together.", metavar="COLUMN")] = None,
    joiner: Annotated[str | None, flag("What stands between names.", metavar="TEXT")] = None,
    names: Annotated[Path | None, flag("A table of id and name.", metavar="FILE")] = None,
    wins: Annotated[bool, flag("Count only who won (Bradley–Terry).", "--wins")] = False,
    home: Annotated[
        bool | None, flag("Whether the first side is at home.", "--home/--no-home")
    ] = None,
    ridge: Annotated[
        float | None, flag("Fix the ridge; no cross-validation.", metavar="NUMBER")
    ] = None,
    rank: Annotated[int | None, flag("Fit pair weights of this rank.", metavar="N")] = None,
    compare: Annotated[bool, flag("Test each order on a fifth of the games.", "--compare")] = False,
    bayes: Annotated[bool, flag("Give posterior intervals.", "--bayes")] = False,
    draws: Annotated[int, typer.Option(metavar="N", help="For each of four chains.")] = 1000,
    versus: Annotated[
        str | None, flag("The chance that A is better than B.", metavar="A,B")
    ] = None,
    predict: Annotated[Names, flag("Predict this team's score.", metavar="A,B,C")] = None,
    best: Annotated[int | None, flag("Find the best team of this size.", metavar="N")] = None,
    require: Annotated[Names, flag("Players that it must have.", metavar="NAMES")] = None,
    exclude: Annotated[Names, flag("Players that it must not have.", metavar="NAMES")] = None,
    salaries: Annotated[Path | None, flag("A table of player and salary.", metavar="FILE")] = None,
    cap: Annotated[float | None, flag("The most that it may be paid.", metavar="NUMBER")] = None,
    time_limit: Annotated[float, typer.Option(metavar="SECONDS", help="For that search.")] = 60,
    share: Annotated[
        str | None,
        flag(
            "Share out the score of each --best or --predict team, or else of all the players: "
            f"{', '.join(_SHARES)}.",
            metavar="METHOD",
        ),
    ] = None,
    solver: options.Solver = None,
    seed: options.Seed = 0,
    out: options.Out = None,
    plot: options.Plot = None,
    json: options.Json = False,
    *,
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
    from multiagentic.solvers import arrays
    from multiagentic.tables.table import Format
    from multiagentic.teams import files
    from multiagentic.teams.fit import fitted

    options.require_outputs(out, plot, [file, names, salaries])
    if best is None and (require or exclude or salaries or cap is not None):
        raise ma.InputError("--require, --exclude, --salaries and --cap need --best")
    if share is not None:
        arrays.choice(share, "--share", _SHARES)
    marks = Format(**format.side_keywords())
    known = files.read_names(names, marks) if names else None
    layout = files.Columns(
        team=options.listed(team),
        opponents=options.listed(opponents),
        score=score,
        weight=weight,
        game=game,
        joiner=joiner,
    )
    seen, reading = files.read_lineups(
        file, layout, format.format(), names=known, wins=wins, home=home
    )
    players = seen.lineups.players

    def typed(values: Names) -> list[str]:
        found = [files.spelling(name, players, known) for name in options.listed(values)]
        if unknown := [name for name in found if name not in players]:
            raise ma.InputError(f"{unknown[0]!r} is not a player in {file}")
        return found

    required, excluded, rivals = typed(require), typed(exclude), typed([versus or ""])
    asked = [typed([lineup]) for lineup in predict or ()]
    if versus and (len(rivals) != 2 or not bayes):
        raise ma.InputError("--versus takes two names, and needs --bayes")
    pay: Any = salaries and files.read_salaries(salaries, marks, players, known)
    fit = fitted(seen, order=order, ridge=ridge, rank=rank, rng=seed)
    found, table = fit.to_dict(), fit.table.set_index("player")
    lines = [reading, fit._meaning(), repr(fit.identification)]
    shown: Any = fit
    if best is not None:
        chosen = fit.best_team(
            best,
            required=required,
            excluded=excluded,
            salaries=pay,
            cap=cap,
            solver=solver,
            time_limit=time_limit,
        )
        found["best"] = chosen.to_dict()
        lines.append(repr(chosen))
    if asked:
        found["predictions"] = dict(
            zip(map("+".join, asked), fit.predict(asked).tolist(), strict=True)
        )
        lines += [
            f"{who} is predicted to score {x:.6g}." for who, x in found["predictions"].items()
        ]
    shares = {}
    if share is not None:
        sharers = ([] if best is None else [chosen.team]) + asked or [players]
        shares = {
            "+".join(map(str, one)): _share(fit.game.among(one), share, solver) for one in sharers
        }
        found["shares"] = {who: one.to_dict() for who, one in shares.items()}
        lines += dict.fromkeys(one.describe() for one in shares.values())
        lines += [_RIDGE] * (not fit.identification.model)
    if compare:
        errors = fit.held_out()
        found["held_out"] = errors.to_dict("index")
    if bayes:
        with output.notes_only():
            shown = fit.posterior(draws=draws, rng=seed)
        table = shown.summary.join(table["played"]).sort_values("mean", ascending=False)
        found["posterior"] = shown.to_dict()
        lines += shown.notes
    if versus:
        found["versus"] = shown.beats(*rivals)
        lines.append(
            f"{rivals[0]} is better than {rivals[1]} with probability {found['versus']:.3f}."
        )
    if out:
        output.write(table.reset_index(), out)
    if plot:
        output.draw(shown.plot(), plot)
    if json:
        output.print_json(found)
        return
    title = (
        "Each player's Shapley value within its teams"
        + (", and among all players", ", with a 95% interval")[bayes]
    )
    output.show(table.reset_index(), title=title, digits=4)
    if compare:
        output.show(
            errors.reset_index(), title="Error on held-out games, and the gain over the mean"
        )
    for one in shares.values():
        title = f"{one.title}, for a predicted score of {one.game.grand_value:.6g}"
        output.show(one.table, title=title, digits=4)
    output.say(*lines)


def _share(game: Any, method: str, solver: str | None) -> Any:
    if method in ("shapley", "banzhaf"):
        return getattr(ma, method)(game)
    return getattr(ma, method.replace("-", "_"))(game, solver=solver)
