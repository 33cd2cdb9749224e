"""One track against another, which needs no catalog."""

import os
from typing import IO

import numpy as np

from coversieve.errors import InputError
from coversieve.formats.given import as_track, is_audio_content
from coversieve.kernels.pool import parallel_map
from coversieve.models.model import Model
from coversieve.models.words import Words
from coversieve.options import DEFAULT_MATCHER, CompareOptions, Matcher, ReadOptions, checked
from coversieve.results import Match
from coversieve.search import reply, tracks
from coversieve.search.hearing import Hearing
from coversieve.search.overlap import Overlap, Text
from coversieve.search.rerank import rerank
from coversieve.search.shortlist import prepare
from coversieve.search.tracks import TrackFeatures
from coversieve.search.words import weigh_words
from coversieve.track import Track

TrackLike = str | os.PathLike[str] | bytes | IO[bytes] | Track


def compare(
    query: TrackLike,
    track: TrackLike,
    *,
    matcher: Matcher = DEFAULT_MATCHER,
    explain: bool = False,
) -> Match:
    """Whether `track` is a version of `query`, and where they correspond.

    Each is a file, audio as bytes, or a `Track` from `read`, `from_chroma` or `Catalog.track`.
    """
    options = checked(CompareOptions, {"matcher": matcher, "explain": explain})
    for given in (query, track):
        if not (isinstance(given, str | os.PathLike | Track) or is_audio_content(given)):
            raise InputError(
                f"Compare files or Tracks, not {type(given).__name__}. "
                "For an array, use coversieve.from_chroma(array, frame_rate=...)."
            )
    pair, model = [as_track(each, ReadOptions()) for each in (query, track)], Model.bundled()
    for each in pair:
        each.check_uncut()
    features = parallel_map(lambda each: tracks.of_chroma(each.chroma, model), pair)
    return compare_pair(pair, features, options, model)


def compare_pair(
    pair: list[Track],
    features: list[TrackFeatures],
    options: CompareOptions,
    model: Model,
    hearing: Hearing | None = None,
) -> Match:
    """`hearing` is the first track's in a catalog, which knows what words are common."""
    scored = rerank(features[0], prepare(features[1:], options.matcher, model))
    words = [Words.of(each.lyrics) for each in pair]
    if all(each.say_enough for each in words):
        own_words = hearing.own_words(np.empty(0, np.int64), np.empty(0)) if hearing else None
        scored = weigh_words(scored, {0: Overlap.of(*map(Text.of, words))}, own_words)
    return reply.matches(scored, [0], pair[0], lambda _: pair[1], options.explain)[0]
