"""From evidence to the odds of a cover.

A score is a log likelihood ratio: it belongs to the pair alone. The prior adds what is known
before listening, which in a catalog is that nearly every track is some other song.
"""

import math
from collections.abc import Mapping
from typing import Literal

import numpy as np
from pydantic import BaseModel

from coversieve.arrays import F64, Array
from coversieve.results import ErrorRates, Grounds, Verdict

COVER_PROBABILITY = 0.5
"""From here on, a match is reported as a cover."""
SURE_PROBABILITY = 0.9
"""From here on, no more effort is spent on finding one."""
PAIR_PRIOR = math.log(1 / 99)
"""Log odds that two tracks which someone compares are versions."""
CROWD = 15
"""How many of a query's best scores show how easily it resembles others."""

_LEAST_STRANGERS = 2000
"""A small catalog is mostly other songs too, so its prior is that of one with these added."""
_CHANCE_DENSITY = 0.06
"""By chance, about this share of tracks, over a likelihood ratio, exceed that ratio."""
_MOST_CROWDING = 3
_LEAST_POSSIBLE, _MOST_POSSIBLE, _POSSIBLE_BY_SHARE = 0.01, 0.05, 0.25

Subject = Literal["track", "work", "pair"]
"""What a verdict is about: a catalog's best track or work, or two tracks that are compared."""
Evidence = Mapping[str, Array]
"""Named terms, with a value for each pair. A term may be absent, or NaN for some pairs."""


class Fit(BaseModel, frozen=True):
    """The numbers for queries of one length. A clip's evidence is worth other than a song's."""

    frames: int
    weights: dict[str, float]
    """For each term of the evidence."""
    log_versions: float
    """The log of how many versions a query is taken to have in a catalog, before listening."""
    profile_weights: dict[str, float] = {}
    """For each term of a track's likeness to the query and its covers together."""
    neighbour_weights: dict[str, float] = {}
    """For those, and for what they say of the track's neighbours."""

    def catalog_prior(self, scores: F64, tracks: int) -> float:
        """Log odds for any one of a catalog's `tracks`, given the scores of the query's shortlist.

        A twelve-bar blues scores well against many tracks, as does everything in some kinds of
        chroma. A crowd of good scores therefore counts against each of them, up to a limit,
        since a crowd can also be a song's many versions.
        """
        prior = self.log_versions - math.log(tracks + _LEAST_STRANGERS)
        if len(scores) >= CROWD:
            usual = math.log(_CHANCE_DENSITY * tracks / CROWD)
            prior -= np.clip(np.sort(scores)[-CROWD] - usual, 0, _MOST_CROWDING)
        return prior


class ScoreModel(BaseModel, frozen=True):
    """One matcher's fitted numbers."""

    units: dict[str, float]
    """For each measure of the alignment: a value below which differences mean little."""
    fits: list[Fit]
    """From the shortest clips to whole songs."""
    pooling: dict[str, float] = {}
    """For each term by which a work's log odds differ from its best recording's."""
    errors: dict[Subject, ErrorRates] = {}

    def at(self, frames: int) -> Fit:
        """For a query with so much music, between the two fits around it."""
        lengths = [math.log(fit.frames) for fit in self.fits]
        place = float(np.interp(math.log(frames), lengths, range(len(lengths))))
        short, long, share = self.fits[int(place)], self.fits[math.ceil(place)], place % 1

        def between(first: dict[str, float], second: dict[str, float]) -> dict[str, float]:
            return {name: each + share * (second[name] - each) for name, each in first.items()}

        return Fit(
            frames=frames,
            weights=between(short.weights, long.weights),
            log_versions=short.log_versions + share * (long.log_versions - short.log_versions),
            profile_weights=between(short.profile_weights, long.profile_weights),
            neighbour_weights=between(short.neighbour_weights, long.neighbour_weights),
        )

    def grounds(self, subject: Subject, among: int | None = None) -> Grounds:
        errors = self.errors.get(subject)
        return Grounds(cover=COVER_PROBABILITY, possible=least_possible(among), errors=errors)


def weigh(weights: Mapping[str, float], evidence: Evidence) -> F64:
    """What is missing counts neither for a pair nor against it."""
    known = [name for name in weights if name in evidence]
    return np.asarray(np.nansum([weights[name] * evidence[name] for name in known], 0))


def least_possible(among: int | None) -> float:
    """The probability from which a match is worth a listen, as the best of so many tracks.

    Few tracks give few chance resemblances, so a fainter one is as rarely wrong.
    """
    if among is None:
        return _MOST_POSSIBLE
    threshold = round(_POSSIBLE_BY_SHARE * among / (among + _LEAST_STRANGERS), 3)
    return min(max(threshold, _LEAST_POSSIBLE), _MOST_POSSIBLE)


def verdict_of(probability: float, is_copy: bool, among: int | None) -> Verdict:
    if is_copy:
        return "copy"
    if probability >= COVER_PROBABILITY:
        return "cover"
    return "possible" if probability >= least_possible(among) else "other"


def log_probability(log_odds: Array) -> F64:
    return np.asarray(-np.logaddexp(0, -log_odds))
