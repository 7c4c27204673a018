"""A population's fit: its likelihood, its sampler, its tables, and the losses that it misses."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy import stats
from support import EXAMPLES, SHARED, needs_shared

import multiagentic as ma
from multiagentic import blackswan as bs
from multiagentic.blackswan.choice_tables import lottery_choices
from multiagentic.models.choices.lottery_choices import ProspectLikelihood
from multiagentic.models.choices.population_model import SPREAD_PRIOR, PopulationModel
from multiagentic.reproduce.blackswan import mdp_from_rows

pytestmark = pytest.mark.filterwarnings("ignore:The chains have not converged")
COUNTS = pd.read_csv(EXAMPLES / "people.csv")  # of 5 choices in each trial


@pytest.fixture(scope="module")
def fit():
    return bs.fit_people(COUNTS, one_power=True, blind_zone=True, draws=200, chains=2, rng=0)


def test_the_log_odds_against_each_lotterys_value():
    rng = np.random.default_rng(0)
    rows = [
        (person, trial, lottery, outcome, chance, lottery)
        for person, trial, lottery in np.ndindex(2, 6, 2)
        for outcome, chance in zip(rng.integers(-4, 4, 4), rng.dirichlet([0.5] * 4), strict=True)
    ]
    table = pd.DataFrame(rows, columns=COUNTS.columns)
    choices = lottery_choices(table)
    names = ["gain_power", "loss_power", "aversion_at_stake", "gain_curvature", "loss_curvature"]
    drawn = pd.DataFrame(rng.uniform(0.5, 1.5, (2, 5)), columns=names)
    drawn = drawn.assign(precision=2.0, blind_zone=[0.05, 0.2])
    values = []
    for (who, _, _), lottery in table.groupby(["person", "trial", "lottery"]):
        gains, losses, aversion, gain_curve, loss_curve, _, zone = drawn.loc[who]
        person = ma.Person(
            value=bs.power_value(gains=gains, losses=losses, aversion=aversion),
            gains=bs.tversky_kahneman(gain_curve),
            losses=bs.tversky_kahneman(loss_curve),
        ).blinded(zone)
        amounts = lottery["outcome"] / choices.stake
        values.append(ma.prospect_value(amounts, lottery["probability"], person=person).value)
    found = ProspectLikelihood(choices).log_odds({k: v.to_numpy() for k, v in drawn.items()})
    assert found == pytest.approx(np.reshape(values, (-1, 2)) @ [2, -2], abs=1e-6)


@pytest.mark.slow
def test_the_sampler_against_importance_sampling():
    """Three people with a few choices each, so that draws from the prior can be reweighted."""
    rows = COUNTS.query("person in ['Ada', 'Ben', 'Cho'] and trial in [3, 22]")
    rows = rows.assign(chosen=rows["chosen"] > 2)
    rng, copies = np.random.default_rng(0), 10_000
    model = PopulationModel(lottery_choices(rows), one_power=True, blind_zone=True)
    found = model.sample(1500, 1, rng)

    centre = rng.normal(model.prior_centre, model.prior_deviation, (copies, 6))
    spread = np.abs(rng.normal(0, SPREAD_PRIOR * model.prior_deviation, (copies, 6)))
    people = rng.normal(centre[:, None], spread[:, None], (copies, 3, 6))
    many = rows.iloc[np.tile(np.arange(len(rows)), copies)]
    many = many.assign(person=np.arange(len(many)) // 6)
    crowd = PopulationModel(lottery_choices(many), one_power=True, blind_zone=True)
    weights = np.exp(crowd.log_likelihood(people.reshape(-1, 6)).reshape(-1, 3).sum(axis=1))
    for ours, theirs in zip(found, (people, centre, spread), strict=True):
        mean = np.average(theirs, 0, weights)
        deviation = np.sqrt(np.average((theirs - mean) ** 2, 0, weights))
        assert (np.abs(ours[0].mean(axis=0) - mean) < 0.3 * deviation).all()
        assert ours[0].std(axis=0) == pytest.approx(deviation, rel=0.25)


def test_counts_shares_and_single_choices_have_one_likelihood():
    singles = pd.concat(
        COUNTS.assign(
            trial=COUNTS["trial"] + 100 * k,
            chosen=COUNTS["chosen"] > np.where(COUNTS["lottery"] == "sure", 4 - k, k),
        )
        for k in range(5)
    )
    tables = [COUNTS, singles, COUNTS.sample(frac=1, random_state=0), COUNTS.assign(count=5)]
    tables += [COUNTS.assign(chosen=COUNTS["chosen"] * whole / 5, count=5) for whole in (1, 100)]
    models = [
        PopulationModel(lottery_choices(t), one_power=False, blind_zone=False) for t in tables
    ]
    totals = [one.log_likelihood(np.tile(one.prior_centre, (8, 1))).sum() for one in models]
    assert totals == pytest.approx([totals[0]] * 6)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (COUNTS.eval("chosen = chosen / 5"), "a share needs a column 'count'"),
        (COUNTS.assign(count=7), "must sum to 1, to 100 or to the count"),
        (COUNTS.assign(chosen=-2), "below 0"),
        (COUNTS.assign(chosen="perhaps"), "'chosen' is not a finite number"),
        (COUNTS.drop(index=2), "person 'Ada', trial 1 needs two lotteries"),
        (COUNTS.drop(index=0), "person 'Ada', trial 1: probabilities"),
        (COUNTS.assign(person=None), "has no person"),
    ],
)
def test_bad_tables(table, message):
    with pytest.raises(ma.InputError, match=message):
        bs.fit_people(table)


@pytest.mark.parametrize(
    ("table", "message"),
    [(COUNTS, "names 8 people.*fit_people"), (COUNTS.query("person == 'Ada'"), "counts or shares")],
)
def test_the_fit_of_one_person_names_the_fit_of_many(table, message):
    with pytest.raises(ma.InputError, match=message):
        ma.fit_person(table)


@pytest.mark.slow
def test_the_example_population_is_recovered(fit):
    truth = pd.Series({"gain_power": 0.85, "aversion_at_stake": 2, "blind_zone": 0.0008})
    rows = fit.summary.loc[truth.index]
    assert (abs(rows["mean"] - truth) < rows["high"] - rows["low"]).all()
    assert fit.blind_probability > 0.8
    assert len(fit.to_dict()["people"]) == 8 * 7
    pyplot.close(fit.plot())


@pytest.mark.slow
def test_the_share_who_miss_a_loss_is_the_share_whose_zone_holds_it(fit):
    mdp = mdp_from_rows(*(("s", "a", "s", p, x) for p, x in ((5e-4, -1e9), (0.5, -1), (0.4995, 1))))
    found = ma.black_swans(mdp, person=fit, horizon=1)
    zones = fit.data["posterior"]["person_blind_zone"].values
    assert found.by_loss["share_missing"].tolist() == pytest.approx(
        [(zones > 5e-4).mean(), 0], abs=0.05
    )
    assert "extrapolation" in repr(found)
    for zone, share in ((0, 0), (0.001, 1)):
        assumed = ma.black_swans(mdp, person=fit.blinded(zone), horizon=1)
        assert assumed.by_loss["share_missing"][0] == pytest.approx(share, abs=0.02)


@pytest.mark.slow
def test_a_zone_that_the_choices_cannot_show_is_called_the_priors():
    with pytest.warns(ma.ResultWarning, match="do not show a blind zone"):
        found = bs.fit_people(COUNTS.query("trial > 9"), blind_zone=True, draws=50, chains=2, rng=0)
    assert (found.rarest_loss, found.blind_probability < 0.2) == (0.1, True)


@pytest.mark.slow
def test_counts_that_vary_too_much_are_noted():
    rows = COUNTS.query("person == 'Ada'").drop(columns="person")
    first = stats.betabinom.rvs(500, 5, 5, size=100, random_state=0)[rows["trial"]]
    rows = rows.assign(chosen=np.where(rows["lottery"] == "sure", 500 - first, first))
    with pytest.warns(ma.ResultWarning, match="intervals are too narrow"):
        bs.fit_people(rows, draws=50, chains=2, rng=0)


@needs_shared
@pytest.mark.slow
def test_rieskamps_people_weigh_losses_about_as_gains():
    choices = pd.read_csv(SHARED / "data/choices/rieskamp.csv")
    found = bs.fit_people(choices, one_power=True, draws=50, chains=2, rng=0)
    assert found.summary.loc["aversion_at_stake", "mean"] == pytest.approx(1, abs=0.2)


@pytest.mark.slow
def test_the_pymc_model_has_the_samplers_density(fit):
    own, rng = fit._population, np.random.default_rng(0)
    centre, spread = own.prior_centre + 0.3, own.prior_deviation
    logs = rng.normal(centre, spread, (len(own.choices.people), len(centre)))
    point = {"centre": centre, "spread_log__": np.log(spread), "logs": logs}
    expected = (
        own.log_likelihood(logs).sum()
        + stats.norm.logpdf(logs, centre, spread).sum()
        + stats.norm.logpdf(centre, own.prior_centre, own.prior_deviation).sum()
        + stats.halfnorm.logpdf(spread, scale=SPREAD_PRIOR * own.prior_deviation).sum()
    )
    density = fit.model.compile_logp(jacobian=False, mode="FAST_COMPILE")
    assert density(point) == pytest.approx(expected)
