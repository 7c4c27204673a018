"""Everything that one valuation of a file gives: tables, sentences, JSON and a plot."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pandas as pd

from multiagentic import plots
from multiagentic.own_code import load
from multiagentic.plots import AxesLike
from multiagentic.solvers import arrays
from multiagentic.solvers.results import Json, Result
from multiagentic.valuation.api import ValuationOptions, value_data, value_features
from multiagentic.valuation.curves import Curves
from multiagentic.valuation.files import ValuationInput
from multiagentic.valuation.methods import TITLES
from multiagentic.valuation.out_of_fold import small_class_notes
from multiagentic.valuation.result import Valuation, draw_payoffs
from multiagentic.valuation.rows import RowValuation, value_rows

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class RowsReport(Result):
    """The out-of-fold values of every row of a file."""

    inputs: ValuationInput
    result: RowValuation
    suspects: pd.DataFrame | None

    @property
    def notes(self) -> list[str]:
        return [*self.inputs.data.notes, *self.result.notes]

    @property
    def table(self) -> pd.DataFrame:
        """What is saved: the overview, with the label that is suggested for each suspect."""
        return _with_suggestions(self.overview(), self.suspects, self.inputs)

    def overview(self) -> pd.DataFrame:
        table = self.result.table
        return table.assign(file_row=table["player"].map(self.inputs.data.file_rows))

    def describe(self) -> str:
        task = f"{self.inputs.task.capitalize()} by {self.inputs.model}"
        return f"{task}, on all {len(self.result.payoffs):,} rows.\n{self.result.describe()}"

    def plot(self, *, ax: "AxesLike | None" = None) -> "Figure":
        return self.result.plot(ax=ax)

    def _details(self) -> Json:
        details = self.result._details() | {"model": self.inputs.model, "task": self.inputs.task}
        if self.suspects is not None:
            details["suspects"] = self.suspects.rename(str).reset_index()
        return details


@dataclass(frozen=True, eq=False, repr=False)
class ValuationReport(Result):
    """Rank and curves follow the first of ``results``. ``search`` has the whole file's suspects."""

    inputs: ValuationInput
    results: list[Valuation]
    search: RowsReport | None
    curves: Curves | None
    max_excesses: dict[str, float] | None

    @property
    def suspects(self) -> pd.DataFrame | None:
        """With the first method's payoffs, which test rows lack."""
        if self.search is None or self.search.suspects is None:
            return None
        table = self.search.suspects
        return table.assign(payoff=self.results[0].payoffs.reindex(table.index))

    @property
    def notes(self) -> list[str]:
        notes = list(self.inputs.notes)
        for result in self.results:
            notes += result.notes
        if self.search is not None:
            notes += self.search.notes
        if self.curves is not None:
            notes += self.curves.notes
        return list(dict.fromkeys(notes))

    @property
    def table(self) -> pd.DataFrame:
        """What is saved: the overview, with the label that is suggested for each suspect."""
        return _with_suggestions(self.overview(), self.suspects, self.inputs)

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
        if self.results[0].fast_path:
            lines.append(self.results[0].fast_path)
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
    key: str | None,
    suspects: bool,
    curves: bool,
    deficits: bool,
    **options: Unpack[ValuationOptions],
) -> ValuationReport:
    """Value a file's rows or features by each method, or by the default if none is named."""
    (X, y), (X_test, y_test), *holdout = inputs.parts
    scorer = load(scoring) if scoring and ":" in scoring else scoring
    if methods:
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
        sample_weight=None if inputs.weights is None else inputs.weights.iloc[inputs.train_rows],
        key=key,
        **options,
    )
    results = [first, *(first.revalue(method) for method in methods[1:])]
    X_holdout, y_holdout = holdout[0] if holdout else (None, None)
    search = None
    if suspects:
        search = value_whole_file(
            inputs,
            suspects=True,
            time_limit=options.get("time_limit"),
            rng=options.get("rng"),
            jobs=options.get("jobs"),
            cluster=options.get("cluster"),
        )
    return ValuationReport(
        inputs,
        results,
        search,
        first.curves(X_test=X_holdout, y_test=y_holdout) if curves else None,
        {result.method: result.largest_deficit() for result in results} if deficits else None,
    )


def value_whole_file(
    inputs: ValuationInput,
    *notes: str,
    suspects: bool,
    time_limit: float | None,
    rng: arrays.Seed,
    jobs: int | None,
    cluster: Any,
) -> RowsReport:
    """Out-of-fold values, and any suspects, under the rows' names and the file's own labels."""
    X, y, labels = inputs.whole_file()
    found = value_rows(
        inputs.estimator,
        X,
        y,
        sample_weight=inputs.weights,
        time_limit=time_limit,
        rng=rng,
        jobs=jobs,
        cluster=cluster,
    )
    if labels is not None:  # the model saw codes, but the note should name the file's own class
        classes, codes = np.unique(y, return_inverse=True)
        notes += tuple(small_class_notes(np.asarray(labels)[classes], codes))
        coded = small_class_notes(classes, codes)
        found = replace(found, notes=tuple(note for note in found.notes if note not in coded))
    names = inputs.data.features.index.rename("player")
    found = replace(
        found,
        payoffs=found.payoffs.set_axis(names),
        stderr=None if found.stderr is None else found.stderr.set_axis(names),
        notes=notes + found.notes,
    )
    table = found.suspects() if suspects else None
    if table is not None and labels is not None:
        table = table.assign(label=labels[table["label"]], predicted=labels[table["predicted"]])
    return RowsReport(inputs, found, table)


def _with_suggestions(
    table: pd.DataFrame, suspects: pd.DataFrame | None, inputs: ValuationInput
) -> pd.DataFrame:
    """Suspects that were not players, being test rows, come last with no payoff."""
    if suspects is None:
        return table
    others = suspects.index.difference(pd.Index(table["player"]), sort=False)
    if len(others):
        extra = inputs.data.file_rows[others].rename_axis("player").reset_index(name="file_row")
        table = pd.concat([table.astype({"rank": "Int64"}), extra], ignore_index=True)
    suggested = (
        suspects["predicted"].astype(str) if inputs.data.classifies else suspects["predicted"]
    )
    return table.assign(suggested_label=table["player"].map(suggested))


def _describe_cost(result: Valuation) -> str:
    if result.calls <= 1:
        return ""
    cost = f"{result.calls:,} coalitions"
    if result.exact:
        cost = f"all {cost}"
    if result.reused > 1:
        cost += f", {result.reused:,} from the store"
    return f" ({cost})"
