"""What every solution concept returns."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from multiagentic.credit.conversion import TITLES
from multiagentic.credit.kohlberg import TOLERANCE
from multiagentic.credit.plotting import plot_payoffs
from multiagentic.models.games.game import Amounts, Game
from multiagentic.plots import AxesLike
from multiagentic.solvers import Certificate, InputError, arrays
from multiagentic.solvers.arrays import Bools, Floats
from multiagentic.solvers.frames import accepts_polars
from multiagentic.solvers.results import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Payoffs: TypeAlias = "Amounts | Allocation"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Allocation(Result):
    """A payoff vector, with the solution concept that chose it.

    Attributes
    ----------
    game : Game
        The game that was solved.
    method : str
        The solution concept, such as ``shapley`` or ``least-core``.
    payoffs : Series
        In player order: earnings, or charges in a cost game.
    notes : tuple of str
        Each way in which the result differs from what was asked.
    """

    game: Game
    method: str
    payoffs: pd.Series
    notes: tuple[str, ...] = ()

    @property
    def title(self) -> str:
        """The solution concept's name, as a heading."""
        return TITLES[self.method]

    @property
    def table(self) -> pd.DataFrame:
        """A row for each ``player``, with its ``payoff``."""
        return self.payoffs.reset_index()

    def overview(self) -> pd.DataFrame:
        """Give the table that is printed above the description.

        Returns
        -------
        DataFrame
            The ``table``, with the ``title`` over the payoffs.
        """
        return self.table.rename(columns={"payoff": self.title})

    @accepts_polars
    def certificate(
        self, *, payoffs: "Payoffs | None" = None, tolerance: float = TOLERANCE
    ) -> Certificate:
        """Check payoffs against the definition of the solution concept.

        Parameters
        ----------
        payoffs : sequence or mapping of float, optional
            Other payoffs to check, in order or by name. By default, these.
        tolerance : float, default 1e-9
            The error allowed, relative to the sum of the payoffs' sizes.

        Returns
        -------
        Certificate
            True if they pass, with what was checked or what failed.
        """
        tolerance = arrays.number(tolerance, "tolerance", 0, np.inf)
        given = in_player_order(self.game, self.payoffs if payoffs is None else payoffs)
        x = self.game.sign * arrays.floats(given, "payoffs", finite=False)
        if not np.isfinite(x).all():
            return Certificate(False, "feasibility", "a payoff is missing or not finite")
        return self._check(given, x, tolerance, own=payoffs is None)

    @accepts_polars
    def verify(self, *, payoffs: "Payoffs | None" = None, tolerance: float = TOLERANCE) -> bool:
        """Say whether payoffs meet the definition of the solution concept.

        Parameters
        ----------
        payoffs : sequence or mapping of float, optional
            Other payoffs to check, in order or by name. By default, these.
        tolerance : float, default 1e-9
            The error allowed, relative to the sum of the payoffs' sizes.

        Returns
        -------
        bool
            Whether ``certificate`` passes.
        """
        return bool(self.certificate(payoffs=payoffs, tolerance=tolerance))

    def plot(self, *, ax: "AxesLike | None" = None) -> "Figure":
        """Draw the core of three players, or else the payoffs and the largest excesses.

        Parameters
        ----------
        ax : Axes or sequence of Axes, optional
            Where to draw. The core has one panel, and the bars have two.

        Returns
        -------
        Figure
            The figure that holds the plot.
        """
        return plot_payoffs(self.game, {self.title: self.payoffs}, worst=self._worst_found, ax=ax)

    @property
    def _worst_found(self) -> tuple[Bools, float] | None:
        """A coalition and its excess, where a full search is not to be made."""
        return None

    def _details(self) -> dict[str, Any]:
        return {
            "method": self.method,
            "kind": self.game.kind,
            "payoffs": self.payoffs.astype(float),
            **self._own_details(),
            "certificate": self.certificate().to_dict(),
        }

    def _own_details(self) -> dict[str, Any]:
        """What this solution concept adds to ``to_dict``."""
        return {}

    @abstractmethod
    def _check(self, given: NDArray[Any], x: Floats, tolerance: float, *, own: bool) -> Certificate:
        """``given`` are the payoffs as they came, and ``x`` the same as float profits."""


def in_player_order(game: Game, payoffs: Payoffs) -> NDArray[Any]:
    """One payoff a player, from a result, a mapping or Series by name, or a list."""
    payoffs = payoffs.payoffs if isinstance(payoffs, Allocation) else payoffs
    given = np.asarray(arrays.by_label(payoffs, game.players, "the list of payoffs"), dtype=object)
    if given.shape != (game.n,):
        raise InputError(f"expected {game.n} payoffs, one a player, not the shape {given.shape}")
    return given
