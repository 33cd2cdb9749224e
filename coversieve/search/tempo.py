"""Tries a query at other tempos. An alignment by itself follows only a modest difference."""

from collections.abc import Sequence

import numpy as np

from coversieve.arrays import I64
from coversieve.search.attempt import GLANCE, Attempt, Finder
from coversieve.search.shortlist import QUERY

PACES = (0.5, 0.71, 1.41, 2)
_DOUBT = 2.0
"""In log odds. Versions at such a tempo are rare, and each try is one more chance of a stranger."""
_LEAST_FRAMES = 40


def at_other_tempos(first: Sequence[Attempt], finder: Finder) -> list[list[Attempt]]:
    """More attempts for each of the first, if that is of music and found nothing sure."""
    excerpts = [
        [attempt.excerpt.paced(pace).doubted(_DOUBT) for pace in PACES]
        if _is_in_doubt(attempt)
        else []
        for attempt in first
    ]
    # At another tempo, a copy would pass for a cover and speak for others.
    if any(excerpts) and len(copies := np.concatenate([*map(_copies, first)])):
        finder = finder.without(copies)
    found = iter(finder.attempts([each for some in excerpts for each in some], GLANCE))
    return [[next(found) for _ in some] for some in excerpts]


def _copies(attempt: Attempt) -> I64:
    is_copy = attempt.scored.copies.known() | (attempt.scored.originals == QUERY)
    return np.asarray(attempt.rows[is_copy])


def _is_in_doubt(attempt: Attempt) -> bool:
    query = attempt.scored.query
    return query.has_music and len(query.frames) >= _LEAST_FRAMES and not attempt.scored.is_sure
