"""Lets the covers that were found speak for the others, through their profile."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from coversieve.arrays import F64, I64, Bool
from coversieve.models.descriptor import NEAR_COPY
from coversieve.models.rolls import inner_products, rolled_down
from coversieve.models.score import Evidence, Fit, log_probability, weigh
from coversieve.search.copies import may_be_copies
from coversieve.search.profile import Profile, single_songs
from coversieve.search.rerank import Scored, prior_of, scores_of
from coversieve.search.shortlist import Shortlist, measure, nearest_on

_PROMISING = -4
"""The log odds by a profile from which a track is aligned with the query itself too."""
_SHARPNESS = 30
_LEAST_VOTES = (0.02, 2)
"""For and against a track that has no near neighbours."""
_MOST_FROM_NEIGHBOURS = 2
_RELATED_SCORE, _SHORT_OF_COVER = 2, -0.5
"""A profile that may hold other songs makes no cover of a track that scores less by itself."""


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


def with_further(scored: Scored, joined: Shortlist) -> Scored:
    """With the tracks that `joined` has beyond its own, which are yet to be aligned."""
    count, more = len(scored.scores), (0, len(joined.tracks) - len(scored.scores))
    scores = np.pad(scored.scores, more, constant_values=-np.inf)
    keys, may_be_copy = np.pad(scored.transpositions, more), np.pad(scored.copies.may_be_copy, more)
    copies = replace(
        scored.copies,
        tracks=joined.tracks,
        scores=scores,
        transpositions=keys,
        may_be_copy=may_be_copy,
    )
    return replace(
        scored,
        shortlist=joined,
        scores=scores,
        transpositions=keys,
        copies=copies,
        originals=np.append(scored.originals, joined.leaders[count:]),
        is_witness=np.append(scored.is_witness, joined.is_leader[count:]),
        via=np.full(len(keys), -1),
    )


def _with_direct(scored: Scored, chosen: Bool, *, is_as_played: bool) -> Scored:
    """With some of those aligned with the query."""
    if not chosen.any():
        return scored
    pairs = measure(scored.query, scored.shortlist, chosen)
    scores = np.where(chosen, scores_of(pairs, scored.shortlist), scored.scores)
    keys = np.where(chosen, pairs.transposition, scored.transpositions)
    may_be_copy = scored.copies.may_be_copy | (chosen & may_be_copies(pairs) & is_as_played)
    copies = replace(scored.copies, scores=scores, transpositions=keys, may_be_copy=may_be_copy)
    return replace(scored, scores=scores, transpositions=keys, copies=copies)


def links_of(scored: Scored, profile: Profile) -> Links:
    """The profile's own covers are left out, since they would match it for being part of it."""
    is_aligned = nearest_on(scored.shortlist, profile.query, profile.reach)
    is_aligned |= np.isinf(scored.scores)
    pairs = measure(profile.query, scored.shortlist, is_aligned, profile.covers)
    scores = scores_of(pairs, scored.shortlist)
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
    voters = single_songs(scored, scored.is_witness, log_odds >= 0)
    vectors = rolled_down(shortlist.vectors, links.transpositions)
    cosines = inner_products(vectors[aligned], vectors[voters])
    nearness = cosines - shortlist.hubs[aligned, None] - shortlist.hubs[voters]
    weights = np.exp(_SHARPNESS * nearness) * (cosines < NEAR_COPY)
    for_it, against = (
        (weights * np.exp(log_probability(sign * log_odds[voters]))).sum(axis=1) for sign in (1, -1)
    )
    term = np.zeros(len(aligned))
    term[aligned] = np.log((for_it + _LEAST_VOTES[0]) / (against + _LEAST_VOTES[1])).clip(
        max=_MOST_FROM_NEIGHBOURS
    )
    return links._replace(evidence={**links.evidence, "neighbours": term})


def expand_query(scored: Scored, profile: Profile, *, is_as_played: bool) -> tuple[F64, Scored]:
    """The scores by the query alone, and those with its profile.

    A track is as likely as the profile says if the best cover is one, and else as it was. It
    gets no likelier than that cover, so a query with no cover never gains one.
    """
    found, best = links_of(scored, profile), profile.covers[0].place
    fit = scored.shortlist.model.scores[scored.shortlist.matcher].at(len(scored.query.frames))
    links = with_neighbours(scored, found, fit).log_odds(fit.neighbour_weights)
    # Where the best cover is sure, the query by itself adds nothing to a faint link.
    is_worth_it = (links > _PROMISING) | (not scored.is_sure)
    scored = _with_direct(scored, np.isinf(scored.scores) & is_worth_it, is_as_played=is_as_played)
    direct = scored.scores + scored.prior
    holds, fails = log_probability(direct[best] * np.array([1, -1]))
    is_version, is_other = (
        np.logaddexp(holds + log_probability(sign * links), fails + log_probability(sign * direct))
        for sign in (1, -1)
    )
    # Both must be likely, as in a product of probabilities.
    log_odds = -np.logaddexp(is_other - is_version, -direct[best])
    if profile.may_hold_others:
        most = np.where(scored.scores > _RELATED_SCORE, np.inf, _SHORT_OF_COVER)
        log_odds = -np.logaddexp(-log_odds, -most)
    is_changed = found.is_aligned & ((log_odds > direct) | (direct < 0))
    is_led = is_changed & (direct < 0) & (log_odds > direct)
    return scored.scores, replace(
        scored,
        scores=np.where(is_changed, log_odds - scored.prior, scored.scores),
        transpositions=np.where(is_led, found.transpositions, scored.transpositions),
        via=np.where(is_led, best, scored.via),
    )
