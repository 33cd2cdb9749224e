"""The paper's rejectors and rules beside FAISS and NumPy, and their answers against both."""

import faiss
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import plain
from benchmarks.big_catalog import catalog_of, sizes_asked_for
from benchmarks.common import machine, median_ms, print_table
from coversieve import Catalog
from coversieve.kernels.pool import CORES

QUERIES = 60
WARM_UP_QUERIES = 30
PEER_QUERIES = 10
CHECKED_QUERIES = 4
LIMIT = 10_000
ROUNDING = 1e-6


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

    def report(self, work, options, *peers):
        ours = median_ms(lambda place: self.prune(place, **options), self.places)
        for peer, theirs in peers:
            self.rows.append([work, f"{ours:.2f}", peer, f"{theirs:.1f}", f"{theirs / ours:.1f}x"])

    def fastest_flat(self):
        """Every track has 12 bags, so only 12 times as many rows are sure to hold enough tracks."""
        settings, times = plain.flat_settings(self.bags), {}
        for name, (index, threads) in settings.items():
            faiss.omp_set_num_threads(threads)
            times[name] = self.peer_ms(
                lambda place, index=index: index.search(self.bags[place, :1], 12 * self.keep)
            )
        print("FAISS flat:", ", ".join(f"{name} {ms:.1f} ms" for name, ms in times.items()))
        self.flat, threads = settings[min(times, key=times.get)]
        faiss.omp_set_num_threads(threads)
        return "FAISS flat", min(times.values())

    def fastest_numpy(self, numpy_oti):
        times = []
        for threads in {1, CORES}:
            with threadpool_limits(threads, "blas"):
                times += [
                    self.peer_ms(lambda place, costs=costs: plain.best(costs(place), self.keep))
                    for costs in (numpy_oti.all_products, numpy_oti.in_blocks, numpy_oti.gathered)
                ]
        return "best NumPy", min(times)

    def exact_costs(self, numpy_oti, place):
        costs = numpy_oti.by_definition(place)
        costs[place] = np.inf
        return costs

    def oti(self, distance, flat):
        options = {"rejectors": {"chroma": {"distance": distance}}}
        numpy_oti = plain.NumpyOti(self.tables, self.bags, distance == "bhattacharyya")
        self.report(f"`oti`, {distance}", options, flat, self.fastest_numpy(numpy_oti))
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

        def by_faiss(place, needed):
            nearest, _ = plain.nearest_by_faiss(self.flat, self.bags[place, 0], 12 * self.keep)
            votes = windows.votes(place)
            votes[nearest[: self.keep]] += 1
            kept = votes >= needed
            return np.count_nonzero(kept), nearest[kept[nearest]][:LIMIT]

        for rule, needed in plain.VOTES.items():
            options = {"rule": rule, "limit": LIMIT}
            theirs = self.peer_ms(lambda place, needed=needed: by_faiss(place, needed))
            self.report(f"`{rule}` of three", options, ("FAISS flat and masks", theirs))
            for place in self.places[:CHECKED_QUERIES]:
                costs, votes = self.exact_costs(numpy_oti, place), windows.votes(place)
                votes[plain.best(costs, self.keep)] += 1
                votes[place] = 0
                ours, count = self.prune(place, **options), np.count_nonzero(votes >= needed)
                assert ours.count == count
                assert_same_set(ours.ids, costs, self.tables, min(count, LIMIT), votes >= needed)


def main():
    for tracks in sizes_asked_for(__doc__):
        print(f"{tracks:,} tracks, keeping 1% by chroma; {machine()}")
        comparison = Comparison(tracks)
        flat = comparison.fastest_flat()
        comparison.oti("euclidean", flat)
        comparison.oti("bhattacharyya", flat)
        comparison.nearest(flat)
        comparison.rules()
        print_table(["work", "ours, ms", "peer", "peer, ms", "ratio"], comparison.rows)
        print(f"Each row's answers were the definitions' on {CHECKED_QUERIES} queries.\n")


if __name__ == "__main__":
    main()
