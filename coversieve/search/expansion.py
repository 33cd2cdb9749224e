"""Lets the covers that were found speak for the others.

The query is averaged with its likeliest covers into a profile, in which what makes the song stands
out from what each performer added. Faint versions resemble that more than they do the query.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from coversieve.align.learned import WINDOW_FRAMES
from coversieve.align.references import Cover
from coversieve.arrays import Bool
from coversieve.models.code import decode, encode
from coversieve.models.score import COVER_PROBABILITY, log_probability
from coversieve.search.copies import may_be_copies
from coversieve.search.rerank import Scored, prior_of, scores_of
from coversieve.search.shortlist import Shortlist, measure
from coversieve.search.tracks import TrackFeatures

REACH = 100
"""How many tracks, the nearest to the profile by descriptor, are aligned with it."""
_MOST_COVERS = 4
_LEAST_PROBABILITY = 0.003
_LEAST_SHARE = 0.3
"""Of the likeliest cover's probability, since a doubtful one would bring in its own versions."""
_WEIGHT_MARGIN = 4
"""A cover counts for half the query if its log odds are this far under 0."""
_LINK_MARGIN = 0.0
_LONGEST_SONG = 1.5
"""A track this many times as long as the query and its other covers may hold further songs."""


class Profile(NamedTuple):
    covers: list[Cover]
    """Best first."""
    query: TrackFeatures
    """With the profile's descriptor."""


def profile_of(scored: Scored) -> Profile | None:
    query, shortlist, direct = scored.query, scored.shortlist, scored.probabilities
    order = scored.order
    places = order[_single_songs(scored, direct >= _LEAST_PROBABILITY)[order]][:_MOST_COVERS]
    if not len(places) or len(query.frames) > WINDOW_FRAMES:
        return None
    places = places[direct[places] >= _LEAST_SHARE * direct[places[0]]]
    weights = np.exp(log_probability(scored.scores[places] + scored.prior + _WEIGHT_MARGIN))
    keys = scored.transpositions[places]
    covers = [*map(Cover, places.tolist(), keys.tolist(), weights.tolist())]
    (vector,), (hub,) = decode(query.code[None])
    for place, key, weight in covers:
        # A longer cover's descriptor is mostly of what the query lacks, perhaps another song.
        share = min(len(query.frames) / shortlist.frames[place], 1)
        vector += np.float32(weight * share) * np.roll(shortlist.vectors[place], -key, axis=1)
    return Profile(covers, query._replace(code=encode(vector, hub)))


def with_further(scored: Scored, further: Shortlist, joined: Shortlist) -> Scored:
    """With some tracks that the profile brought, scored by the query alone. `joined` has all."""
    pairs, count = measure(scored.query, further), len(scored.scores)
    keys = np.append(scored.transpositions, pairs.transposition)
    may_be_copy = np.append(scored.copies.may_be_copy, may_be_copies(pairs))
    return replace(
        scored,
        shortlist=joined,
        scores=np.append(scored.scores, scores_of(pairs, further)),
        transpositions=keys,
        copies=replace(
            scored.copies, tracks=joined.tracks, transpositions=keys, may_be_copy=may_be_copy
        ),
        originals=np.append(scored.originals, joined.leaders[count:]),
        is_witness=np.pad(scored.is_witness, (0, len(further.tracks))),
        via=np.full(len(keys), -1),
    )


def expand_query(scored: Scored, profile: Profile) -> Scored:
    """A track is as likely as the profile says if the best cover is one, and else as it was.

    It gets no likelier than that cover, so a query with no cover never gains one.
    """
    pairs = measure(profile.query, scored.shortlist, REACH, profile.covers)
    links, best = scores_of(pairs, scored.shortlist), profile.covers[0].place
    links += prior_of(scored.query, scored.shortlist, scored.among, links[scored.is_witness])
    links += _LINK_MARGIN
    direct = scored.scores + scored.prior
    holds, fails = log_probability(direct[best] * np.array([1, -1]))
    is_version, is_other = (
        np.logaddexp(holds + log_probability(sign * links), fails + log_probability(sign * direct))
        for sign in (1, -1)
    )
    # Both must be likely, as in a product of probabilities.
    log_odds = -np.logaddexp(is_other - is_version, -direct[best])
    is_changed = (pairs.alignment["alignment"] > 0) & ((log_odds > direct) | (direct < 0))
    is_changed[[cover.place for cover in profile.covers]] = False
    is_led = is_changed & (direct < 0) & (log_odds > direct)
    return replace(
        scored,
        scores=np.where(is_changed, log_odds - scored.prior, scored.scores),
        transpositions=np.where(is_led, pairs.transposition, scored.transpositions),
        via=np.where(is_led, best, scored.via),
    )


def update_prior(scored: Scored) -> Scored:
    """A song with k covers found is k times as likely as another to have one more."""
    probabilities = scored.probabilities
    found = probabilities[_single_songs(scored, probabilities >= COVER_PROBABILITY)].sum()
    return replace(scored, prior=scored.prior + np.log(max(found, 1)))


def _single_songs(scored: Scored, chosen: Bool) -> Bool:
    """Those of the chosen witnesses that are no album, which may hold another one again."""
    frames, chosen = scored.shortlist.frames, chosen & scored.is_witness
    song = max(len(scored.query.frames), frames[chosen].min() if chosen.any() else 0)
    return np.asarray(chosen & (frames <= _LONGEST_SONG * song))
