import contextlib
import importlib
import json
import signal
import sqlite3
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
import scipy
import sklearn
from sklearn.linear_model import Ridge
from support import COMMAND, EXAMPLES, launch, regression

import multiagentic as ma
from multiagentic.valuation.fingerprint import fingerprint
from multiagentic.valuation.store_keys import _settings_key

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


@pytest.mark.slow
def test_a_second_run_and_a_larger_budget_reuse_the_first():
    first, again, larger = run(), run(), run(budget=90)
    assert (first.reused, again.reused, larger.reused) == (0, first.calls, first.calls)
    assert again.payoffs.equals(first.payoffs)
    assert larger.payoffs.equals(run(budget=90, store=None, rng=0).payoffs)


@pytest.mark.slow
@pytest.mark.parametrize(
    "change",
    [
        *({"data": [part + 1e-9 * (i == k) for i, part in enumerate(DATA)]} for k in range(4)),
        {"model": Ridge(2)},
        {"scoring": "neg_mean_squared_error"},
        {"groups": np.arange(15) // 2},
        {"rng": 1},
        {"key": "second try"},
        {"sample_weight": np.r_[1 + 1e-12, np.ones(14)]},
        {"call": ma.value_features},
    ],
)
def test_another_game_reuses_nothing(change):
    run()
    assert run(**change).reused == 0


OWN_MODEL = """
import numpy as np
import config

class Shrunk:
    def fit(self, X, y):
        self.mean = np.sum(y) / (len(y) + config.K * (len(y) < 15))
        return self

    def predict(self, X):
        return np.full(len(X), self.mean)
"""


@pytest.fixture
def own_model(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(tmp_path)
    Path("config.py").write_text("K = 1")
    Path("shrunk.py").write_text(OWN_MODEL)
    return importlib.import_module("shrunk").Shrunk(), importlib.import_module("config")


def test_a_setting_changed_at_run_time_is_seen_though_the_full_score_is_the_same(own_model):
    model, config = own_model
    first = run(model)
    config.K = 3
    changed = run(model)
    assert (changed.score, changed.reused) == (first.score, 0)
    assert changed.payoffs.equals(run(model, store=None, rng=0).payoffs)
    assert not changed.payoffs.equals(first.payoffs)
    config.K = 1
    with pytest.warns(ma.ResultWarning, match="key="):
        assert run(model).reused == first.calls


@pytest.mark.slow
@pytest.mark.parametrize("version", ["", "1.0"])
def test_own_code_is_named_in_a_warning_unless_it_has_a_key(own_model, version, monkeypatch):
    model, _ = own_model
    monkeypatch.setattr("shrunk.__version__", version, raising=False)
    assert run(model).notes == ()
    with pytest.warns(ma.ResultWarning, match="your Shrunk only by name"):
        assert len(run(model).notes) == 1
    first, again, other = (run(model, key=key) for key in ("a", "a", "b"))
    assert (first.reused, again.reused, other.reused, again.notes) == (0, first.calls, 0, ())
    assert run().notes == run().notes == ()


def test_a_fingerprint_opens_no_file_wherever_a_package_lies(own_model, monkeypatch):
    with monkeypatch.context() as patch:
        for opener in ("builtins.open", "io.open", "os.scandir"):
            patch.setattr(opener, pytest.fail)
        assert fingerprint(own_model[0]) != fingerprint(Ridge())


def restore(name):
    with contextlib.closing(sqlite3.connect("store.sqlite")) as database:
        database.executescript((Path(__file__).parent / name).read_text())


def test_the_first_release_s_scores_of_a_model_are_used():
    restore("store-1-model.sql")
    versions = sklearn.__version__, np.__version__, scipy.__version__
    if str(versions) not in (Path(__file__).parent / "store-1-model.sql").read_text():
        pytest.skip("the file was written under other versions of the libraries")
    found = run()
    assert found.reused == found.calls
    assert found.payoffs.tolist() == pytest.approx(run(store=None, rng=0).payoffs.tolist())


@pytest.mark.parametrize("shift", [0, 0.01])
def test_scores_under_the_first_release_s_key_are_checked_and_kept(shift):
    first = run()
    with contextlib.closing(sqlite3.connect("store.sqlite")) as database, database:
        database.execute("UPDATE games SET key = ?", (_settings_key(first._cache.utility),))
        database.execute("UPDATE utilities SET value = value + ?", (shift,))
        before = set(database.execute("SELECT * FROM utilities"))
    again = run()
    assert again.reused == (0 if shift else first.calls)
    assert again.payoffs.equals(first.payoffs)
    with contextlib.closing(sqlite3.connect("store.sqlite")) as database:
        assert before <= set(database.execute("SELECT * FROM utilities"))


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
    restore("store-1.sql")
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


@pytest.mark.slow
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


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Scores came from the store")
def test_a_scorer_that_reads_a_changed_file_reuses_nothing():
    def score(model, X, y):
        return float(Path("price.txt").read_text()) * np.abs(model.predict(X)).mean()

    for price, is_reused in (("1", False), ("1", True), ("2", False)):
        Path("price.txt").write_text(price)
        assert bool(run(scoring=score).reused) == is_reused
