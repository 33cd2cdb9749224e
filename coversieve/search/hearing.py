"""Finds the tracks of a catalog that share a query's words, and reads only those likely to."""

from collections.abc import Iterable

import numpy as np

from coversieve.arrays import F32, I64, Bool
from coversieve.extract.query import Query
from coversieve.fields import LYRICS
from coversieve.lyrics import Lyrics
from coversieve.models.words import Words
from coversieve.options import LyricsOptions
from coversieve.reject.lyrics import SharedWords, worded
from coversieve.search.overlap import LEAST_SHARE, Overlap, Text

_PATIENCE = 10
"""After so many tracks in a row whose words count against them, the rest are left unread."""
_FAINT_SHARE = LEAST_SHARE / 2

Heard = dict[int, Overlap | None]
"""By place on a shortlist, where both have words. None for those that share too few to read."""


class Hearing:
    def __init__(self, query: Query, words: Words) -> None:
        self._query, self._text = query, Text.of(words)
        self._index = SharedWords(query, LyricsOptions())
        self._read: dict[Lyrics, Overlap] = {}

    @classmethod
    def of(cls, query: Query) -> "Hearing | None":
        """None unless both the query and the catalog have words."""
        has_words = query.track.lyrics and worded(query.snapshot).size
        return cls(query, query.words) if has_words and query.words else None

    def candidates(self, most: int, among: Bool) -> I64:
        """The catalog rows whose words speak for them, best first."""
        ranking = self._index.ranking
        sharing = among & (ranking.costs < 0)
        rows = ranking.best(min(most, int(np.count_nonzero(sharing))), sharing).tolist()
        weights = self._query.model.words
        read = self._overlaps(filter(self._has_words, rows))
        return np.array([row for row in read if read[row].share(weights) > 0], np.int64)

    def on_shortlist(self, rows: I64) -> Heard:
        places = {row: place for place, row in enumerate(rows.tolist()) if self._has_words(row)}
        read = self._overlaps(sorted(places, key=self._index.ranking.costs.item))
        return {place: read.get(row) for row, place in places.items()}

    def nearness(self, rows: I64) -> F32:
        """By the index, which alone knows how rare words are."""
        return np.asarray(-self._index.ranking.costs[rows])

    def _has_words(self, row: int) -> bool:
        return self._query.is_only_words or not worded(self._query.snapshot).too_few[row]

    def _overlaps(self, rows: Iterable[int]) -> dict[int, Overlap]:
        found, in_vain = {}, 0
        for row in rows:
            segment, local = self._query.snapshot.locate(row)
            if (lyrics := segment.value(LYRICS, local)) not in self._read:
                self._read[lyrics] = Overlap.of(self._text, Text.of(Words.of(lyrics)))
            found[row] = self._read[lyrics]
            in_vain = 0 if found[row].share(self._query.model.words) > _FAINT_SHARE else in_vain + 1
            if in_vain == _PATIENCE:
                break
        return found
