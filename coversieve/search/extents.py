"""Where a song that one window of a long query found begins and ends."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from coversieve.align import learned
from coversieve.arrays import F64, I32, I64, Bool
from coversieve.lyrics import Lyrics
from coversieve.models.cuts import Cuts, Window, unusual_length
from coversieve.models.embedding import STRIDE
from coversieve.models.words import Words
from coversieve.search import tracks
from coversieve.search.attempt import Hit
from coversieve.search.excerpt import Excerpt
from coversieve.search.overlap import Overlap, Text
from coversieve.search.same_recording import as_copy
from coversieve.search.shortlist import alignments
from coversieve.track import FRAME_RATE

_LEAST_SCORE = 3
"""Below it, words found the song, and its alignment says nothing."""
_ALIGNED = 0.06
"""What a frame that aligns adds to the log odds that a span is the song."""
_UNALIGNED, _UNALIGNED_IN_CORE = -0.012, -0.06
_LINE_FRAMES = 12
"""What a line of shared words counts for."""
_LENGTH_WEIGHT = 0.4
_MOST_BEYOND_CORE = 0.8
"""As a share of the core's length."""
_GROWTH = 0.4
"""A copy must fill half of what it is sought in."""


class Extent(NamedTuple):
    core: Window
    """What surely is the song."""
    likeliest: Window
    """With such intros and solos as are no other song."""
    is_copy: bool = False


def extent_of(
    recording: Excerpt, cuts: Cuts, window: Window, hit: Hit, free: Window
) -> Extent | None:
    """Within the `free` stretch. None if what matched lies mostly in another song's."""
    (heard, _, _, scored), window = hit.attempt, window.within(free)
    if is_by_words(hit):
        return _by_words(recording, cuts, window, hit, free)
    best = hit.copy or alignments(scored.query, scored.shortlist, {hit.place: hit.transposition})[0]
    first = heard.first - recording.first
    matched = cuts.in_music(*(first + round(heard.pace * frame) for frame in best.query_span))
    if 2 * (seed := matched.within(free)).length <= matched.length:
        return None
    copy = _copy(recording, cuts, seed, hit, free) if heard.pace == 1 else None
    if copy or hit.copy:
        return Extent(copy or seed, copy or seed, is_copy=True)
    return _by_harmony(recording, cuts, window, seed, hit, free)


def is_by_words(hit: Hit) -> bool:
    scored, direct = hit.attempt.scored, hit.attempt.direct[hit.place]
    return not hit.copy and direct < _LEAST_SCORE and scored.lyrics.get(hit.place, 0) > 0


def _copy(recording: Excerpt, cuts: Cuts, seed: Window, hit: Hit, free: Window) -> Window | None:
    """From a seed outwards, for as long as it goes on. A long track's could be all the query."""
    found, around, key = None, seed, hit.copy.transposition if hit.copy else hit.transposition
    while around.length > 0 and not (hit.copy and hit.track.windows is not None):
        first, stop = int(cuts.frames[around.start]), int(cuts.frames[around.stop - 1]) + 1
        heard = tracks.with_code(recording.track.chroma[first:stop], hit.attempt.scored.query.code)
        copy = as_copy(heard, hit.track, key)
        grown = copy and cuts.in_music(first + copy.query_span[0], first + copy.query_span[1])
        if not grown or (found and grown.length <= found.length):
            break
        found, margin = grown, round(_GROWTH * grown.length)
        around = Window(found.start - margin, found.stop + margin).within(free)
    return found


def _by_words(recording: Excerpt, cuts: Cuts, window: Window, hit: Hit, free: Window) -> Extent:
    lyrics, theirs = recording.track.lyrics, hit.attempt.scored.overlaps[hit.place].track
    if not (lyrics and lyrics.times):
        return Extent(window, window)
    first, stop = np.divide(cuts.in_recording(window), FRAME_RATE)
    times = [
        time
        for time, line in zip(lyrics.times, lyrics.text.split("\n"), strict=False)
        if first <= time < stop
        and Overlap.of(Text.of(Words.of(Lyrics(line))), theirs).triples.any()
    ]
    sung = cuts.frames.searchsorted(np.sort(times) * FRAME_RATE)

    def shared(spans: I64) -> F64:
        return np.asarray(_LINE_FRAMES * np.diff(sung.searchsorted(spans))[:, 0], np.float64)

    return _likeliest(cuts.within(free).between(window), window, len(hit.track.frames), shared)


def _by_harmony(
    recording: Excerpt, cuts: Cuts, window: Window, seed: Window, hit: Hit, free: Window
) -> Extent:
    pace = hit.attempt.excerpt.pace
    usual = pace * len(hit.track.frames)
    margin = max(round(min(usual, (pace * learned.WINDOW_FRAMES - window.length) / 2)), 0)
    around = Window(window.start - margin, window.stop + margin).within(free)
    music = recording.track.chroma[cuts.frames[slice(*around)]]
    matcher = learned.Prepared([hit.track.music], hit.attempt.scored.shortlist.model.matcher)
    path = matcher.passages(Excerpt.of_chroma(music).paced(pace).track.chroma, 0, hit.transposition)

    def aligned(spans: I64) -> F64:
        return np.asarray(pace * _aligned_frames(path, (spans - around.start) / pace), np.float64)

    return _likeliest(cuts.within(free).between(around), seed, usual, aligned)


def _likeliest(cuts: Cuts, window: Window, usual: float, alike: Callable[[I64], F64]) -> Extent:
    """Of the spans that share much with a window: the best by cuts, likeness and length."""
    spans, chances = cuts.spans()
    lengths = spans[:, 1] - spans[:, 0]
    shared = np.minimum(spans[:, 1], window.stop) - np.maximum(spans[:, 0], window.start)
    if not (is_it := 2 * shared > np.minimum(lengths, window.length)).any():
        return Extent(window, window)
    aligned = alike(spans)
    chances += _ALIGNED * aligned + _LENGTH_WEIGHT * unusual_length(lengths, usual)

    def best(unaligned: float, chosen: Bool) -> Window:
        log_odds = chances + unaligned * np.maximum(lengths - aligned, 0)
        return Window(*spans[chosen][log_odds[chosen].argmax()].tolist())

    core = best(_UNALIGNED_IN_CORE, is_it)
    holds_core = (spans[:, 0] <= core.start) & (spans[:, 1] >= core.stop)
    is_near = lengths <= (1 + _MOST_BEYOND_CORE) * core.length
    return Extent(core, best(_UNALIGNED, holds_core & is_near))


def _aligned_frames(path: I32, spans: F64) -> I64:
    """Of the track, within each span of the query. Each counts once, so an encore adds none."""
    begins, ends = path[:, 0].searchsorted(spans.T)
    counts = np.zeros(len(spans), np.int64)
    for begin in np.unique(begins):
        firsts = begin + np.sort(np.unique(path[begin:, 1], return_index=True)[1])
        counts[begins == begin] = firsts.searchsorted(ends[begins == begin])
    return STRIDE * counts
