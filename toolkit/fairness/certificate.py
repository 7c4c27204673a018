"""The check of an audit's claim against its answers."""

from typing import Any

from multiagentic.fairness import assumed_class, sampling
from multiagentic.fairness.state import AuditState
from multiagentic.models.hypotheses.hypothesis_class import ROUNDING, ConflictError, total
from multiagentic.solvers import Certificate
from multiagentic.solvers.threads import one_thread

_SEARCH_SECONDS = 60  # seconds for a bound that the quick search does not reach


def check(state: AuditState, claim: dict[str, Any] | None) -> Certificate:
    if claim is None:
        detail = "the audit was cut short before it made a claim; resume it to get one"
        return Certificate(False, "nothing", detail)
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
    with one_thread():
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
    if not sampling.is_sample(state):
        return "the sample repeats rows, or has rows of another group"
    estimate, margin = sampling.estimate(state) or ((low + high) / 2, None)
    if not abs(estimate - claim["estimate"]) <= ROUNDING:
        return f"the estimate should be {estimate:.6g}"
    if claim["confidence_interval"]:
        lower, upper = claim["confidence_interval"]
        margin = 2 if margin is None else margin - ROUNDING
        if not lower <= max(-1, estimate - margin) or not min(1, estimate + margin) <= upper:
            return "the confidence interval is too narrow"
    return ""
