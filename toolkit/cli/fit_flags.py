"""The flags with which ``effect`` and ``reward`` fit a causal graph to a table."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

import multiagentic as ma
from multiagentic.cli import options
from multiagentic.cli.groups import FlagGroup
from multiagentic.cli.options import Names, flag
from multiagentic.cli.orient import InterventionFlags


@dataclass(frozen=True)
class StudyInput:
    """``target`` and ``groups`` name columns of ``rows``."""

    rows: Any
    dag: Any
    target: Any
    groups: str | None
    notes: tuple[str, ...]


@dataclass(frozen=True)
class FitFlags(FlagGroup):
    heading = "The fit"

    family: Annotated[
        Names,
        flag(
            "auto, normal, binary, count, ordered or categorical: for all numbers, or by node.",
            metavar="[NODE=]NAME",
        ),
    ] = None
    smooth: Annotated[bool, flag("Let mechanisms curve; slower.", "--smooth")] = False
    interactions: Annotated[bool, flag("Let each two parents interact.", "--interactions")] = False
    groups: Annotated[str | None, flag("Sites, to pool partly.", metavar="COLUMN")] = None
    hidden: Annotated[Names, flag("Two nodes that share a hidden cause.", metavar="A,B")] = None
    draws: Annotated[int, typer.Option(metavar="N", help="For each of four chains.")] = 1000
    seed: options.Seed = 0
    save_fit: Annotated[Path | None, flag("Save the fit as netCDF (.nc).", metavar="FILE")] = None

    def read(
        self, file: Path, graph: Path, interventions: InterventionFlags, format: options.Reading
    ) -> StudyInput:
        from multiagentic.incentives import files

        options.require_output(self.save_fit, (".nc",), (file, graph))
        table, dag = files.read_study(file, graph, format.format())
        targets = _targets(interventions, table, dag)
        groups = table.column(self.groups) if self.groups else None
        rows, notes = files.rows_of(table, dag, targets, groups)
        target = "target" if targets is None else targets.name
        return StudyInput(rows, dag, target, groups, tuple(notes))

    def fit(self, given: StudyInput, outcome: str, *, usual_family: str | None = None) -> Any:
        """``usual_family`` is for the columns of numbers that ``--family`` does not cover."""
        from multiagentic.incentives.files import spelling

        dag = given.dag
        own: dict[Any, str] = {}
        for term in options.listed(self.family):
            node, _, kind = term.rpartition("=")
            if node:
                own[spelling(node.strip(), dag, "--family")] = kind.strip().lower()
            else:
                usual_family = kind.lower()
        numeric = [node for node in dag if given.rows[node].dtype.kind == "f"]
        fit = ma.fit_scm(
            given.rows,
            dag,
            reward=outcome,
            target=given.target,
            families=dict.fromkeys(numeric, usual_family) | own if usual_family else own,
            smooth=self.smooth,
            interactions=self.interactions,
            groups=given.groups,
            hidden=[_pair(text, dag) for text in self.hidden or ()],
            draws=self.draws,
            rng=self.seed,
        )
        if self.save_fit:
            fit.save(self.save_fit)
        return fit


def _pair(text: str, dag: Any) -> tuple[str, str]:
    from multiagentic.incentives.files import spelling

    nodes = [spelling(name, dag, "--hidden") for name in options.listed([text])]
    if len(nodes) != 2:
        raise ma.InputError(f"--hidden takes two nodes, as in a,b, not {text!r}")
    return nodes[0], nodes[1]


def _targets(flags: InterventionFlags, table: Any, dag: Any) -> Any:
    """What each row intervened on, or None if all are observations."""
    has_usual_column = table.has("target") and table.column("target") not in dag
    if not (has_usual_column or flags.target or flags.map or flags.control or flags.skip):
        return None
    column = table.column(flags.column)
    if column in dag:
        raise ma.InputError(f"{column!r} is a node, so it cannot name the rows' interventions")
    return flags.targets_in(table)
