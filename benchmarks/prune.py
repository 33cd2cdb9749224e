"""The paper's rejectors and rules beside the same work in NumPy or FAISS, answers included."""

import subprocess
import sys
from functools import partial

import faiss
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import plain
from benchmarks.big_catalog import catalog_of, sizes_asked_for
from benchmarks.common import in_turns, machine, median_ms, print_table, with_spread
from coversieve import Catalog
from coversieve.kernels.pool import CORES

QUERIES = 20
WARM_UP_QUERIES = 30
PEER_QUERIES = 3
CHECKED_QUERIES = 4
LIMIT = 10_000
ROUNDING = 1e-6

# The first query of a process also loads the kernels, and `median_ms` leaves it out.
NEW_PROCESS = """
import sys
from benchmarks.common import median_ms
from coversieve import Catalog
catalog = Catalog.open(sys.argv[1])
for _ in range(2):
    print(median_ms(lambda query: catalog.prune(query, rejectors={"chroma": {}}), sys.argv[2:]))
"""


def assert_same_set(ours, costs, tables, count, eligible=None):
    """Ours are the `count` least costs, in order, apart from differences of float32 rounding."""
    found = costs[[tables.place[track_id] for track_id in ours]]
    expected = np.sort(costs if eligible is None else costs[eligible])[:count]
    assert len(set(ours)) == count
    np.testing.assert_allclose(found, expected, rtol=0, atol=ROUNDING)


class Comparison:
    def __init__(self, tracks):
        self.catalog = Catalog.open(catalog_of(tracks))
        self.tables = plain.Tables(self.catalog)
        self.keep = -(-(len(self.catalog) - 1) // 100)
        timed = np.flatnonzero(~np.isnan(self.tables.tempo))
        chosen = np.random.default_rng(1).choice(timed, QUERIES + WARM_UP_QUERIES, replace=False)
        self.places = chosen[:QUERIES]
        # The peers' arrays are in memory already. Other queries map the catalog's pages likewise.
        for place in chosen[QUERIES:]:
            self.prune(place, rejectors={"chroma": {}})
        self.bags = self.tables.all_bags()
        self.rows = []

    def prune(self, place, **options):
        return self.catalog.prune(self.tables.ids[place], **options)

    def peer_ms(self, work):
        return median_ms(work, self.places[: PEER_QUERIES + 1])

    def report(self, work, options, peers):
        ours = partial(median_ms, partial(self.prune, **options), self.places)
        times = in_turns({"ours": ours} | peers)
        for peer in peers:
            figures = with_spread(times[peer]), with_spread(times[peer] / times["ours"], "x")
            self.rows.append([work, with_spread(times["ours"]), peer, *figures])

    def fastest_flat(self):
        """Every track has 12 bags, so only 12 times as many rows are sure to hold enough tracks."""

        def measure(index, threads):
            faiss.omp_set_num_threads(threads)
            return self.peer_ms(lambda place: index.search(self.bags[place, :1], 12 * self.keep))

        settings = plain.flat_settings(self.bags)
        name = min(settings, key=lambda name: measure(*settings[name]))
        self.flat = settings[name][0]
        return {f"FAISS flat, {name}": partial(measure, *settings[name])}

    def fastest_numpy(self, numpy_oti, answer):
        """`answer` is given a query's place and costs."""

        def measure(threads, costs):
            with threadpool_limits(threads, "blas"):
                return self.peer_ms(lambda place: answer(place, costs(place)))

        ways = numpy_oti.all_products, numpy_oti.in_blocks, numpy_oti.gathered
        measures = [partial(measure, threads, way) for threads in {1, CORES} for way in ways]
        return {"NumPy": min(measures, key=lambda each: each())}

    def exact_costs(self, numpy_oti, place):
        costs = numpy_oti.by_definition(place)
        costs[place] = np.inf
        return costs

    def oti(self, distance, flat):
        options = {"rejectors": {"chroma": {"distance": distance}}}
        numpy_oti = plain.NumpyOti(self.tables, self.bags, distance == "bhattacharyya")
        same_work = self.fastest_numpy(numpy_oti, lambda _, costs: plain.best(costs, self.keep))
        self.report(f"`oti`, {distance}", options, same_work | flat)
        for place in self.places[:CHECKED_QUERIES]:
            costs = self.exact_costs(numpy_oti, place)
            assert_same_set(self.prune(place, **options).ids, costs, self.tables, self.keep)

    def nearest(self, flat):
        options = {"rejectors": {"chroma": {"transpose": "nearest"}}}
        self.report("`nearest`, euclidean", options, flat)
        for place in self.places[:CHECKED_QUERIES]:
            costs = np.full(len(self.bags), np.inf)
            found, distances = plain.nearest_by_faiss(
                self.flat, self.bags[place, 0], 13 * self.keep
            )
            costs[found], costs[place] = distances, np.inf
            assert_same_set(self.prune(place, **options).ids, costs, self.tables, self.keep)

    def rules(self):
        windows = plain.Windows(self.tables)
        numpy_oti = plain.NumpyOti(self.tables, self.bags, rooted=False)

        def by_numpy(needed, place, costs):
            votes = windows.votes(place)
            votes[plain.best(costs, self.keep)] += 1
            kept = np.flatnonzero(votes >= needed)
            return len(kept), kept[plain.best(costs[kept], min(LIMIT, len(kept)))]

        for rule, needed in plain.VOTES.items():
            options = {"rule": rule, "limit": LIMIT}
            same_work = self.fastest_numpy(numpy_oti, partial(by_numpy, needed))
            self.report(f"`{rule}` of three", options, same_work)
            for place in self.places[:CHECKED_QUERIES]:
                costs, votes = self.exact_costs(numpy_oti, place), windows.votes(place)
                votes[plain.best(costs, self.keep)] += 1
                votes[place] = 0
                ours, count = self.prune(place, **options), np.count_nonzero(votes >= needed)
                assert ours.count == count
                assert_same_set(ours.ids, costs, self.tables, min(count, LIMIT), votes >= needed)

    def in_new_processes(self):
        """`oti` on queries that no process has asked, and then on the same again."""
        chance = np.random.default_rng()

        def measure():
            ids = chance.choice(self.tables.ids, QUERIES + 1)
            command = [sys.executable, "-c", NEW_PROCESS, self.catalog.snapshot.folder, *ids]
            return list(map(float, subprocess.check_output(command).split()))

        new, again = in_turns({"": measure})[""].T
        print(
            f"A new process takes {with_spread(new)} ms, and {with_spread(again)} for the same "
            f"queries again: {with_spread(new / again, 'x')}."
        )


def main():
    for tracks in sizes_asked_for(__doc__):
        print(f"{tracks:,} tracks, keeping 1% by chroma; {machine()}")
        comparison = Comparison(tracks)
        comparison.in_new_processes()
        flat = comparison.fastest_flat()
        comparison.oti("euclidean", flat)
        comparison.oti("bhattacharyya", {})
        comparison.nearest(flat)
        comparison.rules()
        print_table(["work", "ours, ms", "peer", "peer, ms", "ratio"], comparison.rows)
        print(f"Each row's answers were the definitions' on {CHECKED_QUERIES} queries.\n")


if __name__ == "__main__":
    main()
