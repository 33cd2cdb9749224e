"""Finds tracks by their ID, or by words of any of their fields."""

from difflib import get_close_matches
from itertools import product

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from coversieve.arrays import I32, I64, U8, Bool
from coversieve.errors import UnknownTrackError
from coversieve.fields import PACKED
from coversieve.folding import searchable, spellings
from coversieve.kernels import simd
from coversieve.kernels.jit import kernel
from coversieve.store.metadata import column_of
from coversieve.store.segment import Segment
from coversieve.store.snapshot import Snapshot

_STRIDE = 32
_LONGEST_MISTYPED = 200
_MOST_COMPARED = 50


def search(snapshot: Snapshot, text: str, most: int) -> tuple[I32, int]:
    """The first rows by ID that hold every word in some field, and how many do."""
    typed = set(text.replace("\0", " ").split())
    words, suffix = list(filter(None, map(spellings, typed))), ".search"
    if not words:
        # Some names are nothing but punctuation.
        words, suffix = [{word} for word in typed], ""
    encoded = [[np.frombuffer(s.encode(errors="replace"), np.uint8) for s in w] for w in words]
    order = snapshot.id_order
    if not words:
        return order.rows[:most], snapshot.size

    def ranks_found(segment: Segment, first: int, start: int, stop: int) -> I32:
        stored = (
            segment.ragged.get(column_of(field) + suffix)
            for field in segment.fields
            if field not in PACKED
        )
        columns, found = list(filter(None, stored)), segment.live[start:stop]
        for word in encoded:
            if found.any():
                holding = np.zeros_like(found)
                for column, spelling in product(columns, word):
                    _mark(column.values, column.offsets[start : stop + 1], spelling, holding)
                found = found & holding
        return order.ranks[first + start :][found.nonzero()]

    ranks = np.concatenate([np.empty(0, np.int32), *snapshot.scan(ranks_found)])
    if most < len(ranks):
        ranks.partition(most)
    return order.rows[np.sort(ranks[:most])], len(ranks)


def row_of(snapshot: Snapshot, track_id: str) -> int:
    """The catalog row of an ID that must be there."""
    row = int(snapshot.rows_of([track_id])[0])
    if row < 0:
        meant = _suggestion(snapshot, track_id)
        remedy = f"Did you mean {meant!r}?" if meant else "Search its tracks for the right one."
        raise UnknownTrackError(
            f"The catalog has no track with the ID {track_id[:200]!r}. {remedy}"
        )
    return row


def _suggestion(snapshot: Snapshot, mistyped: str) -> str | None:
    """The ID that was probably meant. One slip leaves one half of it whole."""
    if not 2 <= len(mistyped) <= _LONGEST_MISTYPED:
        return None
    middle = len(mistyped) // 2
    parts = (mistyped, mistyped[:middle], mistyped[middle:])
    rows = np.concatenate([search(snapshot, part, _MOST_COMPARED)[0] for part in parts])
    ids = {
        searchable(found): found for found in snapshot.id_order.ids[rows.astype(np.int64)].texts()
    }
    return next(
        (ids[close] for close in get_close_matches(searchable(mistyped), ids, 1, 0.7)), None
    )


@kernel
def _mark(text: U8, offsets: I64, word: U8, holding: Bool) -> None:
    """The rows that hold a word. Loads may run into the padding after every stored array."""
    last, row = len(word) - 1, 0
    stop = offsets[-1] - last
    for start in range(offsets[0], stop, _STRIDE):
        heads = simd.load(text, start, np.uint8, _STRIDE) - word[0]
        tails = simd.load(text, start + last, np.uint8, _STRIDE) - word[last]
        hits = simd.bits_at_most(heads | tails, 0)
        hits &= (1 << min(stop - start, _STRIDE)) - 1
        while hits:
            place, matched = start + np.int64(trailing_zeros(hits)), 1
            hits &= hits - 1
            while matched < last and text[place + matched] == word[matched]:
                matched += 1
            if matched >= last:
                while offsets[row + 1] <= place:
                    row += 1
                holding[row] = True
