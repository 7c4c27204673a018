"""The constructors of ``Game`` whose values are the optima of programs."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from multiagentic.models.games import classical
from multiagentic.models.games.characteristic import CharacteristicFunction
from multiagentic.models.games.members import member_columns
from multiagentic.models.games.own_oracle import SeparationOracleGame
from multiagentic.models.games.program import ProgramGame
from multiagentic.models.games.span import Span
from multiagentic.models.games.validation import (
    as_members,
    batch_evaluator,
    player_indices,
    players_by_count_or_name,
    sign_of,
)
from multiagentic.solvers import InputError, LinearProgram
from multiagentic.solvers.aliases import ByName, TableLike
from multiagentic.solvers.arrays import Bools, Floats
from multiagentic.solvers.frames import accepts_polars
from multiagentic.solvers.indicators import IndicatorProgram
from multiagentic.solvers.linear_form import CvxpyProblem, CvxpyVariable, linear_form
from multiagentic.solvers.problems import Names

if TYPE_CHECKING:
    import networkx as nx


class OptimizationConstructors:
    """A base of ``Game``. None of these games needs a table for its core or its nucleolus."""

    if TYPE_CHECKING:

        def __init__(
            self, players: tuple[Hashable, ...], kind: str, _function: CharacteristicFunction
        ) -> None: ...

    @classmethod
    def from_program(
        cls,
        program: "LinearProgram | CvxpyProblem",
        members: "Iterable[Hashable] | str | CvxpyVariable",
        *,
        players: Names = None,
        solver: str | None = None,
    ) -> Self:
        """Build a game from a program in which one 0/1 variable a player says who is in.

        A coalition's value is the optimum with those variables fixed. If that is infeasible, the
        coalition cannot form: it is worth ``-inf``, or costs ``inf``, and never objects.

        Parameters
        ----------
        program : LinearProgram or cvxpy.Problem
            Linear or mixed-integer. It must be bounded, feasible with everyone in, and worth 0 or
            infeasible with nobody in.
        members : iterable of names, str or cvxpy.Variable
            The 0/1 variables in player order, or a pattern such as ``"in_*"``. Variables without
            names go by their positions.
        players : iterable of hashable, optional
            The players' names, in order. By default, those of the variables.
        solver : str, optional
            The registry's backend for the integer programs. By default, HiGHS.

        Returns
        -------
        Game
            A profit game if the program maximizes, and otherwise a cost game.

        Examples
        --------
        >>> import multiagentic as ma
        >>> bakery = ma.LinearProgram(  # a loaf needs Ann's flour and Bob's oven
        ...     {"loaves": 3, "ann": 0, "bob": 0},
        ...     A_ub=[[1, -10, 0], [1, 0, -4]], b_ub=[0, 0], maximize=True,
        ... )
        >>> ma.Game.from_program(bakery, ["ann", "bob"]).grand_value
        12.0
        """
        linear = linear_form(program)
        variables, columns = member_columns(linear, members)
        names = classical.limited_names(variables if players is None else players, len(columns))
        kind = "profit" if linear.maximize else "cost"
        function = ProgramGame(IndicatorProgram(linear, columns, solver), names)
        return cls(names, kind, function.require_game(sign_of(kind)))

    @classmethod
    def from_oracle(
        cls,
        function: Callable[..., float],
        oracle: Callable[..., Iterable[Hashable]],
        players: int | Iterable[Hashable],
        *,
        kind: str = "profit",
        takes_directions: bool = False,
    ) -> Self:
        """Build a game from a value oracle and your own separation oracle.

        Parameters
        ----------
        function : callable
            From a list of players to its value. It is never asked about the empty coalition.
        oracle : callable
            From an array of payoffs (charges, in a cost game) to the members of the coalition that
            would gain most by leaving, which may be nobody or everybody. It must take any numbers:
            very large ones are used to force players in and out.
        players : int or iterable of hashable
            Their number, or their names.
        kind : {"profit", "cost"}, default "profit"
            Whether a value is what a coalition earns or what it pays.
        takes_directions : bool, default False
            Whether to call ``oracle(payoffs, directions)``. That is a matrix of whole numbers with
            a row for each player, and the oracle must choose among the coalitions whose rows do
            not add up to all zeros. This spares many calls, above all for the nucleolus.

        Returns
        -------
        Game
            A game whose least core and nucleolus need no table.

        Examples
        --------
        >>> import multiagentic as ma
        >>> def cheapest(payoffs):  # the best team of each size is the one that is paid least
        ...     teams = [np.argsort(payoffs)[:size] for size in range(31)]
        ...     return max(teams, key=lambda team: len(team) ** 2 - payoffs[team].sum())
        >>> game = ma.Game.from_oracle(lambda team: len(team) ** 2, cheapest, 30)
        >>> round(ma.least_core(game).subsidy, 6)
        -29.0
        """
        names = classical.limited_names(players_by_count_or_name(players), None)
        evaluate = batch_evaluator(function, names, kind, vectorized=False)
        if not callable(oracle):
            raise InputError(f"the oracle must be a function, not {type(oracle).__name__}")
        index_of = {name: i for i, name in enumerate(names)}

        def separate(x: Floats, span: Span) -> Bools:
            payoffs = sign_of(kind) * x
            found: Any = (
                oracle(payoffs, span.whole_directions.copy())
                if takes_directions
                else oracle(payoffs)
            )
            members = as_members(found)
            if any(isinstance(member, bool | np.bool_) for member in members):
                raise InputError("the oracle must give the members' names, not True and False")
            coalition = np.zeros(len(names), dtype=bool)
            coalition[player_indices(index_of, members)] = True
            return coalition

        return cls(names, kind, SeparationOracleGame(evaluate, separate, names, takes_directions))

    @classmethod
    @accepts_polars
    def assignment(
        cls, gains: "TableLike | nx.Graph", *, weight: str = "weight", players: Names = None
    ) -> Self:
        """Build an assignment game: a coalition earns its best matching of sellers with buyers.

        Parameters
        ----------
        gains : array_like, DataFrame or networkx.Graph
            What each seller (a row) and buyer (a column) would gain by trading. In a graph, the
            attribute ``bipartite`` is 0 for sellers and 1 for buyers.
        weight : str, default "weight"
            The attribute of a graph's edges that holds the gain.
        players : iterable of hashable, optional
            The names of the sellers and then of the buyers. By default, the labels.

        Returns
        -------
        Game
            A profit game, whose core is never empty.

        Examples
        --------
        >>> import multiagentic as ma
        >>> ma.Game.assignment([[5, 8], [7, 9]]).grand_value
        15.0
        """
        function = classical.assignment_game(gains, weight, players)
        return cls(tuple(function.players), "profit", function)

    @classmethod
    @accepts_polars
    def linear_production(
        cls, resources: TableLike, technology: TableLike, prices: ByName, *, players: Names = None
    ) -> Self:
        """Build a linear production game: a coalition sells the best that its resources make.

        Parameters
        ----------
        resources : array_like or DataFrame
            What each player (a row) owns of each resource (a column).
        technology : array_like or DataFrame
            How much of each resource (a row) goes into a unit of each product (a column).
        prices : array_like, mapping or Series
            The price of each product.
        players : iterable of hashable, optional
            The players' names, in order. By default, the labels of the rows.

        Returns
        -------
        Game
            A profit game, whose core holds the ``dual_allocation``.

        Examples
        --------
        >>> import multiagentic as ma
        >>> ma.Game.linear_production([[4, 0], [0, 6]], [[1], [2]], [10]).grand_value
        30.0
        """
        function = classical.production_game(resources, technology, prices, players)
        return cls(tuple(function.players), "profit", function)

    @classmethod
    @accepts_polars
    def spanning_tree(
        cls,
        costs: "TableLike | nx.Graph",
        *,
        root: Hashable = 0,
        weight: str = "weight",
        players: Names = None,
    ) -> Self:
        """Build a minimum spanning tree game: a coalition pays to join its members to a root.

        It may use only its members' nodes, and cannot form if those do not reach the root.

        Parameters
        ----------
        costs : array_like, DataFrame or networkx.Graph
            The cost of a link between each two nodes, or ``inf`` where none can be built.
        root : hashable, default 0
            The node that supplies the others. Every other node is a player.
        weight : str, default "weight"
            The attribute of a graph's edges that holds the cost.
        players : iterable of hashable, optional
            The players' names, in order. By default, those of the nodes.

        Returns
        -------
        Game
            A cost game, whose core holds ``bird_rule``.

        Examples
        --------
        >>> import multiagentic as ma
        >>> ma.Game.spanning_tree([[0, 5, 9], [5, 0, 2], [9, 2, 0]]).grand_value
        7.0
        """
        function = classical.spanning_tree_game(costs, root, weight, players)
        return cls(tuple(function.players), "cost", function)

    @classmethod
    @accepts_polars
    def flow(
        cls,
        network: "TableLike | nx.Graph",
        source: Hashable,
        sink: Hashable,
        *,
        capacity: str = "capacity",
        owner: str | Mapping[tuple[Hashable, Hashable], Hashable] = "owner",
    ) -> Self:
        """Build a flow game: a coalition earns the largest flow through the edges that it owns.

        Parameters
        ----------
        network : array_like, DataFrame or networkx.Graph
            The capacity from each node (a row) to each other, or a graph of any class.
        source, sink : hashable
            The nodes where the flow starts and ends.
        capacity : str, default "capacity"
            The attribute of a graph's edges that holds the capacity.
        owner : str or mapping, default "owner"
            The attribute that holds an edge's owner, or the owners by ``(tail, head)``. Anyone may
            use an edge without one. If no edge has an owner, each is a player.

        Returns
        -------
        Game
            A profit game. Without public edges, its core holds the ``dual_allocation``.

        Examples
        --------
        >>> import multiagentic as ma
        >>> ma.Game.flow([[0, 4, 1], [0, 0, 3], [0, 0, 0]], 0, 2).value(["0→1", "1→2"])
        3.0
        """
        function = classical.flow_game(network, source, sink, capacity, owner)
        return cls(tuple(function.players), "profit", function)

    @classmethod
    @accepts_polars
    def facility_location(
        cls,
        opening_costs: ByName,
        service_costs: "TableLike | nx.Graph",
        *,
        weight: str = "weight",
        players: Names = None,
    ) -> Self:
        """Build a facility location game: customers pay to open facilities and to be served.

        Parameters
        ----------
        opening_costs : array_like, mapping or Series
            The cost of opening each facility, which can then serve any number.
        service_costs : array_like, DataFrame or networkx.Graph
            The cost for each facility (a row) to serve each customer (a column), or ``inf`` if it
            cannot. In a graph, the nodes without an opening cost are the customers.
        weight : str, default "weight"
            The attribute of a graph's edges that holds the cost.
        players : iterable of hashable, optional
            The customers' names, in order. By default, the labels of the columns.

        Returns
        -------
        Game
            A cost game, whose core may be empty.

        Examples
        --------
        >>> import multiagentic as ma
        >>> ma.Game.facility_location([10, 10], [[1, 6], [5, 2]]).grand_value
        17.0
        """
        function = classical.facility_location_game(opening_costs, service_costs, weight, players)
        return cls(tuple(function.players), "cost", function)
