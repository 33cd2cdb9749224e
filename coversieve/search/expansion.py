"""Lets the covers that were found speak for the others.

The query is averaged with its likeliest covers into a profile, in which what makes the song stands
out from what each performer added. Faint versions resemble that more than they do the query.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from coversieve.align.learned import WINDOW_FRAMES
from coversieve.align.references import Cover
from coversieve.arrays import F64, I64, Bool
from coversieve.models.code import decode, encode
from coversieve.models.descriptor import NEAR_COPY
from coversieve.models.rolls import inner_products, rolled_down
from coversieve.models.score import Evidence, Fit, log_probability, weigh
from coversieve.search.copies import Copies, may_be_copies
from coversieve.search.rerank import Scored, prior_of, scores_of
from coversieve.search.shortlist import Shortlist, measure
from coversieve.search.tracks import TrackFeatures

LEAST_PROBABILITY = 0.003
"""Even so faint a cover orders the others better."""
REACH = 150
"""How many tracks, the nearest to the profile by descriptor, are aligned with it."""
_MOST_COVERS = 4
_LEAST_SHARE = 0.3
"""Of the likeliest cover's probability, since a doubtful one would bring in its own versions."""
_COVER_WEIGHT, _WEIGHT_MARGIN = 2, 4
"""A sure cover counts for twice the query, and for half that if its log odds are so far under 0."""
_SHARPNESS = 30
_LEAST_VOTES = (0.02, 2)
"""For and against a track that has no near neighbours."""
_LONGEST_SONG = 2
"""A track this many times as long as the query and its other covers may hold further songs."""


class Profile(NamedTuple):
    covers: list[Cover]
    """Best first."""
    query: TrackFeatures
    """With the profile's descriptor."""


class Links(NamedTuple):
    """Of each track of a shortlist with a profile."""

    is_aligned: Bool
    transpositions: I64
    evidence: Evidence
    prior: float
    covers: int
    """In the profile."""

    def log_odds(self, weights: Mapping[str, float]) -> F64:
        return self.prior + weigh(weights, self.evidence)


def profile_of(scored: Scored, least: float = LEAST_PROBABILITY) -> Profile | None:
    """None unless some cover has the `least` probability."""
    query, shortlist, direct = scored.query, scored.shortlist, scored.probabilities
    order, is_likely = scored.order, scored.is_witness & (direct >= least)
    places = order[_single_songs(scored, is_likely, is_likely)[order]][:_MOST_COVERS]
    if not len(places) or len(query.frames) > WINDOW_FRAMES:
        return None
    places = places[direct[places] >= _LEAST_SHARE * direct[places[0]]]
    log_odds = scored.scores[places] + scored.prior
    weights = _COVER_WEIGHT * np.exp(log_probability(log_odds + _WEIGHT_MARGIN))
    keys = scored.transpositions[places]
    covers = [*map(Cover, places.tolist(), keys.tolist(), weights.tolist())]
    (vector,), (hub,) = decode(query.code[None])
    for place, key, weight in covers:
        # A longer cover's descriptor is mostly of what the query lacks, perhaps another song.
        share = min(len(query.frames) / shortlist.frames[place], 1)
        vector += np.float32(weight * share) * np.roll(shortlist.vectors[place], -key, axis=1)
    return Profile(covers, query._replace(code=encode(vector, hub)))


def with_further(
    scored: Scored, further: Shortlist, joined: Shortlist, *, is_as_played: bool
) -> Scored:
    """With some tracks that the profile brought, scored by the query alone. `joined` has all."""
    pairs, count = measure(scored.query, further), len(scored.scores)
    keys = np.append(scored.transpositions, pairs.transposition)
    scores = np.append(scored.scores, scores_of(pairs, further))
    may_be_copy = np.append(scored.copies.may_be_copy, may_be_copies(pairs) & is_as_played)
    # One that the query itself finds sure may be a copy, of it or of a cover.
    is_witness = (joined.is_leader & (scores + scored.prior < 0))[count:]
    return replace(
        scored,
        shortlist=joined,
        scores=scores,
        transpositions=keys,
        copies=Copies(
            scored.query, joined.tracks, scores, keys, may_be_copy, scored.copies.checked
        ),
        originals=np.append(scored.originals, joined.leaders[count:]),
        is_witness=np.append(scored.is_witness, is_witness),
        via=np.full(len(keys), -1),
    )


def links_of(scored: Scored, profile: Profile) -> Links:
    """The profile's own covers are left out, since they would match it for being part of it."""
    pairs = measure(profile.query, scored.shortlist, REACH, profile.covers)
    scores, is_aligned = scores_of(pairs, scored.shortlist), pairs.alignment["alignment"] > 0
    is_aligned[[cover.place for cover in profile.covers]] = False
    # The more are averaged, the more anything is like them.
    covers = np.full(len(scores), np.log1p(sum(cover.weight for cover in profile.covers)))
    evidence = {"score": scores, "covers": covers, "bias": np.ones(len(scores))}
    prior = prior_of(scored.query, scored.shortlist, scored.among, scores[scored.is_witness])
    return Links(is_aligned, pairs.transposition, evidence, prior, len(profile.covers))


def with_neighbours(scored: Scored, links: Links, fit: Fit) -> Links:
    """With one more term: whether the tracks that each is nearest to seem versions too.

    Another song's versions are like each other, and so hold each other down.
    """
    shortlist, aligned = scored.shortlist, links.is_aligned
    log_odds = np.where(aligned, links.log_odds(fit.profile_weights), scored.scores + scored.prior)
    voters = _single_songs(scored, scored.is_witness, log_odds >= 0)
    vectors = rolled_down(shortlist.vectors, links.transpositions)
    cosines = inner_products(vectors[aligned], vectors[voters])
    nearness = cosines - shortlist.hubs[aligned, None] - shortlist.hubs[voters]
    weights = np.exp(_SHARPNESS * nearness) * (cosines < NEAR_COPY)
    for_it, against = (
        (weights * np.exp(log_probability(sign * log_odds[voters]))).sum(axis=1) for sign in (1, -1)
    )
    term = np.zeros(len(aligned))
    term[aligned] = np.log((for_it + _LEAST_VOTES[0]) / (against + _LEAST_VOTES[1]))
    return links._replace(evidence={**links.evidence, "neighbours": term})


def expand_query(scored: Scored, profile: Profile) -> Scored:
    """A track is as likely as the profile says if the best cover is one, and else as it was.

    It gets no likelier than that cover, so a query with no cover never gains one.
    """
    found, best = links_of(scored, profile), profile.covers[0].place
    fit = scored.shortlist.model.scores[scored.shortlist.matcher].at(len(scored.query.frames))
    links = with_neighbours(scored, found, fit).log_odds(fit.neighbour_weights)
    direct = scored.scores + scored.prior
    holds, fails = log_probability(direct[best] * np.array([1, -1]))
    is_version, is_other = (
        np.logaddexp(holds + log_probability(sign * links), fails + log_probability(sign * direct))
        for sign in (1, -1)
    )
    # Both must be likely, as in a product of probabilities.
    log_odds = -np.logaddexp(is_other - is_version, -direct[best])
    is_changed = found.is_aligned & ((log_odds > direct) | (direct < 0))
    is_led = is_changed & (direct < 0) & (log_odds > direct)
    return replace(
        scored,
        scores=np.where(is_changed, log_odds - scored.prior, scored.scores),
        transpositions=np.where(is_led, found.transpositions, scored.transpositions),
        via=np.where(is_led, best, scored.via),
    )


def _single_songs(scored: Scored, chosen: Bool, covers: Bool) -> Bool:
    """Those of the chosen that are not much longer than the query or the shortest of its covers."""
    frames, covers = scored.shortlist.frames, covers & chosen
    song = max(len(scored.query.frames), frames[covers].min() if covers.any() else 0)
    return np.asarray(chosen & (frames <= _LONGEST_SONG * song))
