"""``multiagentic plan``."""

from typing import Annotated

import multiagentic as ma
from multiagentic.cli import options, output
from multiagentic.cli.options import Names, flag


def plan(
    file: options.TableFile,
    discount: Annotated[float | None, flag("The weight of the next step.", metavar="SHARE")] = None,
    horizon: options.Horizon = None,
    start: options.Start = None,
    limit: Annotated[
        Names, flag("The highest expected total of a column.", metavar="COLUMN=NUMBER")
    ] = None,
    temperature: Annotated[float, flag("Also reward entropy, by this.", metavar="NUMBER")] = 0.0,
    learn: options.Learn = None,
    runs: options.Runs = 10,
    bonus: options.Bonus = None,
    noise: options.Noise = 0.0,
    solver: options.Solver = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = 1,
    out: options.Out = None,
    plot: options.Plot = None,
    json: options.Json = False,
    *,
    format: options.Reading,
) -> None:
    """Find the best action in each state of a Markov decision process.

    FILE has the columns state, action, next_state and reward, and may have probability and step.

    Example: multiagentic plan examples/pump.csv --discount 0.95 --limit downtime=3
    """
    options.require_outputs(out, plot, [file])
    limits = options.amounts(limit, "--limit")
    options.require_learning(learn, bonus, noise)
    if learn is not None and (discount is not None or limits or temperature or solver):
        raise ma.InputError("--learn takes no --discount, --limit, --temperature or --solver")
    mdp = ma.read_mdp(file, start=options.starts(start), costs=limits, **format.keywords())
    with output.notes_only():
        if learn is not None:
            regret = ma.ucb_vi(
                mdp,
                learn,
                horizon=horizon,
                bonus=1.0 if bonus is None else bonus,
                noise=noise,
                runs=runs,
                rng=seed,
                jobs=jobs,
            )
            return output.report_regret(regret, out, plot, json)
        found = ma.plan(
            mdp,
            discount=discount,
            horizon=horizon,
            temperature=temperature,
            limits=limits,
            solver=solver,
        )
    output.save(found, out, plot)
    if json:
        return output.print_json(found.to_dict())
    table = found.table
    is_sure = (table["probability"] == 1).all()
    table = table[table["visits"] > 0] if found.horizon else table
    output.show(table.drop(columns=["probability"] * int(is_sure)))
    first = mdp.start.index[0] if len(mdp.start) == 1 else "the start"
    output.say(
        f"From {first}, this policy has the value {found.value:.8g}"
        + ", entropy included" * bool(temperature)
        + f", which is the best to within {found.error:.1g}.",
        *(
            f"It expects {name} of {cost.total:.6g} in all; one unit more of the limit is worth "
            f"{cost.price:.6g}."
            for name, cost in found.costs.iterrows()
        ),
        "States that it cannot be in at a step are not shown." * bool(found.horizon),
        str(found.certificate()),
        *found.notes,
    )
