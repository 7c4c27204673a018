"""What a valuation says of how it went."""

from collections import Counter

import pandas as pd

from multiagentic.credit.sampled import MAX_SAMPLED
from multiagentic.valuation.cache import UtilityOracle
from multiagentic.valuation.utilities import ModelUtility

TOO_MANY_ROWS = (
    f"The least core takes at most {MAX_SAMPLED:,} rows, so these are out-of-fold values. They "
    "rank the rows, and are not shares of the score."
)


def failure_note(reasons: list[str], calls: int) -> str:
    return (
        f"{len(reasons):,} of {calls:,} utility calls failed, and each was given the score of the "
        f"empty coalition. The commonest reason: {Counter(reasons).most_common(1)[0][0]}"
    )


def time_limit_note(attained: int, wanted: int) -> str:
    return f"The time limit cut the budget from {wanted:,} coalitions to {attained:,}."


def fast_path(oracle: UtilityOracle) -> str | None:
    """Whether a compiled model made this run's fits, if there were any."""
    utility = oracle.cache.utility
    if not isinstance(utility, ModelUtility) or not oracle.evaluated:
        return None
    if utility.compiled is None:
        return f"No compiled model was used: {utility.not_compiled_reason}."
    text = f"A compiled model made {oracle.batched:,} of the {oracle.evaluated:,} new fits"
    if oracle.batched == oracle.evaluated:
        return f"{text}."
    return f"{text}; the rest had one class or too few rows, or rounding could have decided them."


def baseline_notes(utility: ModelUtility, shares: pd.Series, rest: pd.Series) -> tuple[str, ...]:
    """A warning if the default empty score hides how the providers differ.

    It does if one that adds nothing to guessing is paid, or if the baseline is most of what is paid
    and brings the lowest payoff a tenth of the highest closer to that.
    """
    payoffs = shares + rest
    if utility.empty_option is not None or shares.sum() <= 0 or payoffs.max() <= 0:
        return ()
    is_paid_for_nothing = (payoffs > 1e-9) & (rest <= 1e-9) & (shares > 1e-9)
    if is_paid_for_nothing.any():
        worst = rest[is_paid_for_nothing].idxmin()
        effect = f"{worst} is paid {payoffs[worst]:.3g}, but adds {rest[worst]:.3g} to guessing"
    elif shares.sum() > rest.sum() > 0:
        apparent, real = payoffs.min() / payoffs.max(), rest.min() / rest.max()
        if apparent - real < 0.1:
            return ()
        effect = f"the lowest is {apparent:.0%} of the highest, but {real:.0%} over the baseline"
    else:
        return ()
    return (
        f"Guessing alone scores {utility.baseline:.3g} of the {utility.full_score:.3g}, and its "
        f"share of the payoffs hides how the providers differ: {effect}. See the column "
        "over_baseline, or give empty='baseline' (--empty baseline).",
    )
