"""Everything that one valuation of a file gives: tables, sentences, JSON and a plot."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Unpack

import pandas as pd

from multiagentic import plots
from multiagentic.own_code import load
from multiagentic.plots import AxesLike
from multiagentic.solvers import InputError
from multiagentic.solvers.results import Json, Result
from multiagentic.valuation.api import ValuationOptions, value_data, value_features
from multiagentic.valuation.curves import Curves
from multiagentic.valuation.files import ValuationInput
from multiagentic.valuation.methods import TITLES
from multiagentic.valuation.result import Valuation, draw_payoffs

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class ValuationReport(Result):
    """Rank, suspects and curves follow the first of ``results``."""

    inputs: ValuationInput
    results: list[Valuation]
    suspects: pd.DataFrame | None
    curves: Curves | None
    max_excesses: dict[str, float] | None

    @property
    def notes(self) -> list[str]:
        notes = list(self.inputs.notes)
        for result in self.results:
            notes += result.notes
        if self.curves is not None:
            notes += self.curves.notes
        return list(dict.fromkeys(notes))

    @property
    def table(self) -> pd.DataFrame:
        """What is saved: the overview, with the label that is suggested for each suspect."""
        table = self.overview()
        if self.suspects is not None:
            table["suggested_label"] = table["player"].map(self.suspects["predicted"].astype(str))
        return table

    def overview(self) -> pd.DataFrame:
        first, *others = self.results
        table = first.table.set_index("player")
        if first.stderr is not None and not first.stderr.any():
            table = table.drop(columns="stderr")
        table = table.assign(**{result.method: result.payoffs for result in others})
        if self.inputs.by_single_rows:
            table["file_row"] = self.inputs.data.file_rows
        return table.reset_index()

    def removal_table(self) -> pd.DataFrame:
        assert self.curves is not None
        points = self.curves.table.query("action == 'remove'")
        wide = points.pivot(index="share", columns="order", values="score")
        wide = wide[["best", "worst", "random"]].add_suffix(" first")
        return wide.round(4).iloc[::2].reset_index()

    def describe(self) -> str:
        lines = [self._describe_task()]
        for result in self.results:
            lines.append(f"{TITLES[result.method]}{_describe_cost(result)}. {result._description}")
            if result._allocation is not None:
                lines.append(str(result.certificate()))
        if self.max_excesses:
            listed = ", ".join(f"{name} {excess:.4g}" for name, excess in self.max_excesses.items())
            lines.append(f"The most that a coalition was found to gain by leaving: {listed}.")
        return "\n".join(lines)

    def plot(self, *, ax: "AxesLike | None" = None) -> "Figure":
        size = 5.6, plots.height(len(self.results[0].payoffs))
        figure, (left, *rest) = plots.figure(3 if self.curves else 1, size=size, ax=ax)
        draw_payoffs(left, self.results)
        if self.curves:
            self.curves.draw(rest)
        return figure

    def _describe_task(self) -> str:
        first = self.results[0]
        task = self.inputs.task.capitalize()
        split = self.inputs.split
        if split["test_file"]:
            origin = f"from {split['test_file']}"
        else:
            origin = f"split at random with seed {split['seed']}"
            if split["stratified"]:
                origin += ", class by class"
        return (
            f"{task} by {self.inputs.model}, on {split['train']:,} training and "
            f"{split['test']:,} test rows ({origin}). All the players together score "
            f"{first.score:.6g} ({first._cache.utility.score_name}), and nobody "
            f"{first.empty_score:.6g}."
        )

    def _details(self) -> Json:
        first, *others = self.results
        details = first._details()
        details |= {
            "model": self.inputs.model,
            "split": self.inputs.split,
            "task": self.inputs.task,
        }
        if others:
            details["others"] = others
        if self.suspects is not None:
            details["suspects"] = self.suspects.rename(str).reset_index()
        if self.curves is not None:
            details["curves"] = self.curves
        if self.max_excesses is not None:
            details["largest_deficits"] = self.max_excesses
        return details


def value_input(
    inputs: ValuationInput,
    methods: Sequence[str],
    *,
    scoring: str | None,
    empty: str | None,
    suspects: bool,
    curves: bool,
    deficits: bool,
    **options: Unpack[ValuationOptions],
) -> ValuationReport:
    """Value a file's rows or features by each method, and run the analyses that are asked for."""
    if suspects and not (inputs.by_single_rows and inputs.data.classifies):
        raise InputError("--suspects needs classes, and --players rows without --group")
    (X, y), (X_test, y_test), *holdout = inputs.parts
    scorer = load(scoring) if scoring and ":" in scoring else scoring
    options["method"] = methods[0]
    valuer = value_data if inputs.by_rows else value_features
    first = valuer(
        inputs.estimator,
        X,
        y,
        X_test,
        y_test,
        groups=inputs.groups,
        scoring=scorer,
        empty=empty,
        **options,
    )
    results = [first, *(first.revalue(method) for method in methods[1:])]
    X_holdout, y_holdout = holdout[0] if holdout else (None, None)
    return ValuationReport(
        inputs,
        results,
        _decoded_suspects(first, inputs) if suspects else None,
        first.curves(X_test=X_holdout, y_test=y_holdout) if curves else None,
        {result.method: result.largest_deficit() for result in results} if deficits else None,
    )


def _decoded_suspects(result: Valuation, inputs: ValuationInput) -> pd.DataFrame:
    """With the file's own labels in place of their codes."""
    table = result.suspects()
    if inputs.labels is None:
        return table
    return table.assign(
        label=inputs.labels[table["label"]], predicted=inputs.labels[table["predicted"]]
    )


def _describe_cost(result: Valuation) -> str:
    if result.calls <= 1:
        return ""
    cost = f"{result.calls:,} coalitions"
    if result.exact:
        cost = f"all {cost}"
    if result.reused > 1:
        cost += f", {result.reused:,} from the store"
    return f" ({cost})"
