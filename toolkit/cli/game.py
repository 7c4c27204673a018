"""``multiagentic game``."""

from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import multiagentic as ma
from multiagentic.cli import options, output
from multiagentic.cli.groups import FlagGroup
from multiagentic.cli.options import flag

if TYPE_CHECKING:
    from multiagentic.credit import Allocation, CoreCheck
    from multiagentic.credit.analysis import GameAnalysis

_SEARCHES = ("least-core", "nucleolus", "prenucleolus")
_VALUES = ("shapley", "banzhaf", "owen")
_RULES = ("dual", "bird", "seller-optimal", "buyer-optimal")
_ALLOCATIONS = (*_SEARCHES, "per-capita", "proportional", *_VALUES, *_RULES)
_PROPERTIES = ("convex", "superadditive", "monotone")
_METHODS = (*_ALLOCATIONS, "core", *_PROPERTIES)


@dataclass(frozen=True)
class GameFlags(FlagGroup):
    heading = "The game"

    kind: Annotated[str | None, flag("What the values are.", metavar="profit|cost")] = None
    quota: Annotated[str | None, flag("The weight that wins a vote.", metavar="NUMBER")] = None
    estate: Annotated[str | None, flag("What the claimants share.", metavar="NUMBER")] = None
    missing: Annotated[str | None, flag("The value of unlisted coalitions.", metavar="NUMBER")] = (
        None
    )
    sampled: Annotated[bool, flag("The coalitions are a random sample.", "--sampled")] = False
    root: Annotated[str | None, flag("The supplier in a spanning tree.", metavar="NODE")] = None
    source: Annotated[str | None, flag("Where a flow starts.", metavar="NODE")] = None
    sink: Annotated[str | None, flag("Where a flow ends.", metavar="NODE")] = None
    members: Annotated[
        options.Names, flag("A program's variables for who is in, as 'in_*'.", metavar="PATTERN")
    ] = None

    def keywords(self) -> dict[str, Any]:
        """Those of ``read_game``."""
        return {
            "kind": self.kind,
            "quota": _number(self.quota, "quota"),
            "estate": _number(self.estate, "estate"),
            "missing": _number(self.missing, "missing"),
            "sampled": self.sampled,
            "root": self.root,
            "source": self.source,
            "sink": self.sink,
            "members": self.members,
        }


@dataclass(frozen=True)
class ConceptFlags(FlagGroup):
    heading = "The solution concept"

    method: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help=f"{', '.join(_ALLOCATIONS)}; core (whether it is empty); or a test of the game: "
            f"{', '.join(_PROPERTIES)}.",
        ),
    ] = "least-core"
    exact: Annotated[bool, flag("Give the nucleolus as fractions.", "--exact")] = False
    nonnegative_subsidy: Annotated[
        bool, flag("Keep the least core's subsidy at 0 or above.", "--nonnegative-subsidy")
    ] = False
    union: Annotated[
        options.Names, flag("One union, for the Owen value; repeat it.", metavar="A+B")
    ] = None
    samples: Annotated[int | None, flag("Estimate a value from so many draws.", metavar="N")] = None
    time_limit: Annotated[
        float | None, flag("Then give the best payoffs so far.", metavar="SECONDS")
    ] = None
    solver: options.Solver = None
    seed: options.Seed = 0


@dataclass(frozen=True)
class StabilityFlags(FlagGroup):
    heading = "Examining the payoffs"

    ranges: Annotated[bool, flag("Each player's range over the least core.", "--ranges")] = False
    deficits: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="List the coalitions of largest excess.")
    ] = None
    check: Annotated[
        Path | None, flag("Test your own payoffs (columns player, payoff).", metavar="FILE")
    ] = None


def game(
    file: options.TableFile,
    *,
    definition: GameFlags,
    concept: ConceptFlags,
    stability: StabilityFlags,
    outputs: options.Output,
    format: options.Reading,
) -> None:
    """Share out the profit or cost of a cooperative game.

    \b
    The file's columns say what it holds:
      coalition, value          members joined by +; or coalition, cost
      name, weight              weighted voting, with --quota
      name, claim               bankruptcy, with --estate
      name, cost                an airport game
      source, target            the edges of a graph, with an optional weight
      source, target, cost      a spanning tree, with --root
      source, target, capacity  a flow, with --source, --sink and any owner
      seller, buyer, gain       an assignment game
      facility, customer, cost  with no customer, the cost of opening
      name, price, resources    production; rows with no price are players
    Or it is an MPS or LP file, with --members.

    Example: multiagentic game examples/towns.csv --method nucleolus
    """
    from multiagentic.credit import analysis, files, properties

    outputs.require_writable(file, stability.check)
    _require_compatible(concept, stability, definition.sampled)
    if outputs.plot and concept.method in _PROPERTIES:
        raise ma.InputError(f"--plot does not apply to {concept.method}")
    cooperative_game = ma.read_game(file, **definition.keywords(), **format.keywords())
    if concept.method in _PROPERTIES:
        test = properties.check_property(cooperative_game, concept.method, rng=concept.seed)
        output.report(test, outputs)
        return
    proposed = None
    if stability.check:
        proposed = files.read_payoffs(stability.check, **format.side_keywords())
    with output.notes_only():
        solution = _solve(cooperative_game, concept, definition.sampled)
    result = analysis.analyse(
        cooperative_game,
        solution,
        ranges=stability.ranges,
        proposed=proposed,
        deficit_count=stability.deficits,
        solver=concept.solver,
    )
    output.save(result, outputs.out, outputs.plot)
    if outputs.json:
        output.print_json(result.to_dict())
    else:
        _print(result, concept.method)


def _require_compatible(concept: ConceptFlags, stability: StabilityFlags, sampled: bool) -> None:
    from multiagentic.solvers import arrays, registry

    arrays.choice(concept.method, "--method", _METHODS)
    registry.require("lp", concept.solver)
    for name, given, methods in (
        ("exact", concept.exact, () if sampled else ("nucleolus", "prenucleolus")),
        ("nonnegative-subsidy", concept.nonnegative_subsidy, ("least-core",)),
        ("ranges", stability.ranges, ("least-core",)),
        ("check", stability.check, _ALLOCATIONS),
        ("deficits", stability.deficits, (*_ALLOCATIONS, "core")),
        ("union", concept.union, ("owen",)),
        ("samples", concept.samples is not None, _VALUES),
        ("time-limit", concept.time_limit is not None, () if sampled else (*_SEARCHES, "core")),
    ):
        if given and concept.method not in methods:
            asked = f"a sampled {concept.method}" if sampled else concept.method
            raise ma.InputError(f"--{name} does not apply to {asked}")
    if concept.method == "owen" and not concept.union:
        raise ma.InputError("the Owen value needs a --union, such as --union Ashby+Brook")


def _solve(
    cooperative_game: "ma.Game", concept: ConceptFlags, sampled: bool
) -> "Allocation | CoreCheck":
    from multiagentic.credit.analysis import allocate

    if concept.method == "core":
        return ma.check_core(cooperative_game, solver=concept.solver, time_limit=concept.time_limit)
    return allocate(
        cooperative_game,
        concept.method,
        solver=concept.solver,
        sampled=sampled,
        exact=concept.exact,
        nonnegative_subsidy=concept.nonnegative_subsidy,
        time_limit=concept.time_limit,
        samples=concept.samples,
        unions=[[name.strip() for name in one.split("+")] for one in concept.union or ()],
        rng=concept.seed,
    )


def _print(result: "GameAnalysis", method: str) -> None:
    from multiagentic.credit import CoreCheck

    solution, allocation = result.solution, result.allocation
    if isinstance(solution, CoreCheck) and solution.empty:
        output.show(solution.collection, title="A balanced collection", hint="--json has them all")
    elif allocation.game.kind == "cost":
        output.show(result.overview(), title=f"{allocation.title} (charges)")
    else:
        output.show(result.overview(), title=allocation.title)
    if result.deficits is not None:
        whose = "these" if result.proposed is None else "your"
        title = f"Largest deficits under {whose} payoffs"
        output.show(result.deficits, title=title, hint="see --json")
    output.say(result.describe(), *result.notes, str(solution.certificate()))
    if result.verdict is not None:
        outcome = "pass" if result.verdict else "fail"
        output.say(f"Your payoffs {outcome} as the {method}: {result.verdict.detail}.")


def _number(text: str | None, name: str) -> Fraction | None:
    try:
        return None if text is None else Fraction(text if "/" in text else repr(float(text)))
    except (ValueError, ZeroDivisionError):
        raise ma.InputError(
            f"--{name} must be a number such as 12.5 or 2/3, not {text!r}"
        ) from None
