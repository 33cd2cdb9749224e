"""The example matcher with and without pruning, on the dev split."""

import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.common import machine, print_table
from benchmarks.quality import indexed
from benchmarks.serving import serving
from coversieve import Client
from examples.dtw_matcher import rank

QUERIES = 40
SETTINGS = {
    "every track": {"rejectors": {"progression": {"keep_fraction": 1.0}}},
    "the default prune": {},
}


def example(folder, work_of):
    sizes = Counter(work_of.values())
    queries = np.random.default_rng(0).choice(sorted(work_of), QUERIES, replace=False).tolist()
    rows = []
    with serving(folder) as (_, process, _), Client(f"http://127.0.0.1:{process.port}") as client:
        rank(client, queries[0])
        for name, options in SETTINGS.items():
            start, precisions = time.perf_counter(), []
            for query in queries:
                hits = [
                    work_of.get(other) == work_of[query] for other in rank(client, query, **options)
                ]
                ranks = np.flatnonzero(hits) + 1
                # A version that was pruned counts as never found.
                precisions.append(
                    (np.arange(1, len(ranks) + 1) / ranks).sum() / (sizes[work_of[query]] - 1)
                )
            rows.append(
                [
                    name,
                    f"{1000 * (time.perf_counter() - start) / QUERIES:.0f}",
                    f"{np.mean(precisions):.3f}",
                ]
            )
    print_table(["aligning", "ms a query", f"MAP of {QUERIES} queries"], rows)


def main():
    with tempfile.TemporaryDirectory() as scratch:
        snapshot, works = indexed(
            Path(scratch), "shs100k/dev", "--frame-rate=2.153", "--first-pitch=A"
        )
        work_of = {
            snapshot.track(row).id: work for work, rows in enumerate(works.rows) for row in rows
        }
        example(Path(scratch), work_of)
    print(machine())


if __name__ == "__main__":
    main()
