"""The base of every result, and the axes that every plot takes."""

import inspect
import json
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from release_support import PACKAGES, members

import multiagentic as ma
from multiagentic import plots
from multiagentic.posteriors import Posterior
from multiagentic.solvers.results import Result


@dataclass(frozen=True, repr=False)
class Shares(Result):
    shares: pd.Series
    notes: tuple[str, ...] = ()

    def describe(self):
        return f"{self.shares.idxmax()} gets most."

    def overview(self):
        return self.shares.reset_index(name="share")

    def _details(self):
        return {"shares": self.shares, "rows": self.overview(), "sizes": np.array([1, np.inf])}


SHARES = Shares(pd.Series({"<b>": 2.0, "columns": np.nan}), ("<i> is in doubt.",))


def test_plain_data_is_strict_json():
    assert json.loads(json.dumps(SHARES.to_dict(), allow_nan=False)) == {
        "shares": {"<b>": 2.0, "columns": None},
        "rows": [{"index": "<b>", "share": 2.0}, {"index": "columns", "share": None}],
        "sizes": [1.0, None],
        "notes": ["<i> is in doubt."],
    }


def test_text_has_the_table_the_meaning_and_the_notes():
    assert repr(SHARES).splitlines()[-2:] == ["<b> gets most.", "<i> is in doubt."]
    assert "share" in repr(SHARES).splitlines()[0]


def test_a_name_stays_text_in_a_notebook():
    page = SHARES._repr_html_()
    assert page.count("&lt;b&gt;") == 2
    assert "<i>" not in page


def test_a_warning_points_at_the_users_line():
    with pytest.warns(ma.ResultWarning, match="in doubt") as caught:
        SHARES.warn()
    assert caught[0].filename == __file__


def test_panels_share_out_the_users_axes():
    drawing, (left, right) = pyplot.subplots(1, 2)
    found, panels = plots.figure(2, ax=right)
    assert (found, panels[0], len(drawing.axes)) == (drawing, right, 3)
    assert left.get_position().x1 < right.get_position().x1 < panels[1].get_position().x0
    with pytest.raises(ma.InputError, match="3 panel"):
        plots.figure(3, ax=[left, right])
    pyplot.close(drawing)


CLASSES = {
    name: getattr(package, name)
    for package in PACKAGES
    for name in package.__all__
    if inspect.isclass(getattr(package, name))
}


@pytest.mark.parametrize("name", CLASSES)
def test_every_public_class_shares_the_bases(name):
    cls = CLASSES[name]
    assert issubclass(cls, Result) == hasattr(cls, "to_dict")
    assert issubclass(cls, Posterior) == ({"data", "model"} <= set(members(cls)))
    assert not hasattr(cls, "plot") or "ax" in inspect.signature(cls.plot).parameters
