"""Finds tracks by their ID, or by words of their ID, title or artist."""

from difflib import get_close_matches

import numpy as np

from coversieve.arrays import I32, I64, U8, Bool
from coversieve.errors import UnknownTrackError
from coversieve.kernels import simd
from coversieve.kernels.jit import kernel
from coversieve.store.columns import searchable
from coversieve.store.segment import Segment
from coversieve.store.snapshot import Snapshot

_STRIDE = 32
_LONGEST_MISTYPED = 200
_MOST_COMPARED = 50


def search(snapshot: Snapshot, text: str) -> I32:
    """The rows that hold every word, whatever its case and accents, in the order of their IDs."""
    words = [
        np.frombuffer(word.encode(errors="replace"), np.uint8)
        for word in set(searchable(text.replace("\0", " ")).split())
    ]
    order = snapshot.id_order
    if not words:
        return order.rows
    found = snapshot.live.copy()

    def narrow(segment: Segment, first: int, start: int, stop: int) -> None:
        column, stop = segment.ragged["search"], min(stop, segment.rows)
        remaining = found[first + start : first + stop]
        for word in words:
            if remaining.any():
                remaining &= _holding(column.values, column.offsets[start : stop + 1], word)

    snapshot.scan(narrow)
    return order.rows[np.sort(order.ranks[found])]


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
    rows = np.concatenate([search(snapshot, part)[:_MOST_COMPARED] for part in parts])
    ids = {
        searchable(found): found for found in snapshot.id_order.ids[rows.astype(np.int64)].texts()
    }
    return next(
        (ids[close] for close in get_close_matches(searchable(mistyped), ids, 1, 0.7)), None
    )


@kernel
def _holding(text: U8, offsets: I64, word: U8) -> Bool:
    """Which rows hold a word. Loads may run into the padding that follows every stored array."""
    holding = np.zeros(len(offsets) - 1, np.bool_)
    last, row = len(word) - 1, 0
    stop = offsets[-1] - last
    for start in range(offsets[0], stop, _STRIDE):
        heads = simd.load(text, start, np.uint8, _STRIDE) - word[0]
        tails = simd.load(text, start + last, np.uint8, _STRIDE) - word[last]
        hits, place = simd.bits_at_most(heads | tails, 0), start
        while hits and place < stop:
            if hits & 1:
                matched = 1
                while matched < last and text[place + matched] == word[matched]:
                    matched += 1
                if matched >= last:
                    while offsets[row + 1] <= place:
                        row += 1
                    holding[row] = True
            hits >>= 1
            place += 1
    return holding
