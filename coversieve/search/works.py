"""Pools the evidence of each work's recordings."""

import math
from collections import defaultdict
from collections.abc import Mapping
from statistics import fmean
from typing import NamedTuple

import numpy as np

from coversieve.arrays import F64, I64, U64
from coversieve.extract.query import Query
from coversieve.models.score import least_possible, log_probability, verdict_of
from coversieve.results import Match, WorkMatch
from coversieve.search.rerank import Scored
from coversieve.store.metadata import NO_VALUE
from coversieve.store.snapshot import Snapshot

MOST_RECORDINGS = 12
"""Of one work on a shortlist, not counting their copies."""
_FEW_RECORDINGS = 3
_LEAST_SCORE = -3.0
"""For a recording that did not reach the shortlist. Some versions share nothing that we hear."""


class Work(NamedTuple):
    places: list[int]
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


def recordings(query: Query, rows: I64, direct: F64, scored: Scored) -> list[Work]:
    """A shortlist's works by their best recordings. `direct` scores owe nothing to each other."""
    members: defaultdict[int, list[int]] = defaultdict(list)
    keys, probabilities = works_of(query.snapshot, rows).tolist(), scored.probabilities
    for place in scored.order.tolist():
        members[keys[place]].append(place)
    found, possible = [], least_possible(scored.among)
    for places, size in zip(members.values(), _sizes(query, list(members)), strict=True):
        # Copies of one recording say no more than it does.
        heard = [places[0], *(place for place in places[1:] if scored.is_witness[place])]
        terms = pooling_terms(direct[heard].tolist(), max(size - len(places), 0) + len(heard))
        copies = [place for place in places if scored.copies.at(place)]
        likely = (at for at in places if probabilities[at] >= possible)
        log_odds = np.inf if copies else scored.scores[places[0]] + scored.prior
        found.append(Work(list(dict.fromkeys([*copies, *likely] or places[:1])), log_odds, terms))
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
    own = [matches[place] for place in work.places]
    probability = float(np.exp(log_probability(np.array(work.log_odds))))
    return WorkMatch(
        work_id=own[0].work_id,
        probability=float(f"{probability:.4g}"),
        verdict=verdict_of(probability, own[0].same_recording, among),
        tracks=[each.id for each in own],
    )
