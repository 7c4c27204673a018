"""Sets of hypotheses as bit sets, and which hypotheses the remaining rows cannot tell apart."""

import functools
from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from multiagentic.solvers.arrays import Bools, Ints

Words: TypeAlias = NDArray[np.uint64]


def pack_bits(flags: Bools) -> Words:
    """Along the last axis, 64 to a word, the first in the lowest bit."""
    n_bytes, n_words = -(-flags.shape[-1] // 8), -(-flags.shape[-1] // 64)
    out = np.zeros((*flags.shape[:-1], n_words * 8), dtype=np.uint8)
    out[..., :n_bytes] = np.packbits(flags, axis=-1, bitorder="little")
    return out.view("<u8")


def unpack_bits(words: Words) -> Bools:
    return np.unpackbits(np.ascontiguousarray(words).view(np.uint8), bitorder="little").view(bool)


@dataclass(frozen=True, eq=False)
class HypothesisSet:
    """The hypotheses in ``mask``. ``says_yes[:, row]`` is the set of all that say yes to a row."""

    says_yes: Words
    mask: Words

    @classmethod
    def from_labels(cls, labels: Bools) -> Self:
        """Every hypothesis of a matrix that has one a row."""
        from multiagentic.models.hypotheses._kernels import pack_columns

        mask = pack_bits(np.ones(len(labels), dtype=bool))
        says_yes = np.zeros((len(mask), labels.shape[1]), dtype=np.uint64)
        pack_columns(np.ascontiguousarray(labels), says_yes)
        return cls(says_yes, mask)

    @functools.cached_property
    def size(self) -> int:
        return int(np.bitwise_count(self.mask).sum())

    @functools.cached_property
    def yes_votes(self) -> Ints:
        """How many say yes to each row."""
        from multiagentic.models.hypotheses._kernels import popcount_columns

        counts = np.zeros(self.says_yes.shape[1], dtype=np.int64)
        popcount_columns(self.says_yes, self.mask, counts)
        return counts

    @property
    def members(self) -> Ints:
        return unpack_bits(self.mask).nonzero()[0]

    def decided(self) -> Ints:
        """1 or -1 where all agree, and 0 where they differ or there are none."""
        return np.asarray((self.yes_votes == self.size).astype(np.int64) - (self.yes_votes == 0))

    def intersection(self, mask: Words) -> "HypothesisSet":
        return HypothesisSet(self.says_yes, self.mask & mask)

    def given(self, row: int, label: bool) -> "HypothesisSet":
        return self.intersection(self.says_yes[:, row] if label else ~self.says_yes[:, row])


@dataclass(frozen=True, eq=False)
class Projection:
    """The hypotheses' labels on the ``visible`` rows, with a Zobrist hash of each.

    A hash is the exclusive or of the codes of the rows that get a yes, so that hiding a row is one
    pass over the hashes. Equal hashes only point to equal labels, which are then compared in full.
    """

    labels: Bools
    visible: Bools
    hashes: Ints

    @classmethod
    def from_labels(cls, labels: Bools, visible: Bools) -> Self:
        from multiagentic.models.hypotheses._kernels import hash_rows

        labels = np.ascontiguousarray(labels)
        hashes = np.empty(len(labels), dtype=np.int64)
        hash_rows(labels, _zobrist_codes(len(visible)) * visible, hashes)
        return cls(labels, visible, hashes)

    def without(self, row: int, says_yes: Words) -> "Projection":
        visible = self.visible.copy()
        visible[row] = False
        change = unpack_bits(says_yes)[: len(self.hashes)] * _zobrist_codes(len(visible))[row]
        return Projection(self.labels, visible, self.hashes ^ change)

    def representatives(self, members: Ints) -> Ints:
        """For each of ``members``, the first of them with the same visible labels."""
        from multiagentic.models.hypotheses._kernels import find_representatives

        found = members.copy()
        hash_table = np.full(2 << len(members).bit_length(), -1)
        find_representatives(self.labels, self.visible, self.hashes, found, hash_table)
        return found


@functools.lru_cache(maxsize=8)
def _zobrist_codes(count: int) -> Ints:
    return np.random.default_rng(0).integers(2**63, size=count)
