"""Keeps the tracks nearest by the learned descriptor of chord order.

The score is the best cosine over the 12 rolls, less the track's hub term; the cost is its negative.
A long track scores as the best of itself and its windows.
"""

from collections.abc import Sequence
from functools import partial, reduce
from weakref import WeakKeyDictionary

import numpy as np

from coversieve.arrays import F32, F64, I16, I64, U8, Bool
from coversieve.extract.query import Query
from coversieve.kernels.sharing import SharedPass
from coversieve.options import ProgressionOptions
from coversieve.reject.progression.best import SHARING, Job, best_for
from coversieve.reject.progression.entries import FEATURES, Entries
from coversieve.reject.progression.exact import Probes, every_cost
from coversieve.reject.ranking import Ranking
from coversieve.reject.rejector import Nearest
from coversieve.store.snapshot import Snapshot

MOST_UNSKETCHED = 50_000
"""Among up to so many candidates, `nearest` is exact."""

_Job = tuple[I16, Bool]
"""A query's code, and the rows that it wants."""
_PASSES: WeakKeyDictionary[Snapshot, SharedPass[_Job, tuple[F32, U8]]] = WeakKeyDictionary()


class Progression(Nearest[ProgressionOptions]):
    features = FEATURES

    def rank(self) -> Ranking:
        snapshot, job = self.query.snapshot, (self.query.code(with_hub=False), self.query.passing)
        shared = _PASSES.setdefault(snapshot, SharedPass())
        return Ranking(self.query, *shared.join(job, partial(_pass, snapshot)))

    def scores(self, costs: F32) -> F64:
        return -super().scores(costs)


def nearest(query: Query, codes: Sequence[I16], count: int, sure: int = 200) -> list[I64]:
    """For each code: the `count` best of the query's candidates, best first.

    Among many candidates a first pass reads only sketches. The first `sure` rows are then nearly
    always the exact ones, and later rows less and less so. No code's answer depends on the others.
    """
    count, sketched = min(count, query.others), query.others > MOST_UNSKETCHED
    if count == 0:
        return [np.empty(0, np.int64) for _ in codes]
    jobs = [Job(query, code, count, min(sure, count) if sketched else count) for code in codes]
    groups = (jobs[first : first + SHARING] for first in range(0, len(jobs), SHARING))
    return [best.rows for group in groups for best in best_for(group, sketched)]


def _pass(snapshot: Snapshot, jobs: list[_Job]) -> list[tuple[F32, U8]]:
    """Each query's costs and rolls. Reading the codes takes longer than using them."""
    wanted = reduce(np.logical_or, {id(passing): passing for _, passing in jobs}.values())
    return every_cost(Entries.of(snapshot), wanted, Probes.of([code for code, _ in jobs]))
