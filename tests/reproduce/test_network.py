import numpy as np
import pytest
from scipy.special import expit
from sklearn.neural_network import MLPClassifier

from multiagentic.reproduce.valuation import network, removal


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("share", [0.05, 0.5, 1.0])
def test_the_compiled_network_is_scikit_learns(share):
    rng = np.random.default_rng(0)
    X, y = removal.synthetic(500, rng)
    rows = rng.random(200) < share
    peer = MLPClassifier(
        (network.HIDDEN_UNITS,),
        solver="sgd",
        batch_size=rows.sum(),
        learning_rate_init=network.LEARNING_RATE,
        max_iter=network.STEPS,
        n_iter_no_change=network.STEPS,
        random_state=3,
    ).fit(X[:200][rows], y[:200][rows])
    own = network.NetworkUtility(X[:200], y[:200], X[200:], y[200:], seed=3)
    probabilities = expit(own.logits(rows[None])[0])
    assert probabilities == pytest.approx(peer.predict_proba(X[200:])[:, 1], abs=1e-4)
    assert own(rows[None])[0] == peer.score(X[200:], y[200:])
    assert peer.loss_ < 0.05  # so few steps do fit the rows
