"""Linear programs solved and checked in rational arithmetic."""

from multiagentic.solvers.exact.proofs import check_certificate
from multiagentic.solvers.exact.solving import ExactSolution, solve_exactly

__all__ = ["ExactSolution", "check_certificate", "solve_exactly"]
