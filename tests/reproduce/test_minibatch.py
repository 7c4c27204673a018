import numpy as np
import pytest
from sklearn.neural_network import MLPClassifier

from multiagentic.reproduce.disclosure import minibatch


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("hidden", [(6,), (6, 4)])
def test_its_steps_are_those_of_scikit_learn(hidden):
    X = np.random.default_rng(0).normal(size=(50, 3))
    y = (X[:, 0] * X[:, 1] > 0).astype(int)
    theirs = MLPClassifier(
        hidden,
        solver="sgd",
        alpha=0.5,
        learning_rate_init=0.1,
        momentum=0.8,
        batch_size=16,
        shuffle=False,
        max_iter=1,
        warm_start=True,
        random_state=0,
    ).fit(X, y)

    def layers():
        parts = zip(theirs.coefs_, theirs.intercepts_, strict=True)
        return tuple(np.vstack(part).astype(np.float32) for part in parts)

    ours = layers()
    theirs.set_params(max_iter=5).fit(X, y)
    rows, settings = np.tile(np.arange(50), (5, 1)), np.float32([0.5, 0.1, 0.8])
    minibatch.train(ours, X.astype(np.float32), y.astype(np.float32), rows, 16, *settings)
    for one, other in zip(ours, layers(), strict=True):
        assert one == pytest.approx(other, abs=1e-4)
