"""The steps of an exact method: beginning, changing the method, and taking or undoing replies."""

import copy
import dataclasses

from multiagentic.labeling.minimax import GameTooLargeError
from multiagentic.labeling.settings import History, LabelingSettings
from multiagentic.labeling.state import LabelingState
from multiagentic.models import HypothesisClass
from multiagentic.models.hypotheses.effective_space import effective_version_space
from multiagentic.models.hypotheses.hypothesis_class import ConflictError
from multiagentic.records import Record
from multiagentic.solvers import InputError, arrays


class SetAsideError(InputError):
    """No hypothesis gives these replies. ``state`` is as it was, with them set aside."""

    state: LabelingState


def exact_state(classes: list[HypothesisClass], settings: LabelingSettings) -> LabelingState:
    spaces = tuple(effective_version_space(one, settings.pool) for one in classes)
    return LabelingState(
        settings=settings,
        method="effective",
        budget=None,
        initial_spaces=spaces,
        spaces=spaces,
        history=[],
        answers={},
    )


def with_method(state: LabelingState, method: str | None, checks: int | None) -> LabelingState:
    """What is None stays as it is."""
    if checks not in (None, state.checks):
        count = arrays.whole(checks, "checks, the number of rows to test,", least=0)
        state = dataclasses.replace(state, checks=count)
    if method is not None and method != state.method:
        state = dataclasses.replace(state, method=method)
        if method == "minimax":
            _ = state.game  # refused now, if it is too large
    return state.with_spot_checks()


def after_replies(state: LabelingState, record: Record, replies: History) -> LabelingState:
    settings = state.settings
    for cell, _ in replies:
        if not settings.pool[cell // settings.n_tasks]:
            raise InputError(
                f"the row {record.ids[cell]} is not in the random sample that epsilon calls "
                "for; answer only what is asked"
            )
    labelled = {cell for cell, sign in replies if sign}
    earlier = tuple(one for one in state.refused if one[0] not in labelled)
    try:
        history = _extended_history(state, record, replies)
    except InputError as error:
        raise _contradiction(state, str(error), (*earlier, *replies)) from None
    try:
        told = after_history(state, history)
    except ConflictError as error:
        signs = settings.settled_answers(history)
        rows = (f"{record.ids[c]} ({state.classes.word(signs.get(c, 0))})" for c in error.rows)
        finding = f"these answers contradict every {error.noun}: {', '.join(rows)}"
        raise _contradiction(state, finding, (*earlier, *replies)) from None
    return told if earlier == told.refused else dataclasses.replace(told, refused=earlier)


def after_history(state: LabelingState, history: History) -> LabelingState:
    """After this history in place of its own. That can lead to a game too large to solve."""
    state = state.with_history(history).with_spot_checks()
    if state.method == "minimax" and not state.is_solved:
        try:
            _ = state.game
        except GameTooLargeError:
            return dataclasses.replace(state, method="effective")
    return state


def _extended_history(state: LabelingState, record: Record, replies: History) -> History:
    if state.settings.is_noisy:
        return [*state.history, *replies]
    record = copy.copy(record)
    record.tell([cell for cell, _ in replies], [sign for _, sign in replies])
    return list(record.answers.items())


def _contradiction(
    state: LabelingState, finding: str, refused: tuple[tuple[int, int], ...]
) -> SetAsideError:
    advice = "If one is a slip, mend it, or undo it if it came earlier"
    if state.settings.n_tasks == 1:
        advice += (
            ". If no model is perfect, go on with all the answers by --method posterior, or "
            "switch_method('posterior')"
        )
    error = SetAsideError(f"{finding}. The new answers were set aside. {advice}")
    error.state = dataclasses.replace(state, refused=tuple(dict.fromkeys(refused)))
    return error
