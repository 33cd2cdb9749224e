"""Finds each song of a long query, and spends effort only where nothing sure has been found.

The stretches that no song has taken are searched in ever more ways: as the songs that their cuts
suggest, in other likely windows, at other tempos, and in windows all along. A sure find takes its
core, and what is left around that is divided anew.
"""

import math
from bisect import insort
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from coversieve.models.cuts import LONGEST_WINDOW, SHORTEST_WINDOW, SONG_FRAMES, Cuts, Window
from coversieve.models.score import CROWD, SURE_PROBABILITY
from coversieve.progress import Progress
from coversieve.search.attempt import GLANCE, Attempt, Finder, Hit, hits_of
from coversieve.search.excerpt import Excerpt
from coversieve.search.extents import extent_of, is_by_words
from coversieve.search.performances import LEAST_PROBABILITY, Find, naming, performances
from coversieve.search.tempo import at_other_tempos
from coversieve.search.untimed import placed_by_harmony

_LIKELY_WINDOWS, _SLIDING_WINDOWS = 2.5, 8
"""About so many are tried in the time of one song."""
_KNOWN_SHARE = 0.5
"""Of queries that are one song, about so many are taken to have a version in the catalog."""
_SAME_WINDOW = 0.8
_SAME_EXTENT = 0.97
_BATCH = 32


class Passages(NamedTuple):
    found: list[tuple[tuple[int, int], Hit]]
    """In time order: the frames of the recording in which a song plays, and its best track."""
    attempts: list[Attempt]
    """Of those songs, and of all that was heard in the gaps."""


def as_one_song(recording: Excerpt) -> Excerpt:
    """Past any song's length, an attempt at the whole is for its copies and its words.

    Its harmony may resemble another long track's in any pair of their songs.
    """
    frames = len(recording.track.chroma)
    return recording.doubted(
        2 + 2 * math.log(frames / SONG_FRAMES) if frames > LONGEST_WINDOW else 0
    )


def find_passages(whole: Attempt, finder: Finder, progress: Progress | None = None) -> Passages:
    """`whole` is the attempt at all of a recording `as_one_song`."""
    recording = replace(whole.excerpt, doubt=0)
    search = _Search(recording, Cuts.of(recording.track.chroma), finder, progress or Progress())
    return search.run(whole) if whole.scored.query.has_music else Passages([], [])


class _Search:
    def __init__(self, recording: Excerpt, cuts: Cuts, finder: Finder, progress: Progress) -> None:
        self._recording, self._cuts = recording, cuts
        self._finder, self._progress = finder, progress
        self._all = Window(0, len(cuts.frames))
        self._ends = [Window(each.stop, each.stop) for each in cuts.sets()]
        self._taken: list[Find] = []
        self._tried: dict[Window, list[Attempt]] = {}
        self._songs: list[Window] = []
        """Those tried as whole songs."""
        self._paced: set[Window] = set()

    def run(self, whole: Attempt) -> Passages:
        if self._all.length <= LONGEST_WINDOW:
            self._tried[self._all], self._songs = [whole], [self._all]
            # Its words may be those of any of several songs.
            if (hit := naming([whole])) and not is_by_words(hit):
                self._take([self._all], SURE_PROBABILITY)
        while new := (
            self._try_songs()
            or self._try_windows(sliding=False)
            or self._try_tempos()
            or self._try_windows(sliding=True)
        ):
            self._take(new, SURE_PROBABILITY)
        # Where few songs are known, each is as unlikely to be, and many more have been tried.
        known = (1 + len(self._taken)) / (self._all.length / SONG_FRAMES)
        doubt = -math.log(min(known / _KNOWN_SHARE, 1))
        self._place_words(whole, doubt)
        self._take(list(self._tried), LEAST_PROBABILITY, doubt)

        finds = [each._replace(hit=each.hit.doubted(doubt)) for each in self._taken]
        finds = [each for each in finds if each.hit.probability >= LEAST_PROBABILITY]
        played = performances(finds, self._cuts)
        return Passages(
            [(self._cuts.in_recording(each.window), each.hit) for each in played],
            [attempt.doubted(doubt) for attempt in self._heard() if attempt.rows is not whole.rows],
        )

    def _heard(self) -> Iterator[Attempt]:
        """In the gaps there are only faint matches, and every try brings more by chance."""
        yield from (attempt for each in self._taken for attempt in each.attempts)
        unknown = [*filter(self._free_around, self._songs)]
        for window in unknown:
            doubt = 0 if window == self._all else math.log(1 + len(unknown))
            yield from (attempt.doubted(doubt) for attempt in self._tried[window])

    def _try_songs(self) -> list[Window]:
        new = self._untried(Cuts.songs, self._songs)
        self._songs += new
        for batch in self._batches("Matching songs", new):
            found = self._finder.attempts([*map(self._excerpt, batch)])
            self._tried.update(zip(batch, ([each] for each in found), strict=True))
        return new

    def _try_tempos(self) -> list[Window]:
        new = [each for each in self._songs if each not in self._paced and self._free_around(each)]
        self._paced.update(new)
        for batch in self._batches("Trying other tempos", new):
            found = at_other_tempos([self._tried[each][0] for each in batch], self._finder)
            for window, attempts in zip(batch, found, strict=True):
                self._tried[window] += attempts
        return new

    def _try_windows(self, *, sliding: bool) -> list[Window]:
        new = self._untried(lambda cuts: cuts.windows(sliding=sliding), list(self._tried))
        doubt = math.log(_SLIDING_WINDOWS if sliding else _LIKELY_WINDOWS)
        for batch in self._batches("Searching the gaps", new):
            excerpts = [self._excerpt(each).without_words().doubted(doubt) for each in batch]
            found = self._finder.attempts(excerpts, GLANCE if sliding else 3 * GLANCE)
            for window, attempt in zip(batch, found, strict=True):
                # Six hours have a thousand windows, so only those that may count are kept.
                is_likely = (hit := naming([attempt])) and hit.probability >= LEAST_PROBABILITY
                self._tried[window] = [attempt] if is_likely else []
        return new

    def _place_words(self, whole: Attempt, doubt: float) -> None:
        """Words without times say which songs play, but not when."""
        songs = [each for each in self._songs if each != self._all and self._free_around(each)]
        if (lyrics := self._recording.track.lyrics) and not lyrics.times and songs:
            named = [
                attempt for each in self._taken for attempt in each.attempts if attempt is not whole
            ]
            placed = placed_by_harmony(whole, named, [*map(self._excerpt, songs)], self._finder)
            for window, attempt in zip(songs, placed, strict=False):
                self._tried[window].append(attempt.doubted(-doubt))

    def _untried(
        self, windows_of: Callable[[Cuts], list[Window]], tried: list[Window]
    ) -> list[Window]:
        wanted = (each for free in self._free() for each in windows_of(self._cuts.within(free)))
        return [each for each in wanted if all(each.overlap(t) < _SAME_WINDOW for t in tried)]

    def _batches(self, stage: str, windows: list[Window]) -> Iterator[list[Window]]:
        if windows:
            self._progress.stage(stage, len(windows))
        for first in range(0, len(windows), _BATCH):
            yield (batch := windows[first : first + _BATCH])
            self._progress.advance(len(batch))

    def _take(self, windows: Sequence[Window], least: float, doubt: float = 0) -> None:
        """Give each find that is likely enough its extent, the likeliest first."""
        named = [(window, hit) for window in windows if (hit := naming(self._tried[window]))]
        for window, hit in sorted(named, key=lambda each: (not each[1].copy, -each[1].log_odds)):
            if hit.doubted(doubt).probability >= least and (free := self._free_around(window)):
                self._take_extent(window, hit, free)

    def _take_extent(self, window: Window, hit: Hit, free: Window) -> None:
        if not (extent := extent_of(self._recording, self._cuts, window, hit, free)):
            return
        (core, likeliest, is_copy), attempts = extent, self._tried[window]
        if is_copy and not (hit.copy and core.overlap(window) > _SAME_EXTENT):
            # Heard from end to end, it is placed in the track likewise.
            finder = self._finder.among(np.array([each.row for each in hits_of(attempts)[:CROWD]]))
            again = finder.attempts([self._excerpt(core).without_words()], GLANCE)
            if (whole := naming(again)) and whole.copy:
                hit, attempts = whole, again + attempts
        insort(self._taken, Find(core, likeliest, hit, attempts), key=lambda each: each.window)

    def _excerpt(self, window: Window) -> Excerpt:
        return self._recording.cut(*self._cuts.in_recording(window))

    def _free(self) -> list[Window]:
        edges = sorted([Window(0, 0), *self._ends, *(each.window for each in self._taken)])
        gaps = (Window(before.stop, after.start) for before, after in pairwise(edges))
        return [gap for gap in gaps if gap.length >= min(SHORTEST_WINDOW, self._all.length)]

    def _free_around(self, window: Window) -> Window | None:
        """The gap that holds nearly all of a window."""
        least = _SAME_WINDOW * window.length
        return next((gap for gap in self._free() if window.within(gap).length >= least), None)
