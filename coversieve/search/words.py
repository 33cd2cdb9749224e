"""Adds what the words say to scores that harmony has settled, within what words can know."""

from dataclasses import replace

import numpy as np

from coversieve.arrays import F32, F64, I64, Bool
from coversieve.models.rolls import cosines
from coversieve.models.score import log_probability
from coversieve.search.hearing import Heard
from coversieve.search.overlap import LEAST_SHARE, Overlap
from coversieve.search.rerank import Scored

PASSAGE_MARGIN = 1.5
"""The log odds by which a single shared passage stays short of making a cover."""
_RELATED_SCORE, _RELATED_COSINE = 2.5, 0.11
"""1 stranger in 100 reaches that score, and 1 pair in 500 that cosine less both hub terms."""
_MANY_SONGS, _MOST_OF_ONE_SONG = 4, 0.4
"""Words are no song's own if so many songs have them, and none over this share of the tracks."""
_RARITY_WEIGHT = 10


def weigh_words(scored: Scored, heard: Heard, nearness: F32 | None = None) -> Scored:
    """`nearness` is for a query that is only words, which no harmony helps to put in order."""
    weights, log_odds = scored.shortlist.model.words, scored.scores + scored.prior
    shares, is_broad = np.zeros(len(log_odds)), np.zeros(len(log_odds), np.bool_)
    shares[list(heard)] = LEAST_SHARE
    read = {place: overlap for place, overlap in heard.items() if overlap}
    own = _without_common(scored, read)
    for place, overlap in own.items():
        shares[place] = (overlap if nearness is None else read[place]).share(weights)
        is_broad[place] = shares[place] > 0 and overlap.is_broad()
    if nearness is not None and len(nearness):
        shares += _RARITY_WEIGHT * (nearness - nearness.max())
    shares = _bounded(shares, log_odds, is_broad)
    return replace(
        scored,
        scores=scored.scores + shares,
        via=np.where((log_odds < 0) & (shares > 0), -1, scored.via),
        lyrics={place: float(shares[place]) for place in heard},
        overlaps=own if nearness is None else read,
    )


def _bounded(shares: F64, log_odds: F64, is_broad: Bool) -> F64:
    """Other words unmake no cover, and one shared passage makes none."""
    short_of_cover = log_probability(log_odds + shares + PASSAGE_MARGIN) - PASSAGE_MARGIN - log_odds
    in_doubt = np.where(is_broad | (shares <= 0), shares, np.maximum(short_of_cover, 0))
    return np.where(log_odds < 0, in_doubt, np.maximum(shares, 0))


def _without_common(scored: Scored, read: dict[int, Overlap]) -> dict[int, Overlap]:
    """Words that many unrelated recordings hold are an advert, a notice or a figure of speech."""
    if len(read) + 1 < _MANY_SONGS:
        return read
    songs = _songs(scored, np.array(list(read)))
    of_song = songs == np.unique(songs)[:, None]

    first = next(iter(read.values()))
    holders = np.vstack([np.ones_like(first.triples), *(each.triples for each in read.values())])
    by_song = of_song.astype(np.int32) @ holders
    has_an_owner = by_song.max(axis=0) > _MOST_OF_ONE_SONG * by_song.sum(axis=0)
    is_common = ~has_an_owner & (np.count_nonzero(by_song, axis=0) >= _MANY_SONGS)
    if not is_common.any():
        return read
    own = first.query.without(is_common)
    return {place: Overlap.of(own, each.track) for place, each in read.items()}


def _songs(scored: Scored, places: I64) -> I64:
    """A number for the query and for each of some tracks, the same for those alike in harmony."""
    vectors, hubs = scored.shortlist.vectors[places], scored.shortlist.hubs[places]
    is_related = np.eye(len(places) + 1, dtype=np.bool_)
    is_related[0, 1:] = is_related[1:, 0] = scored.scores[places] > _RELATED_SCORE
    is_related[1:, 1:] |= (
        cosines(vectors, vectors).max(axis=2) - hubs - hubs[:, None] > _RELATED_COSINE
    )
    songs = np.arange(len(is_related))
    while not np.array_equal(songs, least := np.where(is_related, songs, len(songs)).min(axis=1)):
        songs = least
    return songs
