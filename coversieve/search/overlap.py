"""What the words of two recordings have in common."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from coversieve.arrays import U64, Bool
from coversieve.models.words import Words

LEAST_SHARE, MOST_SHARE = -2.0, 30.0
"""Of a score. Different words say little, as there are translations and poor transcripts."""
_LEAST_SIZE = 4
_GAP_WORDS, _PASSAGE_WORDS, _LEAST_ELSEWHERE = 12, 40, 4
_PHRASES, _PHRASE_WORDS = 3, 7


class Text(NamedTuple):
    words: Words
    pairs: U64
    triples: U64
    """The different runs of two and of three words, in rising order."""

    @classmethod
    def of(cls, words: Words) -> "Text":
        return cls(words, np.unique(words.runs(2)), np.unique(words.runs(3)))


class Overlap(NamedTuple):
    query: Text
    track: Text
    pairs: Bool
    triples: Bool
    """For each of the query's: whether the track has it too."""

    @classmethod
    def of(cls, query: Text, track: Text) -> "Overlap":
        return cls(
            query, track, _among(query.pairs, track.pairs), _among(query.triples, track.triples)
        )

    def terms(self) -> dict[str, float]:
        """What the words' share of a score is linear in."""
        few, many = sorted(max(len(text.pairs), _LEAST_SIZE) for text in (self.query, self.track))
        return {
            "bias": 1,
            "pairs": np.count_nonzero(self.pairs) ** 0.5,
            "triples": np.count_nonzero(self.triples) ** 0.5,
            "shorter": np.log(few),
            "longer": np.log(many),
        }

    def share(self, weights: Mapping[str, float]) -> float:
        """The log of how much likelier it is between versions than by chance."""
        fitted = sum(weights[name] * term for name, term in self.terms().items())
        return min(max(fitted, LEAST_SHARE), MOST_SHARE if self.pairs.any() else 0)

    def is_broad(self) -> bool:
        """Whether it is more than one passage, which could be a quotation or an announcement."""
        shared = self.query.triples[self.triples]
        return any(_spreads(text.words.runs(3), shared) for text in (self.query, self.track))

    def phrases(self) -> list[str]:
        """The longest stretches of the query's that the track has word for word, cut short."""
        ours, theirs = (_plain_triples(text.words) for text in (self.query, self.track))
        is_shared = np.isin(self.query.words.runs(3), self.query.triples[self.triples])
        unused = set(theirs).intersection(np.array(ours, object)[is_shared] if ours else ())
        edges = np.flatnonzero(np.diff([False, *(each in unused for each in ours), False]))
        found: list[str] = []
        for start, stop in sorted(edges.reshape(-1, 2).tolist(), key=lambda run: run[0] - run[1]):
            stop = min(stop, start + _PHRASE_WORDS - 2)
            if len(found) < _PHRASES and unused.issuperset(ours[start:stop]):
                found.append(self.query.words.phrase(start, stop + 2))
                unused.difference_update(ours[start:stop])
        return found


def _among(values: U64, rising: U64) -> Bool:
    if not len(rising):
        return np.zeros(len(values), np.bool_)
    return np.asarray(rising.take(rising.searchsorted(values), mode="clip") == values)


def _spreads(triples: U64, shared: U64) -> bool:
    places = np.flatnonzero(_among(triples, shared))
    passages = np.split(places, np.flatnonzero(np.diff(places) > _GAP_WORDS) + 1)
    longest = max(passages, key=len)
    if len(set(triples[places].tolist())) < 2 * _LEAST_ELSEWHERE:
        return False
    elsewhere = set(triples[np.setdiff1d(places, longest)].tolist())
    is_most = np.ptp(longest) > max(_PASSAGE_WORDS, len(triples) / 2)
    return bool(is_most) or len(elsewhere) >= _LEAST_ELSEWHERE


def _plain_triples(words: Words) -> list[str]:
    return [" ".join(words.plain[start : start + 3]) for start in range(len(words.plain) - 2)]
