import dataclasses
import inspect
import subprocess
import sys

import pandas as pd
import pytest

from multiagentic.solvers.frames import accepts_polars

pl = pytest.importorskip("polars")
COLUMNS = {"age": [30, 41], "town": ["Ashby", "Brook"]}


def given(first: int, *, second: str = "") -> tuple:
    """Its arguments."""
    return first, second


def test_frames_and_series_arrive_as_pandas_with_their_names():
    frame = pl.DataFrame(COLUMNS)
    first, (lazy, series) = accepts_polars(given)(frame, second=(frame.lazy(), frame["age"]))
    pd.testing.assert_frame_equal(first, pd.DataFrame(COLUMNS))
    pd.testing.assert_frame_equal(lazy, pd.DataFrame(COLUMNS))
    pd.testing.assert_series_equal(series, pd.Series([30, 41], name="age"))
    assert isinstance(accepts_polars(given)({"a": frame})[0]["a"], pd.DataFrame)


@pytest.mark.parametrize("other", [[1, 2], {"a": 1}, pd.DataFrame(COLUMNS), iter([1])])
def test_anything_else_arrives_untouched(other):
    assert accepts_polars(given)(other)[0] is other


def test_the_signature_and_docstring_stay():
    assert inspect.signature(accepts_polars(given)) == inspect.signature(given)
    assert accepts_polars(given).__doc__ == given.__doc__


def test_a_class_stays_a_class():
    @accepts_polars
    @dataclasses.dataclass(frozen=True)
    class Rows:
        frame: pd.DataFrame

    assert isinstance(Rows(pl.DataFrame(COLUMNS)).frame, pd.DataFrame)
    assert list(inspect.signature(Rows).parameters) == ["frame"]


@pytest.mark.slow
def test_a_call_imports_neither_library():
    script = (
        "import sys; from multiagentic.solvers.frames import accepts_polars\n"
        "accepts_polars(len)([1]); print({'polars', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
