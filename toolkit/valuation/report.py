"""Everything that one valuation of a file gives: tables, sentences, JSON and a picture."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from multiagentic import plots
from multiagentic.tables.writing import write_table
from multiagentic.valuation.curves import Curves
from multiagentic.valuation.jobs import Job
from multiagentic.valuation.methods import TITLES
from multiagentic.valuation.result import Valuation, draw_payoffs


@dataclass(frozen=True, eq=False)
class Report:
    """Rank, suspects and curves follow the first of ``results``."""

    job: Job
    results: list[Valuation]
    suspects: pd.DataFrame | None
    curves: Curves | None
    deficits: dict[str, float] | None

    @staticmethod
    def of(
        job: Job, results: list[Valuation], *, suspects: bool, curves: bool, deficits: bool
    ) -> "Report":
        doubted = results[0].suspects() if suspects else None
        if doubted is not None and job.labels is not None:
            doubted = doubted.assign(**{c: job.labels[doubted[c]] for c in ("label", "predicted")})
        X_test, y_test = job.parts[2] if len(job.parts) > 2 else (None, None)
        traced = results[0].curves(X_test=X_test, y_test=y_test) if curves else None
        worst = {one.method: one.largest_deficit() for one in results} if deficits else None
        return Report(job, results, doubted, traced, worst)

    @property
    def table(self) -> pd.DataFrame:
        first, *others = self.results
        table = first.table.set_index("player")
        if first.stderr is not None and not first.stderr.any():
            table = table.drop(columns="stderr")
        table = table.assign(**{one.method: one.payoffs for one in others})
        if self.job.by_single_rows:
            table["file_row"] = self.job.data.file_rows
        return table.reset_index()

    def removal_table(self) -> pd.DataFrame:
        assert self.curves is not None
        points = self.curves.table.query("action == 'remove'")
        wide = points.pivot(index="share", columns="order", values="score")
        return (
            wide[["best", "worst", "random"]].add_suffix(" first").round(4).iloc[::2].reset_index()
        )

    def sentences(self) -> list[str]:
        first, job, split = self.results[0], self.job, self.job.split
        how = (
            f"split at random with seed {split['seed']}" + ", class by class" * split["stratified"]
        )
        lines = [
            f"{'Classification' if job.data.classifies else 'Regression'} by {job.model}, on "
            f"{split['train']:,} training and {split['test']:,} test rows "
            f"({'from ' + split['test_file'] if split['test_file'] else how}). All the players "
            f"together score {first.score:.6g} ({first._ledger.utility.score_name}), and nobody "
            f"{first.empty_score:.6g}."
        ]
        for one in self.results:
            fits = f"{'all ' * one.exact}{one.calls:,} coalitions"
            reused = f", {one.reused:,} from the store" * (one.reused > 1)
            effort = f" ({fits}{reused})" * (one.calls > 1)
            lines.append(f"{TITLES[one.method]}{effort}. {one._meaning}")
            if one._allocation is not None:
                lines.append(str(one.certificate()))
        if self.deficits:
            listed = ", ".join(f"{method} {worst:.4g}" for method, worst in self.deficits.items())
            lines.append(f"The most that a coalition was found to gain by leaving: {listed}.")
        return lines + self._notes()

    def to_dict(self) -> dict[str, Any]:
        first, *others = self.results
        found = first.to_dict() | {"model": self.job.model, "split": self.job.split}
        found["task"] = "classification" if self.job.data.classifies else "regression"
        found["notes"] = self._notes()
        if others:
            found["others"] = [one.to_dict() for one in others]
        if self.suspects is not None:
            found["suspects"] = self.suspects.rename(str).reset_index().to_dict("records")
        if self.curves is not None:
            found["curves"] = self.curves.to_dict()
        if self.deficits is not None:
            found["largest_deficits"] = self.deficits
        return found

    def save(self, out: Path | None, plot: Path | None) -> None:
        if out:
            table = self.table
            if self.suspects is not None:
                table["suggested_label"] = table["player"].map(
                    self.suspects["predicted"].astype(str)
                )
            write_table(table, out)
        if plot:
            size = 5.6, plots.height(len(self.results[0].payoffs))
            drawing, (left, *rest) = plots.figure(3 if self.curves else 1, size=size)
            draw_payoffs(left, self.results)
            if self.curves:
                self.curves.draw(rest)
            plots.save(drawing, plot)

    def _notes(self) -> list[str]:
        notes = [*self.job.notes, *(note for one in self.results for note in one.notes)]
        return list(dict.fromkeys([*notes, *(self.curves.notes if self.curves else ())]))
