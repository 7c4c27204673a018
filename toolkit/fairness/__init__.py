"""Audits from a few queries: a proof for a class of models, or confidence intervals for any."""

from multiagentic.fairness.auditor import Auditor
from multiagentic.fairness.black_box import audit
from multiagentic.fairness.gaussian import GaussianGap, gaussian_gap
from multiagentic.fairness.metrics import false_positive_gap, odds_gap, parity_gap, parity_ratio
from multiagentic.fairness.minimax import audit_cost
from multiagentic.fairness.result import Audit, verify_audit
from multiagentic.fairness.specifying_sets import SpecifyingSet, specifying_set

__all__ = [
    "Audit",
    "Auditor",
    "GaussianGap",
    "SpecifyingSet",
    "audit",
    "audit_cost",
    "false_positive_gap",
    "gaussian_gap",
    "odds_gap",
    "parity_gap",
    "parity_ratio",
    "specifying_set",
    "verify_audit",
]
