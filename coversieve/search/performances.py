"""Makes performances of the stretches in which a long query's songs were found."""

from collections.abc import Sequence
from typing import NamedTuple

from coversieve.models.cuts import Cuts, Window
from coversieve.models.score import COVER_PROBABILITY, CROWD
from coversieve.search.attempt import Attempt, Hit, hits_of
from coversieve.search.shortlist import CLIP_FRAMES

LEAST_PROBABILITY = 0.3
"""Of a passage. Each gap is a chance for a false one, so fewer are `possible` than matches are."""
_WHOLE_SHARE = 0.6
"""A passage with this share of its track's length is a performance of its own."""
_LONGEST_SHARE = 1.4
"""Of its track's length, for a performance that has a clear cut in it."""
_CLEAR_CUT = 1
"""Log odds."""
_NEAR = 24
"""Frames between two finds that could hold no other song."""


class Find(NamedTuple):
    window: Window
    likeliest: Window
    """The window with what else is probably the song, unless another takes it."""
    hit: Hit
    attempts: list[Attempt]

    @property
    def usual_length(self) -> float:
        """That of its track, at the query's tempo."""
        return self.hit.attempt.excerpt.pace * len(self.hit.track.frames)

    @property
    def is_whole(self) -> bool:
        is_clip = len(self.hit.track.frames) <= CLIP_FRAMES
        return not is_clip and bool(
            self.hit.copy or self.likeliest.length >= _WHOLE_SHARE * self.usual_length
        )


def naming(attempts: Sequence[Attempt]) -> Hit | None:
    """The track that names a passage: a song before an album or a clip, and then a copy first."""
    hits = hits_of(attempts)[:CROWD] if attempts else []
    reported = [each for each in hits if each.probability >= COVER_PROBABILITY]

    def fitness(hit: Hit) -> tuple[bool, bool]:
        heard, frames = len(hit.attempt.scored.query.frames), len(hit.track.frames)
        is_clip = frames <= CLIP_FRAMES and frames < _WHOLE_SHARE * heard
        return hit.track.windows is None and not is_clip, bool(hit.copy)

    return max(reported, key=fitness, default=hits[0] if hits else None)


def performances(finds: Sequence[Find], cuts: Cuts) -> list[Find]:
    """From finds in time order. The parts of one are joined, and an encore stays apart."""
    joined = list(finds[:1])
    for find in finds[1:]:
        if _goes_on(last := joined[-1], find, cuts):
            best = max(last, find, key=lambda each: (not each.hit.copy, each.hit.log_odds))
            window = Window(last.window.start, find.window.stop)
            likeliest = Window(last.likeliest.start, find.likeliest.stop)
            joined[-1] = best._replace(window=window, likeliest=likeliest)
        else:
            joined.append(find)
    return _widened(joined)


def _goes_on(first: Find, second: Find, cuts: Cuts) -> bool:
    pair, both = (first, second), Window(first.likeliest.start, second.likeliest.stop)
    copies = [each for each in pair if each.hit.copy]
    if len(copies) == 2 or any(each.is_whole for each in copies):
        return False
    if all(each.is_whole for each in pair) or not any(both.within(s) == both for s in cuts.sets()):
        return False
    gap = Window(first.window.stop, second.window.start)
    around = cuts.between(Window(gap.start - _NEAR // 2, gap.stop + _NEAR // 2))
    longest = _LONGEST_SHARE * max(each.usual_length for each in pair)
    if (around.log_odds > _CLEAR_CUT).any() and (gap.length > _NEAR or both.length > longest):
        return False
    return gap.length < longest / 2 and not _songs(first).isdisjoint(_songs(second))


def _songs(find: Find) -> set[int]:
    """The rows of those that it may be a version of. An album could be of two."""
    hits = (each for each in hits_of(find.attempts)[:CROWD] if each.track.windows is None)
    return {each.row for each in hits if each.probability >= LEAST_PROBABILITY}


def _widened(finds: list[Find]) -> list[Find]:
    """Each to its likeliest extent. Two that want one stretch divide it."""
    starts, stops = [f.likeliest.start for f in finds], [f.likeliest.stop for f in finds]
    for place in range(1, len(finds)):
        gap = Window(finds[place - 1].window.stop, finds[place].window.start)
        start, stop = max(starts[place], gap.start), min(stops[place - 1], gap.stop)
        middle = (start + stop) // 2
        starts[place], stops[place - 1] = (start, stop) if stop <= start else (middle, middle)
    return [f._replace(window=Window(*ends)) for f, *ends in zip(finds, starts, stops, strict=True)]
