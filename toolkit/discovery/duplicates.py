"""Which rows of a file are in a record already, so that none counts twice.

Rows have no ids, and those of a few categories agree by chance. So the record remembers each file
by its path and a digest. Under another path, rows count as repeats only if chance cannot explain
the match.
"""

import hashlib
from pathlib import Path

import numpy as np
import pandas as pd

from multiagentic.discovery.encoding import UNUSABLE
from multiagentic.discovery.experiment import Experiment
from multiagentic.solvers import InputError
from multiagentic.solvers.arrays import Floats, Ints

_BITS = 20  # a match is no accident if its probability, over all the places tried, is below 2⁻²⁰
_AMBIGUOUS_ROWS = 16  # rows; a shorter match that could be an accident is taken for one


def tell_once(lab: Experiment, rows: pd.DataFrame, target: str, path: Path) -> list[str]:
    """Tell a new batch, or the new end of a file that has grown."""
    log = lab._log
    values, targets, is_numeric = lab._read(rows, target)
    nodes = len(lab.start.nodes)
    fingerprints = _fingerprints(*_measured_and_design(values, targets, nodes))
    name = str(path.resolve())
    size, digest = log.files.get(name, (0, _digest(fingerprints[:0])))
    is_rewritten = _digest(fingerprints[:size]) != digest
    start = 0 if is_rewritten else size
    usable = start + np.flatnonzero(targets[start:] != UNUSABLE)
    if len(usable) and log.size:
        recorded = _measured_and_design(*log.rows, nodes)
        surprisal = _surprisal(*recorded) / (_BITS + np.log2(log.size * len(usable)))
        both = _fingerprints(*recorded), fingerprints[usable]
        known = _overlap(*both, surprisal)
        if known:
            start = len(targets) if known == len(usable) else int(usable[known - 1]) + 1
        elif not start:
            alike = _overlap(*both, np.full(log.size, 1 / _AMBIGUOUS_ROWS))
            if alike:
                raise InputError(
                    f"the first {alike:,} rows of {path} equal rows in the record, but vary too "
                    "little to prove a copy. If they are new, add them to the end of a file told "
                    "earlier"
                )
        old = _fingerprints(recorded[0])
        new = _fingerprints(values[usable[known:], :nodes])
        if _has_copied_run(old, new, surprisal) or _has_copied_rows(old, new):
            raise InputError(
                f"{np.isin(new, old).sum():,} rows of {path} are in the record already, but not as "
                "one block at its start with the same targets and batches. Give only new rows, or "
                "use another --record"
            )
        if is_rewritten and np.isin(new, old).any():
            raise InputError(
                f"the first {size:,} rows of {path} have changed since they were recorded. If all "
                "its rows are new, give the file a new name; otherwise use another --record"
            )
    file = name, (len(fingerprints), _digest(fingerprints))
    if file not in log.files.items():
        lab._add(values[start:], targets[start:], is_numeric, file)
    if start:
        return [f"The first {start:,} rows were in the record already, and count once."]
    return []


def _measured_and_design(values: Floats, targets: Ints, nodes: int) -> tuple[Floats, Ints]:
    """A row's batch counts with its target, so that a row under a new label is no new row."""
    return values[:, :nodes], targets + values[:, nodes:].sum(axis=1).astype(np.int64)


def _round_like_a_spreadsheet(values: Floats) -> Floats:
    """About seven digits, which a spreadsheet keeps when it saves a file again."""
    fraction, exponent = np.frexp(values)
    rounded = np.ldexp(np.round(fraction * 2**24), exponent - 24) + 0.0
    return np.where(np.isnan(rounded), np.inf, rounded)


def _fingerprints(values: Floats, *targets: Ints) -> Ints:
    """One number for each row."""
    frame = pd.DataFrame(np.column_stack([_round_like_a_spreadsheet(values), *targets]))
    return np.asarray(pd.util.hash_pandas_object(frame, index=False))


def _digest(fingerprints: Ints) -> str:
    return hashlib.sha256(fingerprints.astype("<u8").tobytes()).hexdigest()


def _surprisal(values: Floats, targets: Ints) -> Floats:
    """For each row, a low estimate of the surprisal, in bits, of an equal new row on its target.

    That comes from its share of such rows, and three bits for each decimal of a value that no
    other has, in a column where that is the rule.
    """
    rows = pd.Series(_fingerprints(values, targets))
    share = rows.groupby(rows).transform("size") / rows.groupby(targets).transform("size")
    is_unique = (
        ~pd.DataFrame(_round_like_a_spreadsheet(values))
        .apply(pd.Series.duplicated, keep=False)
        .to_numpy()
    )
    is_unique &= is_unique.sum(axis=0) > 0.8 * np.isfinite(values).sum(axis=0)
    fractions = np.nan_to_num(values) % 1
    decimals = sum(np.abs(fractions - fractions.round(d)) > 1e-9 for d in range(4))
    return np.asarray(3 * (is_unique * decimals).sum(axis=1) - np.log2(share))


def _overlap(old: Ints, new: Ints, surprisal: Floats) -> int:
    """How many rows at the start of ``new`` are a block of ``old`` that runs to either's end.

    Here and below, rows whose ``surprisal`` sums to 1 do not match by chance.
    """
    firsts = np.flatnonzero(old == new[0])
    total = np.r_[0, surprisal.cumsum()]
    firsts = firsts[total[np.minimum(firsts + len(new), len(old))] - total[firsts] >= 1]
    for first in firsts.tolist():
        size = min(len(old) - first, len(new))
        if all((old[first : first + k] == new[:k]).all() for k in (min(size, 64), size)):
            return size
    return 0


def _has_copied_run(old: Ints, new: Ints, surprisal: Floats) -> bool:
    """Whether the two share a run of 1, 2, 4, … 256 rows, as after a cell is corrected."""
    for width in 2 ** np.arange(9):
        if pd.Index(old[surprisal >= 1]).isin(new).any():
            return True
        old, new = (pd.util.hash_array(one[:-width]) + one[width:] for one in (old, new))
        surprisal = surprisal[:-width] + surprisal[width:]
    return False


def _has_copied_rows(old: Ints, new: Ints) -> bool:
    """Whether the two share too many rows in any order, as after a file is sorted.

    Of independent rows that occur just twice, at most half are expected to occur once in each.
    """
    codes = pd.factorize(np.r_[old, new])[0]
    counts = np.bincount(codes)
    is_twice = counts == 2
    across = (is_twice & (np.bincount(codes[: len(old)], minlength=len(counts)) == 1)).sum()
    return bool(2 * across - is_twice.sum() > 5 * np.sqrt(is_twice.sum()))
