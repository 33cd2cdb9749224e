"""Puts excerpts of a query to a catalog: retrieve, align, score, and weigh all the evidence."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from coversieve import align
from coversieve.arrays import I16, I64, Bool
from coversieve.extract.query import Query
from coversieve.extract.windows import further_songs
from coversieve.kernels.pool import parallel_map
from coversieve.lyrics import Lyrics
from coversieve.options import MOST_ALIGNED, MatchOptions
from coversieve.reject.progression import nearest
from coversieve.search import expansion, tracks, works
from coversieve.search.attempt import Attempt
from coversieve.search.excerpt import Excerpt
from coversieve.search.focus import focused
from coversieve.search.hearing import Hearing
from coversieve.search.profile import LEAST_PROBABILITY, Profile, profile_of
from coversieve.search.rerank import Scored, rerank
from coversieve.search.retrieve import (
    SLACK,
    Candidates,
    Retrieved,
    retrieve,
    with_more,
    within_budget,
)
from coversieve.search.shortlist import CLIP_FRAMES, Shortlist, is_leader, prepare
from coversieve.search.tracks import TrackFeatures
from coversieve.search.words import weigh_words

_POOL = 2500
"""The candidates among which a profile looks for further ones, in place of another scan."""
_CLIP_DEPTH = 3
"""A clip's descriptor says less, so one in doubt gets a shortlist so many times as long."""
_LEAST_IN_A_GLANCE = 0.1
"""The probability of a cover from which a short shortlist is worth expanding."""
_MOST_KNOWN = 2000


class Found(NamedTuple):
    retrieved: Retrieved
    """All candidates, of which some may have been too many or too long to align."""
    rows: I64
    """The catalog row of each place on the shortlist."""
    scored: Scored
    """By harmony, each track on its own."""


@dataclass(frozen=True, eq=False)
class CatalogFinder:
    query: Query
    """Its candidates set the prior."""
    options: MatchOptions
    allowed: Bool
    """Those of them that may be aligned, by catalog row."""
    absent: I64 | None = None
    """Rows whose words count for nothing."""
    most_twins: int = MOST_ALIGNED
    expands: bool = True
    """Whether more than the best match is wanted."""
    in_windows: bool = True
    """Whether a long track is aligned in its best window, or whole."""
    known: align.Known = field(default_factory=dict)
    hearings: dict[Lyrics | None, Hearing | None] = field(default_factory=dict)

    def among(self, rows: I64) -> "CatalogFinder":
        allowed = np.zeros_like(self.allowed)
        allowed[rows] = True
        return replace(self, allowed=allowed)

    def without(self, rows: I64) -> "CatalogFinder":
        allowed = self.allowed.copy()
        allowed[rows] = False
        return replace(self, allowed=allowed)

    def attempts(self, excerpts: Sequence[Excerpt], most: int | None = None) -> list[Attempt]:
        if len(self.known) > _MOST_KNOWN:
            self.known.clear()
        owns = parallel_map(lambda each: tracks.of_query(self.query.hearing(each.track)), excerpts)
        ahead = 2 * most if most else _POOL if self.expands else 4 * self.options.aligned()
        jobs = [*zip(excerpts, owns, self.candidates([o.code for o in owns], ahead), strict=True)]
        return parallel_map(lambda job: self.attempt(*job, most), jobs)

    def candidates(self, codes: Sequence[I16], ahead: int) -> list[Candidates]:
        """By `progression`, for each code. Scans that they share find the first `ahead`."""
        query = self.query.among(self.allowed)

        def starting_with(code: I16, best: I64) -> Candidates:
            asked = ahead

            def first(limit: int) -> I64:
                nonlocal best, asked
                if limit > asked == len(best):
                    # Those already given keep their places, whatever a deeper search would find.
                    (more,), asked = nearest(query, [code], limit, sure=limit), limit
                    best = np.append(best, more[~np.isin(more, best)])[:limit]
                return best[:limit]

            return first

        sure = min(self.options.aligned(), ahead)
        return [*map(starting_with, codes, nearest(query, codes, ahead, sure))]

    def attempt(
        self, excerpt: Excerpt, own: TrackFeatures, candidates: Candidates, most: int | None = None
    ) -> Attempt:
        """Unless a `most` is set, with any further candidates that its doubt calls for."""
        hearing, count = (
            self.hearing(excerpt, own),
            min(most or MOST_ALIGNED, self.options.aligned()),
        )
        found = self.search(excerpt, own, candidates, count, hearing)
        may_go_on = not (
            self.options.shortlist or self.query.is_only_words or found.retrieved.is_all
        )
        if may_go_on and not most and len(own.frames) <= CLIP_FRAMES and not found.scored.is_sure:
            deeper = min(_CLIP_DEPTH * count, MOST_ALIGNED)
            found = self.search(excerpt, own, candidates, deeper, hearing)
        rows, direct = found.rows, found.scored
        least = _LEAST_IN_A_GLANCE if most else LEAST_PROBABILITY
        if self.expands and (profile := profile_of(direct, least)):
            # Further tracks would mostly be further recordings of a work, which has enough.
            if may_go_on and not self.options.group_by:
                pool = candidates(_POOL // 5 if most else _POOL)
                rows, direct = self._with_further(excerpt, found, profile, pool)
            scored = expansion.expand_query(direct, profile)
            return self.with_words(Attempt(excerpt, rows, direct.scores, scored), hearing)
        return self.with_words(Attempt(excerpt, rows, direct.scores, direct), hearing)

    def hearing(self, excerpt: Excerpt, own: TrackFeatures) -> Hearing | None:
        if (lyrics := excerpt.track.lyrics) not in self.hearings:
            self.hearings[lyrics] = Hearing.of(self.query.hearing(excerpt.track), own, self.absent)
        return self.hearings[lyrics]

    def search(
        self,
        excerpt: Excerpt,
        own: TrackFeatures,
        candidates: Candidates,
        count: int,
        hearing: Hearing | None,
    ) -> Found:
        """Retrieve, align and score a shortlist, on which copies take no other track's place.

        Nor do the tracks that only their words bring to it.
        """
        query, options, spare = self.query, self.options, 0
        most_of_a_work = works.quota(count, options.top) if options.group_by else None
        if hearing and not query.is_only_words:
            sharing = hearing.candidates(self.allowed)
            by_words = retrieve(query.snapshot, own, sharing, options.aligned(), most_of_a_work)
            candidates, count = with_more(candidates, count, by_words)
        songs = query.others + further_songs(query)
        while True:
            retrieved = retrieve(query.snapshot, own, candidates, count + spare, most_of_a_work)
            aligned = self._aligned(own, retrieved)
            shortlist = self._prepared(aligned.tracks, aligned.leaders)
            among = songs - int(np.count_nonzero(~is_leader(retrieved.leaders)))
            scored = rerank(
                own, shortlist, among, doubt=excerpt.doubt, is_as_played=excerpt.pace == 1
            )
            # An excerpt is unlike its whole by descriptor, and only shows itself once aligned.
            excerpts = np.count_nonzero(shortlist.is_leader & ~scored.is_witness)
            if retrieved.is_all or spare == MOST_ALIGNED or excerpts <= spare + SLACK * count:
                return Found(retrieved, aligned.rows, scored)
            spare = min(2 * int(excerpts), MOST_ALIGNED)

    def with_words(self, attempt: Attempt, hearing: Hearing | None) -> Attempt:
        if not hearing:
            return attempt
        rows, scored, nearness = attempt.rows, attempt.scored, None
        if self.query.is_only_words:
            scored, nearness = replace(scored, scores=np.zeros(len(rows))), hearing.nearness(rows)
        own_words = hearing.own_words(rows, scored.scores)
        scored = weigh_words(scored, hearing.on_shortlist(rows), own_words, nearness)
        return attempt._replace(scored=scored)

    def _aligned(self, own: TrackFeatures, retrieved: Retrieved) -> Retrieved:
        if self.in_windows:
            retrieved = retrieved._replace(tracks=focused(own, retrieved.tracks, self._prepared))
        return within_budget(own, retrieved, self.most_twins)

    def _prepared(self, some: Sequence[TrackFeatures], leaders: I64 | None = None) -> Shortlist:
        return prepare(some, self.options.matcher, self.query.model, leaders, self.known)

    def _with_further(
        self, excerpt: Excerpt, found: Found, profile: Profile, pool: I64
    ) -> tuple[I64, Scored]:
        """With those of the pool that are near the profile, and not yet on the shortlist."""
        own, old = found.scored.query, found.scored.shortlist
        pool = np.setdiff1d(pool, found.retrieved.rows[~is_leader(found.retrieved.leaders)])
        rows = self.among(pool).candidates([profile.query.code], expansion.REACH)[0](
            expansion.REACH
        )
        if not len(rows := rows[~np.isin(rows, found.retrieved.rows)]):
            return found.rows, found.scored
        new = self._aligned(own, retrieve(self.query.snapshot, own, lambda n: rows[:n], len(rows)))
        leaders = np.append(old.leaders, new.leaders + len(old.tracks) * (new.leaders >= 0))
        joined = self._prepared([*old.tracks, *new.tracks], leaders)
        scored = expansion.with_further(
            found.scored, self._prepared(new.tracks), joined, is_as_played=excerpt.pace == 1
        )
        return np.append(found.rows, new.rows), scored
