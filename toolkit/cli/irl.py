"""``multiagentic irl``."""

import dataclasses
from pathlib import Path
from typing import Annotated, Any

import multiagentic as ma
from multiagentic.cli import options, output
from multiagentic.cli.options import flag

File = Path | None


def irl(
    file: options.TableFile,
    features: Annotated[File, flag("Numbers by state, or by arm.", metavar="FILE")] = None,
    transitions: Annotated[File, flag("If not to be estimated.", metavar="FILE")] = None,
    discount: Annotated[float | None, flag("If not 0.95.", metavar="SHARE")] = None,
    method: Annotated[
        str | None, flag("max-entropy, max-margin, projection or occupancy.", metavar="NAME")
    ] = None,
    complete: Annotated[bool, flag("No trajectory was cut short.", "--complete")] = False,
    width: Annotated[int | None, flag("Plot numbered states in rows of N.", metavar="N")] = None,
    rewarded: Annotated[
        File, flag("Write the model with the learnt reward, for 'plan'.", metavar="FILE")
    ] = None,
    sigma: Annotated[float | None, flag("Choices' noise, if not 1.", metavar="NUMBER")] = None,
    bayes: Annotated[bool, flag("Each arm's chance of being best.", "--bayes")] = False,
    solver: options.Solver = None,
    seed: options.Seed = 0,
    out: options.Out = None,
    plot: options.Plot = None,
    json: options.Json = False,
    *,
    format: options.Reading,
) -> None:
    """Learn a policy and a reward from many demonstrators.

    FILE is a log with the columns agent, step, state and action, or choices with the column arm.

    Example: multiagentic irl examples/offers.csv --features examples/offer-features.csv
    """
    from multiagentic.irl import files
    from multiagentic.planning.files import errors_naming

    options.require_outputs(out, plot, [file, features, transitions])
    options.require_outputs(rewarded, None, [file, features, transitions, out])
    table = files.read_behaviour(file, reading := format.format())
    others = dataclasses.replace(reading, header=True, columns=None, sheet=None)
    settings: dict[str, Any] = {"discount": discount, "method": method, "solver": solver}
    settings = {name: value for name, value in settings.items() if value is not None}
    found: Any
    with output.notes_only():
        if is_log := table.has(*files.LOG):
            if bayes or sigma is not None:
                raise ma.InputError(f"{file} has trajectories; --bayes and --sigma are for choices")
            if rewarded and method not in (None, "max-entropy"):
                raise ma.InputError("--rewarded needs max-entropy, the method that learns a reward")
            numbers = files.features(features, ["state"], others) if features else None
            mdp = files.transitions(transitions, others) if transitions else None
            log = files.trajectories(table)
            with errors_naming(file):
                found = ma.inverse_rl(log, features=numbers, mdp=mdp, complete=complete, **settings)
            shown, posterior = found.table, None
        else:
            for_logs = settings or transitions or complete or rewarded or width is not None
            if features is None or for_logs:
                raise ma.InputError(
                    f"{file} has choices, which need --features and take no flags for trajectories"
                )
            arms = files.features(features, files.ARMS, others)
            counts = files.choices(table, arms.index)
            found = ma.inverse_bandit(arms, counts, sigma=1.0 if sigma is None else sigma)
            posterior = found.posterior(rng=seed) if bayes else None
            shown = found.table.join(posterior.best) if posterior else found.table
            shown = shown.reset_index()
        if plot:
            output.draw(found.plot(width=width) if is_log else found.plot(), plot)
    if out:
        output.write(shown, out)
    if rewarded:
        output.write(found.mdp.to_table(), rewarded)
    if json:
        extra = {"posterior": posterior.to_dict()} if posterior else {}
        return output.print_json(found.to_dict() | extra)
    _describe_log(found) if is_log else _describe_choices(found, shown, posterior)


def _describe_log(found: Any) -> None:
    match = found.match if found.weights is None else found.match.join(found.weights)
    output.show(match.reset_index(), hint="--json has them all", digits=4)
    table = found.table
    likeliest = table.loc[table.groupby("state", sort=False)["probability"].idxmax()]
    likeliest["visits"] = table.groupby("state", sort=False)["visits"].sum().to_numpy()
    title = "The likeliest action in the states that are visited most"
    output.show(likeliest.nlargest(10, "visits"), title=title, digits=4)
    output.say(
        f"This policy matches the demonstrators' features to a distance of {found.mismatch:.3g}. "
        "Under a reward that is linear in them, it earns what the average demonstrator does, to "
        "within that times the weights' length. --out has its chance of every action.",
        str(found.certificate()),
        *found.notes,
    )


def _describe_choices(found: Any, shown: Any, posterior: Any) -> None:
    output.show(shown, digits=4)
    weights = posterior.summary if posterior else found.weights.to_frame().join(found.errors)
    output.show(weights.reset_index(), hint="--json has them all", digits=4)
    table, best = found.table, found.best_arm
    common = table["chosen"].idxmax()
    close = table.index[table["behind"] <= 1.96 * table["error"]].drop(best, errors="ignore")
    doubt = (
        f"The choices do not show that it beats {', '.join(close[:6])}{', …' * (len(close) > 6)}."
    )
    output.say(
        f"The best arm is {best}"
        + (f", with the chance {posterior.best[best]:.4g}" if posterior else "")
        + (
            f", though {common} was chosen most."
            if table["chosen"][common] > table["chosen"][best]
            else "."
        ),
        *[doubt] * bool(len(close)),
        "This assumes that each agent adds independent normal noise, of one size, to every weight.",
        found.identification,
        *found.notes,
        *(posterior.notes if posterior else ()),
    )
