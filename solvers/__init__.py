"""One way to pose, solve and check optimization problems, over many solvers."""

from multiagentic.solvers.certificates import Certificate
from multiagentic.solvers.comparison import SolverComparison, compare_solvers
from multiagentic.solvers.conflicts import Conflict
from multiagentic.solvers.errors import (
    InputError,
    MultiagenticError,
    NoSolutionError,
    ResultWarning,
    SolverError,
)
from multiagentic.solvers.files import read_problem
from multiagentic.solvers.interface import Backend, Report, Status
from multiagentic.solvers.problems import (
    LinearProgram,
    QuadraticProgram,
    SemidefiniteProgram,
)
from multiagentic.solvers.registry import list_solvers, register_solver
from multiagentic.solvers.row_generation import generate_rows
from multiagentic.solvers.sensitivity import Sensitivity
from multiagentic.solvers.set_cover import SetCover
from multiagentic.solvers.solution import Solution
from multiagentic.solvers.solving import solve

__all__ = [
    "Backend",
    "Certificate",
    "Conflict",
    "InputError",
    "LinearProgram",
    "MultiagenticError",
    "NoSolutionError",
    "QuadraticProgram",
    "Report",
    "ResultWarning",
    "SemidefiniteProgram",
    "Sensitivity",
    "SetCover",
    "Solution",
    "SolverComparison",
    "SolverError",
    "Status",
    "compare_solvers",
    "generate_rows",
    "list_solvers",
    "read_problem",
    "register_solver",
    "solve",
]
