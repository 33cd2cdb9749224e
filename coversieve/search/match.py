"""A query against a catalog, step by step."""

from typing import NamedTuple

import numpy as np

from coversieve.arrays import I64
from coversieve.errors import InputError
from coversieve.extract.music import MUSIC
from coversieve.extract.progression import PROGRESSION
from coversieve.extract.query import Query
from coversieve.extract.stored import rows_without
from coversieve.options import MOST_ALIGNED, Matcher, MatchOptions
from coversieve.reject.pruner import Pruner
from coversieve.results import Match, MatchResult
from coversieve.search import reply, tracks
from coversieve.search.rerank import Scored, expand_query, rerank, update_prior
from coversieve.search.retrieve import SLACK, Candidates, Retrieved, retrieve, within_budget
from coversieve.search.shortlist import prepare


class Found(NamedTuple):
    retrieved: Retrieved
    """All candidates, of which some may have been too many or too long to align."""
    rows: I64
    """The catalog row of each place on the shortlist."""
    scored: Scored


def match(query: Query, options: MatchOptions) -> MatchResult:
    pruner = Pruner(query, options.pruning())
    if pruner.promise and pruner.count > options.aligned():
        raise InputError(
            f"That max_loss keeps {pruner.count:,} tracks, more than the {options.aligned():,} "
            "that can be aligned. Allow more loss, or leave max_loss out."
        )
    found = search_and_expand(query, pruner.best, options)
    return MatchResult(
        matches=worded(query, found, options.top, options.explain),
        matcher=options.matcher,
        aligned=len(found.rows),
        passing=query.selection.size if query.selection else None,
        calibration=pruner.promise,
        catalog_size=query.snapshot.size,
        catalog_version=query.snapshot.manifest.version,
    )


def search_and_expand(query: Query, candidates: Candidates, options: MatchOptions) -> Found:
    found = search(query, candidates, options.aligned(), options.matcher)
    return found._replace(scored=update_prior(expand_query(found.scored)))


def search(
    query: Query,
    candidates: Candidates,
    count: int,
    matcher: Matcher,
    most_twins: int = MOST_ALIGNED,
) -> Found:
    """Retrieve, align and score `count` candidates, not counting copies."""
    snapshot, spare = query.snapshot, 0
    for feature in (PROGRESSION, MUSIC):
        rows_without(snapshot, feature)
    own = tracks.of_query(query)
    while True:
        retrieved = retrieve(snapshot, own, candidates, count + spare)
        kept, features = within_budget(snapshot, own, retrieved, most_twins)
        shortlist = prepare(features, matcher, query.model, kept.leaders)
        scored = rerank(own, shortlist, query.others - int(np.count_nonzero(retrieved.is_twin)))
        # An excerpt is unlike its whole by descriptor, and only shows itself once aligned.
        excerpts = np.count_nonzero(shortlist.is_leader & ~scored.is_witness)
        is_all = len(retrieved.rows) == query.others or spare == MOST_ALIGNED
        if is_all or excerpts <= spare + SLACK * count:
            return Found(retrieved, kept.rows, scored)
        spare = min(2 * int(excerpts), MOST_ALIGNED)


def worded(query: Query, found: Found, top: int, explain: bool = False) -> list[Match]:
    snapshot, rows = query.snapshot, found.rows.tolist()
    return reply.matches(
        found.scored, top, query.track, lambda at: snapshot.track(rows[at]), explain
    )
