"""``multiagentic effect``."""

import dataclasses
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import multiagentic as ma
from multiagentic.cli import options, output
from multiagentic.cli.fit_flags import FitFlags, StudyInput
from multiagentic.cli.groups import FlagGroup
from multiagentic.cli.options import Names, flag
from multiagentic.cli.orient import InterventionFlags

_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


@dataclass(frozen=True)
class QuestionFlags(FlagGroup):
    heading = "The question"

    values: Annotated[
        Names, flag("Of the cause, if not its two values, or 0 and 1.", metavar="FROM,TO")
    ] = None
    where: Annotated[
        Names, flag("A subgroup, such as sex=f, site=a,b or 'age>=50'.", metavar="CONDITION")
    ] = None
    level: Annotated[
        str | None, flag("Of the outcome, for the effect on its probability.", metavar="LABEL")
    ] = None

    def subgroup(self, given: StudyInput) -> dict[Any, Any] | None:
        from multiagentic.incentives.files import spelling

        names = [*given.dag, given.groups] if given.groups else list(given.dag)
        limits: dict[str, list[tuple[str, float]]] = {}
        found: dict[Any, Any] = {}
        for condition in self.where or ():
            parts = re.fullmatch(r"(.+?)\s*([<>]=?|==?)(.+)", condition.strip())
            if not parts:
                raise ma.InputError(
                    f"--where needs a form like sex=f or age>=50, not {condition!r}"
                )
            name, sign, value = spelling(parts[1], names, "--where"), parts[2], parts[3]
            if name in found or (name in limits and sign not in _COMPARISONS):
                raise ma.InputError(f"--where has {name!r} twice; list its values as {name}=a,b")
            if sign not in _COMPARISONS:
                found[name] = options.listed([value])
            elif given.rows[name].dtype.kind == "f":
                number = options.amounts([f"{name}={value}"], "--where")[name]
                limits.setdefault(name, []).append((sign, number))
            else:
                raise ma.InputError(f"{name!r} has labels, so --where can only use = with it")
        return found | {name: _within(own) for name, own in limits.items()} or None


def effect(
    file: options.TableFile,
    graph: Annotated[Path, flag("Causes and effects, or the --out of orient.", metavar="FILE")],
    cause: Annotated[str, flag("The node that is set.", metavar="COLUMN")],
    outcome: Annotated[str, flag("The node that responds.", metavar="COLUMN")],
    *,
    question: QuestionFlags,
    interventions: InterventionFlags,
    fitting: FitFlags,
    outputs: options.Output,
    format: options.Reading,
) -> None:
    """Estimate the average effect of one column on another.

    It fits a Bayesian causal model to the rows and the graph, with each column's family chosen from
    its values, and then sets the cause in every row.

    \b
    Example: multiagentic effect examples/clinic.csv --cause coaching
             --graph examples/clinic-graph.csv --outcome readmitted
    """
    from multiagentic.incentives.files import spelling

    outputs.require_writable(file, graph)
    given = fitting.read(file, graph, interventions, format)
    cause = spelling(cause, given.dag, "--cause")
    outcome = spelling(outcome, given.dag, "--outcome")
    where = question.subgroup(given)
    with output.notes_only():
        fit = fitting.fit(given, outcome, usual_family="auto")
        values = options.listed(question.values) or None
        found = fit.effect(cause, outcome, values=values, where=where, level=question.level)
    discrete = [f"{node} is {kind}" for node, kind in fit.families.items() if kind != "normal"]
    notes = [*given.notes, *found.notes]
    if discrete:
        notes.append(f"In the fit, {', '.join(discrete)}; see --family.")
    output.report(dataclasses.replace(found, notes=tuple(notes)), outputs)


def _within(limits: list[tuple[str, float]]) -> Callable[[Any], Any]:
    def test(column: Any) -> Any:
        is_within = column.notna()
        for sign, number in limits:
            is_within &= _COMPARISONS[sign](column, number)
        return is_within

    return test
