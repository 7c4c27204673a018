"""Every command on files that are empty, constant, duplicated, huge or tiny."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import EXAMPLES

import multiagentic as ma
from multiagentic.tables.table import Format, Table

# A command, with @ before each sample file, and the first file's columns that have a unit.
COMMANDS = {
    "game @towns.csv --method nucleolus": "cost",
    "value @orchards.csv --target sugar --ignore orchard --no-store --jobs 1": "sugar",
    "teams @league.csv": "margin",
    "disclose @loans.csv --target repaid --radius 0.2 --kappa 0.4 --shares 0.5": "income",
    "audit @applications.csv --group sex --of female --decisions approved --budget 5": "income",
    "label @tumours.csv --ask q.csv": "concave points",
    "orient @greenhouse.csv --skeleton @greenhouse-edges.csv": "warmth",
    "reward @support.csv --graph @support-graph.csv --outcome loyalty --draws 100": "loyalty",
    "plan @pump.csv --discount 0.95 --limit downtime=3": "downtime",
    "plan @pump.csv --horizon 5 --learn 20 --jobs 1": "reward",
    "pay @supplier.csv": "leader_reward,follower_reward",
    "irl --features @courier-features.csv @couriers.csv": "hill",
    "segments @drives.csv --feedback sum": "feedback",
    "blackswan @boiler.csv --discount 0.99": "reward",
}
CHANGES = {
    "empty": lambda table, _: table[:0],
    "one row": lambda table, _: table[:1],
    "constant": lambda table, names: table.assign(**dict.fromkeys(names, 7)),
    "huge": lambda table, names: table.assign(**table[names] * 1e300),
    "tiny": lambda table, names: table.assign(**table[names] * 1e-310),
}


def changed(cli, line, change):
    first = next(word for word in line.split() if "@" in word)
    table = change(pd.read_csv(EXAMPLES / first[1:]), COMMANDS[line].split(","))
    table.to_csv("a.csv", index=False)
    words = line.replace(first, "a.csv").split()
    return cli(*(EXAMPLES / word[1:] if "@" in word else word for word in words))


@pytest.mark.slow
@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::multiagentic.ResultWarning")
@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("line", COMMANDS)
def test_an_answer_in_numbers_or_one_message(cli, line, change):
    done = changed(cli, line, CHANGES[change])
    assert done.status in ((2,) if change == "empty" else (0, 2))
    assert done.err.count("\n") == (done.status == 2)
    assert not {"nan", "inf", "-inf"} & set(done.out.lower().split())


@pytest.mark.slow
@pytest.mark.parametrize("name", ["value", "teams", "orient", "reward", "segments"])
def test_a_file_that_was_pasted_twice(cli, name):
    line = next(line for line in COMMANDS if line.startswith(name))
    with pytest.warns(ma.ResultWarning, match="pasted twice"):
        assert changed(cli, line, lambda table, _: pd.concat([table, table])).status == 0


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kinds", [3, 30, 300, 3000, 30_000])
def test_rows_that_agree_by_chance_are_no_copies(kinds):
    rng = np.random.default_rng(0)
    for size in (100, 1000) * 10:
        rows = pd.DataFrame({"arm": np.arange(size) % 2, "seen": rng.integers(kinds, size=size)})
        Table(Path("a.csv"), rows, Format()).warn_of_copies()
    rows["seen"] = rng.random(size)
    pasted = pd.concat([rows, rows[500:520]], ignore_index=True)
    with pytest.warns(ma.ResultWarning, match="20 or more rows from row 1000 on .* row 500 on"):
        Table(Path("a.csv"), pasted, Format()).warn_of_copies()


@pytest.mark.slow
def test_a_limit_or_a_cap_far_beyond_reach(cli):
    plan = ("plan", EXAMPLES / "pump.csv", "--discount=0.95", "--json")
    free = cli(*plan).json["value"]
    assert cli(*plan, "--limit=downtime=1e199").json["value"] == pytest.approx(free)
    assert "no policy keeps" in cli(*plan, "--limit=downtime=-1e199").err
    teams = ("teams", EXAMPLES / "league.csv", "--best=3", "--json")
    capped = cli(*teams, "--salaries", EXAMPLES / "salaries.csv", "--cap=1e100").json["best"]
    assert capped["team"] == cli(*teams).json["best"]["team"]
