"""A disclosure for a data file: the rows to publish, and each group's access to them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from multiagentic.disclosure.api import disclose
from multiagentic.disclosure.files import DisclosureInput
from multiagentic.disclosure.result import Disclosure
from multiagentic.plots import AxesLike
from multiagentic.solvers.arrays import key
from multiagentic.solvers.results import Json, Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DisclosureReport(Result):
    """``table`` has the safe rows with their decisions, and nothing of the margins."""

    disclosure: Disclosure
    table: pd.DataFrame
    access: pd.DataFrame | None
    notes: tuple[str, ...] = ()

    @property
    def favourable(self) -> str:
        return str(self.disclosure._distancing.people.classes[1])

    def describe(self) -> str:
        return f"People want the decision {self.favourable}. {self.disclosure.describe()}"

    def overview(self) -> pd.DataFrame:
        return self.disclosure.overview()

    def plot(self, *, ax: "AxesLike | None" = None) -> "Figure":
        return self.disclosure.plot(ax=ax)

    def _details(self) -> Json:
        details = self.disclosure._details() | {"favourable": self.favourable}
        if self.access is not None:
            details["access"] = self.access.to_dict("index")
        return details


def disclose_input(
    inputs: DisclosureInput,
    *,
    fixed: Sequence[str],
    bounds: Mapping[str, tuple[float | None, float | None]],
    whole: Sequence[str] | None,
    favourable: str | None,
    **options: Any,
) -> DisclosureReport:
    """Names are as the user typed them. ``options`` go to ``disclose``."""
    fitted, X, data = inputs.model, inputs.X, inputs.data
    columns = {key(column): column for column in X.columns}
    classes = {key(str(label)): label for label in getattr(fitted, "classes_", ())}
    disclosure = disclose(
        fitted,
        X,
        fixed=[columns.get(key(name), name) for name in fixed],
        bounds={columns.get(key(name), name): ends for name, ends in bounds.items()},
        whole=None if whole is None else [columns.get(key(name), name) for name in whole],
        favourable=classes.get(key(favourable), favourable) if favourable else favourable,
        space=inputs.space,
        **options,
    )
    table = data.features[X.columns].convert_dtypes()
    table["model decision"] = fitted.predict(X)
    table = table.loc[disclosure.publish]
    return DisclosureReport(
        disclosure=disclosure,
        table=table.reset_index(names=inputs.id_column) if inputs.id_column else table,
        access=None if data.groups is None else disclosure.access(data.groups),
        notes=(*data.notes, *disclosure.notes),
    )
