"""From an audit's answers to its result: the bounds, which guarantee leads, and the status."""

import dataclasses

from multiagentic.fairness import sampling
from multiagentic.fairness.confidence_sequence import PADDING, Estimate
from multiagentic.fairness.disparities import Findings
from multiagentic.fairness.result import Audit
from multiagentic.fairness.state import DRAWS_WITHOUT_BUDGET, RANDOM_METHODS, AuditState
from multiagentic.models import Hypothesis, HypothesisClass
from multiagentic.models.hypotheses.hypothesis_class import ROUNDING
from multiagentic.solvers.solving import Clock


def conclude(
    state: AuditState,
    space: HypothesisClass,
    conflict: list[int],
    found: Findings | None,
    is_open: bool,
    clock: Clock,
) -> Audit:
    record, settings = state.record, state.settings
    checks = [*state.early_checks, *state.spot_checks] if conflict else state.spot_checks
    result = Audit(
        status="refuted",
        guarantee="confidence",
        finished=not is_open,
        queries=list(record.answers),
        spot_checks=[row for row in checks if row in record.answers],
        conflict=conflict,
        _state=state,
        _findings=found,
    )
    gap, margin = (found.gap, found.margin) if found else _fixed_sample(state)
    if gap:
        interval = gap.low, gap.high
        result = dataclasses.replace(result, estimate=gap.estimate, confidence_interval=interval)
    if not conflict and not state.every_group:
        result, proven = _with_proof(result, space, clock)
        is_proof_sought = settings.method not in RANDOM_METHODS
        if not gap or (
            is_proof_sought and proven.margin <= max(margin, settings.epsilon + ROUNDING)
        ):
            result = dataclasses.replace(result, guarantee="proof", estimate=proven.estimate)
            margin = proven.margin
    notes = [_refutation(result, space)] if conflict else []
    is_short = not is_open and margin > settings.epsilon + ROUNDING
    if is_short:
        notes.append(_shortfall(state, bool(conflict), margin))
    if settings.method == "active" and state.features is None:
        notes.append(
            "X is no table of features, so the rows were drawn as by the method 'sampling'."
        )
    if not conflict:
        status = "open" if is_open else "stopped" if is_short else "done"
        result = dataclasses.replace(result, status=status)
    return dataclasses.replace(result, notes=tuple(notes))


def _shortfall(state: AuditState, is_refuted: bool, margin: float) -> str:
    settings = state.settings
    reached = f"at ±{margin:.4g}, short of ±{settings.epsilon:g}."
    if is_refuted and settings.limits_draws and state.answered_draws >= DRAWS_WITHOUT_BUDGET:
        return (
            f"With no budget, the audit ended after {state.answered_draws:,} random draws, "
            f"{reached} To go on, run it again with a budget above {len(state.record.answers):,}; "
            "with its record, no row is asked twice."
        )
    is_spent = settings.budget is not None and (
        bool(state.draws) or len(state.record.answers) >= settings.budget
    )
    return f"The {'budget' if is_spent else 'time limit'} ended the audit {reached}"


def _fixed_sample(state: AuditState) -> tuple[Estimate | None, float]:
    if (sampled := sampling.estimate(state)) is None:
        return None, 1.0
    estimate, margin = sampled
    low, high = max(-1.0, estimate - margin - PADDING), min(1.0, estimate + margin + PADDING)
    return Estimate(estimate, low, high), margin


def _with_proof(result: Audit, space: HypothesisClass, clock: Clock) -> tuple[Audit, Estimate]:
    gains, solver, left = result._state.groups.gains, result._state.settings.solver, clock.left()
    high = space.maximize(gains, effort="thorough", solver=solver, time_limit=left and left * 0.7)
    low = space.maximize(-gains, effort="thorough", solver=solver, time_limit=clock.left())
    result = dataclasses.replace(
        result,
        interval=(max(-1.0, -low.bound - PADDING), min(1.0, high.bound + PADDING)),
        lowest=Hypothesis(low.labels, low.model, 0 - low.value, 0 - low.bound),
        highest=high,
    )
    return result, Estimate((high.bound - low.bound) / 2, -low.bound, high.bound)


def _refutation(result: Audit, space: HypothesisClass) -> str:
    rows = result._state.record.named(result.conflict)
    finding = f"No {space.noun} gives the answers on the rows {rows}"
    if set(result.conflict) & set(result.spot_checks):
        finding += ", as a spot check showed"
    finding += (
        ". If one was mistyped, undo it. Otherwise the model may use other features, round its "
        "scores, or be of another kind."
    )
    if not result.finished:
        finding += " The audit goes on with random draws, which suit any model."
    return finding
