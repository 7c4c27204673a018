"""``multiagentic hierarchy``."""

from pathlib import Path
from typing import Annotated, Any

import typer

import multiagentic as ma
from multiagentic.cli import options, output
from multiagentic.cli.options import Names, flag

File = Path | None


def hierarchy(
    map: Annotated[Path, typer.Argument(metavar="MAP", help="A maze, as text.")],
    low_steps: Annotated[int | None, flag("Steps for each goal.", metavar="N")] = None,
    high_steps: Annotated[int | None, flag("Goals in an episode.", metavar="N")] = None,
    slip: Annotated[float, flag("The chance that a move goes nowhere.", metavar="SHARE")] = 0.0,
    reward: Annotated[Names, flag("Of a step on a mark.", metavar="MARK=NUMBER")] = None,
    learn: options.Learn = None,
    runs: options.Runs = 10,
    bonus: options.Bonus = None,
    noise: options.Noise = 0.0,
    record: Annotated[File, flag("Learn from a rater; keep its answers.", metavar="FILE")] = None,
    ask: Annotated[File, flag("Write the rater's next comparisons.", metavar="FILE")] = None,
    tell: Annotated[File, flag("Read the rater's answers.", metavar="FILE")] = None,
    batch: Annotated[int, typer.Option(min=1, metavar="N", help="Comparisons to write.")] = 20,
    seed: options.Seed = 0,
    jobs: options.Jobs = 1,
    out: options.Out = None,
    plot: options.Plot = None,
    json: options.Json = False,
    encoding: options.Encoding = "utf-8",
) -> None:
    """Cut a maze into rooms and goals, check them, and learn with them.

    In MAP, # is a wall, . floor, + a door, S the start, E the exit, and ~ * ^ % are grounds.

    Example: multiagentic hierarchy examples/office.txt --learn 2000
    """
    from multiagentic import plots

    options.require_outputs(out, plot, [map, ask, tell])
    options.require_outputs(ask, None, [map])
    options.require_output(record, (".json",), [map])
    options.require_learning(learn, bonus, noise)
    if (record and (reward or learn is not None)) or ((ask or tell) and not record):
        raise ma.InputError("--ask and --tell need --record, which takes no --learn or --reward")
    steps: dict[str, Any] = {"low_steps": low_steps, "high_steps": high_steps, "slip": slip}
    maze = ma.read_maze(
        map, encoding=encoding, rewards=options.amounts(reward, "--reward"), **steps
    )
    check, policy, regrets = maze.check(), maze.best, []
    result = check.to_dict() | {"kinds": maze.kinds.to_dict(), "policy": policy.to_dict()}
    result |= {"low_steps": maze.low_steps, "high_steps": maze.high_steps}
    table, sentences = (
        policy.table,
        [
            f"The maze has {len(maze.kinds):,} regions of {maze.kinds.nunique():,} kinds. With "
            f"{maze.high_steps} goals of {maze.low_steps} steps each, the best hierarchical policy "
            f"earns {check.value:.6g}, which is {check.loss:.6g} less than the best flat one.",
            "Every goal can be reached for sure." * check.ok,
            *check.notes,
        ],
    )
    if learn is not None:
        common: dict[str, Any] = {"noise": noise, "runs": runs, "rng": seed, "jobs": jobs}
        common["bonus"] = 1.0 if bonus is None else bonus
        horizon = maze.low_steps * maze.high_steps
        regrets = [
            ma.hier_ucb_vi(maze, learn, **common),
            ma.ucb_vi(maze.mdp, learn, horizon=horizon, **common),
        ]
        result["learners"] = [one.to_dict() for one in regrets]
        table = _compared(regrets)
        sentences.append("Each regret is against that learner's own optimum, with a 95% interval.")
    if record:
        found, notes = _rated(maze, record, ask, tell, batch, seed, encoding)
        policy, table, result = found.policy, found.table.reset_index(), found.to_dict()
        result["notes"] += notes
        enough = "is enough" if found.is_covered else "is not enough"
        sentences = [
            f"These weights rest on {found.answers:,} answers. Low-level feedback {enough} here.",
            *result["notes"],
        ]
    if out:
        output.write(table, out)
    if plot:
        drawing, panels = plots.figure(1 + bool(regrets), size=(6.5, 4.6))
        maze.plot(policy=policy, axes=panels[0])
        for regret in regrets:
            regret.plot(axes=panels[1])
        output.draw(drawing, plot)
    if json:
        return output.print_json(result)
    output.show(table)
    if record:
        output.show(policy.table, title="The goals, by these weights")
    output.say(*sentences)


def _compared(regrets: list[Any]) -> Any:
    import pandas as pd

    rows = [
        {"learner": one.method, "optimum": one.optimum, "last policy": one.learned.value}
        | one.table.iloc[-1][["regret", "low", "high"]].round(2).to_dict()
        for one in regrets
    ]
    return pd.DataFrame(rows)


def _rated(
    maze: Any, record: Path, ask: File, tell: File, batch: int, seed: int, encoding: str
) -> tuple[Any, list[str]]:
    from multiagentic.tables import questions
    from multiagentic.tables.table import Format

    format, notes = Format(encoding=encoding), []
    if record.exists():
        job = ma.Comparisons.load(record, maze, maze.features)
    else:
        job = ma.Comparisons(maze, maze.features, rng=seed)
    ids = job._record.ids
    if tell:
        if not record.exists():
            raise ma.InputError(f"there is no record {record} that asked these comparisons")
        rows, signs = questions.read_answers(tell, "number", ids, format, skips=True)
        job.tell([row + 1 for row in rows], [("skip", "first", "second")[sign] for sign in signs])
    if ask:
        questions.require_no_new_answers(
            ask, "number", job._record.answers, ids, format, skips=True
        )
        asked = job.ask(count=batch)
    job.save(record)
    if ask and len(asked):
        questions.write_questions(ask, "number", asked.index.tolist(), asked, format)
        notes.append(
            f"{ask} has {len(asked)} comparisons. In its column 'answer', put yes if the first is "
            f"better, no if the second is, or skip. Reaching the goal comes before all else. Then "
            f"repeat this command with --tell {ask}."
        )
    elif ask:
        notes.append(f"No comparisons are left, so {ask} was not written.")
    return job.result(), notes
