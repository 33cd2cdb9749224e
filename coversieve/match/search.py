"""A query against a catalog: prune, align the shortlist, and rank it."""

from coversieve.arrays import I64
from coversieve.match import odds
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
    snapshot = query.snapshot
    rows, tracks = shortlist(query, Sieve(query, options.pruning()).candidates().rows)
    matches: list[Match] = []
    if tracks:
        verdicts = weigh(query, tracks, options.matcher)
        verdicts.follow_covers()
        best = {place: snapshot.track(rows[place]) for place in verdicts.order()[: options.top]}
        matches = verdicts.matches(query.track, best, options.explain)
    return MatchResult(
        matches=matches,
        matcher=options.matcher,
        aligned=len(tracks),
        catalog_size=snapshot.size,
        catalog_version=snapshot.manifest.version,
    )


def shortlist(query: Query, candidates: I64) -> tuple[list[int], list[Described]]:
    """The candidates in order, without those too long for the work that is left."""
    snapshot, left = query.snapshot, MOST_WORK
    stored: dict[int, Described] = {}
    places = snapshot.starts.searchsorted(candidates, "right") - 1
    for place in set(places.tolist()):
        segment, rows = snapshot.segments[place], candidates[places == place]
        local = rows - snapshot.starts[place]
        codes = Progression.stored_descriptors(segment, local)["progression"]
        chromas = map(segment.ragged["chroma"].row, local.tolist())
        stored |= zip(rows.tolist(), map(Described, chromas, codes), strict=True)
    kept = []
    for row in candidates.tolist():
        work = len(stored[row].chroma) * (len(query.track.chroma) + _PREPARATION_FRAMES)
        if work <= left:
            kept.append(row)
            left -= work
    return kept, [stored[row] for row in kept]


def weigh(query: Query, tracks: list[Described], matcher: Matcher) -> Verdicts:
    code = Progression(query, ProgressionOptions()).query_descriptors()["progression"]
    prior = odds.catalog_prior(query.others)
    return Verdicts(Described(query.track.chroma, code), Lineup(tracks, matcher), prior)
