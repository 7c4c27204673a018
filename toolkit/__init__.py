"""Decisions among many agents, with answers that can be checked.

Each name is imported on first use, so that importing the package costs nothing.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from multiagentic.blackswan import (
        antifragile_policy,
        black_swans,
        fit_people,
        fit_person,
        perceive,
        prospect_value,
        robust_policy,
    )
    from multiagentic.credit import (
        banzhaf,
        bird_rule,
        check_convexity,
        check_core,
        check_monotonicity,
        check_superadditivity,
        deficits,
        dual_allocation,
        least_core,
        nucleolus,
        owen_value,
        per_capita_nucleolus,
        prenucleolus,
        proportional_nucleolus,
        read_game,
        sampled_least_core,
        sampled_nucleolus,
        samples_needed,
        shapley,
        side_optimal,
    )
    from multiagentic.disclosure import disclose
    from multiagentic.discovery import Experiment, orient
    from multiagentic.fairness import Auditor, audit, verify_audit
    from multiagentic.hierarchy import Comparisons, Hierarchy, hier_ucb_vi, read_maze
    from multiagentic.incentives import (
        Agent,
        fit_scm,
        orient_by_rewards,
        rank_rewards,
        read_scm,
        reward_frontier,
        reward_hacking,
        search_rewards,
        simulated_agent,
    )
    from multiagentic.irl import inverse_bandit, inverse_rl, uniform_mixture
    from multiagentic.labeling import Labeling, minimax_cost
    from multiagentic.models import (
        MDP,
        SCM,
        AdditiveSCM,
        EnsembleVersionSpace,
        FiniteVersionSpace,
        Game,
        LinearSCM,
        LinearVersionSpace,
        MarkovGame,
        PartialGraph,
        Person,
        Polytope,
        ThresholdVersionSpace,
        essential_graph,
        meek_closure,
    )
    from multiagentic.payments import (
        best_response,
        lead,
        learn_to_lead,
        least_payment,
        read_markov_game,
    )
    from multiagentic.planning import estimate_mdp, evaluate_policy, plan, read_mdp, ucb_vi
    from multiagentic.segments import choose_segments, learn_segments, segment_rewards
    from multiagentic.solvers import (
        InputError,
        LinearProgram,
        MultiagenticError,
        QuadraticProgram,
        ResultWarning,
        SemidefiniteProgram,
        SetCover,
        SolverError,
        generate_rows,
        list_solvers,
        read_problem,
        register_solver,
        solve,
    )
    from multiagentic.teams import fit_teams
    from multiagentic.valuation import (
        explain,
        value_data,
        value_features,
        value_players,
        value_rows,
    )

__version__ = "0.1.0"
__all__ = [
    "MDP",
    "SCM",
    "AdditiveSCM",
    "Agent",
    "Auditor",
    "Comparisons",
    "EnsembleVersionSpace",
    "Experiment",
    "FiniteVersionSpace",
    "Game",
    "Hierarchy",
    "InputError",
    "Labeling",
    "LinearProgram",
    "LinearSCM",
    "LinearVersionSpace",
    "MarkovGame",
    "MultiagenticError",
    "PartialGraph",
    "Person",
    "Polytope",
    "QuadraticProgram",
    "ResultWarning",
    "SemidefiniteProgram",
    "SetCover",
    "SolverError",
    "ThresholdVersionSpace",
    "antifragile_policy",
    "audit",
    "banzhaf",
    "best_response",
    "bird_rule",
    "black_swans",
    "check_convexity",
    "check_core",
    "check_monotonicity",
    "check_superadditivity",
    "choose_segments",
    "deficits",
    "disclose",
    "dual_allocation",
    "essential_graph",
    "estimate_mdp",
    "evaluate_policy",
    "explain",
    "fit_people",
    "fit_person",
    "fit_scm",
    "fit_teams",
    "generate_rows",
    "hier_ucb_vi",
    "inverse_bandit",
    "inverse_rl",
    "lead",
    "learn_segments",
    "learn_to_lead",
    "least_core",
    "least_payment",
    "list_solvers",
    "meek_closure",
    "minimax_cost",
    "nucleolus",
    "orient",
    "orient_by_rewards",
    "owen_value",
    "per_capita_nucleolus",
    "perceive",
    "plan",
    "prenucleolus",
    "proportional_nucleolus",
    "prospect_value",
    "rank_rewards",
    "read_game",
    "read_markov_game",
    "read_maze",
    "read_mdp",
    "read_problem",
    "read_scm",
    "register_solver",
    "reward_frontier",
    "reward_hacking",
    "robust_policy",
    "sampled_least_core",
    "sampled_nucleolus",
    "samples_needed",
    "search_rewards",
    "segment_rewards",
    "shapley",
    "side_optimal",
    "simulated_agent",
    "solve",
    "ucb_vi",
    "uniform_mixture",
    "value_data",
    "value_features",
    "value_players",
    "value_rows",
    "verify_audit",
]
# Each subpackage, and the names that it lends to this one.
_NAMES = {
    "blackswan": (
        "fit_people",
        "antifragile_policy",
        "black_swans",
        "fit_person",
        "perceive",
        "prospect_value",
        "robust_policy",
    ),
    "credit": (
        "side_optimal",
        "proportional_nucleolus",
        "per_capita_nucleolus",
        "owen_value",
        "dual_allocation",
        "check_superadditivity",
        "check_monotonicity",
        "check_convexity",
        "bird_rule",
        "banzhaf",
        "check_core",
        "deficits",
        "least_core",
        "nucleolus",
        "prenucleolus",
        "read_game",
        "sampled_least_core",
        "sampled_nucleolus",
        "samples_needed",
        "shapley",
    ),
    "disclosure": ("disclose",),
    "discovery": ("Experiment", "orient"),
    "fairness": ("Auditor", "audit", "verify_audit"),
    "hierarchy": ("Comparisons", "Hierarchy", "hier_ucb_vi", "read_maze"),
    "incentives": (
        "Agent",
        "fit_scm",
        "orient_by_rewards",
        "rank_rewards",
        "read_scm",
        "reward_frontier",
        "reward_hacking",
        "search_rewards",
        "simulated_agent",
    ),
    "irl": ("inverse_bandit", "inverse_rl", "uniform_mixture"),
    "labeling": ("Labeling", "minimax_cost"),
    "models": (
        "MDP",
        "SCM",
        "AdditiveSCM",
        "EnsembleVersionSpace",
        "FiniteVersionSpace",
        "Game",
        "LinearSCM",
        "LinearVersionSpace",
        "MarkovGame",
        "PartialGraph",
        "Person",
        "Polytope",
        "ThresholdVersionSpace",
        "essential_graph",
        "meek_closure",
    ),
    "payments": ("best_response", "lead", "learn_to_lead", "least_payment", "read_markov_game"),
    "planning": ("estimate_mdp", "evaluate_policy", "plan", "read_mdp", "ucb_vi"),
    "segments": ("choose_segments", "learn_segments", "segment_rewards"),
    "solvers": (
        "InputError",
        "LinearProgram",
        "MultiagenticError",
        "QuadraticProgram",
        "ResultWarning",
        "SemidefiniteProgram",
        "SetCover",
        "SolverError",
        "generate_rows",
        "list_solvers",
        "read_problem",
        "register_solver",
        "solve",
    ),
    "teams": ("fit_teams",),
    "valuation": ("explain", "value_rows", "value_data", "value_features", "value_players"),
}
_HOMES = {name: package for package, names in _NAMES.items() for name in names}


def _find(name: str) -> Any:
    if name in _NAMES:
        return importlib.import_module(f"{__name__}.{name}")
    if name in _HOMES:
        globals()[name] = getattr(_find(_HOMES[name]), name)
        return globals()[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*__all__, *_NAMES])


if not TYPE_CHECKING:  # a type checker must still catch a misspelt name
    __getattr__ = _find
