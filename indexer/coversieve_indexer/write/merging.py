"""Which segments to merge, so that queries see few and no track is copied more than a few times.

A segment's fill is its share of the largest size, which bounds the memory that writing takes.
"""

from collections.abc import Sequence
from operator import itemgetter

import numpy as np

from coversieve.store.segment import Segment
from coversieve.track import PITCHES

MAX_ROWS = 65_536
MAX_CHROMA_BYTES = 480 << 20
COMMIT_FILL = 1 / 8
_TINY_FILL = 1 / 16
_TRIFLING_FILL = 1 / 2048


def fill(rows: int, chroma_bytes: int) -> float:
    return max(rows / MAX_ROWS, chroma_bytes / MAX_CHROMA_BYTES)


def _live_fill(segment: Segment) -> float:
    offsets, removed = segment.ragged["chroma"].offsets, np.flatnonzero(~segment.live)
    frames = offsets[-1] - (offsets[removed + 1] - offsets[removed]).sum()
    return fill(segment.rows - len(removed), int(frames) * PITCHES)


def is_tiny(segments: Sequence[Segment], added: float) -> bool:
    """Whether some segments make a tiny one, with new tracks of the fill `added`."""
    return sum(map(_live_fill, segments)) + added < _TINY_FILL


def to_absorb(segments: Sequence[Segment]) -> list[Segment]:
    """The tiny segments that the next new one takes in, so that small commits do not pile up."""
    tiny = [segment for segment in segments if _live_fill(segment) < _TINY_FILL]
    return tiny[: round(1 / _TINY_FILL) // 2]


def to_absorb_lightly(segments: Sequence[Segment], added: float) -> list[Segment]:
    """Only those not much larger than what it has so far, for commits that come many a second.

    Each that is left is over twice the new one, so the tiny segments stay few.
    """
    absorbed: list[Segment] = []
    for size, segment in sorted(((_live_fill(s), s) for s in segments), key=itemgetter(0)):
        if size >= _TINY_FILL or size > max(2 * added, _TRIFLING_FILL) or added > 1 / 2:
            break
        absorbed.append(segment)
        added += size
    return absorbed


def to_merge(segments: Sequence[Segment], compact: bool) -> list[list[Segment]]:
    """Groups to rewrite as one segment each.

    Ordinarily only segments under half full are merged, once they fill one. Compacting also
    merges what is left over, and drops every removed track.
    """
    groups: list[list[Segment]] = [[]]
    total = 0.0
    for segment in segments:
        size = _live_fill(segment)
        if size >= 0.5 and (not compact or segment.live.all()):
            continue
        if groups[-1] and total + size > 1:
            groups.append([])
            total = 0.0
        groups[-1].append(segment)
        total += size
    if not compact and total < 1:
        groups.pop()
    return [group for group in groups if len(group) > 1 or (group and not group[0].live.all())]
