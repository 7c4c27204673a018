"""``multiagentic reward``."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

import multiagentic as ma
from multiagentic.cli import options, output
from multiagentic.cli.fit_flags import FitFlags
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
    bound: Annotated[
        Names, flag("The least and most it can add; either may be empty.", metavar="A=-1:2")
    ] = None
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
            bounds=_bounds(self.bound, dag),
            standardize=not self.own_units,
        )
        actionable_prices(agent, dag, outcome)  # refuses a bad agent before the fit
        return agent


def reward(
    file: options.TableFile,
    graph: Annotated[Path, flag("Causes and effects, or the --out of orient.", metavar="FILE")],
    outcome: Annotated[str, flag("The node that you care about.", metavar="COLUMN")],
    *,
    minimize: Annotated[bool, flag("Less of the outcome is better.", "--minimize")] = False,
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
    study_input = fitting.read(file, graph, interventions, format)
    dag = study_input.dag
    outcome = files.spelling(outcome, dag, "--outcome")
    agent = costs.agent(dag, outcome)
    candidates = comparison.candidates(dag)
    with output.notes_only():
        fit = fitting.fit(study_input, outcome)
        shared: dict[str, Any] = {"agent": agent, "minimize": minimize, "rng": fitting.seed}
        ranking = (
            ma.reward_frontier(fit, solver=comparison.solver, **shared)
            if comparison.frontier
            else ma.rank_rewards(fit, candidates=candidates, **shared)
        )
    study = RewardStudy(fit=fit, agent=agent, ranking=ranking, reading_notes=study_input.notes)
    output.save(study, outputs.out, outputs.plot)
    if outputs.json:
        return output.print_json(study.to_dict())
    title = "Degree of hacking, with its 95% posterior interval"
    output.show(study.overview(), title=title, digits=3)
    output.say(*study.describe().splitlines(), *study.notes)


def _bounds(given: Names, dag: Any) -> dict[Any, Any]:
    from multiagentic.incentives.files import spelling

    found = {}
    for term in options.listed(given):
        name, _, text = term.rpartition("=")
        try:
            low, high = (float(end) if end.strip() else None for end in text.split(":"))
        except ValueError:
            raise ma.InputError(f"--bound needs terms like name=-1:2, not {term!r}") from None
        found[spelling(name.strip(), dag, "--bound")] = low, high
    return found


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
