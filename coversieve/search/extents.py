"""Where a song that one window of a long query found begins and ends."""

import numpy as np

from coversieve.align import learned
from coversieve.arrays import F64, I32, I64
from coversieve.models.cuts import Cuts, Window, unusual_length
from coversieve.models.embedding import STRIDE
from coversieve.search import tracks
from coversieve.search.attempt import Hit
from coversieve.search.excerpt import Excerpt
from coversieve.search.same_recording import as_copy

_LEAST_SCORE = 3
"""Below it, words found the song, and its alignment says nothing."""
_ALIGNED, _UNALIGNED = 0.06, -0.012
"""What a frame adds to the log odds that a span is the song."""
_LENGTH_WEIGHT = 0.5
_GROWTH = 0.4
"""A copy must fill half of what it is sought in."""


def extent(recording: Excerpt, cuts: Cuts, window: Window, hit: Hit, free: Window) -> Window:
    """Within the `free` stretch, which no other song has taken."""
    own = Window(max(window.start, free.start), min(window.stop, free.stop))
    if hit.copy:
        found = _of_copy(recording, cuts, hit, free)
        return found if found.length > 0 else own
    if hit.attempt.direct[hit.place] < _LEAST_SCORE:
        return own
    return _of_cover(recording, cuts, own, hit, free)


def _of_copy(recording: Excerpt, cuts: Cuts, hit: Hit, free: Window) -> Window:
    """For as long as it goes on. Of a long track only this window counts, or it would be all."""
    assert hit.copy
    start, stop = np.add(hit.copy.query_span, hit.attempt.excerpt.first - recording.first).tolist()
    low, high = int(cuts.frames[free.start]), int(cuts.frames[free.stop - 1]) + 1
    start, stop = max(start, low), min(stop, high)
    while start < stop and hit.track.windows is None:
        margin = round(_GROWTH * (stop - start))
        first, last = max(start - margin, low), min(stop + margin, high)
        around = tracks.with_code(recording.track.chroma[first:last], hit.attempt.scored.query.code)
        copy = as_copy(around, hit.track, hit.copy.transposition)
        if not copy or copy.query_span[1] - copy.query_span[0] <= stop - start:
            break
        start, stop = first + copy.query_span[0], first + copy.query_span[1]
    return cuts.in_music(start, stop)


def _of_cover(recording: Excerpt, cuts: Cuts, window: Window, hit: Hit, free: Window) -> Window:
    """The span between two cuts that best fits them, the alignment, and the track's length."""
    pace = hit.attempt.excerpt.pace
    usual = pace * len(hit.track.frames)
    margin = max(round(min(usual, (pace * learned.WINDOW_FRAMES - window.length) / 2)), 0)
    start, stop = max(window.start - margin, free.start), min(window.stop + margin, free.stop)
    spans, chances = cuts.within(free).between(Window(start, stop)).spans()
    lengths = spans[:, 1] - spans[:, 0]
    shared = np.minimum(spans[:, 1], window.stop) - np.maximum(spans[:, 0], window.start)
    if not (is_it := 2 * shared > np.minimum(lengths, window.length)).any():
        return window
    music = recording.track.chroma[cuts.frames[start:stop]]
    played = Excerpt.of_chroma(music).paced(pace).track.chroma
    matcher = learned.Prepared([hit.track.music], hit.attempt.scored.shortlist.model.matcher)
    path = matcher.passages(played, 0, hit.transposition)
    aligned = pace * _aligned_frames(path, (spans - start) / pace)
    chances += _ALIGNED * aligned + _UNALIGNED * np.maximum(lengths - aligned, 0)
    chances += _LENGTH_WEIGHT * unusual_length(lengths, usual)
    return Window(*spans[is_it][chances[is_it].argmax()].tolist())


def _aligned_frames(path: I32, spans: F64) -> I64:
    """Of the track, within each span of the query. Each counts once, so an encore adds none."""
    begins, ends = path[:, 0].searchsorted(spans.T)
    counts = np.zeros(len(spans), np.int64)
    for begin in np.unique(begins):
        firsts = begin + np.sort(np.unique(path[begin:, 1], return_index=True)[1])
        counts[begins == begin] = firsts.searchsorted(ends[begins == begin])
    return STRIDE * counts
