"""The method ``posterior`` beside uncertainty sampling and random labels, on real data.

    ADULT=adult.data CREDIT=default.csv COMPAS=compas.csv python benchmarks/labeling_accuracy.py

Absent files are passed over. Arguments name the tables to print; by default, all of them. Each run
draws a pool of up to 2,000 rows. Accuracy is that of the model's predictions on the whole pool,
with no credit for the labels that were bought. Figures are percentages ± standard errors.
"""

import functools
import os
import sys
import time
import warnings

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

import multiagentic as ma
from multiagentic.labeling import simulate
from multiagentic.models import LinearClass

POOL, BUDGETS = 2000, (50, 100, 200)
LOGISTIC = LogisticRegression(solver="newton-cholesky")
LABELERS = [("honest", 0), ("random", 0.5), ("myopic", 0.5), ("adversary", 0.5), ("adversary", 1)]


@functools.cache
def tables():
    found = {}
    if "ADULT" in os.environ:
        adult = pd.read_csv(os.environ["ADULT"], header=None, skipinitialspace=True)
        six = adult[[0, 4, 10, 11, 12]].assign(male=adult[9] == "Male")
        found["Adult, 6 columns"] = six, adult[14] == ">50K"
        found["Adult, 35 columns"] = adult[[0, 4, 10, 11, 12, 5, 6, 7, 9]], adult[14] == ">50K"
    if "CREDIT" in os.environ:
        credit = pd.read_csv(os.environ["CREDIT"])
        found["Credit default"] = credit.iloc[:, 1:], credit.iloc[:, 0]
    if "COMPAS" in os.environ:
        compas = pd.read_csv(os.environ["COMPAS"])
        found["COMPAS"] = compas.drop(columns="two_year_recid"), compas["two_year_recid"]
    found["Breast cancer"] = datasets.load_breast_cancer(return_X_y=True, as_frame=True)
    digits, digit = datasets.load_digits(return_X_y=True, as_frame=True)
    is_kept = digit.isin([3, 5, 8, 9])
    found["Digits 3, 5, 8 and 9"] = digits[is_kept], digit[is_kept]
    return {
        name: (pd.get_dummies(X).to_numpy(dtype=float), y.to_numpy(dtype=int))
        for name, (X, y) in found.items()
    }


def pool_of(name, seed):
    X, y = tables()[name]
    rows = np.random.default_rng(seed).permutation(len(y))[:POOL]
    return X[rows], y[rows]


def cell(values, sign=""):
    values = 100 * np.asarray(values, dtype=float)
    return f"{values.mean():{sign}.2f} ± {values.std(ddof=1) / np.sqrt(len(values)):.2f}"


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def heading(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def uncertainty_sampling(estimator, X, y, batch):
    """Ten random rows, and then those with the least margin between their two likeliest classes."""
    rows, accuracies = list(range(10)), []
    while len(rows) <= BUDGETS[-1]:
        if len(set(y[rows])) < 2:
            rows += range(len(rows), len(rows) + batch)
            continue
        model = clone(estimator).fit(X[rows], y[rows])
        probabilities = model.predict_proba(X)
        if len(rows) in BUDGETS:
            accuracies.append(np.mean(model.classes_[probabilities.argmax(axis=1)] == y))
        margins = np.diff(np.sort(probabilities)[:, -2:]).ravel()
        margins[rows] = np.inf
        rows += np.argsort(margins, kind="stable")[:batch].tolist()
    return accuracies


def random_sampling(estimator, X, y):
    return [clone(estimator).fit(X[:n], y[:n]).score(X, y) for n in BUDGETS]


def predictions(result):
    return result.labels["prediction"].map(lambda label: {"yes": 1, "no": 0}.get(label, label))


def along_the_way(job, y, batch, budgets):
    """The accuracy after each budget, with an honest labeler."""
    accuracies = []
    for budget in budgets:
        while (left := budget - job.result().spent) and (rows := job.ask(count=min(batch, left))):
            job.tell(rows, y[rows])
        accuracies.append(np.mean(predictions(job.result()) == y))
    return accuracies


def compare_training(name, label, estimator, is_linear_class, seeds, batch):
    ours, uncertain, random = [], [], []
    for seed in seeds:
        X, y = pool_of(name, seed)
        options = {"method": "posterior", "classes": np.unique(y), "rng": seed}
        if is_linear_class:
            job = ma.Labeling(LinearClass(X), **options)
        else:
            job = ma.Labeling(estimator, X=scale(X), **options)
        ours.append(along_the_way(job, y, batch, BUDGETS))
        uncertain.append(uncertainty_sampling(estimator, scale(X), y, batch))
        random.append(random_sampling(estimator, scale(X), y))
    ours, uncertain, random = map(np.array, (ours, uncertain, random))
    row(
        name,
        label,
        len(seeds),
        ", ".join(f"{100 * mean:.1f}" for mean in ours.mean(axis=0)),
        *(cell(difference, "+") for difference in (ours - uncertain).T),
        ", ".join(f"{100 * mean:+.1f}" for mean in (ours - random).mean(axis=0)),
    )


def training_heading():
    versus = (f"Less uncertainty sampling at {budget}" for budget in BUDGETS)
    heading("Data", "Model", "Runs", "Accuracy", *versus, "Less random labels")


def linear():
    training_heading()
    for name in tables():
        runs = {"Adult, 6 columns": 60, "Digits 3, 5, 8 and 9": 4}.get(name, 12)
        compare_training(name, "linear class", LOGISTIC, True, range(runs), batch=5)


def estimators():
    training_heading()
    forest = RandomForestClassifier(15, min_samples_leaf=2, random_state=0)
    for name in ("Adult, 6 columns", "Credit default", "COMPAS"):
        if name in tables():
            compare_training(name, "logistic", LOGISTIC, False, range(20), batch=10)
            compare_training(name, "forest", forest, False, range(2000, 2024), batch=10)


@functools.cache
def candidates_of(name):
    """Thirty models, each of some of the columns and rows, and their labels of other rows."""
    X, y = tables()[name]
    X, rng = scale(X), np.random.default_rng(1)
    known, rest = np.array_split(rng.permutation(len(y)), 2)
    votes = []
    for k in range(30):
        rows = rng.choice(known, rng.choice([300, 1000, 3000]))
        columns = rng.permutation(X.shape[1])[: round(0.8 * X.shape[1])]
        kinds = [
            DecisionTreeClassifier(max_depth=3 + k % 7, random_state=k),
            clone(LOGISTIC),
            ExtraTreesClassifier(10, min_samples_leaf=3, random_state=k),
        ]
        model = kinds[k % 3].fit(X[rows][:, columns], y[rows])
        votes.append(model.predict(X[rest][:, columns]))
    return np.array(votes), y[rest]


def odd_one_out(name):
    """Twenty-nine near copies of the weakest candidate, and the best one: the vote misleads."""
    votes, y = candidates_of(name)
    accuracies = (votes == y).mean(axis=1)
    copies = votes[accuracies.argmin()] ^ (np.random.default_rng(0).random((29, len(y))) < 0.01)
    return np.vstack([copies, votes[accuracies.argmax()]]), y


def candidate_pool(votes, y, seed):
    rows = np.random.default_rng(seed).permutation(len(y))[:POOL]
    return votes[:, rows], y[rows]


def regrets_of_random_labels(votes, y, counts, seed):
    is_right = votes == y
    accuracies, ties = is_right.mean(axis=1), np.random.default_rng(seed).random(len(votes)) / 2
    picks = [(is_right[:, :count].sum(axis=1) + ties).argmax() for count in counts]
    return accuracies.max() - accuracies[picks]


def selection():
    versus = (f"Regret at {n}: ours; random labels at {2 * n}" for n in BUDGETS)
    heading("Candidates", *versus, "Bound at 200", "Runs past it")
    names = [name for name in tables() if name != "Breast cancer"]
    cases = {name: candidates_of(name) for name in names}
    cases[f"{names[0]}, odd one out"] = odd_one_out(names[0])
    for name, case in cases.items():
        ours, bounds, runs = [], [], 20
        for seed in range(runs):
            votes, y = candidate_pool(*case, seed)
            job = ma.Labeling(votes, method="posterior", rng=seed)
            best = (votes == y).mean(axis=1).max()
            ours.append(best - np.array(along_the_way(job, y, 10, BUDGETS)))
            bounds.append(job.result().regret_bound)
        random = [
            regrets_of_random_labels(*candidate_pool(*case, seed), 2 * np.array(BUDGETS), seed)
            for seed in range(400)
        ]
        pairs = zip(np.transpose(ours), np.transpose(random), strict=True)
        misses = np.count_nonzero(np.array(ours)[:, -1] > np.array(bounds) + 1e-12)
        cells = (f"{cell(one)}; {cell(other)}" for one, other in pairs)
        row(name, *cells, cell(bounds), f"{misses} of {runs}")


def labelers():
    """A budget of 200 in batches of 20. The last row has one label in five wrong."""
    name, runs = next(iter(tables())), 12
    heading(
        "Labeler",
        "Skips",
        "Accuracy",
        "Estimate less accuracy",
        "Covered",
        "Regret",
        "Bound",
        "Held",
    )
    for labeler, rate, noise in [*((*one, 0) for one in LABELERS), ("honest", 0, 0.2)]:
        found = []
        for seed in range(runs):
            options = {"method": "posterior", "budget": 200, "noise": noise, "rng": seed}
            play = functools.partial(simulate, labeler=labeler, rate=rate, batch=20, rng=seed)
            X, y = pool_of(name, seed)
            trained = play(ma.Labeling(LinearClass(X), **options), truth=y)
            accuracy = np.mean(predictions(trained) == y)
            low, high = trained.accuracy_interval
            votes, y = candidate_pool(*candidates_of(name), seed)
            picked = play(ma.Labeling(votes, **options), truth=y)
            regret = (votes == y).mean(axis=1).max() - np.mean(predictions(picked) == y)
            skips = (trained.labels["answer"] == "skip").sum()
            error, covers = trained.accuracy - accuracy, low <= accuracy <= high
            found.append([skips, accuracy, error, covers, regret, picked.regret_bound])
        skips, accuracy, error, covers, regret, bound = np.transpose(found)
        row(
            f"{labeler}, rate {rate}, noise {noise}",
            round(skips.mean()),
            cell(accuracy),
            cell(error, "+"),
            f"{covers.sum():.0f} of {runs}",
            cell(regret),
            cell(bound),
            f"{np.count_nonzero(regret <= bound + 1e-12)} of {runs}",
        )


def exact():
    """What the exact method does on the same pools, where no model is right on every row."""
    name, runs = next(iter(tables())), 4
    heading("Class", "Labels", "Accuracy or regret", "Caught by 20 spot checks")
    for kind in ("linear", "candidates"):
        spent, scores, caught = [], [], 0
        for seed in range(runs):
            if kind == "linear":
                X, y = pool_of(name, seed)
                job = ma.Labeling(LinearClass(X), rng=seed)
            else:
                votes, y = candidate_pool(*candidates_of(name), seed)
                job = ma.Labeling(votes, method="effective", rng=seed)
            end = simulate(job, "honest", truth=y)
            is_right = (end.labels["label"] == "yes") == y
            best = 0 if kind == "linear" else (votes == y).mean(axis=1).max()
            spent.append(end.spent)
            scores.append(abs(best - is_right.mean()))
            inferred = is_right[end.labels["answer"] == ""]
            caught += 1 - inferred.mean() ** 20
        row(kind, f"{np.mean(spent):.0f}", cell(scores), f"{caught / runs:.0%}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {part.__name__: part for part in (linear, estimators, selection, labelers, exact)}
    with threadpool_limits(1):
        for part in sys.argv[1:] or parts:
            start = time.process_time()
            parts[part]()
            print(f"\n{part}: {time.process_time() - start:.0f} s of CPU")
