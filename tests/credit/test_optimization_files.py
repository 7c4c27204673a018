from pathlib import Path

import pytest

import multiagentic as ma

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "flags", "expected"),
    [
        ("houses.csv", "--method seller-optimal", [5, 6, 1, 1, 3, 0]),
        ("workshops.csv", "--method dual", [295, 330, 260]),
        ("cables.csv", "--root Plant --method bird", [6, 5, 3]),
        ("pipes.csv", "--source Well --sink City", [4, 2, 1]),
        ("depots.csv", "--method per-capita", [7 / 3] * 3),
        ("shared_trucks.lp", "--members in_* --method nucleolus --time-limit 600", [155 / 3] * 3),
        ("cables.csv", "--root Plant --method owen --union Brook+Crest", [3.5, 4.5, 6]),
    ],
)
def test_the_command_on_each_kind(cli, name, flags, expected):
    found = cli("game", EXAMPLES / name, *flags.split(), "--json").json
    assert list(found["payoffs"].values()) == pytest.approx(expected)
    assert found["certificate"]["ok"]


def test_the_command_gives_a_counterexample_and_bounds(cli):
    assert "not convex" in cli("game", EXAMPLES / "houses.csv", "--method", "convex").out
    trucks = EXAMPLES / "shared_trucks.lp"
    found = cli("game", trucks, "--members", "in_*", "--time-limit", 0, "--json").json
    lower, upper = found["subsidy_bounds"]
    assert lower - 1e-9 <= 10 / 3 <= upper
    assert found["worst_coalition"]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("seller,buyer,gain\na,b,1\na,b,2", {}, "row 3.*listed twice"),
        ("seller,buyer,gain\na,b,1\nb,c,2", {}, "b is a seller too"),
        ("seller,buyer,gain\na,b,1", {"root": "a"}, "--root does not apply"),
        ("facility,customer,cost\nf,,1\ng,a,2", {}, "g has no opening cost"),
        ("name,price,wood\nchair,3,1", {}, "row without one"),
        ("name,price,wood\nchair,3,1\na,,2\nTotal,,3", {}, "total is no player"),
        ("name,price,wood\nchair,3,1\nstool,n/a,1\na,,2", {}, "row 3.*give a price"),
        ("name,price,wood\nchair,,1\nstool,2,1\na,,2", {}, "lost its price"),
        ("source,target,cost\na,b,1", {}, "--root"),
        ("source,target,cost\na,b,1\nb,a,2", {"root": "a"}, "listed twice"),
        ("source,target,capacity\na,b,1", {"source": "a"}, "both --source and --sink"),
    ],
)
def test_a_faulty_table_is_explained(text, options, message):
    Path("game.csv").write_text(text)
    with pytest.raises(ma.InputError, match=message):
        ma.read_game("game.csv", **options)
