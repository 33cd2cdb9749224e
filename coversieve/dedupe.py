"""Groups a whole catalog into works, and each work's tracks into recordings."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from coversieve.kernels.sharing import in_company
from coversieve.match.search import Search
from coversieve.options import DEFAULT_MATCHER, DedupeOptions, MatchOptions
from coversieve.progress import Progress
from coversieve.reject.query import Query
from coversieve.reject.rules import Sieve
from coversieve.results import Result, TrackInfo
from coversieve.store.snapshot import Snapshot

LEAST_LINK = 0.5
"""The probability from which a pair can bring two groups together."""
LEAST_SUPPORT = 0.05
"""The mean probability that the other pairs between those groups must then have."""
_NEGLIGIBLE = 0.02
_COPIES_TRIED = 3

Links = dict[tuple[int, int], float]


class Work(Result):
    recordings: list[list[TrackInfo]]
    """Its different performances. The tracks of one are copies of each other."""


class Pairs(NamedTuple):
    """By catalog rows, the lower first."""

    links: Links
    """The probability of being versions, wherever it is not negligible."""
    copies: list[tuple[int, int]]


def dedupe(snapshot: Snapshot, progress: Progress, options: DedupeOptions) -> list[Work]:
    """Every track is in one work. Larger works come first, and all else goes by ID."""
    return grouped(snapshot, find_pairs(snapshot, progress, options.shortlist))


def find_pairs(snapshot: Snapshot, progress: Progress, shortlist: int) -> Pairs:
    pruning = MatchOptions(shortlist=shortlist, top=1).pruning()

    def neighbours(row: int) -> list[tuple[int, float, bool]]:
        query = Query.of(snapshot, row)
        candidates = Sieve(query, pruning).candidates()
        search = Search(query, candidates, DEFAULT_MATCHER, follow_covers=False)
        rows, chances = search.rows, search.verdicts.probabilities()
        best = zip(search.verdicts.order(), search.matches(_COPIES_TRIED), strict=False)
        copies = {at for at, match in best if match.same_recording}
        return [
            (rows[at], chances[at], at in copies) for at in np.flatnonzero(chances >= _NEGLIGIBLE)
        ]

    pairs, rows = Pairs({}, []), snapshot.id_order.rows.tolist()
    progress.stage("Matching every track", len(rows))
    for row, found in zip(rows, in_company(neighbours, rows), strict=True):
        for other, chance, is_copy in found:
            pair = (min(row, other), max(row, other))
            pairs.links[pair] = max(pairs.links.get(pair, 0), chance)
            pairs.copies.extend([pair] * is_copy)
        progress.advance()
    return pairs


def grouped(snapshot: Snapshot, pairs: Pairs) -> list[Work]:
    # By rank of ID from here on, so that the result does not depend on the order of indexing.
    order = snapshot.id_order
    recordings = _Groups()
    for pair in pairs.copies:
        recordings.join(*order.ranks[list(pair)].tolist())
    links: Links = {}
    for pair, chance in pairs.links.items():
        first, second = sorted(
            min(recordings.of(rank)) for rank in order.ranks[list(pair)].tolist()
        )
        if first != second:
            links[first, second] = max(links.get((first, second), 0), chance)
    works = cluster(links, (r for r in range(snapshot.size) if r == min(recordings.of(r))))

    def tracks(recording: int) -> list[TrackInfo]:
        rows = order.rows[sorted(recordings.of(recording))].tolist()
        return [TrackInfo.of(snapshot.track(row)) for row in rows]

    found = [Work(recordings=[tracks(recording) for recording in work]) for work in works]
    return sorted(found, key=lambda work: -sum(map(len, work.recordings)))


def cluster(links: Links, items: Iterable[int]) -> list[list[int]]:
    """Join groups along the surest links first, wherever more than one item ties them together."""
    around: dict[int, dict[int, float]] = defaultdict(dict)
    for (first, second), chance in links.items():
        around[first][second] = around[second][first] = chance
    strong = sorted((-chance, *pair) for pair, chance in links.items() if chance >= LEAST_LINK)
    groups, refused, joined = _Groups(), set(), True
    while joined:
        joined = False
        for _, first, second in strong:
            ours, theirs = groups.of(first), groups.of(second)
            state = (ours[0], len(ours), theirs[0], len(theirs))
            if ours is not theirs and state not in refused:
                if _support(ours, theirs, around) >= LEAST_SUPPORT:
                    groups.join(first, second)
                    joined = True
                else:
                    refused.add(state)
    return [sorted(groups.of(item)) for item in items if item == min(groups.of(item))]


def _support(ours: list[int], theirs: list[int], around: dict[int, dict[int, float]]) -> float:
    """The mean link between two groups, without whichever one item adds most to it.

    A medley resembles two songs, and must not make them one.
    """
    small, large = sorted((ours, theirs), key=len)
    members = set(large)
    sums: Counter[int] = Counter()
    for item in small:
        for other, chance in around[item].items():
            if other in members:
                sums.update({item: chance, other: chance})
    total = sum(sums[item] for item in small)
    without_one = [
        (total - max(sums[item] for item in group)) / ((len(group) - 1) * len(other))
        for group, other in ((small, large), (large, small))
        if len(group) > 1
    ]
    return min(without_one, default=total)


class _Groups:
    def __init__(self) -> None:
        self._group_of: dict[int, list[int]] = {}

    def of(self, item: int) -> list[int]:
        return self._group_of.get(item) or [item]

    def join(self, first: int, second: int) -> None:
        small, large = sorted((self.of(first), self.of(second)), key=len)
        if small is not large:
            large += small
            self._group_of |= dict.fromkeys([large[0], *small], large)
