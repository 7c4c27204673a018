"""Parity gaps that hold for every model which agrees with the answers to a few queries."""

from multiagentic.fairness.auditor import Auditor
from multiagentic.fairness.black_box import audit
from multiagentic.fairness.gaussian import GaussianGap, gaussian_gap
from multiagentic.fairness.minimax import audit_cost
from multiagentic.fairness.population import parity_gap
from multiagentic.fairness.result import Audit, verify_audit
from multiagentic.fairness.specifying_sets import SpecifyingSet, specifying_set

__all__ = [
    "Audit",
    "Auditor",
    "GaussianGap",
    "SpecifyingSet",
    "audit",
    "audit_cost",
    "gaussian_gap",
    "parity_gap",
    "specifying_set",
    "verify_audit",
]
