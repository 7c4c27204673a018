"""The decimals of a file that have more digits than a float keeps.

The reader leaves them on the program, by place. Every other number is the decimal that its float
prints as.
"""

from decimal import Decimal
from typing import TypeAlias

# A field of the program and the indices in it, such as ("A", 3, 7) or ("offset",).
Place: TypeAlias = tuple[str, *tuple[int, ...]]


def long_decimal(problem: object, place: Place, value: float) -> Decimal | None:
    """The long decimal written at ``place``, unless ``value`` has replaced it since."""
    decimals: dict[Place, Decimal] | None = getattr(problem, "_decimals", None)
    written = decimals.get(place) if decimals else None
    return written if written is not None and float(written) == value else None
