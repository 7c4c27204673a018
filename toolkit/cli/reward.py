"""``multiagentic reward``."""

from pathlib import Path
from typing import Annotated, Any

import typer

import multiagentic as ma
from multiagentic.cli import options, orient, output
from multiagentic.cli.options import Names, flag


def reward(
    file: options.TableFile,
    graph: Annotated[Path, flag("Causes and effects, or the --out of orient.", metavar="FILE")],
    outcome: Annotated[str, flag("The node that you want raised.", metavar="COLUMN")],
    candidate: Annotated[
        Names, flag("A reward to try: a=1,b=-2, or a,b to fit the weights.", metavar="TERMS")
    ] = None,
    cost: Annotated[
        str, typer.Option(metavar="quadratic|linear", help="Of the agent's changes.")
    ] = "quadratic",
    price: Annotated[Names, flag("Of changing nodes, where not 1.", metavar="A=2,B=5")] = None,
    budget: Annotated[float, typer.Option(metavar="NUMBER", help="What the agent can spend.")] = 1,
    fixed: Annotated[Names, flag("What the agent cannot change.", metavar="COLUMNS")] = None,
    own_units: Annotated[
        bool, flag("Price changes in own units, not standard deviations.", "--own-units")
    ] = False,
    target: Annotated[
        str | None, flag("Names the nodes that each row intervened on.", metavar="COLUMN")
    ] = None,
    map: orient.Map = None,
    control: orient.Control = None,
    skip: orient.Skip = None,
    smooth: Annotated[bool, flag("Let mechanisms curve; slower.", "--smooth")] = False,
    frontier: Annotated[
        bool, flag("Trade risk against hacking, in place of the ranking.", "--frontier")
    ] = False,
    draws: Annotated[int, typer.Option(metavar="N", help="For each of four chains.")] = 1000,
    solver: options.Solver = None,
    seed: options.Seed = 0,
    out: options.Out = None,
    plot: options.Plot = None,
    json: options.Json = False,
    *,
    format: options.Reading,
) -> None:
    """Rank rewards by how far an optimizer would hack them.

    It fits the graph to the rows, then tries the best reward, the outcome's causes, its best
    predictor, and your candidates or else each node alone.

    \b
    Example: multiagentic reward examples/support.csv --outcome loyalty
             --graph examples/support-graph.csv --fixed experience
    """
    from multiagentic.incentives import choosing, files

    options.require_outputs(out, plot, [file, graph])
    if frontier and candidate:
        raise ma.InputError("--frontier finds its own rewards, so it takes no --candidate")
    if solver and not frontier:
        raise ma.InputError("only --frontier solves programs, so --solver needs it")
    table, dag = files.read_study(file, graph, format.format())
    is_default = table.has("target") and table.column("target") not in dag
    if target or is_default or map or control or skip:
        target = table.column(target or "target")
    if target in dag:
        raise ma.InputError(f"{target!r} is a node, so it cannot name the rows' interventions")
    targets = orient.targets_in(table, target, map, control, skip) if target else None
    rows, notes = files.rows_of(table, dag, targets)
    outcome = files.spelling(outcome, dag, "--outcome")
    agent = ma.Agent(
        cost=cost,
        prices=_terms(price, dag, "--price", bare=False),
        budget=budget,
        fixed={files.spelling(name, dag, "--fixed") for name in options.listed(fixed)},
        standardize=not own_units,
    )
    agent._movable(dag, outcome)
    own = {text: _terms([text], dag, "--candidate", bare=True) for text in candidate or ()}
    tried = choosing.STANDARD | own if own else None
    with output.notes_only():
        settings: Any = {"target": target or "target", "smooth": smooth, "draws": draws}
        fit = ma.fit_scm(rows, dag, reward=outcome, rng=seed, **settings)
        if frontier:
            result: Any = ma.reward_frontier(fit, agent=agent, solver=solver, rng=seed)
        else:
            result = ma.rank_rewards(fit, candidates=tried, agent=agent, rng=seed)
    notes += [*fit.notes, *result.notes]
    table = result.table.reset_index()
    if out:
        for node in dag:
            weights = [one.reward.weights for one in result.rewards.values()]
            if node != outcome:
                table[f"weight of {node}"] = [w if w is None else w.get(node, 0.0) for w in weights]
        output.write(table, out)
    if plot:
        output.draw(result.plot(), plot)
    if json:
        output.print_json(result.to_dict() | {"fit": fit.to_dict(), "notes": notes})
        return
    shown = result.table.round({"degree": 3, "low": 3, "high": 3})
    shown = shown.map(lambda figure: float(f"{figure:.3g}")).reset_index()
    shown["most effort on"] = [_effort(one.effort) for one in result.rewards.values()]
    output.show(shown, title="Degree of hacking, with its 95% posterior interval", digits=3)
    first, closest = next(iter(result.rewards.values())), result.table["risk"].idxmin()
    output.say(
        f"Pay {first.reward}: that raises {outcome} by {first.gain:.3g} of a possible "
        f"{first.best_gain:.3g}. The reward that predicts it best loses "
        f"{result.rewards[closest].degree:.0%} of the possible gain. A degree of 1 means no gain, "
        "and more means harm.",
        f"The fit has {fit._source}.",
        "This assumes that the graph is right, with no hidden cause, and that the agent has a "
        f"{cost} cost in {'each node’s own units' if own_units else 'standard deviations'}"
        f"{'' if price else ', the same for every node (see --price and --fixed)'}.",
        *notes,
    )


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
        if (node := spelling(name.strip(), dag, what)) in found:
            raise ma.InputError(f"{what} names {node!r} twice")
        found[node] = number
    return found


def _effort(shares: Any) -> str:
    return ", ".join(
        f"{node} {share:.0%}" for node, share in shares.nlargest(2).items() if share > 0.005
    )
