"""Weighs a query against a lineup of tracks, and words the best of them as matches."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from coversieve.arrays import F64, I64, Array
from coversieve.match import odds
from coversieve.match.copies import as_copy
from coversieve.match.resemblance import Described, Lineup
from coversieve.model.descriptor import NEAR_COPY
from coversieve.results import Match
from coversieve.track import FRAME_RATE, PITCHES, Track

ANCHORS = 2
"""How many of the query's best matches are themselves compared with the lineup."""
ANCHOR_REACH = 64
"""How many tracks, the nearest by descriptor, each of those is aligned with."""
_LEAST_ANCHOR_PROBABILITY = 0.01


class Verdicts:
    def __init__(self, query: Described, lineup: Lineup, among: int | None) -> None:
        """The lineup is the best of a catalog of `among` tracks, or else one that someone chose."""
        self._lineup, self._among, self._odds = lineup, among, odds.bundled(lineup.matcher)
        resemblance = lineup.measure(query)
        self.scores = self._odds.scores(resemblance)
        self._prior = self._prior_for(self.scores)
        self._transpositions = resemblance.transposition
        self._is_near_copy = resemblance.cosine > NEAR_COPY
        self._via = np.full(len(self.scores), -1)

    def probabilities(self) -> F64:
        return np.exp(odds.log_probability(self.scores + self._prior))

    def order(self) -> I64:
        """Places in the lineup, best first. Ties keep the lineup's order."""
        return np.argsort(-self.scores, kind="stable")

    def follow_covers(self) -> None:
        """Let a track score by way of a likely cover that it resembles more than it does the query.

        Both links must hold, so it gets the product of their probabilities. That is below the
        cover's own, so a query with no cover never gains one.
        """
        order, direct = self.order(), self.probabilities()
        # A copy of the query would only say again what the query has said.
        may_lead = (direct >= _LEAST_ANCHOR_PROBABILITY) & ~self._is_near_copy
        anchors = order[may_lead[order]][:ANCHORS]
        sureness = odds.log_probability(self.scores[anchors] + self._prior)
        for anchor, sure, key in zip(anchors, sureness, self._transpositions[anchors], strict=True):
            resemblance = self._lineup.measure(self._lineup.tracks[anchor], ANCHOR_REACH)
            links = self._odds.scores(resemblance)
            both = sure + odds.log_probability(links + self._prior_for(links))
            scores = both - np.log(-np.expm1(both)) - self._prior
            better = scores > self.scores
            better[anchor] = False
            self.scores[better] = scores[better]
            led = better & (direct < odds.COVER_PROBABILITY)
            self._transpositions[led] = (key + resemblance.transposition[led]) % PITCHES
            self._via[led] = anchor

    def expect_more(self) -> None:
        """A song with k covers found is k times as likely as another to have one more."""
        probabilities = self.probabilities()[~self._is_near_copy]
        found = probabilities[probabilities >= odds.COVER_PROBABILITY].sum()
        self._prior += np.log(max(found, 1))

    def matches(self, query: Track, tracks: dict[int, Track], explain: bool) -> list[Match]:
        """For the tracks at some places, which must include the anchors, in the order given."""
        keys = {place: int(self._transpositions[place]) for place in tracks}
        alignments = self._lineup.references.alignments(query.chroma, keys)
        probabilities, matches = self.probabilities(), []
        for (place, track), alignment in zip(tracks.items(), alignments, strict=True):
            copy = as_copy(query.chroma, track.chroma, keys[place])
            placed, probability = (copy, 1.0) if copy else (alignment, probabilities[place])
            is_cover = bool(probability >= odds.COVER_PROBABILITY)
            anchor = tracks.get(self._via[place]) if is_cover and not copy else None
            matches.append(
                Match(
                    id=track.id,
                    title=track.title,
                    artist=track.artist,
                    score=round(self.scores[place], 4),
                    alignment_score=float(f"{alignment.score:.6g}"),
                    probability=float(f"{probability:.4g}"),
                    is_cover=is_cover,
                    same_recording=copy is not None,
                    transposition=placed.transposition,
                    query_span=_seconds(placed.query_span, query.duration),
                    track_span=_seconds(placed.reference_span, track.duration),
                    via=anchor.id if anchor else None,
                    path=_seconds(placed.path, np.inf) if explain else None,
                )
            )
        return matches

    def _prior_for(self, scores: F64) -> float:
        among = self._among
        return odds.PAIR_PRIOR if among is None else self._odds.catalog_prior(scores, among)


def _seconds(frames: Sequence[int] | Array, duration: float) -> Any:
    return np.minimum(np.divide(frames, FRAME_RATE), duration).round(2).tolist()
