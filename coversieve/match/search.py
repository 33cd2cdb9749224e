"""A query against a catalog: prune, align the shortlist, and rank it."""

from coversieve.arrays import I64
from coversieve.errors import InputError
from coversieve.match.resemblance import Described, Lineup
from coversieve.match.verdicts import Verdicts
from coversieve.options import Matcher, MatchOptions, ProgressionOptions
from coversieve.reject.progression import Progression
from coversieve.reject.query import Query
from coversieve.reject.rules import Sieve
from coversieve.results import Match, MatchResult

MOST_WORK = 3e9
"""Pairs of frames that one query may align: two six-hour tracks, or over 2,000 pairs of songs."""
_PREPARATION_FRAMES = 2000
"""Preparing a track, in time and memory, counts as aligning it with this many frames."""


def match(query: Query, options: MatchOptions) -> MatchResult:
    sieve = Sieve(query, options.pruning())
    if sieve.promise and sieve.count > options.aligned():
        raise InputError(
            f"That max_loss keeps {sieve.count:,} tracks, more than the {options.aligned():,} that "
            "can be aligned. Allow more loss, or leave max_loss out."
        )
    search = Search(query, sieve.candidates(), options.matcher)
    return MatchResult(
        matches=search.matches(options.top, options.explain),
        matcher=options.matcher,
        aligned=len(search.rows),
        calibration=sieve.promise,
        catalog_size=query.snapshot.size,
        catalog_version=query.snapshot.manifest.version,
    )


class Search:
    def __init__(
        self, query: Query, candidates: I64, matcher: Matcher, *, follow_covers: bool = True
    ) -> None:
        self._query = query
        self.rows, tracks = _shortlist(query, candidates)
        """The catalog rows that were aligned."""
        code = Progression(query, ProgressionOptions()).query_descriptors()["progression"]
        described = Described(query.track.chroma, code)
        self.verdicts = Verdicts(described, Lineup(tracks, matcher), among=query.others)
        if follow_covers:
            self.verdicts.follow_covers()
            self.verdicts.expect_more()

    def matches(self, top: int, explain: bool = False) -> list[Match]:
        places = self.verdicts.order()[:top].tolist()
        best = {place: self._query.snapshot.track(self.rows[place]) for place in places}
        return self.verdicts.matches(self._query.track, best, explain)


def _shortlist(query: Query, candidates: I64) -> tuple[list[int], list[Described]]:
    """The candidates in order, without those too long for the work that is left."""
    snapshot, left = query.snapshot, MOST_WORK
    stored: dict[int, Described] = {}
    for segment, places, local in snapshot.by_segment(candidates):
        codes = Progression.stored_descriptors(segment, local)["progression"]
        chromas = map(segment.ragged["chroma"].row, local.tolist())
        stored |= zip(candidates[places].tolist(), map(Described, chromas, codes), strict=True)
    kept = []
    for row in candidates.tolist():
        work = len(stored[row].chroma) * (len(query.track.chroma) + _PREPARATION_FRAMES)
        if work <= left:
            kept.append(row)
            left -= work
    return kept, [stored[row] for row in kept]
