"""Adds what the words say to scores that harmony has settled, within what words can know."""

from dataclasses import replace

import numpy as np

from coversieve.arrays import F32, F64, Bool
from coversieve.models.score import log_probability
from coversieve.search.hearing import Heard
from coversieve.search.overlap import LEAST_SHARE, Overlap, Text
from coversieve.search.rerank import Scored

PASSAGE_MARGIN = 1.5
"""The log odds by which a single shared passage stays short of making a cover."""
_RARITY_WEIGHT = 10


def weigh_words(
    scored: Scored,
    heard: Heard,
    own_words: Text | None = None,
    nearness: F32 | None = None,
    *,
    may_decide: bool = True,
) -> Scored:
    """`own_words` are the query's, if some of them are common and do not count.

    `nearness` is for a query that is only words, which no harmony helps to put in order. Words
    that made no cover at the query's own tempo do not get to decide at another.
    """
    weights, log_odds = scored.shortlist.model.words, scored.scores + scored.prior
    shares, is_broad, overlaps = shares_of(heard, len(log_odds), weights, own_words, nearness)
    shares = bounded(shares, log_odds, is_broad & may_decide)
    return replace(
        scored,
        scores=scored.scores + shares,
        via=np.where((log_odds < 0) & (shares > 0), -1, scored.via),
        lyrics={place: float(shares[place]) for place in heard},
        overlaps=overlaps,
    )


def shares_of(
    heard: Heard,
    places: int,
    weights: dict[str, float],
    own_words: Text | None,
    nearness: F32 | None = None,
) -> tuple[F64, Bool, dict[int, Overlap]]:
    """What the words alone say at each place, whether more than one passage does, and which."""
    shares, is_broad = np.zeros(places), np.zeros(places, np.bool_)
    shares[list(heard)] = LEAST_SHARE
    read = {place: overlap for place, overlap in heard.items() if overlap}
    own = {at: Overlap.of(own_words, read[at].track) for at in read} if own_words else read
    for place, overlap in own.items():
        shares[place] = (overlap if nearness is None else read[place]).share(weights)
        is_broad[place] = shares[place] > 0 and overlap.is_broad()
    if nearness is not None and len(nearness):
        shares += _RARITY_WEIGHT * (nearness - nearness.max())
    return shares, is_broad, own if nearness is None else read


def bounded(shares: F64, log_odds: F64, is_broad: Bool) -> F64:
    """Other words unmake no cover, and one shared passage makes none."""
    short_of_cover = log_probability(log_odds + shares + PASSAGE_MARGIN) - PASSAGE_MARGIN - log_odds
    in_doubt = np.where(is_broad | (shares <= 0), shares, np.maximum(short_of_cover, 0))
    return np.where(log_odds < 0, in_doubt, np.maximum(shares, 0))
