"""``multiagentic reward``."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

import multiagentic as ma
from multiagentic.cli import options, output
from multiagentic.cli.groups import FlagGroup
from multiagentic.cli.options import Names, flag
from multiagentic.cli.orient import InterventionFlags


@dataclass(frozen=True)
class ComparisonFlags(FlagGroup):
    heading = "Rewards to compare"

    candidate: Annotated[
        Names, flag("A reward to try: a=1,b=-2, or a,b to fit the weights.", metavar="TERMS")
    ] = None
    frontier: Annotated[
        bool, flag("Trade risk against hacking, in place of the ranking.", "--frontier")
    ] = False
    solver: options.Solver = None

    def require_consistent(self) -> None:
        if self.frontier and self.candidate:
            raise ma.InputError("--frontier finds its own rewards, so it takes no --candidate")
        if self.solver and not self.frontier:
            raise ma.InputError("only --frontier solves programs, so --solver needs it")

    def candidates(self, dag: Any) -> Any:
        from multiagentic.incentives.evaluation import STANDARD

        own = {text: _terms([text], dag, "--candidate", bare=True) for text in self.candidate or ()}
        return {**STANDARD, **own} if own else None


@dataclass(frozen=True)
class AgentFlags(FlagGroup):
    heading = "The agent"

    cost: Annotated[
        str, typer.Option(metavar="quadratic|linear", help="Of the agent's changes.")
    ] = "quadratic"
    price: Annotated[Names, flag("Of changing nodes, where not 1.", metavar="A=2,B=5")] = None
    budget: Annotated[float, typer.Option(metavar="NUMBER", help="What the agent can spend.")] = 1
    fixed: Annotated[Names, flag("What the agent cannot change.", metavar="COLUMNS")] = None
    own_units: Annotated[
        bool, flag("Price changes in own units, not standard deviations.", "--own-units")
    ] = False

    def agent(self, dag: Any, outcome: str) -> "ma.Agent":
        from multiagentic.incentives.agent import actionable_prices
        from multiagentic.incentives.files import spelling

        agent = ma.Agent(
            cost=self.cost,
            prices=_terms(self.price, dag, "--price", bare=False),
            budget=self.budget,
            fixed={spelling(name, dag, "--fixed") for name in options.listed(self.fixed)},
            standardize=not self.own_units,
        )
        actionable_prices(agent, dag, outcome)  # refuses a bad agent before the fit
        return agent


@dataclass(frozen=True)
class FitFlags(FlagGroup):
    heading = "The fit"

    smooth: Annotated[bool, flag("Let mechanisms curve; slower.", "--smooth")] = False
    draws: Annotated[int, typer.Option(metavar="N", help="For each of four chains.")] = 1000
    seed: options.Seed = 0


def reward(
    file: options.TableFile,
    graph: Annotated[Path, flag("Causes and effects, or the --out of orient.", metavar="FILE")],
    outcome: Annotated[str, flag("The node that you want raised.", metavar="COLUMN")],
    *,
    comparison: ComparisonFlags,
    costs: AgentFlags,
    interventions: InterventionFlags,
    fitting: FitFlags,
    outputs: options.Output,
    format: options.Reading,
) -> None:
    """Rank rewards by how far an optimizer would hack them.

    It fits the graph to the rows, then tries the best reward, the outcome's causes, its best
    predictor, and your candidates or else each node alone.

    \b
    Example: multiagentic reward examples/support.csv --outcome loyalty
             --graph examples/support-graph.csv --fixed experience
    """
    from multiagentic.incentives import files
    from multiagentic.incentives.study import RewardStudy

    outputs.require_writable(file, graph)
    comparison.require_consistent()
    table, dag = files.read_study(file, graph, format.format())
    targets = _targets(interventions, table, dag)
    rows, notes = files.rows_of(table, dag, targets)
    outcome = files.spelling(outcome, dag, "--outcome")
    agent = costs.agent(dag, outcome)
    candidates = comparison.candidates(dag)
    with output.notes_only():
        fit = ma.fit_scm(
            rows,
            dag,
            reward=outcome,
            target="target" if targets is None else targets.name,
            smooth=fitting.smooth,
            draws=fitting.draws,
            rng=fitting.seed,
        )
        ranking = (
            ma.reward_frontier(fit, agent=agent, solver=comparison.solver, rng=fitting.seed)
            if comparison.frontier
            else ma.rank_rewards(fit, candidates=candidates, agent=agent, rng=fitting.seed)
        )
    study = RewardStudy(fit=fit, agent=agent, ranking=ranking, reading_notes=tuple(notes))
    output.save(study, outputs.out, outputs.plot)
    if outputs.json:
        return output.print_json(study.to_dict())
    title = "Degree of hacking, with its 95% posterior interval"
    output.show(study.overview(), title=title, digits=3)
    output.say(*study.describe().splitlines(), *study.notes)


def _targets(flags: InterventionFlags, table: Any, dag: Any) -> Any:
    """What each row intervened on, or None if all are observations."""
    has_usual_column = table.has("target") and table.column("target") not in dag
    if not (has_usual_column or flags.target or flags.map or flags.control or flags.skip):
        return None
    column = table.column(flags.column)
    if column in dag:
        raise ma.InputError(f"{column!r} is a node, so it cannot name the rows' interventions")
    return flags.targets_in(table)


def _terms(given: list[str] | None, dag: Any, what: str, *, bare: bool) -> Any:
    """``{node: number}`` or, if ``bare`` allows it and no term has a number, the nodes."""
    from multiagentic.incentives.files import spelling

    terms = options.listed(given)
    if bare and terms and not any("=" in term for term in terms):
        return [spelling(term, dag, what) for term in terms]
    found: dict[str, float] = {}
    for term in terms:
        name, _, text = term.rpartition("=")
        try:
            number = float(text if name else "")
        except ValueError:
            raise ma.InputError(f"{what} needs terms like name=1.5, not {term!r}") from None
        node = spelling(name.strip(), dag, what)
        if node in found:
            raise ma.InputError(f"{what} names {node!r} twice")
        found[node] = number
    return found
