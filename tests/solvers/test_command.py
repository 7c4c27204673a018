"""``multiagentic solve``, on each kind of outcome."""

from pathlib import Path

import pandas as pd
import pytest
from support import EXAMPLES

BAKERY = EXAMPLES / "bakery.lp"


def test_the_tables_hold_prices_and_ranges(cli):
    done = cli("solve", BAKERY, "--out=x.csv", "--out-rows=rows.csv", "--sensitivity", "--json")
    variables, rows = pd.read_csv("x.csv", index_col=0), pd.read_csv("rows.csv", index_col=0)
    assert variables.loc["rolls", ["reduced_cost", "cost_high"]].tolist() == pytest.approx([-2, 22])
    assert rows.loc["labour", ["slack", "dual", "rhs_low"]].tolist() == pytest.approx([24, 0, 46])
    assert done.json["sensitivity"]["rows"][2]["rhs_high"] is None
    assert cli("solve", BAKERY, "--start=x.csv", "--json").json["objective"] == pytest.approx(1240)


def test_a_conflict_and_a_ray_are_printed(cli):
    done = cli("solve", EXAMPLES / "bakery_order.lp", "--out-rows=conflict.csv")
    assert "Check of infeasibility passed" in done.out
    assert set(pd.read_csv("conflict.csv")["name"]) == {"oven", "wedding", "shop", "rolls"}
    Path("open.lp").write_text("Maximize\n x\nSubject To\n c: x - 2 y <= 1\nEnd\n")
    assert "A checked ray" in cli("solve", "open.lp").out
    assert cli("solve", "open.lp", "--json").json["ray"]["x"] == 1


def test_a_certificate_is_checked_against_the_file(cli):
    assert cli("solve", BAKERY, "--certificate=p.json", "--json").json["exact_objective"] == "1240"
    assert cli("solve", BAKERY, "--verify=p.json").status == 0
    Path("other.lp").write_text(BAKERY.read_text().replace("<= 60", "<= 61"))
    done = cli("solve", "other.lp", "--verify=p.json", "--json")
    assert (done.status, done.json["ok"]) == (1, False)


def test_compare(cli):
    found = cli("solve", BAKERY, "--compare", "--json").json
    assert found["agree"]
    assert {row["check"] for row in found["solvers"]} == {"optimality"}


def test_engine_flags_leave_the_json_alone(cli):
    flags = [
        "--gap=0.01",
        "--threads=1",
        "--option=presolve=off",
        "--option=random_seed=3",
        "--log",
    ]
    done = cli("solve", BAKERY, *flags, "--json")
    assert (done.json["status"], "HiGHS" in done.err) == ("optimal", True)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--option=presolve"], "NAME=VALUE"),
        (["--option=colour=red"], "no option 'colour'"),
        (["--gap=5"], "gap must"),
        (["--compare", "--solver=highs"], "--solver does not apply"),
        (["--verify=absent.json"], "cannot be read"),
        (["--verify", BAKERY], "cannot be read"),
        (["--out=a.csv", "--out-rows=a.csv"], "another name"),
    ],
)
def test_bad_flags(cli, flags, message):
    done = cli("solve", BAKERY, *flags)
    assert (done.status, message in done.err) == (2, True)
