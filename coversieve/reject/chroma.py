"""Keeps the tracks nearest by bag of chroma words (Osmalskyj et al., 2013).

The cost is the squared Euclidean distance, or 1 − Σ√(p·q) for Bhattacharyya's.
"""

import numpy as np

from coversieve.arrays import F32, F64, I64, U8
from coversieve.extract.bags import BAGS
from coversieve.extract.own_bag import OWN_BAG
from coversieve.extract.profile import PROFILE
from coversieve.extract.query import Query
from coversieve.kernels import simd
from coversieve.kernels.jit import inlined, kernel
from coversieve.models.codebook import WORDS
from coversieve.options import ChromaOptions
from coversieve.reject import bag_codes
from coversieve.reject.ranking import Ranking
from coversieve.reject.rejector import Nearest
from coversieve.store.segment import Segment
from coversieve.track import PITCHES, ChromaKind

_LANES = 16
_LAST_WORDS = WORDS % _LANES
_ROWS_AHEAD = 16


class Chroma(Nearest[ChromaOptions]):
    features = (BAGS, OWN_BAG, PROFILE)
    variants = ({"distance": "euclidean"}, {"distance": "bhattacharyya"})

    @classmethod
    def missing_data(cls, query: Query) -> str | None:
        kind = query.track.kind
        stored = query.snapshot.kinds.keys() - {ChromaKind.UNSPECIFIED}
        if stored and kind not in {*stored, ChromaKind.UNSPECIFIED}:
            return (
                f"The query has {kind} chroma and the catalog {' and '.join(sorted(stored))}. "
                "Bags of different kinds cannot be compared; use the progression rejector."
            )
        return None

    @property
    def _rooted(self) -> bool:
        return self.options.distance == "bhattacharyya"

    def rank(self) -> Ranking:
        snapshot, rooted = self.query.snapshot, self._rooted
        by_oti = self.options.transpose == "oti"
        own = self.query.values(BAGS) | self.query.values(PROFILE)
        coded = bag_codes.scan_query(own["bags"], own["profile"], rooted)
        costs = np.empty(snapshot.rows, np.float32)
        rolls = np.empty(snapshot.rows, np.uint8)

        def bound(segment: Segment, first: int, start: int, stop: int) -> None:
            arrays = segment.arrays
            codes = arrays["bags.codes"], arrays["bags.errors"][int(rooted)]
            profiles = arrays["profile.codes"], arrays["profile"]
            wanted, out = self.query.passing[first:], (costs[first:], rolls[first:])
            bag_codes.scan(*codes, *profiles, start, stop, coded, by_oti, wanted, *out)

        def rescore_exact(segment: Segment, first: int, rows: I64) -> None:
            bags = segment.arrays["own_bag" if by_oti else "bags"].reshape(segment.rows, -1, WORDS)
            _rescore_exact(bags, first, rows, own["bags"], rooted, by_oti, costs, rolls)

        snapshot.scan(bound)
        return Ranking(self.query, costs, rolls, rescore_exact)

    def scores(self, costs: F32) -> F64:
        wide = costs.astype(np.float64)
        return -np.log(np.maximum(1 - wide, 1e-12)) + 0.0 if self._rooted else np.sqrt(wide)


@inlined
def _terms(stored: simd.Vector, query: simd.Vector, rooted: bool) -> simd.Vector:
    return simd.sqrt(stored * query) if rooted else (stored - query) * (stored - query)


@inlined
def _cost(bags: F32, bag: int, query_bags: F32, roll: int, rooted: bool) -> np.float32:
    place, query_place = bag * WORDS, roll * WORDS
    sums = simd.splat(0, np.float32, _LANES)
    for word in range(0, WORDS - _LAST_WORDS, _LANES):
        stored = simd.load(bags, place + word, np.float32, _LANES)
        sums += _terms(
            stored, simd.load(query_bags, query_place + word, np.float32, _LANES), rooted
        )
    stored_end = simd.load(bags, place + WORDS - _LAST_WORDS, np.float32, _LAST_WORDS)
    query_end = simd.load(query_bags, query_place + WORDS - _LAST_WORDS, np.float32, _LAST_WORDS)
    total: np.float32 = simd.total(sums) + simd.total(_terms(stored_end, query_end, rooted))
    return max(np.float32(1) - total, np.float32(0)) if rooted else total


@kernel
def _rescore_exact(
    bags: F32,
    first: int,
    rows: I64,
    query_bags: F32,
    rooted: bool,
    by_oti: bool,
    costs: F32,
    rolls: U8,
) -> None:
    """Replace bounds by the costs that the bags give: a track's own, or its 12 FAISS vectors."""
    rows, words = rows[rolls[rows] >= bag_codes.ONLY_A_BOUND], bags.shape[1] * WORDS
    for place, row in enumerate(rows):
        ahead = rows[min(place + _ROWS_AHEAD, len(rows) - 1)] - first
        for word in range(0, words + _LANES, _LANES):
            simd.prefetch(bags, ahead * words + min(word, words - 1))
        bag = (row - first) * bags.shape[1]
        if by_oti:
            rolls[row] -= bag_codes.ONLY_A_BOUND
            costs[row] = _cost(bags, bag, query_bags, rolls[row], rooted)
            continue
        costs[row] = np.inf
        for roll in range(PITCHES):
            # Rolling the query up is rolling the track down.
            cost = _cost(bags, bag + -roll % PITCHES, query_bags, 0, rooted)
            if cost < costs[row]:
                costs[row], rolls[row] = cost, roll
