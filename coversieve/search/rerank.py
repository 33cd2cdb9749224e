"""Scores a shortlist, and then lets the covers that were found speak for the others."""

from dataclasses import dataclass, field, replace

import numpy as np

from coversieve.arrays import F64, I64, Bool
from coversieve.kernels.pool import parallel_map
from coversieve.models.score import COVER_PROBABILITY, CROWD, PAIR_PRIOR, log_probability
from coversieve.search import evidence, tracks
from coversieve.search.copies import Copies, original_of
from coversieve.search.overlap import Overlap
from coversieve.search.shortlist import PairFeatures, Shortlist, measure, passage
from coversieve.search.tracks import TrackFeatures
from coversieve.track import PITCHES

ANCHORS = 2
"""How many of the query's best matches are themselves compared with the shortlist."""
ANCHOR_REACH = 64
"""How many tracks, the nearest by descriptor, each of those is aligned with."""
_LEAST_ANCHOR_PROBABILITY = 0.01
_SURE_ANCHOR_PROBABILITY = 0.3
_LONGEST_SONG = 1.5
"""A track this many times as long as the query and its other covers may hold further songs."""


@dataclass(frozen=True, eq=False)
class Scored:
    """A query against a shortlist. Each array has a value for every place on that."""

    query: TrackFeatures
    shortlist: Shortlist
    among: int | None
    """The shortlist is the best of so many tracks, or else one that someone chose."""
    scores: F64
    prior: float
    transpositions: I64
    copies: Copies
    originals: I64
    """For each track: its own place, or that of the track which it is a copy or a clip of."""
    is_witness: Bool
    """Whether a track says something of its own. No copy of another does, or of the query."""
    via: I64
    """The place of the cover that a track was found by, or -1."""
    lyrics: dict[int, float] = field(default_factory=dict)
    """The words' share of the score, at the places where both have words."""
    overlaps: dict[int, Overlap] = field(default_factory=dict)

    @property
    def probabilities(self) -> F64:
        return np.exp(log_probability(self.scores + self.prior))

    @property
    def order(self) -> I64:
        """Places, best first. Ties keep the shortlist's order."""
        return np.argsort(-self.scores, kind="stable")


def rerank(query: TrackFeatures, shortlist: Shortlist, among: int | None = None) -> Scored:
    pairs = measure(query, shortlist)
    scores, copies = _scores(pairs, shortlist), Copies(query, shortlist, pairs)
    originals, is_witness = _originals(shortlist, among, scores, copies)
    prior, direct = _prior(shortlist, among, scores[is_witness]), np.full(len(scores), -1)
    keys = pairs.transposition
    return Scored(
        query, shortlist, among, scores, prior, keys, copies, originals, is_witness, direct
    )


def expand_query(scored: Scored) -> Scored:
    """Let a track score by way of a likely cover that it resembles more than it does the query.

    Both links must hold, and for one passage of the cover, so the track gets the product of
    their probabilities. That is below the cover's own: a query with no cover never gains one.
    """
    shortlist, order, direct = scored.shortlist, scored.order, scored.probabilities
    anchors = order[_single_songs(scored, direct >= _LEAST_ANCHOR_PROBABILITY)[order]][:ANCHORS]
    keys = dict(zip(anchors.tolist(), scored.transpositions[anchors].tolist(), strict=True))

    def from_passage(anchor: int) -> PairFeatures:
        # A passage can run on into the next song of a medley. That only reorders faint matches.
        is_sure = bool(direct[anchor] >= _SURE_ANCHOR_PROBABILITY)
        chroma = passage(scored.query, shortlist, anchor, keys[anchor], distinctive=is_sure)
        return measure(tracks.of_chroma(chroma, shortlist.model), shortlist, ANCHOR_REACH)

    scores, via = scored.scores.copy(), scored.via.copy()
    transpositions = scored.transpositions.copy()
    for anchor, pairs in zip(keys, parallel_map(from_passage, list(keys)), strict=True):
        links = _scores(pairs, shortlist)
        links += _prior(shortlist, scored.among, links[scored.is_witness])
        both = log_probability(scored.scores[anchor] + scored.prior) + log_probability(links)
        indirect = both - np.log(-np.expm1(both)) - scored.prior
        better = indirect > scores
        better[anchor] = False
        scores[better] = indirect[better]
        led = better & (direct < COVER_PROBABILITY)
        transpositions[led], via[led] = (keys[anchor] + pairs.transposition[led]) % PITCHES, anchor
    return replace(scored, scores=scores, transpositions=transpositions, via=via)


def update_prior(scored: Scored) -> Scored:
    """A song with k covers found is k times as likely as another to have one more."""
    probabilities = scored.probabilities
    found = probabilities[_single_songs(scored, probabilities >= COVER_PROBABILITY)].sum()
    return replace(scored, prior=scored.prior + np.log(max(found, 1)))


def _originals(
    shortlist: Shortlist, among: int | None, scores: F64, copies: Copies
) -> tuple[I64, Bool]:
    """With the witnesses. Only the best can count towards a prior, so only they are checked."""
    originals, is_witness = shortlist.leaders.copy(), shortlist.is_leader
    order, prior = np.argsort(-scores, kind="stable"), None
    copies.check(order[:CROWD])
    better: list[int] = []
    wholes: list[int] = []
    for place in order.tolist():
        if prior is None and len(better) == CROWD:
            prior = _prior(shortlist, among, scores[better])
            copies.check(np.flatnonzero(scores + prior >= 0))
        if prior is not None and scores[place] + prior < 0:
            break
        if copies.at(place) or not is_witness[place]:
            is_witness[place] = False
        elif (original := original_of(shortlist, place, better, wholes)) == place:
            better.append(place)
        else:
            is_witness[place] = False
            originals[originals == place] = original
            wholes += [original] * (original not in wholes)
    return originals, is_witness


def _scores(pairs: PairFeatures, shortlist: Shortlist) -> F64:
    return evidence.scores(pairs, shortlist.model.scores[shortlist.matcher])


def _prior(shortlist: Shortlist, among: int | None, scores: F64) -> float:
    model = shortlist.model.scores[shortlist.matcher]
    return PAIR_PRIOR if among is None else model.catalog_prior(scores, among)


def _single_songs(scored: Scored, chosen: Bool) -> Bool:
    """Those of the chosen witnesses that are no album, which may hold another one again."""
    frames, chosen = scored.shortlist.frames, chosen & scored.is_witness
    song = max(len(scored.query.frames), frames[chosen].min() if chosen.any() else 0)
    return np.asarray(chosen & (frames <= _LONGEST_SONG * song))
