"""Words that many unrelated songs hold are an advert, a notice or a figure of speech."""

import numpy as np

from coversieve.arrays import I16, I64, U64, Bool
from coversieve.models.code import decode
from coversieve.models.descriptor import NEAR_COPY
from coversieve.models.rolls import cosines
from coversieve.store.metadata import NO_VALUE

_RELATED_COSINE = 0.11
"""1 pair of strangers in 500 reaches that, less both hub terms."""
_MANY_SONGS = 4
_MOST_OF_ONE_SONG = 0.4
"""A song with this share of the holders owns the words. The others may be its faint versions."""


def is_common(held: Bool, codes: I16, works: U64, is_like_query: Bool) -> Bool:
    """For each run of words, a column of `held`. All have a row a track, the query first."""
    vectors, hubs = decode(codes)
    likeness, has_work = cosines(vectors, vectors).max(axis=2), works != NO_VALUE
    is_related = likeness - hubs - hubs[:, None] > _RELATED_COSINE
    is_related |= has_work & (works == works[:, None])
    is_related[0] |= is_like_query
    songs = _groups(is_related)
    of_song = (songs == np.unique(songs)[:, None]).astype(np.float32)

    is_copy = np.tril(likeness > NEAR_COPY, -1).any(axis=1)
    by_song = (of_song * ~is_copy) @ held
    is_in_many_works = np.count_nonzero((of_song * has_work) @ held, axis=0) >= _MANY_SONGS
    has_an_owner = by_song.max(axis=0) > _MOST_OF_ONE_SONG * by_song.sum(axis=0)
    is_in_many_songs = np.count_nonzero(by_song, axis=0) >= _MANY_SONGS
    return np.asarray(is_in_many_works | (is_in_many_songs & ~has_an_owner))


def _groups(is_related: Bool) -> I64:
    """A number for each track, the same for those that a chain of relations joins."""
    groups = np.arange(len(is_related))
    is_linked = is_related | is_related.T | (groups == groups[:, None])
    while not np.array_equal(groups, least := np.where(is_linked, groups, len(groups)).min(axis=1)):
        groups = least
    return groups
