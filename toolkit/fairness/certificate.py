"""The check of an audit's claim against its answers."""

from typing import Any

from multiagentic.fairness import hypotheses as classes
from multiagentic.fairness import sampling
from multiagentic.fairness.case import Case
from multiagentic.models.hypotheses.hypothesis_class import ROUNDING, ConflictError, total
from multiagentic.solvers import Certificate
from multiagentic.solvers.threads import one_thread

_PATIENCE = 60  # seconds for a bound that the quick search does not reach


def check(case: Case, claim: dict[str, Any]) -> Certificate:
    rows, labels = case.record.labelled()
    assumed = classes.assumption(case.whole)
    if claim["interval"] is None:
        named = [row in claim["conflict"] for row in rows]
        try:
            case.whole.given(rows[named], labels[named])
        except ConflictError:
            detail = f"the answers on {sum(named)} rows show that the black box is not {assumed}"
            return Certificate(True, "infeasibility", detail)
        return Certificate(False, "infeasibility", "a model of the class does give those answers")
    with one_thread():
        fault = _fault(case, claim)
    low, high = claim["interval"]
    detail = (
        f"the {case.people.measure} gap, {' less '.join(case.people.names)}, on "
        f"{len(case.record.ids):,} rows lies between {low:.6g} and {high:.6g} for any model that "
        f"gives the {len(rows):,} answers{' and is ' * bool(assumed)}{assumed}"
    )
    return Certificate(not fault, "bounds", fault or detail)


def _fault(case: Case, claim: dict[str, Any]) -> str:
    (rows, labels), gains, (low, high) = (
        case.record.labelled(),
        case.people.gains,
        claim["interval"],
    )
    try:
        space = case.whole.given(rows, labels)
    except ConflictError as error:
        return f"no {case.whole.noun} gives the answers on {case.record.named(error.rows)}"
    for name, sign, end in (("lowest", -1, low), ("highest", 1, high)):
        said = case.whole.predict(claim[name]["model"])
        if (said[rows] != labels).any():
            return f"the {name} model does not give the answers"
        if not abs(total(gains, said) - claim[name]["gap"]) <= ROUNDING:
            return f"the {name} model's gap is {total(gains, said):.6g}"
        best = space.maximize(sign * gains, effort="thorough")
        if best.value <= sign * end + ROUNDING < best.bound:
            best = space.maximize(sign * gains, time_limit=_PATIENCE)
        if not best.value <= sign * end + ROUNDING:
            return f"a model that gives the answers has the gap {sign * best.value:.6g}"
        if not best.bound <= sign * end + ROUNDING:
            return f"the end {end:.6g} could not be proved, only {sign * best.bound:.6g}"
    if not sampling.is_sample(case):
        return "the sample repeats rows, or has rows of another group"
    estimate, margin = sampling.estimate(case) or ((low + high) / 2, None)
    if not abs(estimate - claim["estimate"]) <= ROUNDING:
        return f"the estimate should be {estimate:.6g}"
    if likely := claim["confidence_interval"]:
        margin = 2 if margin is None else margin - ROUNDING
        if (
            not likely[0] <= max(-1, estimate - margin)
            or not min(1, estimate + margin) <= likely[1]
        ):
            return "the confidence interval is too narrow"
    return ""
