from pathlib import Path

import pandas as pd
import pytest
from support import EXAMPLES

import multiagentic as ma

pytestmark = pytest.mark.filterwarnings("ignore::multiagentic.ResultWarning")
DATA, GRAPH = EXAMPLES / "clinic.csv", EXAMPLES / "clinic-graph.csv"


@pytest.fixture
def effect(cli):
    def run(*more, data=DATA):
        question = "--cause=Coaching", "--outcome=readmitted", "--draws=100"
        return cli("effect", data, "--graph", GRAPH, *question, *more)

    return run


@pytest.mark.slow
def test_it_answers_as_the_library_does(effect):
    where = "--where=age>=60", "--where=age<80", "--where=insurance=Public,none"
    found = effect(*where, "--json", "--out=e.csv", "--plot=e.png", "--save-fit=f.nc").json
    fit = ma.fit_scm(pd.read_csv(DATA), pd.read_csv(GRAPH), families="auto", draws=100, rng=0)
    subgroup = {"age": lambda age: (age >= 60) & (age < 80), "insurance": ["public", "none"]}
    for one in (fit, ma.incentives.load_fit("f.nc")):
        expected = one.effect("coaching", "readmitted", where=subgroup)
        assert (found["mean"], found["rows"]) == pytest.approx((expected.mean, expected.rows))
    assert pd.read_csv("e.csv")["mean"].iloc[-1] == pytest.approx(found["mean"])
    assert Path("e.png").stat().st_size


@pytest.mark.slow
def test_an_untidy_file_gives_the_same_answer(effect):
    rows = pd.read_csv(DATA).rename(columns={"age": " AGE "})
    rows.loc[5::7, "coaching"] = rows["coaching"][5::7].str.upper() + " "
    rows.to_csv("d.csv", sep=";", decimal=",", na_rep="n/a", index=False)
    assert (
        effect("--json", "--decimal=,", data="d.csv").json["mean"] == effect("--json").json["mean"]
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--where=age", "a form like"),
        ("--where=insurance>2", "can only use ="),
        ("--where=visits=2", "does not affect"),
        ("--values=yes,maybe", "levels of 'coaching' are no, yes"),
        ("--family=age=gamma", "must be one of"),
        ("--hidden=coaching,readmitted", "two normal nodes"),
        ("--hidden=age", "two nodes"),
        ("--groups=age", "not a node"),
        ("--save-fit=f.csv", "must end in .nc"),
    ],
)
def test_bad_input(effect, flag, message):
    done = effect(flag)
    assert (done.status, message in done.err) == (2, True), done.err
