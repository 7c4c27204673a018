"""Out-of-fold values beside cross-validation and cleanlab, and on a million rows.

``python benchmarks/rows.py`` prints every table; ``flips``, ``methods``, ``assumptions`` or
``million`` prints one. ADULT names UCI's ``adult.data`` and ENRON the archive ``enron1.tar.gz``;
what is absent is skipped.
"""

import contextlib
import os
import subprocess
import sys
import tarfile
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.naive_bayes import MultinomialNB
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

import multiagentic as ma


def adult() -> tuple[Any, Any]:
    table = pd.read_csv(os.environ["ADULT"], header=None, skipinitialspace=True)
    y = (table.pop(14) == ">50K").to_numpy(dtype=int)
    return table, y


def one_hot(table: pd.DataFrame) -> Any:
    return scale(pd.get_dummies(table, dtype=float).to_numpy())


def ordinal(table: pd.DataFrame) -> Any:
    return table.rank(method="dense").to_numpy()


def enron() -> tuple[list[str], Any]:
    with tarfile.open(os.environ["ENRON"]) as archive:
        mails = [
            (archive.extractfile(one).read().decode("latin-1"), "/spam/" in one.name)
            for one in archive
            if one.isfile() and ("/spam/" in one.name or "/ham/" in one.name)
        ]
    return [text for text, _ in mails], np.array([is_spam for _, is_spam in mails], dtype=int)


def cases() -> Iterator[tuple[str, Any, Any, Any, int]]:
    """Each with its number of runs."""
    if "ADULT" in os.environ:
        table, y = adult()
        trees = HistGradientBoostingClassifier(random_state=0)
        yield (
            "Adult, 1,000 rows, logistic",
            LogisticRegression(),
            one_hot(table[:1000]),
            y[:1000],
            10,
        )
        yield "Adult, 10,000 rows, boosted trees", trees, ordinal(table[:10_000]), y[:10_000], 2
        yield "Adult, all 32,561, logistic", LogisticRegression(), one_hot(table), y, 2
    X, y = load_digits(return_X_y=True)
    yield "Digits, logistic", LogisticRegression(), X / 16, y, 3
    if "ENRON" in os.environ:
        texts, y = enron()
        yield "Enron, naive Bayes", MultinomialNB(), CountVectorizer().fit_transform(texts), y, 10
        X = TfidfVectorizer(min_df=5).fit_transform(texts)
        yield "Enron, logistic", LogisticRegression(), X, y, 3


def flip(y: Any, seed: int) -> tuple[Any, Any]:
    """A tenth of the labels become another class."""
    rng = np.random.default_rng(seed)
    is_flipped = rng.permutation(len(y)) < len(y) // 10
    classes = y.max() + 1
    return np.where(is_flipped, (y + rng.integers(1, classes, len(y))) % classes, y), is_flipped


def timed(work: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, float]:
    start = time.process_time()
    return work(*arguments, **options), time.process_time() - start


def header(*names: str) -> None:
    print(f"\n| {' | '.join(names)} |\n|---|{'--:|' * (len(names) - 1)}")


def quality(flagged: Any, is_wrong: Any) -> tuple[float, float]:
    """Precision and recall; ``flagged`` holds positions."""
    hits = is_wrong[flagged].sum()
    return hits / max(1, len(flagged)), hits / max(1, is_wrong.sum())


def beside_cleanlab(model: Any, X: Any, y: Any, is_wrong: Any, seed: int) -> list[float]:
    """Ours, then theirs: AUC, precision, recall, the number flagged and seconds."""
    from cleanlab.filter import find_label_issues

    found, ours = timed(ma.value_rows, model, X, y, rng=seed)
    folds = StratifiedKFold(5, shuffle=True, random_state=seed)
    plain, theirs = timed(cross_val_predict, model, X, y, cv=folds, method="predict_proba")
    figures = []
    for scores, flagged, seconds in (
        (found.payoffs, found.suspects().index, ours),
        (plain[np.arange(len(y)), y], find_label_issues(y, plain, n_jobs=1).nonzero()[0], theirs),
    ):
        auc = roc_auc_score(is_wrong, -scores) if is_wrong.any() else np.nan
        figures += [auc, *quality(flagged, is_wrong), len(flagged), seconds]
    return figures


def flips() -> None:
    header(
        "Data and model",
        "Runs",
        "AUC",
        "CV's",
        "Precision",
        "cleanlab's",
        "Recall",
        "cleanlab's",
        "Seconds",
        "Times CV's",
    )
    for name, model, X, y, runs in cases():
        figures = [beside_cleanlab(model, X, *flip(y, seed), seed) for seed in range(runs)]
        ours, theirs = np.mean(figures, axis=0).reshape(2, -1)
        pairs = " | ".join(f"{ours[k]:.3f} | {theirs[k]:.3f}" for k in range(3))
        print(f"| {name} | {runs} | {pairs} | {ours[4]:.2f} | {ours[4] / theirs[4]:.1f} |")


def methods() -> None:
    """Each method at its default budget, on 1,000 training and 1,000 test rows of Adult."""
    if "ADULT" not in os.environ:
        return
    table, truth = adult()
    X, (y, is_flipped) = one_hot(table[:2000]), flip(truth[:1000], 0)
    data = X[:1000], y, X[1000:], truth[1000:2000]
    ma.value_data(LogisticRegression(), *data, method="banzhaf", budget=250)  # compiles
    header("Method", "AUC", "Seconds")
    for method in ("out-of-fold", "knn-shapley", "banzhaf", "least-core", "leave-one-out"):
        found, seconds = timed(ma.value_data, LogisticRegression(), *data, method=method, rng=0)
        print(f"| {method} | {roc_auc_score(is_flipped, -found.payoffs):.2f} | {seconds:.2g} |")


def broken_assumptions(seed: int) -> Iterator[tuple[str, Any, Any, Any]]:
    """Two classes split by a plane, in 2,000 rows of five features."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(2000, 5))
    margin = X[:, 0] + X[:, 1] + rng.normal(0, 0.3, 2000)
    y = (margin > 0).astype(int)
    yield "None: a tenth flipped at random", X, *flip(y, seed)
    yield "No label is wrong", X, y, np.zeros(2000, dtype=bool)
    is_wrong = (y == 1) & (rng.random(2000) < 0.3)
    yield "30% of one class flipped, none of the other", X, y ^ is_wrong, is_wrong
    is_wrong = X[:, 2] > 1.28
    yield "Every label in one region flipped", X, y ^ is_wrong, is_wrong
    rare, is_wrong = (margin > 2.4).astype(int), rng.random(2000) < 0.02
    yield "One class has 5% of the rows; 2% flipped", X, rare ^ is_wrong, is_wrong
    yield "The model cannot fit (exclusive or)", X, *flip((X[:, 0] * X[:, 1] > 0).astype(int), seed)


def assumptions() -> None:
    figures: dict[str, list[Any]] = {}
    for seed in range(5):
        for name, X, y, is_wrong in broken_assumptions(seed):
            found = beside_cleanlab(LogisticRegression(), X, y, is_wrong, seed)
            figures.setdefault(name, []).append(found)
    header(
        "What fails",
        "AUC",
        "CV's",
        "Precision",
        "cleanlab's",
        "Recall",
        "cleanlab's",
        "Flagged",
        "cleanlab's",
    )
    for name, runs in figures.items():
        ours, theirs = np.mean(runs, axis=0).reshape(2, -1)
        pairs = " | ".join(f"{ours[k]:.2f} | {theirs[k]:.2f}" for k in range(3))
        print(f"| {name} | {pairs} | {ours[3]:.0f} | {theirs[3]:.0f} |")


def million() -> None:
    """Each way runs in a process of its own, so that its peak memory is its own."""
    header("A million rows of 20 features", "Seconds", "CPU, s", "MB", "A worker's MB", "AUC")
    for way in ("cross_val_predict", "value_rows", "jobs=2", "Dask, two workers"):
        subprocess.run([sys.executable, __file__, "one_million", way], check=True)


def one_million(way: str) -> None:
    import psutil

    rng = np.random.default_rng(0)
    X = rng.normal(size=(10**6, 20))
    y, is_flipped = flip((X[:, :5].sum(axis=1) + rng.normal(size=len(X)) > 0).astype(int), 0)
    options: dict[str, Any] = {"jobs": 2} if way == "jobs=2" else {}
    with contextlib.ExitStack() as stack:
        if way.startswith("Dask"):
            from distributed import Client

            client = Client(
                n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
            )
            options["cluster"] = stack.enter_context(client)
        value_rows, this = ma.value_rows, psutil.Process()

        def cpu() -> float:
            return sum(sum(one.cpu_times()[:2]) for one in [this, *this.children(recursive=True)])

        start, cpu_start = time.perf_counter(), cpu()
        if way == "cross_val_predict":
            plain = cross_val_predict(LogisticRegression(), X, y, method="predict_proba")
            scores = plain[np.arange(len(y)), y]
        else:
            scores = value_rows(LogisticRegression(), X, y, rng=0, **options).payoffs
        seconds, cpu_seconds = time.perf_counter() - start, cpu() - cpu_start
        own = peak_megabytes(this.pid)
        workers = [peak_megabytes(child.pid) for child in this.children(recursive=True)]
    auc = roc_auc_score(is_flipped, -scores)
    worker = max(workers) if options else ""
    print(f"| {way} | {seconds:.1f} | {cpu_seconds:.1f} | {own} | {worker} | {auc:.3f} |")


def peak_megabytes(pid: int) -> int:
    """Linux's high-water mark of resident memory."""
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) // 1024


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    sys.stdout.reconfigure(line_buffering=True)
    tables = {one.__name__: one for one in (flips, methods, assumptions, million)}
    ma.value_rows(MultinomialNB(), np.eye(10), np.arange(10) % 2)  # loads the libraries
    with threadpool_limits(1):
        if sys.argv[1:2] == ["one_million"]:
            one_million(sys.argv[2])
        else:
            for table_name in sys.argv[1:] or tables:
                tables[table_name]()
