import contextlib
import json
import signal
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from support import COMMAND, EXAMPLES, launch, regression

import multiagentic as ma
from multiagentic.valuation.fingerprint import fingerprint

DATA = regression(15, 3)
SLOW_MODEL = """
import os, time
from sklearn.tree import ExtraTreeClassifier

class Slow(ExtraTreeClassifier):
    def fit(self, X, y):
        time.sleep(float(os.environ.get("PAUSE", 0)))
        return super().fit(X, y)
"""


def run(model=None, data=DATA, call=ma.value_data, **options):
    options = {"method": "group-testing", "budget": 40, "store": "store.sqlite"} | options
    return call(model or Ridge(), *data, **options)


def saved():
    with (
        contextlib.suppress(sqlite3.Error),
        contextlib.closing(sqlite3.connect("store.sqlite")) as database,
    ):
        return database.execute("SELECT count(*) FROM utilities").fetchone()[0]
    return 0


def test_a_second_run_and_a_larger_budget_reuse_the_first():
    first, again, larger = run(), run(), run(budget=90)
    assert (first.reused, again.reused, larger.reused) == (0, first.calls, first.calls)
    assert again.payoffs.equals(first.payoffs)
    assert larger.payoffs.equals(run(budget=90, store=None, rng=0).payoffs)


@pytest.mark.parametrize(
    "change",
    [
        *({"data": [part + 1e-9 * (i == k) for i, part in enumerate(DATA)]} for k in range(4)),
        {"model": Ridge(2)},
        {"scoring": "neg_mean_squared_error"},
        {"groups": np.arange(15) // 2},
        {"rng": 1},
        {"call": ma.value_features},
    ],
)
def test_another_game_reuses_nothing(change):
    run()
    assert run(**change).reused == 0


@pytest.mark.parametrize(
    "source",
    [
        "def thing(x): return x + {}",
        "limit = {}\ndef thing(x): return [x + limit for _ in 'a']",
        "def helper(): return {}\nthing = lambda: helper()",
        "def outer(k): return lambda: k\nthing = outer({})",
        "class Own:\n  def fit(self): return {}\nthing = Own()",
        "import functools\nthing = functools.partial(max, {})",
    ],
)
def test_a_fingerprint_follows_the_user_s_code(source):
    def digest(number):
        exec(source.format(number), space := {"__name__": "mine"})
        return fingerprint(space["thing"])

    assert digest(1) == digest(1) != digest(2)


def test_a_python_utility_needs_a_key_and_failures_are_tried_again():
    def flaky(team):
        return len(team) / (team != [0])

    with pytest.raises(ma.InputError, match="key="):
        ma.value_players(len, 3, store="store.sqlite")
    with pytest.warns(ma.ResultWarning, match="1 of 7.*ZeroDivision"):
        ma.value_players(flaky, 3, store="store.sqlite", key="size")
    mended = ma.value_players(len, 3, store="store.sqlite", key="size")
    assert (mended.reused, mended.failures) == (6, 0)
    assert ma.value_players(len, 3, store="store.sqlite", key="other").reused == 0


def test_format_1_opens():
    with contextlib.closing(sqlite3.connect("store.sqlite")) as database:
        database.executescript((Path(__file__).parent / "store-1.sql").read_text())
    found = ma.value_players(
        pytest.fail, ["a", "b"], method="shapley", store="store.sqlite", key="k"
    )
    assert dict(found.payoffs) == {"a": 1.5, "b": 2.5}


@pytest.mark.parametrize("statement", [None, "CREATE TABLE accounts (x)"])
def test_another_file_is_left_alone(statement):
    path = Path("store.sqlite")
    path.write_text("" if statement else "a letter, and no database at all")
    if statement:
        with contextlib.closing(sqlite3.connect(path)) as database:
            database.execute(statement)
    before = path.read_bytes()
    with pytest.raises(ma.InputError, match="database"):
        run()
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("PRAGMA user_version = 2", "format 2; upgrade"),
        ("UPDATE utilities SET value = 'x'", "damaged"),
        ("UPDATE utilities SET value = 9e999", "damaged"),
        ("DROP TABLE utilities", "cannot serve"),
    ],
)
def test_a_damaged_or_newer_store_is_refused_and_kept(statement, message):
    ma.value_players(len, 3, store="store.sqlite", key="k")
    with contextlib.closing(sqlite3.connect("store.sqlite")) as database, database:
        database.execute(statement)
    before = Path("store.sqlite").read_bytes()
    with pytest.raises(ma.InputError, match=message):
        ma.value_players(len, 3, store="store.sqlite", key="k")
    assert Path("store.sqlite").read_bytes() == before


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_command_resumes(stop, monkeypatch):
    Path("models.py").write_text(SLOW_MODEL)
    arguments = ["value", EXAMPLES / "orchards.csv", "--target=grade", "--players=rows", "--json"]
    arguments += ["--model=models:Slow", "--method=banzhaf", "--budget=300"]
    expected = json.loads(launch(*arguments, "--no-store").stdout)
    with monkeypatch.context() as patch:
        patch.setenv("PAUSE", "0.2")
        process = subprocess.Popen(
            [COMMAND, *arguments, "--store=store.sqlite"],
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
    while saved() < 5 and process.poll() is None:
        time.sleep(0.05)
    process.send_signal(stop)
    message = process.communicate()[1].strip()
    if stop == signal.SIGINT:
        assert (process.returncode, message) == (1, "Stopped. Run the same command to resume.")
    resumed = json.loads(launch(*arguments, "--store=store.sqlite").stdout)
    assert 5 <= resumed["reused"] < 300
    assert resumed["payoffs"] == expected["payoffs"]


@pytest.mark.parametrize(
    "use", ["import helper\ndef f(): return helper.g()", "def f():\n  from helper import g"]
)
def test_a_fingerprint_follows_imported_files(use, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "helper", raising=False)
    Path("helper.py").write_text("from deeper import g")
    Path("deeper.py").write_text("def g(): return 1")
    exec(use, space := {"__name__": "mine"})
    before = fingerprint(space["f"])
    Path("deeper.py").write_text("def g(): return 2")
    assert fingerprint(space["f"]) != before


def test_a_scorer_that_reads_a_changed_file_reuses_nothing():
    def score(model, X, y):
        return float(Path("price.txt").read_text()) * np.abs(model.predict(X)).mean()

    for price, is_reused in (("1", False), ("1", True), ("2", False)):
        Path("price.txt").write_text(price)
        assert bool(run(scoring=score).reused) == is_reused
