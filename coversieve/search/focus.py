"""Takes from each long track the window that is most like a query."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from coversieve.models.code import decode
from coversieve.models.cuts import LONGEST_WINDOW
from coversieve.search.rerank import scores_of
from coversieve.search.shortlist import Shortlist, descriptor_costs, measure
from coversieve.search.tracks import TrackFeatures
from coversieve.store.ragged import offsets_of

_WINDOWS_TRIED = 24
"""The first track of a shortlist gets half so many, the second a third, and so on."""
_LEAST_WHOLE_SHARE = 0.4
"""A query with this share of a track's length may be a version of all of it."""


def focused(
    query: TrackFeatures,
    tracks: list[TrackFeatures],
    prepared: Callable[[list[TrackFeatures]], Shortlist],
    behind: int = 0,
) -> list[TrackFeatures]:
    """The windows that are nearest by descriptor are aligned, and the best score wins.

    The tracks stand `behind` so many others on their shortlist.
    """
    long = [at for at, each in enumerate(tracks) if each.windows is not None and len(each.windows)]
    if not long or len(query.frames) > LONGEST_WINDOW:
        return tracks
    choices = [_nearest(query, tracks[at], -(-_WINDOWS_TRIED // (behind + at + 2))) for at in long]
    every = [each for some in choices for each in some]
    found, chosen = np.zeros(len(every)), list(tracks)
    if len(every) > len(long):
        found = scores_of(measure(query, shortlist := prepared(every)), shortlist)
    for place, (first, stop) in zip(long, pairwise(offsets_of([*map(len, choices)])), strict=True):
        chosen[place] = every[first + found[first:stop].argmax()]
    return chosen


def _nearest(query: TrackFeatures, track: TrackFeatures, count: int) -> list[TrackFeatures]:
    assert track.windows is not None
    costs = descriptor_costs(query, *decode(track.windows["code"]))
    windows = [track.within(each) for each in track.windows[np.argsort(costs)[:count]]]
    may_be_all = len(query.frames) >= _LEAST_WHOLE_SHARE * len(track.frames)
    return [track] * may_be_all + windows
