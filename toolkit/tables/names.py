"""One spelling for each class, group, state or player, however its cells were typed."""

import difflib
import re
from collections.abc import Sequence

import pandas as pd

from multiagentic.solvers import InputError

_RARE = 2  # the most cells that a slip is taken to fill
_COMMON = 8  # the fewest cells of the name that was meant
_MOST_COMPARED = 200  # names; among more, two that look alike are no surprise
_MOST_NOTES = 3
_SIMILARITY = 0.8  # one slip in five letters


def name_keys(names: pd.Series, *, keep_case: bool = False) -> pd.Series:
    """Equal for names that differ only in case, spacing, full-width letters or a last full stop."""
    keys = names.astype(str)
    if keys.str.contains("[^ -~]").any():
        keys = keys.str.normalize("NFKC").str.replace("。", ".")
    keys = keys.str.replace(r"\s+", " ", regex=True).str.strip()
    keys = keys.str.replace(r"([^. ])\.$", r"\1", regex=True)
    return keys if keep_case else keys.str.casefold()


def fold_names(
    names: pd.Series, where: str, *, keep_case: bool = False
) -> tuple[pd.Series, list[str]]:
    """Each name in its commonest spelling, and notes on what was joined and on rare near-twins.

    ``where`` completes "In …". States and players ``keep_case``, since Aa and aa may be two.
    """
    counts = names.value_counts(sort=False)
    spellings = pd.DataFrame({"name": counts.index, "count": counts.to_numpy()})
    spellings["key"] = name_keys(spellings["name"], keep_case=keep_case)
    twins = spellings[spellings["key"].duplicated(keep=False)]
    twins = twins.assign(is_plain=name_keys(twins["name"], keep_case=True) == twins["name"])
    twins = twins.sort_values(["count", "is_plain"], ascending=False, kind="stable")
    usual = twins.groupby("key")["name"].transform("first")
    joined = {name: kept for name, kept in zip(twins["name"], usual, strict=True) if name != kept}
    notes = [f"In {where}, {name!r} counts as {kept!r}." for name, kept in joined.items()]
    if len(notes) > _MOST_NOTES:
        notes[_MOST_NOTES:] = [f"So do {len(notes) - _MOST_NOTES:,} more spellings in {where}."]
    if joined:
        names = names.mask(names.isin(joined), names.map(joined))
        counts = names.value_counts(sort=False)
    return names, notes + _near_twin_notes(counts, where)


def require_one_spelling(names: Sequence[str]) -> None:
    """Names that differ only in case are more often a slip than two players, unless one letter."""
    spellings = pd.Series([name for name in names if len(name) > 1], dtype=str).drop_duplicates()
    keys = name_keys(spellings)
    if keys.duplicated().any():
        first, second = spellings[keys == keys[keys.duplicated()].iloc[0]].iloc[:2]
        difference = "case" if first.casefold() == second.casefold() else "how they are typed"
        raise InputError(f"the names {first!r} and {second!r} differ only in {difference}; use one")


def _near_twin_notes(counts: pd.Series, where: str) -> list[str]:
    """A rare name may be a slip for a common one, or may be meant, so it is only pointed out."""
    rare, common = counts.index[counts <= _RARE], counts.index[counts >= _COMMON]
    if len(counts) > _MOST_COMPARED or len(rare) > max(_MOST_NOTES, len(common)):
        return []
    notes = []
    for name in rare:
        alike = [
            other
            for other in common
            if abs(len(other) - len(name)) <= 1 and _numbering(other) == _numbering(name)
        ]
        notes += [
            f"In {where}, {name!r} is rare and looks like {twin!r}, but counts as another name."
            for twin in difflib.get_close_matches(name, alike, n=1, cutoff=_SIMILARITY)
        ]
    return notes[:_MOST_NOTES]


def _numbering(name: str) -> list[str]:
    """What tells "room 11" from "room 12", and "team A" from "team B"."""
    return re.findall(r"[0-9]+|(?<![^\W_])[^\W_](?![^\W_])", name)
