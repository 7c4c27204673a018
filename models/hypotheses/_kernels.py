"""Loops over bit sets of hypotheses."""

import numpy as np
from numpy.typing import NDArray

from multiagentic.solvers.arrays import Bools, Ints
from multiagentic.solvers.compiling import kernel


@kernel
def pack_columns(labels: Bools, words: NDArray[np.uint64]) -> None:
    for h in range(labels.shape[0]):
        bit, out, row = np.uint64(h & 63), words[h >> 6], labels[h]
        for x in range(len(row)):
            out[x] |= np.uint64(row[x]) << bit


@kernel
def popcount_columns(words: NDArray[np.uint64], mask: NDArray[np.uint64], counts: Ints) -> None:
    """The compiler turns this sum of bits into one instruction, where there is one."""
    twos, fours = np.uint64(0x5555555555555555), np.uint64(0x3333333333333333)
    eights, ones = np.uint64(0x0F0F0F0F0F0F0F0F), np.uint64(0x0101010101010101)
    for w in range(len(mask)):
        members, row = mask[w], words[w]
        if not members:
            continue
        for x in range(len(row)):
            v = row[x] & members
            v -= (v >> np.uint64(1)) & twos
            v = (v & fours) + ((v >> np.uint64(2)) & fours)
            counts[x] += np.int64((((v + (v >> np.uint64(4))) & eights) * ones) >> np.uint64(56))


@kernel
def hash_rows(labels: Bools, codes: Ints, hashes: Ints) -> None:
    for h in range(len(hashes)):
        key, row = 0, labels[h]
        for x in range(len(row)):
            key ^= codes[x] if row[x] else 0
        hashes[h] = key


@kernel
def find_representatives(
    labels: Bools, visible: Bools, hashes: Ints, members: Ints, table: Ints
) -> None:
    """Put in place of each entry of ``members`` the first one with its visible labels.

    ``table`` is filled with -1, and its length is a power of two with room to spare.
    """
    for k in range(len(members)):
        h = members[k]
        slot = hashes[h] & (len(table) - 1)
        while table[slot] >= 0:
            if hashes[table[slot]] == hashes[h]:
                differs, one, other = False, labels[h], labels[table[slot]]
                for x in range(len(one)):
                    differs |= (one[x] ^ other[x]) & visible[x]
                if not differs:
                    break
            slot = (slot + 1) & (len(table) - 1)
        if table[slot] < 0:
            table[slot] = h
        members[k] = table[slot]
