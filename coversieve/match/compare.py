"""Tracks against each other, with no catalog."""

import os

from coversieve.errors import InputError
from coversieve.formats import read
from coversieve.match.resemblance import Described, Lineup
from coversieve.match.verdicts import Verdicts
from coversieve.options import DEFAULT_MATCHER, CompareOptions, Matcher, checked
from coversieve.results import Match
from coversieve.track import Track

TrackLike = str | os.PathLike[str] | Track


def compare(
    query: TrackLike,
    track: TrackLike,
    *,
    matcher: Matcher = DEFAULT_MATCHER,
    explain: bool = False,
) -> Match:
    """Whether `track` is a version of `query`, and where they correspond.

    Each is a file, or a `Track` from `read`, `from_chroma` or `Catalog.track`.
    """
    options = checked(CompareOptions, {"matcher": matcher, "explain": explain})
    first, second = _as_track(query), _as_track(track)
    lineup = Lineup([Described.of(second.chroma)], options.matcher)
    verdicts = Verdicts(Described.of(first.chroma), lineup, among=None)
    return verdicts.matches(first, {0: second}, options.explain)[0]


def _as_track(given: TrackLike) -> Track:
    if isinstance(given, Track):
        return given
    if isinstance(given, str | os.PathLike):
        return read(given)
    raise InputError(
        f"Compare files or Tracks, not {type(given).__name__}. "
        "For an array, use coversieve.from_chroma(array, frame_rate=...)."
    )
