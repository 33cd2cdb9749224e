"""A query against a catalog, step by step."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from coversieve.arrays import I64, Bool
from coversieve.errors import InputError
from coversieve.extract.query import Query
from coversieve.options import MOST_ALIGNED, MatchOptions
from coversieve.reject.pruner import Pruner
from coversieve.results import Match, MatchResult, WorkMatch
from coversieve.search import reply, tracks, works
from coversieve.search.hearing import Hearing
from coversieve.search.rerank import Scored, expand_query, rerank, update_prior
from coversieve.search.retrieve import (
    SLACK,
    Candidates,
    Retrieved,
    retrieve,
    with_more,
    within_budget,
)
from coversieve.search.shortlist import is_leader, prepare
from coversieve.search.words import weigh_words


class Found(NamedTuple):
    retrieved: Retrieved
    """All candidates, of which some may have been too many or too long to align."""
    rows: I64
    """The catalog row of each place on the shortlist."""
    scored: Scored
    """By harmony, each track on its own."""
    hearing: Hearing | None


def match(query: Query, options: MatchOptions) -> MatchResult:
    pruner = Pruner(query, options.pruning(query.is_only_words))
    if pruner.promise and pruner.count > options.aligned():
        raise InputError(
            f"That max_loss keeps {pruner.count:,} tracks, more than the {options.aligned():,} "
            "that can be aligned. Allow more loss, or leave max_loss out."
        )
    found = search(query, pruner.best, options, kept=pruner.kept)
    matches, grouped = answer(query, found, weighed(query, found), options)
    score_model = query.model.scores[options.matcher]
    return MatchResult(
        matches=matches,
        works=grouped,
        matcher=options.matcher,
        grounds=score_model.grounds(options.group_by or "track", found.scored.among),
        aligned=len(found.rows),
        transcribed=bool(query.track.lyrics and query.track.lyrics.model and query.track.audio),
        passing=query.selection.size if query.selection else None,
        calibration=pruner.promise,
        catalog_size=query.snapshot.size,
        catalog_version=query.snapshot.manifest.version,
    )


def search(
    query: Query,
    candidates: Candidates,
    options: MatchOptions,
    *,
    kept: Callable[[], Bool] | None = None,
    absent: I64 | None = None,
    most_twins: int = MOST_ALIGNED,
) -> Found:
    """Retrieve, align and score a shortlist, on which copies take no other track's place.

    Nor do the tracks that only their words bring to it, from among those `kept`. The words
    of `absent` rows count for nothing.
    """
    own, count, spare = tracks.of_query(query), options.aligned(), 0
    most_of_a_work = works.quota(count, options.top) if options.group_by else None
    if (hearing := Hearing.of(query, own, absent)) and not query.is_only_words:
        sharing = hearing.candidates(kept() if kept else query.passing)
        by_words = retrieve(query.snapshot, own, sharing, count, most_of_a_work)
        candidates, count = with_more(candidates, count, by_words)
    while True:
        retrieved = retrieve(query.snapshot, own, candidates, count + spare, most_of_a_work)
        aligned = within_budget(own, retrieved, most_twins)
        shortlist = prepare(aligned.tracks, options.matcher, query.model, aligned.leaders)
        twins = int(np.count_nonzero(~is_leader(retrieved.leaders)))
        scored = rerank(own, shortlist, query.others - twins)
        # An excerpt is unlike its whole by descriptor, and only shows itself once aligned.
        excerpts = np.count_nonzero(shortlist.is_leader & ~scored.is_witness)
        if retrieved.is_all or spare == MOST_ALIGNED or excerpts <= spare + SLACK * count:
            return Found(retrieved, aligned.rows, scored, hearing)
        spare = min(2 * int(excerpts), MOST_ALIGNED)


def weighed(query: Query, found: Found, expand: bool = True) -> Scored:
    """The scores by all the evidence: the covers that were found, and then the words."""
    scored, hearing, nearness = found.scored, found.hearing, None
    if query.is_only_words and hearing:
        scored = replace(scored, scores=np.zeros(len(found.rows)))
        nearness = hearing.nearness(found.rows)
    elif expand:
        scored = update_prior(expand_query(scored))
    if not hearing:
        return scored
    own_words = hearing.own_words(found.rows, scored.scores)
    return weigh_words(scored, hearing.on_shortlist(found.rows), own_words, nearness)


def answer(
    query: Query, found: Found, scored: Scored, options: MatchOptions
) -> tuple[list[Match], list[WorkMatch] | None]:
    """The best matches, and with `group_by` the best works, whose recordings those then are."""
    snapshot, rows = query.snapshot, found.rows.tolist()

    def worded(places: list[int]) -> list[Match]:
        return reply.matches(
            scored, places, query.track, lambda at: snapshot.track(rows[at]), options.explain
        )

    if not options.group_by:
        return worded(reply.best(scored, options.top)), None
    by_best = works.recordings(query, found.rows, found.scored.scores, scored)
    ranked = works.pooled(by_best, query.model.scores[options.matcher].pooling)[: options.top]
    listed = {place for work in ranked for place in work.places}
    places = [place for place in scored.order.tolist() if place in listed]
    matches = dict(zip(places, worded(places), strict=True))
    return list(matches.values()), [works.worded(work, matches, scored.among) for work in ranked]
