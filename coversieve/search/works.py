"""Pools the evidence of each work's recordings."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from coversieve.arrays import I64, U64
from coversieve.extract.query import Query
from coversieve.models.score import least_possible, log_probability, verdict_of
from coversieve.results import Match, WorkMatch
from coversieve.search.attempt import Hit
from coversieve.store.metadata import NO_VALUE
from coversieve.store.snapshot import Snapshot

MOST_RECORDINGS = 12
"""Of one work on a shortlist, not counting their copies."""
_FEW_RECORDINGS = 3
_LEAST_SCORE = -3.0
"""For a recording that did not reach the shortlist. Some versions share nothing that we hear."""


class Work(NamedTuple):
    rows: list[int]
    """Of the recordings to list, best first."""
    log_odds: float
    terms: dict[str, float]


def works_of(snapshot: Snapshot, rows: I64) -> U64:
    """A number for each row's work. A track without one is its own."""
    keys = snapshot.keys("work_id", rows)
    return np.where(keys == NO_VALUE, rows.astype(np.uint64), keys)


def quota(shortlist: int, top: int) -> int:
    """How many recordings of one work a shortlist takes, so that it holds `top` works."""
    return min(max(shortlist // top, 1), MOST_RECORDINGS)


def pooling_terms(scores: list[float], recordings: int) -> dict[str, float]:
    """What a work's odds differ by from its best recording's, given the scores of those aligned.

    A chance resemblance is to one recording, and a version's is to most. All are 0 for only one.
    """
    counted = min(recordings, MOST_RECORDINGS)
    best = sorted([*scores, *[_LEAST_SCORE] * counted], reverse=True)[:counted]
    return {
        "next_few": fmean(best[:_FEW_RECORDINGS]) - best[0],
        "all": fmean(best) - best[0],
        "recordings": math.log(min(recordings, MOST_RECORDINGS**2)),
        "several": recordings > 1,
    }


def recordings(query: Query, hits: Sequence[Hit]) -> list[Work]:
    """The works that were found, by their best recordings."""
    members: defaultdict[int, list[Hit]] = defaultdict(list)
    keys = works_of(query.snapshot, np.array([hit.row for hit in hits], np.int64))
    for key, hit in zip(keys.tolist(), hits, strict=True):
        members[key].append(hit)
    found = []
    for (best, *others), size in zip(members.values(), _sizes(query, list(members)), strict=True):
        # Copies of one recording say no more than it does.
        heard = [best, *(hit for hit in others if hit.attempt.scored.is_witness[hit.place])]
        scores = [hit.attempt.direct[hit.place] - hit.attempt.excerpt.doubt for hit in heard]
        terms = pooling_terms(scores, max(size - 1 - len(others), 0) + len(heard))
        copies = [hit.row for hit in (best, *others) if hit.copy]
        possible = least_possible(best.attempt.scored.among)
        least = math.log(possible / (1 - possible))
        likely = (hit.row for hit in (best, *others) if hit.log_odds >= least)
        rows = list(dict.fromkeys([*copies, *likely] or [best.row]))
        found.append(Work(rows, np.inf if copies else best.log_odds, terms))
    return found


def pooled(works: list[Work], weights: Mapping[str, float]) -> list[Work]:
    """Best first."""
    gains = (sum(weight * work.terms[name] for name, weight in weights.items()) for work in works)
    weighed = (w._replace(log_odds=w.log_odds + gain) for w, gain in zip(works, gains, strict=True))
    return sorted(weighed, key=lambda work: -work.log_odds)


def _sizes(query: Query, works: list[int]) -> list[int]:
    """How many tracks of each could be candidates. 0 for a track that has no work ID."""
    sizes, keys = np.zeros(len(works), np.int64), np.array(works, np.uint64)
    for segment, first in query.snapshot.placed():
        if "work_id" in segment.fields:
            places, rows = segment.find("work_id.key", keys)
            counts = query.passing[first + rows] & (first + rows != query.row)
            sizes += np.bincount(places[counts], minlength=len(works))
    counted: list[int] = sizes.tolist()
    return counted


def worded(work: Work, matches: Mapping[int, Match], among: int | None) -> WorkMatch:
    own = [matches[row] for row in work.rows]
    probability = float(np.exp(log_probability(np.array(work.log_odds))))
    return WorkMatch(
        work_id=own[0].work_id,
        probability=float(f"{probability:.4g}"),
        verdict=verdict_of(probability, own[0].same_recording, among),
        tracks=[each.id for each in own],
    )
