"""``multiagentic hierarchy``."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import multiagentic as ma
from multiagentic.cli import options, output
from multiagentic.cli.groups import FlagGroup
from multiagentic.cli.options import Names, flag
from multiagentic.cli.regret_flags import RegretFlags

if TYPE_CHECKING:
    from multiagentic.hierarchy import Maze, Preferences

File = Path | None


@dataclass(frozen=True)
class MazeFlags(FlagGroup):
    heading = "The maze"

    low_steps: Annotated[int | None, flag("Steps for each goal.", metavar="N")] = None
    high_steps: Annotated[int | None, flag("Goals in an episode.", metavar="N")] = None
    slip: Annotated[float, flag("The probability that a move fails.", metavar="SHARE")] = 0.0
    reward: Annotated[Names, flag("Of a step on a mark.", metavar="MARK=NUMBER")] = None


@dataclass(frozen=True)
class RaterFlags(FlagGroup):
    heading = "Learning from a rater"

    record: Annotated[File, flag("Learn from a rater; keep its answers.", metavar="FILE")] = None
    ask: Annotated[File, flag("Write the rater's next comparisons.", metavar="FILE")] = None
    tell: Annotated[File, flag("Read the rater's answers.", metavar="FILE")] = None
    batch: Annotated[int, typer.Option(min=1, metavar="N", help="Comparisons to write.")] = 20


def hierarchy(
    map: Annotated[Path, typer.Argument(metavar="MAP", help="A maze, as text.")],
    encoding: options.Encoding = "utf-8",
    *,
    layout: MazeFlags,
    learning: RegretFlags,
    rater: RaterFlags,
    outputs: options.Output,
) -> None:
    """Cut a maze into rooms and goals, check them, and learn with them.

    In MAP, # is a wall, . floor, + a door, S the start, E the exit, and ~ * ^ % are grounds.

    Example: multiagentic hierarchy examples/office.txt --learn 2000
    """
    from multiagentic.hierarchy.rating import rate_through_files
    from multiagentic.hierarchy.report import MazeReport, compare_learners

    outputs.require_writable(map, rater.ask, rater.tell)
    options.require_outputs(rater.ask, None, [map])
    options.require_output(rater.record, (".json",), [map])
    learning.require_consistent()
    has_rewards = layout.reward or learning.learn is not None
    if (rater.record and has_rewards) or ((rater.ask or rater.tell) and not rater.record):
        raise ma.InputError("--ask and --tell need --record, which takes no --learn or --reward")
    maze = ma.read_maze(
        map,
        encoding=encoding,
        rewards=options.amounts(layout.reward, "--reward"),
        low_steps=layout.low_steps,
        high_steps=layout.high_steps,
        slip=layout.slip,
    )
    if rater.record:
        preferences = rate_through_files(
            maze,
            rater.record,
            ask=rater.ask,
            tell=rater.tell,
            batch=rater.batch,
            seed=learning.seed,
            encoding=encoding,
        )
        _report_preferences(maze, preferences, outputs)
    elif learning.learn is None:
        output.report(MazeReport(maze, maze.check()), outputs)
    else:
        regrets = compare_learners(maze, learning.learn, **learning.keywords())
        output.report(MazeReport(maze, maze.check(), regrets), outputs)


def _report_preferences(maze: "Maze", preferences: "Preferences", outputs: options.Output) -> None:
    if outputs.out:
        output.write(preferences.overview(), outputs.out)
    if outputs.plot:
        output.draw(maze.plot(policy=preferences.policy), outputs.plot)
    if outputs.json:
        return output.print_json(preferences.to_dict())
    output.show(preferences.overview())
    output.show(preferences.policy.table, title="The goals, by these weights")
    output.say(preferences.describe(), *preferences.notes)
