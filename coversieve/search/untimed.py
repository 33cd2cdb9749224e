"""Places the songs that a long query's words name, if those have no times."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from coversieve.models.score import COVER_PROBABILITY, log_probability
from coversieve.search.attempt import Attempt, Finder, hits_of
from coversieve.search.excerpt import Excerpt

_ELSEWHERE = 5
"""How much likelier than chance a resemblance must be, even where no other stretch is free."""
_NAMED_PROBABILITY = 0.05


def placed_by_harmony(
    whole: Attempt, named: Sequence[Attempt], songs: Sequence[Excerpt], finder: Finder
) -> list[Attempt]:
    """For each of the unknown songs: the tracks that the words of the `whole` make covers.

    Each such track is one of the songs, as likely as its harmony fits that one beside the others.
    Those that the attempts at `named` songs may account for are left out.
    """
    words = whole.scored
    taken = {h.row for h in hits_of(named) if h.probability >= _NAMED_PROBABILITY} if named else ()
    places = {
        int(whole.rows[place]): place
        for place, share in words.lyrics.items()
        if share > 0 and words.probabilities[place] >= COVER_PROBABILITY
        if whole.rows[place] not in taken
    }
    if not places:
        return []
    attempts = finder.among(np.array([*places])).attempts(songs)
    ratios = dict.fromkeys(places, float(_ELSEWHERE))
    for attempt in attempts:
        for row, score in zip(attempt.rows.tolist(), attempt.direct.tolist(), strict=True):
            ratios[row] += np.exp(score)

    def weighed(attempt: Attempt) -> Attempt:
        own = [places[row] for row in attempt.rows.tolist()]
        here = attempt.direct - np.log([ratios[row] for row in attempt.rows.tolist()])
        both = np.minimum(here + log_probability(words.scores[own] + words.prior), -1e-9)
        scores = both - np.log(-np.expm1(both)) - attempt.scored.prior
        scored = replace(
            attempt.scored,
            scores=scores,
            via=np.full(len(own), -1),
            lyrics=dict(enumerate((scores - attempt.direct).tolist())),
            overlaps={at: words.overlaps[place] for at, place in enumerate(own)},
        )
        return attempt._replace(scored=scored)

    return [*map(weighed, attempts)]
