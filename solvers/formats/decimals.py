"""Numbers as a file spells them.

The reader leaves on a program, by place, the decimals that have more digits than a float keeps.
Every other number is the decimal that its float prints as.
"""

import decimal
import functools
import math
import re
import sys
from decimal import Decimal
from typing import TypeAlias

# A field of the program and the indices in it, such as ("A", 3, 7) or ("offset",).
Place: TypeAlias = tuple[str, *tuple[int, ...]]

ZERO, ONE, INFINITY = Decimal(0), Decimal(1), Decimal("inf")
EXACT = decimal.Context(prec=decimal.MAX_PREC, traps=[])  # sums and products are not rounded

# The sizes that HiGHS takes. A limit of INFINITE or more is no limit.
INFINITE = 1e20
SMALLEST_COEFFICIENT = 1e-12
LARGEST_COEFFICIENT = 1e15

_NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)([ed][-+]?\d{1,3})?|inf(inity)?)", re.ASCII)


class FormatError(Exception):
    """A fault in a file's text. The parser adds the line, and the reader the file's name."""

    line: int | None = None


@functools.lru_cache(maxsize=4096)
def parse_number(text: str) -> Decimal:
    lowered = text.lower()
    if not _NUMBER.fullmatch(lowered):
        raise FormatError(f"{text!r} is not a number")
    return Decimal(lowered.replace("d", "e"))


def long_decimal(problem: object, place: Place, value: float) -> Decimal | None:
    """The long decimal written at ``place``, unless ``value`` has replaced it since."""
    decimals: dict[Place, Decimal] | None = getattr(problem, "_decimals", None)
    written = decimals.get(place) if decimals else None
    return written if written is not None and float(written) == value else None


def is_long(written: str, value: float) -> bool:
    """Whether ``value``, the float nearest to ``written``, prints as another number."""
    if len(written) <= sys.float_info.dig and abs(value) >= sys.float_info.min:
        return False
    return math.isfinite(value) and Decimal(repr(value)) != Decimal(written)
