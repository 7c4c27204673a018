"""§7.6.1, on a simulator of our own in place of agents trained in the particle environment.

Three agents must cover three landmarks. Each of 12 training groups has a convention: sort the
landmarks along its own direction, and send its first agent to the first, and so on. Agents of
different groups may choose the same landmark and collide.
"""

import copy
import functools
import itertools
from typing import Any

import numpy as np
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.neural_network import MLPClassifier, MLPRegressor

from multiagentic import plots
from multiagentic.reproduce.claims import Run
from multiagentic.solvers.arrays import Floats
from multiagentic.teams import fit_teams
from multiagentic.teams.plotting import plot_pair_weights

TEAMS = np.array(list(itertools.combinations(range(36), 3)))
_RANKS = (1, 2, 5, 10)
_BATCH = 20  # episodes
_PATIENCE = 10  # epochs


def simulate(episodes: int, rng: np.random.Generator) -> Floats:
    """Each team's mean reward: up to 1 for each landmark covered, less 0.25 a collision."""
    angles, position_noise = rng.uniform(0, 2 * np.pi, 12), rng.uniform(0.02, 0.15, 36)
    directions = np.c_[np.cos(angles), np.sin(angles)]
    total = np.zeros(len(TEAMS))
    collisions = np.zeros((36, 36))
    for start in range(0, episodes, _BATCH):
        landmarks = rng.uniform(-1, 1, (min(_BATCH, episodes - start), 3, 2))
        goals = np.argsort(directions @ landmarks.mT).reshape(-1, 36, 1)
        ends = np.take_along_axis(landmarks, goals, axis=1)
        ends += position_noise[:, None] * rng.normal(size=ends.shape)
        points, marks = ends @ [1, 1j], landmarks @ [1, 1j]
        cover = np.exp(-np.abs(points.T[:, :, None] - marks) / 0.3).reshape(36, -1)
        total += functools.reduce(np.maximum, (cover[slot] for slot in TEAMS.T)).sum(axis=1)
        collisions += (np.abs(points[:, :, None] - points[:, None]) < 0.15).sum(axis=0)
    total -= 0.25 * collisions[TEAMS, np.roll(TEAMS, 1, axis=1)].sum(axis=1)
    return total / episodes


def deep_sets_predictions(X: Any, y: Any, train: Any, valid: Any, seed: int) -> Floats:
    """Each row's prediction by a network on members' indicators; a probability if ``y`` is bool.

    Its first layer sums an embedding for each member, as Deep Sets does. The rows ``valid`` choose
    the penalty and the epoch.
    """
    X = X.astype(np.float32)
    wins = y.dtype == bool
    fits = []

    def predict(network: Any, rows: Any) -> Floats:
        found = network.predict_proba(X[rows])[:, 1] if wins else network.predict(X[rows])
        return np.asarray(found, dtype=np.float64)

    kind, loss = (MLPClassifier, log_loss) if wins else (MLPRegressor, mean_squared_error)
    for alpha in (0.01, 0.3, 10):
        network = kind(hidden_layer_sizes=(64, 64), alpha=alpha, random_state=seed)
        least_loss = np.inf
        best, best_epoch = network, 0
        for epoch in range(200):
            network.partial_fit(X[train], y[train], **({"classes": [False, True]} if wins else {}))
            validation_loss = loss(y[valid], predict(network, valid))
            if validation_loss < least_loss:
                least_loss = validation_loss
                best, best_epoch = copy.deepcopy(network), epoch
            elif epoch == best_epoch + _PATIENCE:
                break
        fits.append((least_loss, best))
    return predict(min(fits, key=lambda fit: fit[0])[1], slice(None))


def _predict(scores: Floats, train: Any, valid: Any, seed: int, name: str) -> tuple[Floats, Any]:
    if name == "network":
        X = np.eye(36)[TEAMS].sum(axis=1)
        mean, spread = scores[train].mean(), scores[train].std()
        return mean + spread * deep_sets_predictions(
            X, (scores - mean) / spread, train, valid, seed
        ), None
    kind, number = name.split()
    model: dict[str, Any] = {kind: int(number)}
    fit = fit_teams(TEAMS[train], scores[train], **model, rng=seed)
    return fit.predict(TEAMS), fit.interactions.loc[range(36), range(36)].to_numpy()


def reproduce(run: Run) -> None:
    rng = np.random.default_rng(run.seed)
    episodes = 100_000 if run.full else 10_000
    ranks = [f"rank {rank}" for rank in _RANKS]
    shown = ["order 1", "order 2", "network"]
    names = ["network", *ranks, "order 2", "order 1"]
    scores = simulate(episodes, rng)
    train, valid, test = np.split(rng.permutation(len(TEAMS)), [3570, 4284])
    work = functools.partial(_predict, scores, train, valid, run.seed)
    found = dict(zip(names, run.each("Virtual teams", work, names), strict=True))
    errors = {name: np.mean((found[name][0] - scores)[test] ** 2) for name in names}
    ratios = {name: _completion_ratios(found[name][0], scores) for name in shown}
    pairs = found["order 2"][1]
    drawing, (left, right) = plots.figure(2, size=(5.8, 5.0))
    plot_pair_weights(left, range(36), pairs)
    right.hist(list(ratios.values()), 10, label=shown)
    right.set(
        xlabel="score of the completed team over the best", ylabel="agents", title="Team completion"
    )
    right.legend(frameon=False)
    run.save(drawing, "virtual")

    def claim(holds: Any, rule: str, **texts: str) -> None:
        note = (
            "A simulator of 36 agents is a substitute for the particle environment. Each of the "
            f"7,140 teams plays {episodes:,} episodes, and half of the teams train. {rule}"
        )
        if not holds:
            note += (
                " The simulator's agents follow fixed conventions, where the paper's were trained."
            )
        run.claim(holds, note=note, **texts)

    claim(
        errors["order 1"] >= 5 * errors["order 2"],
        "Reproduced at a factor of five.",
        statement="The second order predicts unseen teams an order of magnitude better than the "
        "first",
        source="§7.6.1",
        published="test mean squared error 0.79 against 0.07",
        measured=f"{errors['order 1']:.3g} against {errors['order 2']:.3g}",
    )
    gains = {name: errors["order 1"] - error for name, error in errors.items()}
    claim(
        gains["order 2"] >= 0.9 * gains["network"],
        "Reproduced if it makes nine tenths of the network's gain over the first order.",
        statement="The second order is roughly as accurate as a neural network on sets",
        source="§7.6.1",
        published="test mean squared error 0.07 against DeepSet's 0.042",
        measured=f"{errors['order 2']:.3g} against {errors['network']:.3g}",
    )
    claim(
        gains["rank 5"] >= 0.9 * gains["order 2"] > gains["rank 1"],
        "Cross-validation sets the penalty at each rank. Reproduced if rank 5 makes nine tenths of "
        "the full second order's gain over the first, and rank 1 does not.",
        statement="Pair weights of low rank predict teams nearly as well as free ones",
        source="Table 7.1",
        published="mean squared error 0.256, 0.092, 0.066 and 0.067 at ranks 1, 2, 5 and 10",
        measured=", ".join(f"{name} {errors[name]:.3g}" for name in ranks)
        + f", against {errors['order 2']:.3g} with free pair weights",
    )
    groups = np.arange(36) // 3
    apart = ~np.eye(36, dtype=bool)
    own, other = (pairs[apart & ((groups[:, None] == groups) == same)] for same in (True, False))
    claim(
        own.min() > np.median(other),
        "Reproduced if every such pair is above that median.",
        statement="Agents that trained together complement each other",
        source="Figure 7.1, left",
        published="strong diagonal blocks",
        figure="virtual",
        measured=f"their pair weights are {own.min():.3f} or more; the median of the rest is "
        f"{np.median(other):.3f}",
    )
    means = {name: ratio.mean() for name, ratio in ratios.items()}
    claim(
        min(means["order 2"], means["network"]) >= 0.95 > means["order 1"],
        "Each agent gets two teammates from other groups. Reproduced if 95% divides the models.",
        statement="The second order and the network complete teams well, and the first order does "
        "not",
        source="Figure 7.1, right",
        published="over about 95% of the best possible score",
        measured=", ".join(f"{name} {mean:.1%}" for name, mean in means.items()),
        figure="virtual",
    )


def _completion_ratios(predicted: Floats, scores: Floats) -> Floats:
    ratios = []
    for agent in range(36):
        allowed = np.isin(TEAMS, agent).any(axis=1) & (
            np.isin(TEAMS // 3, agent // 3).sum(axis=1) == 1
        )
        ratios.append(scores[allowed][predicted[allowed].argmax()] / scores[allowed].max())
    return np.array(ratios)
