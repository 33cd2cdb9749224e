"""Runs the chosen rejectors and combines their votes."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from coversieve.arrays import F64, I64, Array, Bool
from coversieve.options import PruneOptions, Rejectors, votes_needed
from coversieve.reject import REJECTORS, oti
from coversieve.reject.calibrated import promise_for
from coversieve.reject.query import Query
from coversieve.reject.rejector import Nearest, Rejector
from coversieve.results import PruneResult, RejectorReport


class Candidates(NamedTuple):
    """Best first."""

    rows: I64
    transpositions: Array
    scores: F64


class Sieve:
    """One query's run through the rejectors."""

    def __init__(self, query: Query, options: PruneOptions) -> None:
        (chosen, self._rule), self.promise = options.setting(), None
        if options.max_loss is not None:
            setting, self.promise = promise_for(query, options.max_loss)
            chosen, self._rule = setting.rejectors, setting.rule
        self._query = query
        self._options = options
        self._rejectors: dict[str, Rejector[Any]] = {
            name: REJECTORS[name](query, settings) for name, settings in chosen.chosen().items()
        }
        self._leader = list(self._rejectors)[-1]
        self._seconds: dict[str, float] = defaultdict(float)
        self._counts: dict[str, int] = {}
        self._kept, self.count = self._combine()

    def candidates(self) -> Candidates:
        limit = self._options.limit
        count = self.count if limit is None else min(limit, self.count)
        if count == 0:
            return Candidates(np.empty(0, np.int64), np.empty(0, np.uint8), np.empty(0))
        with self._timed(self._leader):
            leader = self._rejectors[self._leader]
            rows = leader.ranking.best(count, self._kept)
        known = leader.ranking.transpositions
        rolls = oti.transpositions(self._query, rows) if known is None else known[rows]
        return Candidates(rows, rolls, leader.scores(leader.ranking.costs[rows]))

    def result(self) -> PruneResult:
        snapshot, candidates = self._query.snapshot, self.candidates()
        used = {name: rejector.options for name, rejector in self._rejectors.items()}
        return PruneResult.model_construct(
            ids=snapshot.id_order.ids.texts_at(candidates.rows),
            transpositions=candidates.transpositions.tolist(),
            count=self.count,
            truncated=len(candidates.rows) < self.count,
            pruning=1 - self.count / max(snapshot.size, 1),
            rejectors=Rejectors(**used),
            rule=self._rule,
            catalog_size=snapshot.size,
            catalog_version=snapshot.manifest.version,
            calibration=self.promise,
            seconds=dict(self._seconds),
            **(self._explained(candidates) if self._options.explain else {}),
        )

    def _combine(self) -> tuple[Bool | None, int]:
        """Which rows are kept, and how many. None stands for the leader's nearest."""
        query, leader = self._query, self._rejectors[self._leader]
        if len(self._rejectors) == 1 and isinstance(leader, Nearest):
            self._counts[self._leader] = leader.count
            return None, leader.count
        needed = votes_needed(self._rule, len(self._rejectors))
        votes = np.zeros(query.snapshot.rows, np.uint8)
        for place, (name, rejector) in enumerate(self._rejectors.items()):
            to_come = len(self._rejectors) - place
            if self._options.explain:
                own = np.zeros_like(votes)
                with self._timed(name):
                    rejector.vote(own)
                query.rule_out(own, 0)
                self._counts[name] = int(np.count_nonzero(own))
                votes += own
            elif place == 0 or self._undecided(votes, needed, to_come):
                with self._timed(name):
                    rejector.vote(votes)
        kept = votes >= needed
        query.rule_out(kept, False)
        return kept, int(np.count_nonzero(kept))

    def _undecided(self, votes: Array, needed: int, to_come: int) -> bool:
        """Whether the votes to come can change any track's fate."""
        # The first rows nearly always settle the question.
        for rows in (slice(1024), slice(None)):
            open_rows = (votes[rows] < needed) & (votes[rows] + to_come >= needed)
            if (open_rows & self._query.snapshot.live[rows]).any():
                return True
        return False

    def _explained(self, candidates: Candidates) -> dict[str, Any]:
        return {
            "ordered_by": self._leader,
            "scores": [
                None if math.isnan(score) else score for score in candidates.scores.tolist()
            ],
            "explanation": {
                name: RejectorReport(count=count, milliseconds=1000 * self._seconds[name])
                for name, count in self._counts.items()
            },
        }

    @contextmanager
    def _timed(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self._seconds[name] += time.perf_counter() - start
