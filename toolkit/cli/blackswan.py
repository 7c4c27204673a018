"""``multiagentic blackswan``."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import multiagentic as ma
from multiagentic.cli import options, output
from multiagentic.cli.groups import FlagGroup
from multiagentic.cli.options import flag
from multiagentic.cli.people import PopulationFlags

if TYPE_CHECKING:
    import pandas as pd

    from multiagentic.blackswan import BlackSwans, PeopleFit, Perceptions, PersonFit
    from multiagentic.planning import Plan


@dataclass(frozen=True)
class ModelFlags(FlagGroup):
    heading = "The model"

    discount: Annotated[float | None, flag("The weight of the next step.", metavar="SHARE")] = None
    horizon: options.Horizon = None
    start: options.Start = None
    complete: Annotated[bool, flag("No episode of a log was cut short.", "--complete")] = False
    after: Annotated[Path | None, flag("A changed model, to adapt to.", metavar="FILE")] = None

    def objective(self) -> dict[str, Any]:
        return {"discount": self.discount, "horizon": self.horizon}


@dataclass(frozen=True)
class PersonFlags(FlagGroup):
    heading = "The person"

    choices: Annotated[
        Path | None, flag("Fit the person, or many, to choices between lotteries.", metavar="FILE")
    ] = None
    blind: Annotated[
        float, typer.Option(metavar="PROBABILITY", help="Rarer losses count as none.")
    ] = 0.001
    view: Annotated[
        str,
        typer.Option(
            metavar="NAME", help="Whose policy: human, ground, distorted, estimated or logged."
        ),
    ] = "human"
    seed: options.Seed = 0


@dataclass(frozen=True)
class SwanFlags(FlagGroup):
    heading = "What counts as a black swan"

    margin: Annotated[float, flag("How much smaller a loss must seem.", metavar="NUMBER")] = 0.0
    rare: Annotated[float, typer.Option(metavar="PROBABILITY", help="What counts as rare.")] = 0.01
    continuous: Annotated[bool, flag("Judge by the weighting's slope.", "--continuous")] = False

    def keywords(self) -> dict[str, Any]:
        form = "continuous" if self.continuous else "discrete"
        return {"margin": self.margin, "rare": self.rare, "form": form}


def blackswan(
    file: Annotated[
        Path | None, typer.Argument(metavar="FILE", help="A CSV, TSV, xlsx or Parquet file.")
    ] = None,
    *,
    model: ModelFlags,
    biases: PersonFlags,
    population: PopulationFlags,
    criteria: SwanFlags,
    saving: options.Output,
    reading: options.Reading,
) -> None:
    """Find the rare losses that a biased planner overlooks, and what they cost.

    FILE is a transition table or a log, as for 'plan'. The table of --choices has the columns
    trial, lottery, outcome, probability and chosen; with no FILE, the fit is the result. If it
    has several people, as for 'people', each loss gets the share of them who would miss it.

    Example: multiagentic blackswan examples/boiler.csv --discount 0.99
    """
    from multiagentic.blackswan.perception import VIEWS
    from multiagentic.planning.log_files import read_model_or_log
    from multiagentic.solvers import arrays

    saving.require_writable(file, model.after, biases.choices)
    arrays.choice(biases.view, "--view", (*VIEWS, "logged"))
    arrays.number(biases.blind, "--blind", 0, 0.99)
    if population != PopulationFlags() and not biases.choices:
        raise ma.InputError("--one-power, --blind-zone and --draws need --choices")
    if file is None:
        for_model = (model.discount, model.horizon, model.start, model.after)
        if not biases.choices or any(for_model) or criteria.margin or criteria.continuous:
            raise ma.InputError("give a transition table as FILE, or only --choices")
        return _report_fit(_fit(biases.choices, biases.seed, population, reading), saving)

    start = options.starts(model.start)
    mdp = read_model_or_log(file, reading.format(), start=start, complete=model.complete)
    after = ma.read_mdp(model.after, start=mdp.start, **reading.keywords()) if model.after else None
    fit = _fit(biases.choices, biases.seed, population, reading) if biases.choices else None
    judge = _judge(fit, None if population.blind_zone else biases.blind)
    person = judge if isinstance(judge, ma.Person) else judge.person
    objective = model.objective()
    views = ma.perceive(mdp, person=person, rng=biases.seed, **objective)
    plan = _logged_plan(mdp, objective) if biases.view == "logged" else views.plans[biases.view]
    swans = ma.black_swans(mdp, policy=plan, person=judge, **criteria.keywords(), **objective)
    notes = list(dict.fromkeys([*plan.notes, *swans.notes, *(fit.notes if fit else ())]))
    adapted = _adaptations(mdp, after, objective) if after is not None else {}
    notes += [note for found in adapted.values() for note in found["notes"]]

    output.save(swans, saving.out, saving.plot)
    if saving.json:
        rest = {"views": views.to_dict(), "fit": fit.to_dict() if fit else None, "notes": notes}
        return output.print_json(swans.to_dict() | rest | adapted)
    if fit:
        output.show(fit.overview(), title="The biases, from the choices", digits=4)
    _show_tables(views, swans, adapted, biases.view, is_stationary=model.horizon is None)
    output.say(_verdict(views, swans, biases, population), swans.describe(), *notes)


def _logged_plan(mdp: "ma.MDP", objective: dict[str, Any]) -> "Plan":
    from multiagentic.models.decisions.estimation import EstimatedMDP

    if not isinstance(mdp, EstimatedMDP):
        raise ma.InputError("--view logged needs a log as FILE")
    with output.notes_only():
        return ma.evaluate_policy(mdp, mdp.behaviour, **objective)


def _adaptations(before: "ma.MDP", after: "ma.MDP", objective: dict[str, Any]) -> dict[str, Any]:
    return {
        "robust": ma.robust_policy(before, after, **objective).to_dict(),
        "antifragile": ma.antifragile_policy(before, after, **objective).to_dict(),
    }


def _fit(
    choices: Path, seed: int, population: PopulationFlags, reading: options.Reading
) -> "PersonFit | PeopleFit":
    from multiagentic.blackswan.choice_tables import lottery_choices
    from multiagentic.blackswan.files import read_choices
    from multiagentic.planning.files import errors_naming

    table = read_choices(choices, reading.format())
    with errors_naming(choices), output.notes_only():
        trials = lottery_choices(table)
        if len(trials.people) == 1 and trials.are_single and population == PopulationFlags():
            return ma.fit_person(table, rng=seed)
    return population.fit(table, choices, seed)


def _judge(fit: "PersonFit | PeopleFit | None", blind: float | None) -> "ma.Person | PeopleFit":
    """The person or the people, with the blind zone that is assumed, if any."""
    from multiagentic.blackswan import PersonFit

    judge = fit.person if isinstance(fit, PersonFit) else fit or ma.Person()
    return judge if blind is None else judge.blinded(blind)


def _report_fit(fit: "PersonFit | PeopleFit", saving: options.Output) -> None:
    if saving.out:
        output.write(fit.overview(), saving.out)
    if saving.plot:
        output.draw(fit.plot(), saving.plot)
    if saving.json:
        return output.print_json(fit.to_dict())
    output.show(fit.overview(), digits=4)
    output.say(fit.describe(), *fit.notes)


def _show_tables(
    views: "Perceptions",
    swans: "BlackSwans",
    adapted: dict[str, Any],
    view: str,
    *,
    is_stationary: bool,
) -> None:
    import pandas as pd

    from multiagentic.blackswan.perception import departures

    output.show(_rounded(views.overview()), title="The policy that each view prefers")
    if is_stationary and view in views.plans:
        differences = departures(views, view)
        if not differences.empty:
            output.show(differences, title=f"Where the {view} view's policy is not the best")
    by_loss = swans.overview()
    if "is_swan" in by_loss or len(by_loss) < len(swans.table):
        output.show(_rounded(by_loss), title="Each loss, by all the ways to it", digits=4)
    if not swans.table.empty:
        title = f"Black swans under the {view} view's policy"
        output.show(_rounded(swans.table), title=title, digits=4)
    if adapted:
        table = pd.DataFrame(adapted).T.drop(columns=["policy", "notes"])
        output.show(table.reset_index(names="policy"), title="Policies for the change")


def _rounded(table: "pd.DataFrame") -> "pd.DataFrame":
    return table.map(lambda cell: float(f"{cell:.6g}") if isinstance(cell, float) else cell)


def _verdict(
    views: "Perceptions",
    swans: "BlackSwans",
    biases: PersonFlags,
    population: PopulationFlags,
) -> str:
    which = "these" if biases.choices else "the usual"
    zone = "" if population.blind_zone else f", who is blind to losses rarer than {biases.blind:g}"
    worth = "By the log's estimate it is" if swans.unseen_bound else "It is"
    if biases.view in views.plans:
        cost = views.table.loc[biases.view, "cost"]
    else:
        cost = max(views.table.loc["ground", "true"] - swans.value, 0)
    return (
        f"To a person with {which} biases{zone}, this policy seems worth "
        f"{swans.perceived_value:.6g}. {worth} worth {swans.value:.6g}, which is {cost:.6g} less "
        "than the best."
    )
