"""``multiagentic segments``."""

from typing import Annotated, Any

import typer

import multiagentic as ma
from multiagentic.cli import options, output
from multiagentic.cli.options import flag


def segments(
    file: options.TableFile,
    feedback: Annotated[str, typer.Option(metavar="KIND", help="binary or sum.")],
    learn: options.Learn = None,
    horizon: options.Horizon = None,
    count: Annotated[int | None, flag("In an episode.", "--segments", metavar="N")] = None,
    price: Annotated[float | None, flag("Of a label; finds --segments.", metavar="NUMBER")] = None,
    method: Annotated[
        str | None, flag("laplace or segbits; thompson or linucb.", metavar="NAME")
    ] = None,
    unknown: Annotated[bool, flag("The transitions must be learnt too.", "--unknown")] = False,
    noise: Annotated[float | None, flag("Of a step in a sum, if not 1.", metavar="NUMBER")] = None,
    start: options.Start = None,
    runs: options.Runs = 10,
    seed: options.Seed = 0,
    jobs: options.Jobs = 1,
    out: options.Out = None,
    plot: options.Plot = None,
    json: options.Json = False,
    *,
    format: options.Reading,
) -> None:
    """Estimate each step's reward from feedback on segments, or find how many to pay for.

    FILE is a log with the columns segment, state, action and feedback; with --learn, a model.

    Example: multiagentic segments examples/drives.csv --feedback binary
    """
    options.require_outputs(out, plot, [file])
    found: Any
    if learn is None:
        if unknown or start or any(v is not None for v in (horizon, count, price, method, noise)):
            raise ma.InputError("these flags are for a model; give --learn EPISODES too")
        from multiagentic.planning.files import errors_naming
        from multiagentic.segments.files import read_log

        log = read_log(file, feedback, format.keywords())
        with errors_naming(file), output.notes_only():
            found = ma.segment_rewards(log, feedback)
        meaning = "Low and high are a 95% interval, if a segment's feedback depends only on the "
        meaning += (
            "sum of its steps' rewards" + ", as log odds of a yes" * (feedback == "binary") + "."
        )
    else:
        if (count is None) == (price is None):
            raise ma.InputError("give --segments to see the regret, or --price to choose them")
        settings: dict[str, Any] = {
            "horizon": horizon,
            "feedback": feedback,
            "method": method,
            "runs": runs,
            "rng": seed,
            "transitions": "unknown" if unknown else "known",
            "jobs": jobs,
            "noise": 1.0 if noise is None else noise,
        }
        mdp = ma.read_mdp(file, start=options.starts(start), **format.keywords())
        if count is not None:
            regret = ma.learn_segments(mdp, learn, segments=count, **settings)
            return output.report_regret(regret, out, plot, json)
        found = ma.choose_segments(mdp, learn, price or 0, **settings)
        meaning = f"Pay for {found.best} segments an episode: regret and labels then cost least."
    output.save(found, out, plot)
    if json:
        return output.print_json(found.to_dict())
    output.show(found.table, digits=4)
    output.say(meaning, *found.notes)
