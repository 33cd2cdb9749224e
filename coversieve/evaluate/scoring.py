"""Scores each query against the whole catalog once. Every setting's figures follow from that."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, product
from typing import Any

import numpy as np

from coversieve.arrays import F32, I32, I64, U8
from coversieve.evaluate.grid import Axis
from coversieve.evaluate.metrics import average_precision, cover_ranks
from coversieve.extract.query import Query
from coversieve.kernels.jit import kernel
from coversieve.kernels.pool import parallel_map
from coversieve.options import PAPER_REJECTORS, KeepOptions
from coversieve.progress import Progress
from coversieve.reject import REJECTORS
from coversieve.reject.rejector import UNKNOWN_COST
from coversieve.store.ragged import offsets_of

_TILE = 4096


@dataclass(frozen=True)
class Trial:
    """A query, its work's number, and the catalog rows of its other versions."""

    query: Query
    work: int
    versions: I64


class Scores:
    def __init__(self, trials: Sequence[Trial], axes: Sequence[Axis], progress: Progress) -> None:
        self.axes = axes
        self.works = np.array([trial.work for trial in trials])
        self.offsets = offsets_of([len(trial.versions) for trial in trials])
        self.levels = {axis: np.empty(self.offsets[-1], np.uint8) for axis in axes}
        """The level of each version of each query; `offsets` says where a query's begin."""
        self.precisions = {axis: np.empty(len(trials)) for axis in axes}
        self.first_ranks = {axis: np.empty(len(trials)) for axis in axes}
        self.tracks_by_level: dict[tuple[Axis, ...], I64] = {
            team: np.zeros([len(axis.settings) + 1 for axis in team], np.int64)
            for team in _teams(axes)
        }
        """For each choice of one axis a rejector: tracks by their levels, summed over queries."""
        self._lock = threading.Lock()

        def score(place: int) -> None:
            self._score(place, trials[place])
            progress.advance()

        progress.stage("Scoring queries", len(trials))
        parallel_map(score, range(len(trials)))

    def _score(self, place: int, trial: Trial) -> None:
        query, levels = trial.query, {}
        for axis in self.axes:
            costs, ordered, levels[axis] = _judge(query, axis)
            ranks = cover_ranks(ordered, costs[trial.versions])
            self.precisions[axis][place] = average_precision(ranks)
            self.first_ranks[axis][place] = ranks[0]
            self.levels[axis][slice(*self.offsets[place : place + 2])] = levels[axis][
                trial.versions
            ]
        eligible = np.ones(query.snapshot.rows, np.uint8)
        query.rule_out(eligible, 0)
        for team, totals in self.tracks_by_level.items():
            shape = np.array(totals.shape, np.int32)
            counts = _count_cells(tuple(levels[axis] for axis in team), shape, eligible)
            with self._lock:
                totals += counts.reshape(totals.shape)


def _teams(axes: Sequence[Axis]) -> Iterator[tuple[Axis, ...]]:
    """`vector` joins none of the paper's rejectors, which would multiply the grid by twenty."""
    by_rejector = {name: list(same) for name, same in groupby(axes, lambda axis: axis.rejector)}
    yield from product(*(same for name, same in by_rejector.items() if name != "vector"))
    if "vector" in by_rejector:
        papers = PAPER_REJECTORS.chosen()
        yield from product(*(same for name, same in by_rejector.items() if name not in papers))


def _judge(query: Query, axis: Axis) -> tuple[F32, F32, U8]:
    """Every row's cost, those costs in rising order, and every row's level."""
    rejector, rows = REJECTORS[axis.rejector], query.snapshot.rows
    if rejector.missing_data(query):
        costs = np.zeros(rows, np.float32)
        query.rule_out(costs, np.inf)
        return costs, np.sort(costs), np.zeros(rows, np.uint8)
    costs = rejector(query, axis.settings[0]).ranking.exact_costs()
    ordered = np.sort(costs)
    keeps = [each.count(query.others) for each in axis.settings if isinstance(each, KeepOptions)]
    if keeps and not rejector.hears_words:
        levels = _levels_by_rank(costs, ordered, keeps, query.snapshot.id_order.ranks)
        if rejector.spares_unknown:
            levels[costs == UNKNOWN_COST] = 0
        return costs, ordered, levels
    votes = np.zeros(rows, np.uint8)
    for setting in axis.settings:
        rejector(query, setting).vote(votes)
    return costs, ordered, np.uint8(len(axis.settings)) - votes


def _levels_by_rank(costs: F32, ordered: F32, keeps: list[int], id_ranks: I32) -> U8:
    levels = _count_exceeded(costs, ordered[np.array(keeps) - 1])
    for keep in keeps:
        if ordered[keep - 1] == ordered[keep]:
            tied = np.flatnonzero(costs == ordered[keep])
            room = keep - ordered.searchsorted(ordered[keep])
            levels[tied[np.argsort(id_ranks[tied])[room:]]] += 1
    return levels


@kernel
def _count_exceeded(costs: F32, cuts: F32) -> U8:
    levels = np.zeros(len(costs), np.uint8)
    for start in range(0, len(costs), _TILE):
        some, counts = costs[start : start + _TILE], levels[start : start + _TILE]
        for cut in cuts:
            for row in range(len(some)):
                counts[row] += some[row] > cut
    return levels


@kernel
def _count_cells(levels: tuple[U8, ...], shape: I32, eligible: U8) -> I32:
    counts: Any = np.zeros(shape.prod(), np.int32)
    for start in range(0, len(eligible), _TILE):
        weights = eligible[start : start + _TILE]
        cells = np.zeros(len(weights), np.uint32)
        for axis in range(len(levels)):
            some, size = levels[axis][start : start + _TILE], np.uint32(shape[axis])
            for row in range(len(cells)):
                cells[row] = cells[row] * size + some[row]
        for row in range(len(cells)):
            counts[cells[row]] += weights[row]
    return counts  # type: ignore[no-any-return]
