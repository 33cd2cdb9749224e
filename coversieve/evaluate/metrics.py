"""Retrieval measures and their uncertainty, as pure functions."""

from collections.abc import Sequence

import numpy as np
from scipy.special import betaincinv

from coversieve.arrays import F64, I64, Array
from coversieve.results import Result

RESAMPLES = 1000
CALIBRATION_CONFIDENCE = 0.99
"""One-sided. It is high because the setting is picked as the best of many."""


class Estimate(Result):
    """A mean over queries, with a 95% interval from resampling works."""

    value: float
    low: float
    high: float


def cover_ranks(sorted_costs: Array, cover_costs: Array) -> I64:
    """The covers' ranks from 1, rising, among costs that include theirs but not the query's own.

    Other tracks go first in a tie, so that the order of files cannot help.
    """
    covers = np.sort(cover_costs)
    others_ahead = sorted_costs.searchsorted(covers, "right") - covers.searchsorted(covers, "right")
    return others_ahead + np.arange(1, len(covers) + 1)


def average_precision(ranks: I64) -> float:
    return float(np.mean(np.arange(1, len(ranks) + 1) / ranks))


def retrieval_measures(ranks: I64, recall_at: Sequence[int]) -> dict[str, float]:
    """One query's part in each, from the rising ranks of its versions."""
    return {
        "MAP": average_precision(ranks),
        "MR1": float(ranks[0]),
        "MRR": 1 / float(ranks[0]),
        "P@10": np.count_nonzero(ranks <= 10) / 10,
        "top-1": float(ranks[0] == 1),
    } | {f"R@{k}": float(np.mean(ranks <= k)) for k in recall_at}


def naive_loss(versions: I64, pruning: float) -> float:
    """The loss of dropping tracks at random, given each query's number of other versions."""
    return float(np.mean(pruning ** versions.astype(np.float64)))


class WorkResampler:
    """Versions of a work succeed and fail together, so it is works that are drawn."""

    def __init__(self, work_of_query: I64) -> None:
        _, self._works, self._sizes = np.unique(
            work_of_query, return_inverse=True, return_counts=True
        )
        count = len(self._sizes)
        draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES)
        self._draws = draws.astype(np.float32)
        self._drawn_queries = self._draws @ self._sizes

    def estimate(self, by_query: Array) -> Estimate:
        totals = np.bincount(self._works, by_query).astype(np.float32)
        low, high = np.quantile(self._draws @ totals / self._drawn_queries, (0.025, 0.975))
        return Estimate(value=float(np.mean(by_query)), low=low, high=high)


def loss_upper_bound(lost: Array, work_of_query: I64) -> float:
    """A Clopper–Pearson bound, on as many independent queries as the works amount to."""
    _, works, sizes = np.unique(work_of_query, return_inverse=True, return_counts=True)
    loss = float(np.mean(lost))
    if loss == 1:
        return 1.0
    excess: F64 = np.bincount(works, lost) - loss * sizes
    variance = (excess @ excess) / len(lost) ** 2
    # With next to nothing lost, the spread says little, and each work counts as one query.
    independent: float = len(sizes)
    if np.count_nonzero(excess > 0) >= 5:
        independent = min(loss * (1 - loss) / float(variance), len(lost))
    failures = loss * independent
    return float(betaincinv(failures + 1, independent - failures, CALIBRATION_CONFIDENCE))


def unbeaten(counts: Array, losses: Array) -> I64:
    """The places that none beats on both count and loss, by rising count. Of equals, the first."""
    order = np.lexsort((losses, counts))
    least_before = np.minimum.accumulate(np.concatenate([[np.inf], losses[order][:-1]]))
    places: I64 = order[losses[order] < least_before]
    return places
