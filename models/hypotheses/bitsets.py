"""Sets of hypotheses as bit sets, and which hypotheses the remaining rows cannot tell apart."""

import functools
from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from multiagentic.solvers.arrays import Bools, Ints

Words: TypeAlias = NDArray[np.uint64]


def packed(flags: Bools) -> Words:
    """Along the last axis, 64 to a word, the first in the lowest bit."""
    out = np.zeros((*flags.shape[:-1], -(-flags.shape[-1] // 64) * 8), dtype=np.uint8)
    out[..., : -(-flags.shape[-1] // 8)] = np.packbits(flags, axis=-1, bitorder="little")
    return out.view("<u8")


def unpacked(words: Words) -> Bools:
    return np.unpackbits(np.ascontiguousarray(words).view(np.uint8), bitorder="little").view(bool)


@dataclass(frozen=True, eq=False)
class Subset:
    """The hypotheses in ``mask``. ``words[:, row]`` is the set of all that say yes to a row."""

    words: Words
    mask: Words

    @classmethod
    def of(cls, labels: Bools) -> Self:
        """Every hypothesis of a matrix that has one a row."""
        from multiagentic.models.hypotheses._kernels import pack

        mask = packed(np.ones(len(labels), dtype=bool))
        words = np.zeros((len(mask), labels.shape[1]), dtype=np.uint64)
        pack(np.ascontiguousarray(labels), words)
        return cls(words, mask)

    @functools.cached_property
    def size(self) -> int:
        return int(np.bitwise_count(self.mask).sum())

    @functools.cached_property
    def yes(self) -> Ints:
        """How many say yes to each row."""
        from multiagentic.models.hypotheses._kernels import count

        count(self.words, self.mask, counts := np.zeros(self.words.shape[1], dtype=np.int64))
        return counts

    @property
    def members(self) -> Ints:
        return unpacked(self.mask).nonzero()[0]

    def decided(self) -> Ints:
        """1 or -1 where all agree, and 0 where they differ or there are none."""
        return np.asarray((self.yes == self.size).astype(np.int64) - (self.yes == 0))

    def within(self, mask: Words) -> "Subset":
        return Subset(self.words, self.mask & mask)

    def saying(self, row: int, yes: bool) -> "Subset":
        return self.within(self.words[:, row] if yes else ~self.words[:, row])


@dataclass(frozen=True, eq=False)
class Patterns:
    """The hypotheses' labels on the ``visible`` rows.

    A key is the exclusive or of the codes of the rows that get a yes, so that hiding a row is one
    pass over the keys. Equal keys only point to equal labels, which are then compared in full.
    """

    labels: Bools
    visible: Bools
    keys: Ints

    @classmethod
    def of(cls, labels: Bools, visible: Bools) -> Self:
        from multiagentic.models.hypotheses._kernels import hash_rows

        labels, keys = np.ascontiguousarray(labels), np.empty(len(labels), dtype=np.int64)
        hash_rows(labels, _codes(len(visible)) * visible, keys)
        return cls(labels, visible, keys)

    def hiding(self, row: int, says_yes: Words) -> "Patterns":
        visible = self.visible.copy()
        visible[row] = False
        change = unpacked(says_yes)[: len(self.keys)] * _codes(len(visible))[row]
        return Patterns(self.labels, visible, self.keys ^ change)

    def firsts(self, members: Ints) -> Ints:
        """For each of ``members``, the first of them that looks the same."""
        from multiagentic.models.hypotheses._kernels import find_firsts

        found, table = members.copy(), np.full(2 << len(members).bit_length(), -1)
        find_firsts(self.labels, self.visible, self.keys, found, table)
        return found


@functools.lru_cache(maxsize=8)
def _codes(count: int) -> Ints:
    return np.random.default_rng(0).integers(2**63, size=count)
