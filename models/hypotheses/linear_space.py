"""The posterior of a linear classifier's weights, given exact or noisy labels."""

import copy
import functools
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from multiagentic.models.hypotheses.convergence import check_convergence
from multiagentic.models.hypotheses.distribution import WeightDistribution
from multiagentic.models.hypotheses.hypothesis_class import HypothesisClass, row_positions
from multiagentic.models.hypotheses.labelled_design import LabelledDesign
from multiagentic.models.hypotheses.labels import class_codes, labels_of_class
from multiagentic.models.hypotheses.linear import LinearClass
from multiagentic.models.hypotheses.noisy_posterior import (
    NoisyPosterior,
    NormalApproximation,
    label_probabilities,
)
from multiagentic.models.hypotheses.truncated_prior import truncate
from multiagentic.models.hypotheses.version_space import BATCHES, VersionSpace
from multiagentic.models.hypotheses.weight_prior import PRIORS, read_prior
from multiagentic.solvers import InputError, arrays, magnitudes
from multiagentic.solvers.aliases import ByName, ColumnLike, InferenceData, TableLike
from multiagentic.solvers.arrays import Floats, Ints
from multiagentic.solvers.frames import accepts_polars
from multiagentic.solvers.results import warn
from multiagentic.solvers.threads import one_thread
from multiagentic.solvers.walk.billiard import require_size
from multiagentic.solvers.walk.geometry import EmptyInteriorError

if TYPE_CHECKING:
    from pytensor.tensor import TensorVariable

__all__ = ["PRIORS", "LinearVersionSpace"]
_CHAINS = 4


class LinearVersionSpace(WeightDistribution, VersionSpace):
    """The weights ``w`` for which ``w @ x >= 0`` at exactly the positive rows, or nearly so.

    With ``noise``, a label is the sign of ``w @ x`` plus normal noise: a probit model, which takes
    any labels, and tends to the version space as the noise shrinks. With over two classes, each
    has its own weights and noise, and the label is the class with the largest sum.

    Parameters
    ----------
    X : array-like, DataFrame or LinearClass
        The labelled rows, in numbers. Or a class, whose encoded features are used, with any labels
        that it was given; every method then takes positions of that class's rows.
    y : array-like
        A label for each row, or for each of the class's ``rows``.
    prior : {"box", "ball", "sphere", "gaussian"}, default "box"
        Uniform on the box [-1, 1], the unit ball or the unit sphere, or standard normal. With exact
        labels the last three give the same classifiers. Every prior depends on the features' units.
    intercept : bool, default True
        Add an intercept, as the last weight.
    rows : array-like of int, optional
        With a class, the positions that ``y`` labels. By default, all.
    noise : float or "estimate", optional
        The standard deviation of the noise. An estimated one has a standard log-normal prior.
        By default the labels are exact.
    location, scale : float, array-like or mapping, default 0 and 1
        The weights are ``location + scale * u``, where ``u`` has the ``prior``. Each is one number,
        one for each weight, or a row of those for each of over two classes.
    classes : sequence, optional
        Every label that can occur, in order. By default those of ``y``, sorted.

    Attributes
    ----------
    classes : tuple
        The labels. The last is the positive one, of which ``chance`` and ``certainty`` speak.

    References
    ----------
    .. [1] Gryazina and Polyak (2014), Random Sampling: Billiard Walk Algorithm.
    .. [2] Albert and Chib (1993), Bayesian Analysis of Binary and Polychotomous Response Data.

    Examples
    --------
    >>> space = LinearVersionSpace([[0.0], [1.0]], [0, 1])
    >>> space.chance([[-1.0], [2.0]], rng=0)["chance"].tolist()
    [0.0, 1.0]
    >>> line = LinearClass([[-1.0], [0.0], [1.0], [2.0]])
    >>> LinearVersionSpace(line, [0, 1], rows=[1, 2]).chance([0, 3], rng=0)["chance"].tolist()
    [0.0, 1.0]
    """

    @accepts_polars
    def __init__(
        self,
        X: "TableLike | LinearClass",
        y: ColumnLike,
        *,
        prior: str = "box",
        intercept: bool = True,
        rows: ArrayLike | None = None,
        noise: float | str | None = None,
        location: ByName = 0.0,
        scale: ByName = 1.0,
        classes: Sequence[Hashable] | None = None,
    ) -> None:
        self._has_intercept = bool(intercept)
        self._class_features: Floats | None = None
        if isinstance(X, HypothesisClass):
            if not isinstance(X, LinearClass):
                raise InputError(f"X is a {type(X).__name__}, which FiniteVersionSpace takes")
            self._class_features = X.features
            labelled, y = labels_of_class(X, rows, y)
            X = pd.DataFrame(X.features[labelled], labelled, X.feature_names)
        elif rows is not None:
            raise InputError("rows are positions in a class, so X must then be a LinearClass")
        self._columns = list(X.columns) if isinstance(X, pd.DataFrame) else None
        design = self._design_matrix(X)
        names = [str(name) for name in self._columns or range(design.shape[1] - bool(intercept))]
        if intercept:
            names.append("intercept")
        self._coords = {"weight": list(arrays.names(names, "the weights"))}
        arrays.require_same_order(X, y=y)
        self._declared_classes, self._labels = classes, _as_list(y)
        codes, self.classes = class_codes(y, len(design), classes)
        if len(self.classes) > 2:
            self._coords = {"class": list(self.classes), **self._coords}
        self._prior = read_prior(prior, location, scale, noise, names, self.classes)
        self._noisy: NoisyPosterior | None = None
        self._row_names = list(X.index if isinstance(X, pd.DataFrame) else range(len(design)))
        self._condition(design, codes)

    @accepts_polars
    def given(self, X: TableLike, y: ColumnLike) -> Self:
        """Add labels. With ``noise``, the new ``approximation`` starts from this one's.

        Parameters
        ----------
        X : array-like or DataFrame
            More rows, or their positions in a class. With ``noise``, a row may come again.
        y : array-like
            A label for each.

        Returns
        -------
        LinearVersionSpace
            The posterior of all the labels. This one is unchanged.
        """
        arrays.require_same_order(X, y=y)
        old, rows = self._labelled, self._asked_design(X)
        if len(_as_list(y)) != len(rows):
            raise InputError(f"there must be one label for each of the {len(rows):,} rows")
        new = copy.copy(self)
        for cached in ("model", "approximation"):
            vars(new).pop(cached, None)
        new._labels = self._labels + _as_list(y)
        codes, new.classes = class_codes(
            pd.Series(new._labels), len(new._labels), self._declared_classes
        )
        if len(new.classes) != old.n_classes or (codes[: len(old.codes)] != old.codes).any():
            raise InputError("y has a new kind of label; list them all at the start, as classes=")
        if self._class_features is not None:
            new._row_names = [*self._row_names, *_as_list(X)]
        else:
            names = X.index if isinstance(X, pd.DataFrame) else range(len(old.codes), len(codes))
            new._row_names = [*self._row_names, *names]
        new._condition(np.vstack([old.design, rows]), codes)
        return new

    @functools.cached_property
    def approximation(self) -> NormalApproximation:
        """A quick normal stand-in for a posterior with ``noise``, and a Gaussian or box prior."""
        if self._noisy is None or self._prior.kind not in ("gaussian", "box"):
            raise InputError("the approximation needs noise=, and prior='gaussian' or 'box'")
        if not self._noisy.fit.converged:
            warn("expectation propagation has not settled; sample() and probabilities() are exact")
        return NormalApproximation(self._noisy.fit, len(self.classes), self._asked_design)

    @accepts_polars
    def probabilities(
        self, X: TableLike, *, draws: int | None = None, rng: arrays.Seed = None
    ) -> pd.DataFrame:
        """Estimate the posterior predictive probability of each label, any noise included.

        Parameters
        ----------
        X : array-like or DataFrame
            The rows to ask about.
        draws : int, optional
            The classifiers to sample, by default 2,000.
        rng : int or Generator, optional
            The source of randomness.

        Returns
        -------
        DataFrame
            A column for each of the ``classes``.
        """
        count = arrays.whole(self._default_draws if draws is None else draws, "draws", least=2)
        design, batches = self._asked_design(X), self._draw_batches(count, arrays.generator(rng))
        codes = range(len(self.classes))
        shares = np.column_stack([self._shares(design, batches, k).mean(axis=0) for k in codes])
        index = X.index if isinstance(X, pd.DataFrame | pd.Series) else None
        return pd.DataFrame(shares / shares.sum(axis=1, keepdims=True), index, list(self.classes))

    def sample(
        self,
        *,
        draws: int = 1000,
        chains: int = 4,
        rng: arrays.Seed = None,
        log_likelihood: bool | None = None,
    ) -> InferenceData:
        """Draw from the posterior by Markov chain Monte Carlo. It warns if it has not converged.

        Parameters
        ----------
        draws : int, default 1000
            The length of each chain, after its burn-in.
        chains : int, default 4
            The number of independent chains.
        rng : int or Generator, optional
            The source of randomness.
        log_likelihood : bool, optional
            Keep each noisy ``label``'s log-likelihood in each draw, as ``az.loo`` needs. By default
            they are kept if there are up to ten million.

        Returns
        -------
        InferenceData
            ArviZ data with ``w`` and any estimated ``noise``. The posterior's ``attrs`` have the
            largest ``r_hat``, the least bulk ``ess`` and the share of moves ``rejected``.
        """
        if self._noisy is None:
            if log_likelihood:
                raise InputError("exact labels all have a likelihood of 1; give noise=")
            return super().sample(draws=draws, chains=chains, rng=rng)
        chains, draws = arrays.whole(chains, "chains"), arrays.whole(draws, "draws")
        cells = chains * draws * len(self._row_names)
        if log_likelihood and cells > 3 * 10**8:
            raise InputError("these log-likelihoods would be over 3·10⁸ numbers; take fewer draws")
        w, noise, rejected = self._draw_noisy(self._noisy, chains, draws, arrays.generator(rng))
        groups: dict[str, Any] = {"posterior": {"w": w}}
        if self._prior.noise is None:
            groups["posterior"]["noise"] = noise
        if log_likelihood or (log_likelihood is None and 0 < cells <= 10**7):
            values = np.empty((chains, draws, len(self._row_names)))
            with one_thread():
                for draw in np.ndindex(chains, draws):
                    values[draw] = self._labelled.log_likelihoods(w[draw] / noise[draw])[0]
            groups["log_likelihood"] = {"label": values}
            groups["observed_data"] = {"label": self._labelled.codes}
        rows = pd.Index(self._row_names)
        is_usable = rows.is_unique and rows.nlevels == 1
        return self._inference_data(groups, rejected, {"row": rows} if is_usable else {})

    def _condition(self, design: Floats, codes: Ints) -> None:
        magnitudes.require_column_scales(design, self._coords["weight"])
        self._labelled = labelled = LabelledDesign(design, codes, len(self.classes))
        if self._prior.noise != 0:
            start = None if self._noisy is None else self._noisy.sites
            self._noisy = NoisyPosterior(labelled, self._prior, start)
            return
        rivals = labelled.n_classes - 1
        require_size(len(design) * rivals, self._prior.size)
        binds = design.any(axis=1) | (codes < rivals)  # a tie goes to the positive class
        try:
            with one_thread():
                self._truncated = truncate(self._prior, labelled.subset(binds).comparisons())
        except EmptyInteriorError as error:
            classifier = "classifier" if self._has_intercept else "classifier through the origin"
            conflict = np.flatnonzero(binds)[np.unique(error.rows // rivals)]
            raise InputError(
                f"the version space is empty or flat, unless noise= allows for wrong labels: no "
                f"linear {classifier} strictly separates the rows "
                + ", ".join(str(self._row_names[row]) for row in conflict)
            ) from None

    def _add_to_model(self, name: str, prefix: str) -> "TensorVariable":
        if self._noisy is None:
            return super()._add_to_model(name, prefix)
        from multiagentic.models.hypotheses.pymc_probit import probit_variables

        return probit_variables(self._labelled, self._prior, self._coords, name, prefix)

    def _draw_noisy(
        self, noisy: NoisyPosterior, chains: int, draws: int, rng: np.random.Generator
    ) -> tuple[Floats, Floats, float]:
        self._require_room(chains * draws)
        w, noise, rejected = noisy.draw_chains(chains, draws, rng)
        names = pd.MultiIndex.from_product(list(self._coords.values()))
        noisy.warn_of_edge(w, [": ".join(map(str, name)) for name in names])
        return w, noise, rejected

    def _draw_batches(self, draws: int, rng: np.random.Generator) -> Floats:
        """Batches × draws × weights, which are over the noise if there is any."""
        batch_size = -(-draws // BATCHES)
        length = batch_size * BATCHES // _CHAINS
        if self._noisy is None:
            w, rejected = self._draw_chains(_CHAINS, length, rng)
        else:
            w, noise, rejected = self._draw_noisy(self._noisy, _CHAINS, length, rng)
            w = w / noise[..., None]
        check_convergence(w, rejected)
        return w.reshape(BATCHES, batch_size, -1)

    def _batch_means(self, X: Any, draws: int, rng: np.random.Generator) -> Floats:
        design = self._asked_design(X)
        return self._shares(design, self._draw_batches(draws, rng), len(self.classes) - 1)

    def _shares(self, design: Floats, batches: Floats, code: int) -> Floats:
        """Batches × rows: the probability of one class."""
        k = len(self.classes)
        blocks = np.array_split(design, 1 + len(design) * batches.shape[1] * k // 10**6)  # memory
        share = _share_of_wins if self._noisy is None else label_probabilities
        with one_thread():
            means = [[share(block, batch, code, k) for block in blocks] for batch in batches]
        return np.array([np.concatenate(parts) for parts in means])

    def _asked_design(self, X: Any) -> Floats:
        if self._class_features is not None:
            X = self._class_features[row_positions(X, len(self._class_features))]
        design = self._design_matrix(X)
        if design.shape[1] != self._shape[-1]:
            raise InputError(f"X needs {self._shape[-1] - self._has_intercept} columns")
        return design

    def _design_matrix(self, X: Any) -> Floats:
        if self._columns and isinstance(X, pd.DataFrame):
            if absent := [name for name in self._columns if name not in X.columns]:
                raise InputError(f"X has no column {absent[0]!r}")
            X = X[self._columns]
        rows = arrays.floats(X.toarray() if hasattr(X, "toarray") else X, "X")
        if rows.ndim != 2:
            raise InputError(f"X must have rows and columns, but its shape is {rows.shape}")
        return np.column_stack([rows, np.ones(len(rows))]) if self._has_intercept else rows

    def __repr__(self) -> str:
        parts = [f"{self._prior.size} weights", f"{self._prior.kind} prior"]
        if len(self.classes) > 2:
            parts.append(f"{len(self.classes)} classes")
        if self._noisy is not None:
            parts.append(f"noise {self._prior.noise:g}" if self._prior.noise else "noise estimated")
        return f"<LinearVersionSpace: {', '.join(parts)}>"


def _as_list(values: Any) -> list[Any]:
    return list(np.ravel(values).tolist())


def _share_of_wins(design: Floats, w: Floats, code: int, n_classes: int) -> Floats:
    """Of some draws of the weights, the share that give each row this class."""
    if n_classes == 2:
        return np.asarray(((w @ design.T >= 0) == code).mean(axis=0))
    margins = w.reshape(len(w), n_classes, -1) @ design.T
    return np.asarray((n_classes - 1 - margins[:, ::-1].argmax(axis=1) == code).mean(axis=0))
