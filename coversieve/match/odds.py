"""From resemblance to the probability of a cover.

A score is a log likelihood ratio: it belongs to the pair alone. The prior adds what is known
before listening, which in a catalog is that nearly every track is some other song.
"""

import json
import math
from functools import cache
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from coversieve.arrays import F64, Array
from coversieve.match.resemblance import Resemblance
from coversieve.options import Matcher

BUNDLED_ODDS = Path(__file__).parents[1] / "model" / "weights" / "odds.json"

COVER_PROBABILITY = 0.5
"""From here on, a match is reported as a cover."""
PAIR_PRIOR = math.log(1 / 99)
"""Log odds that two tracks which someone compares are versions. No catalog's prior is higher."""

_USUAL_FRAMES = 450
_FITTED_FRAMES = (20, 1536)


class Odds(BaseModel, frozen=True):
    """One matcher's fitted numbers."""

    units: list[float]
    """For each measure of the alignment: a value below which differences mean little."""
    weights: list[float]
    floor: float
    """The least score. Some versions share too little with each other to be told from chance."""

    def scores(self, resemblance: Resemblance) -> F64:
        fitted = terms(resemblance, self.units) @ self.weights
        # Beyond the lengths fitted on, a chance match has that many more places to occur.
        for frames in (resemblance.query_frames, resemblance.track_frames):
            fitted -= np.log(np.maximum(frames / _FITTED_FRAMES[1], 1))
        return np.asarray(np.logaddexp(self.floor, fitted))


def terms(resemblance: Resemblance, units: list[float]) -> F64:
    """(pairs, terms): what a score is linear in."""
    lengths = [
        np.log(np.clip(frames, *_FITTED_FRAMES) / _USUAL_FRAMES)
        for frames in (resemblance.query_frames, resemblance.track_frames)
    ]
    aligned = np.log1p(resemblance.alignment / units)
    described = resemblance.cosine - resemblance.hub
    return np.column_stack([np.ones(len(described)), aligned, described, *lengths])


@cache
def bundled(matcher: Matcher) -> Odds:
    return Odds(**json.loads(BUNDLED_ODDS.read_text())[matcher])


def catalog_prior(tracks: int) -> float:
    """Log odds for one of that many tracks, if a query has one version among them on average."""
    return min(-math.log(max(tracks, 1)), PAIR_PRIOR)


def log_probability(log_odds: Array) -> F64:
    return np.asarray(-np.logaddexp(0, -log_odds))
