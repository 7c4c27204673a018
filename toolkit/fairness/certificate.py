"""The check of an audit's claim against its answers."""

from typing import Any

from multiagentic.fairness import assumed_class, disparities, sampling
from multiagentic.fairness.confidence_sequence import ConfidenceSequence
from multiagentic.fairness.state import AuditState
from multiagentic.models.hypotheses.hypothesis_class import ROUNDING, ConflictError, total
from multiagentic.solvers import Certificate
from multiagentic.solvers.results import plain_data
from multiagentic.solvers.threads import one_thread

_SEARCH_SECONDS = 60  # seconds for a bound that the quick search does not reach
_REFIT_ERROR = 1e-7  # between two machines' fits of the surrogate


def check(state: AuditState, claim: dict[str, Any] | None) -> Certificate:
    if claim is None:
        detail = "the audit was cut short before it made a claim; resume it to get one"
        return Certificate(False, "nothing", detail)
    with one_thread():
        proof = None if state.every_group else _check_proof(state, claim)
        if proof is not None and not proof:
            return proof
        fault = (
            _fault_of_draws(state, claim) if "rates" in claim else _fault_of_sample(state, claim)
        )
    if fault:
        return Certificate(False, "bounds", fault)
    if proof is not None and "rates" not in claim:
        return proof
    low, high = claim["confidence_interval"]
    detail = (
        f"the draws follow from the seed, and give the {100 * state.settings.confidence:g}% "
        f"confidence interval from {low:.6g} to {high:.6g} for this model, if its answers are true "
        "and the seed was not picked for its result"
    )
    if proof is None:
        return Certificate(True, "bounds", detail)
    return Certificate(True, proof.checked, f"{proof.detail}; {detail}")


def _check_proof(state: AuditState, claim: dict[str, Any]) -> Certificate:
    rows, labels = state.record.labelled()
    assumed = assumed_class.assumption(state.hypothesis_class)
    if claim["interval"] is None:
        named = [row in claim["conflict"] for row in rows]
        try:
            state.hypothesis_class.given(rows[named], labels[named])
        except ConflictError:
            detail = f"the answers on {sum(named)} rows show that the black box is not {assumed}"
            return Certificate(True, "infeasibility", detail)
        return Certificate(False, "infeasibility", "a model of the class does give those answers")
    fault = _fault(state, claim)
    low, high = claim["interval"]
    detail = (
        f"the {state.groups.measure} gap, {' less '.join(state.groups.names)}, on "
        f"{len(state.record.ids):,} rows lies between {low:.6g} and {high:.6g} for any model that "
        f"gives the {len(rows):,} answers"
    )
    if assumed:
        detail += f" and is {assumed}"
    return Certificate(not fault, "bounds", fault or detail)


def _fault(state: AuditState, claim: dict[str, Any]) -> str:
    rows, labels = state.record.labelled()
    gains = state.groups.gains
    low, high = claim["interval"]
    try:
        space = state.hypothesis_class.given(rows, labels)
    except ConflictError as error:
        return f"no {error.noun} gives the answers on {state.record.named(error.rows)}"
    for name, sign, end in (("lowest", -1, low), ("highest", 1, high)):
        predicted = state.hypothesis_class.predict(claim[name]["model"])
        if (predicted[rows] != labels).any():
            return f"the {name} model does not give the answers"
        if not abs(total(gains, predicted) - claim[name]["gap"]) <= ROUNDING:
            return f"the {name} model's gap is {total(gains, predicted):.6g}"
        best = space.maximize(sign * gains, effort="thorough")
        if best.value <= sign * end + ROUNDING < best.bound:
            best = space.maximize(sign * gains, time_limit=_SEARCH_SECONDS)
        if not best.value <= sign * end + ROUNDING:
            return f"a model that gives the answers has the gap {sign * best.value:.6g}"
        if not best.bound <= sign * end + ROUNDING:
            return f"the end {end:.6g} could not be proved, only {sign * best.bound:.6g}"
    return ""


def _fault_of_draws(state: AuditState, claim: dict[str, Any]) -> str:
    sequence = ConfidenceSequence(state)
    if not sequence.follows_seed:
        return "the rows of a round are not those that the seed draws"
    found = disparities.findings(sequence, sequence.signs())
    right = plain_data(found.claim()) | {"confidence_interval": [found.gap.low, found.gap.high]}
    if claim["guarantee"] == "proof" and claim["interval"]:
        right["estimate"] = sum(claim["interval"]) / 2
    else:
        right |= {"estimate": found.gap.estimate, "guarantee": "confidence"}
    if state.every_group:
        right["interval"] = None
    for name, value in right.items():
        if not _agree(value, claim[name]):
            return f"the answers do not give the claim's {name.replace('_', ' ')}"
    return ""


def _agree(right: Any, claimed: Any) -> bool:
    if isinstance(right, dict):
        return all(_agree(value, claimed[name]) for name, value in right.items())
    if isinstance(right, list):
        return len(right) == len(claimed) and all(map(_agree, right, claimed))
    if isinstance(right, float) and claimed is not None:
        return bool(abs(right - claimed) <= _REFIT_ERROR)
    return bool(right == claimed)


def _fault_of_sample(state: AuditState, claim: dict[str, Any]) -> str:
    """Of the estimate, and of the interval from a sample of fixed size if there is one."""
    if state.every_group:
        return "the claim lacks the groups' rates"
    if not sampling.is_sample(state):
        return "the sample repeats rows, or has rows of another group"
    if claim["estimate"] is None and not claim["interval"] and not claim["confidence_interval"]:
        return ""
    middle = sum(claim["interval"] or (-1, 1)) / 2
    estimate, margin = sampling.estimate(state) or (middle, None)
    if not abs(estimate - claim["estimate"]) <= ROUNDING:
        return f"the estimate should be {estimate:.6g}"
    if claim["confidence_interval"]:
        lower, upper = claim["confidence_interval"]
        margin = 2 if margin is None else margin - ROUNDING
        if not lower <= max(-1, estimate - margin) or not min(1, estimate + margin) <= upper:
            return "the confidence interval is too narrow"
    return ""
