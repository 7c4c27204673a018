"""A DataFrame's headers may be spelled as a file's may."""

import pandas as pd
import pytest
from support import EXAMPLES

import multiagentic as ma


def example(name):
    return pd.read_csv(EXAMPLES / f"{name}.csv")


def planned(table):
    return ma.plan(ma.MDP.from_table(table, costs=["downtime"]), discount=0.9).to_dict()


def staged(table):
    return ma.plan(ma.MDP.from_table(table), horizon=2).to_dict()


def paid(table):
    game = ma.MarkovGame.from_table(example("supplier"))
    return ma.best_response(game, ma.lead(game).policy, payments=table).to_dict()


def inferred(log, features):
    return ma.inverse_rl(log, features=features, mdp=example("courier-streets")).to_dict()


def with_features(states):
    features = states.join(example("courier-features").drop(columns="state"))
    return inferred(example("couriers"), features)


def with_arms(arms):
    features = arms.join(example("offer-features").drop(columns="arm"))
    return ma.inverse_bandit(features, example("offers")).to_dict()


def steps():
    return pd.concat([example("pump").assign(step=0), example("pump").assign(step=1, reward=1)])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("table", "answer"),
    [
        (example("pump"), planned),
        (steps(), staged),
        (example("supplier"), lambda table: ma.lead(ma.MarkovGame.from_table(table)).to_dict()),
        (pd.DataFrame({"state": ["tooling"], "follower_action": "new line", "amount": 99}), paid),
        (example("drives"), lambda table: ma.segment_rewards(table, "sum").to_dict()),
        (example("couriers"), lambda table: inferred(table, example("courier-features"))),
        (example("courier-features")[["state"]], with_features),
        (
            example("offers"),
            lambda table: ma.inverse_bandit(example("offer-features"), table).to_dict(),
        ),
        (example("offer-features")[["arm"]], with_arms),
    ],
)
def test_any_column_may_have_capitals_and_spaces(table, answer):
    expected = answer(table)
    for column in table:
        typed = table.rename(columns={column: column.replace("_", " ").title() + " "})
        assert answer(typed) == expected


def test_an_exact_name_wins_and_two_inexact_ones_are_refused():
    table = example("pump")
    assert planned(table.assign(Reward=0)) == planned(table)
    with pytest.raises(ma.InputError, match=r"more than one column for 'reward'.*REWARD"):
        planned(table.rename(columns={"reward": "Reward"}).assign(REWARD=0))
