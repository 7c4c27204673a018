"""Array types, and the checks that turn users' input into read-only arrays."""

import numbers
import re
import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterable
from typing import Any, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from multiagentic.solvers.errors import InputError

Floats: TypeAlias = NDArray[np.float64]
Bools: TypeAlias = NDArray[np.bool_]
Ints: TypeAlias = NDArray[np.int64]
Matrix: TypeAlias = Any  # a two-dimensional ndarray, or a SciPy CSR array
Seed: TypeAlias = int | np.random.Generator | None


def floats(data: Any, name: str, *, finite: bool = True) -> Floats:
    """A read-only float copy of ``data``."""
    try:
        array = np.array(data, dtype=np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must hold numbers: {error}") from None
    if finite and not np.isfinite(array).all():
        place = np.argwhere(~np.isfinite(np.atleast_1d(array)))[0].tolist()
        raise InputError(f"{name}{place} is missing or not finite")
    array.flags.writeable = False
    return array


def vector(data: Any, name: str, *, size: int | None = None, finite: bool = True) -> Floats:
    array = np.atleast_1d(floats(data, name, finite=finite))
    if array.ndim != 1 or size not in (None, len(array)):
        wanted = "one dimension" if size is None else f"{size} entries"
        raise InputError(f"{name} must have {wanted}, but its shape is {array.shape}")
    return array


def matrix(data: Any, name: str, columns: int) -> Matrix:
    """A copy of ``data`` that is sparse if ``data`` is."""
    if sparse.issparse(data):
        result = sparse.csr_array(data, dtype=np.float64, copy=True)
        result.sum_duplicates()
        if not np.isfinite(result.data).all():
            raise InputError(f"{name} has an entry that is missing or not finite")
    else:
        result = floats(data, name)
        result = np.atleast_2d(result) if result.size else result.reshape(0, columns)
    if result.ndim != 2 or result.shape[1] != columns:
        raise InputError(f"{name} must have {columns} columns, but its shape is {result.shape}")
    return result


def stack(top: Matrix, bottom: Matrix) -> Matrix:
    if sparse.issparse(top) or sparse.issparse(bottom):
        return sparse.vstack([sparse.csr_array(top), sparse.csr_array(bottom)], format="csr")
    result = np.concatenate([top, bottom])
    result.flags.writeable = False
    return result


def dense(data: Matrix) -> Floats:
    return np.asarray(data.toarray() if sparse.issparse(data) else data)


def names(given: Iterable[Hashable], what: str, *, size: int | None = None) -> tuple[Hashable, ...]:
    """``given`` as a tuple of distinct names."""
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise InputError(f"{what} must be a list of names, not the single {given!r}")
    result = tuple(name.item() if isinstance(name, np.generic) else name for name in given)
    if size not in (None, len(result)):
        raise InputError(f"{what} must have {size} names, not {len(result)}")
    if len(set(result)) < len(result):
        raise InputError(f"{what} has the name {Counter(result).most_common(1)[0][0]!r} twice")
    return result


def positions(rows: Iterable[Any], size: int) -> list[int]:
    """``rows`` as positions among ``size`` rows."""
    listed = list(rows)
    for row in listed:
        if isinstance(row, bool) or not isinstance(row, int | np.integer):
            raise InputError(f"rows go by their positions, which {row!r} is not")
        if not 0 <= row < size:
            raise InputError(f"{row} is not a position from 0 to {size - 1}")
    return list(map(int, listed))


def key(name: str) -> str:
    """Column names match whatever their case and spacing, and however accents are stored."""
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFC", name)).strip().casefold()


def by_label(given: Any, labels: Iterable[Hashable], what: str) -> Any:
    """A mapping's or a Series' entries in the order of ``labels``; anything else as it is.

    A Series that is merely numbered from 0 counts as a list.
    """
    if not hasattr(given, "keys") or hasattr(given, "columns"):
        return given
    keys, labels = list(given.keys()), list(labels)
    if keys == labels or (
        hasattr(given, "iloc") and keys == list(range(len(labels))) and set(keys) != set(labels)
    ):
        return [entry for _, entry in given.items()]
    entries = dict(zip(names(keys, what), (entry for _, entry in given.items()), strict=True))
    if strangers := entries.keys() - set(labels):
        raise InputError(f"{what} has the unknown name {min(strangers, key=str)!r}")
    if absent := [label for label in labels if label not in entries]:
        raise InputError(f"{what} leaves out {absent[0]!r}")
    return [entries[label] for label in labels]


def require_same_order(first: Any, **others: Any) -> None:
    """Two pandas objects with the same labels in another order could be matched either way."""
    for what, other in others.items():
        if (
            hasattr(first, "iloc")
            and hasattr(other, "iloc")
            and not first.index.equals(other.index)
            and set(first.index) == set(other.index)
        ):
            raise InputError(
                f"{what} has the same index in another order; reindex it, or pass an array"
            )


def number(value: Any, name: str, low: float, high: float) -> float:
    if isinstance(value, np.floating):  # a limit such as 1e100 would overflow in single precision
        value = float(value)
    if not isinstance(value, numbers.Real) or not low <= cast(float, value) <= high:
        raise InputError(f"{name} must be a number in [{low:g}, {high:g}], not {value!r}")
    return float(value)


def whole(value: Any, name: str, *, least: int = 1) -> int:
    if isinstance(value, int) and abs(value) > 1e300:
        raise InputError(f"{name} is past the limit of 1e300")
    if not isinstance(value, numbers.Real) or not float(value).is_integer() or value < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value if isinstance(value, numbers.Integral) else float(value))


def share(value: float, name: str) -> float:
    if not isinstance(value, numbers.Real) or not 0 < float(value) < 1:
        raise InputError(f"{name} must lie strictly between 0 and 1, not {value!r}")
    return float(value)


def choice(value: str, name: str, allowed: Iterable[str]) -> str:
    options = list(allowed)
    if value not in options:
        raise InputError(f"{name} must be one of {', '.join(options)}; got {value!r}")
    return value


def generator(rng: Seed) -> np.random.Generator:
    """A stream of our own. Unlike ``spawn`` alone, it follows the state of a user's generator."""
    if isinstance(rng, np.random.Generator):
        return np.random.default_rng(rng.integers(2**63))
    return np.random.default_rng(None if rng is None else whole(rng, "the seed", least=0))
