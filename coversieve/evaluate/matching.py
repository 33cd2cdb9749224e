"""What `match` ranks and reports, for every labelled query."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from coversieve.arrays import F64, I64, Bool
from coversieve.evaluate.figures import Band, MatchFigures
from coversieve.evaluate.metrics import WorkResampler, average_precision, cover_ranks
from coversieve.evaluate.scoring import Trial
from coversieve.extract.query import Query
from coversieve.kernels.pool import parallel_map
from coversieve.models.score import COVER_PROBABILITY, least_possible, log_probability
from coversieve.options import MatchOptions, ProgressionOptions
from coversieve.progress import Progress
from coversieve.reject.progression import Progression
from coversieve.search.attempt import Hit
from coversieve.search.match import all_findings, first_attempt
from coversieve.search.reply import best

_BAND_EDGES = (0, 0.01, 0.1, 0.5, 0.9, 0.99, 1)
_AHEAD = 1000
"""Puts every aligned track before all others, whose costs lie within ±2."""


class Outcome(NamedTuple):
    precision: float
    first_rank: int
    version_probability: float
    """The highest that the reply gives a version."""
    stranger_probability: float
    """The highest in the reply with the query's work taken out."""
    probabilities: F64
    is_version: Bool


def match_figures(
    trials: Sequence[Trial], options: MatchOptions, progress: Progress
) -> MatchFigures:
    """With the default shortlist, by `progression` and by words."""
    return figures_of(trials, outcomes_of(trials, options, progress), options)


def outcomes_of(
    trials: Sequence[Trial], options: MatchOptions, progress: Progress
) -> list[Outcome]:
    def run(trial: Trial) -> Outcome:
        outcome = _outcome(trial, options)
        progress.advance()
        return outcome

    progress.stage("Matching queries", len(trials))
    return parallel_map(run, trials)


def figures_of(
    trials: Sequence[Trial], outcomes: Sequence[Outcome], options: MatchOptions
) -> MatchFigures:
    precisions, first_ranks, own, other, probabilities, is_version = zip(*outcomes, strict=True)
    rightly, wrongly = np.array(own), np.array(other)
    estimate = WorkResampler(np.array([trial.work for trial in trials])).estimate
    possible = least_possible(trials[0].query.others)
    return MatchFigures(
        matcher=options.matcher,
        shortlist=options.aligned(),
        mean_average_precision=estimate(np.array(precisions)),
        mean_first_rank=estimate(np.array(first_ranks)),
        true_cover_reported=estimate(rightly >= COVER_PROBABILITY),
        cover_reported_without_work=estimate(wrongly >= COVER_PROBABILITY),
        true_cover_possible=estimate(rightly >= possible),
        possible_without_work=estimate(wrongly >= possible),
        bands=_bands(np.concatenate(probabilities), np.concatenate(is_version)),
    )


def _outcome(trial: Trial, options: MatchOptions) -> Outcome:
    query, strangers = trial.query, trial.query.passing.copy()
    strangers[trial.versions] = False
    hits = _hits(query, options)
    without_work = _hits(query.among(strangers), options, absent=trial.versions)
    rows, log_odds = np.array([hit.row for hit in hits]), np.array([hit.log_odds for hit in hits])
    costs = _costs(query, hits)
    ranks = cover_ranks(np.sort(costs), costs[trial.versions])
    versions = (hit for hit in best(hits, options.top) if not strangers[hit.row])
    return Outcome(
        precision=average_precision(ranks),
        first_rank=ranks[0],
        version_probability=_highest(versions),
        stranger_probability=_highest(best(without_work, options.top)),
        probabilities=np.exp(log_probability(log_odds)),
        is_version=np.isin(rows, trial.versions),
    )


def match_costs(query: Query, options: MatchOptions) -> F64:
    """By catalog row: the aligned tracks as `match` orders them, and the rest by `progression`."""
    return _costs(query, _hits(query, options))


def _costs(query: Query, hits: Sequence[Hit]) -> F64:
    costs = Progression(query, ProgressionOptions()).ranking.costs.astype(np.float64)
    costs[[hit.row for hit in hits]] = [-hit.log_odds - _AHEAD for hit in hits]
    return costs


def _hits(query: Query, options: MatchOptions, absent: I64 | None = None) -> list[Hit]:
    finder, first, _ = first_attempt(query, options, absent)
    return all_findings(first, finder).hits


def _highest(hits: Iterable[Hit]) -> float:
    return max((hit.probability for hit in hits), default=0)


def _bands(probabilities: F64, is_version: Bool) -> list[Band]:
    numbers = np.searchsorted(_BAND_EDGES[1:-1], probabilities, "right")
    return [
        Band(
            low=low,
            high=high,
            pairs=members.sum(),
            mean_probability=probabilities[members].mean(),
            versions=is_version[members].mean(),
        )
        for number, (low, high) in enumerate(pairwise(_BAND_EDGES))
        if (members := numbers == number).any()
    ]
