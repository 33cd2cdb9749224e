"""A query against a catalog, step by step."""

from dataclasses import replace
from typing import NamedTuple

from coversieve.arrays import I64
from coversieve.errors import InputError
from coversieve.extract.query import Query
from coversieve.models.cuts import LONGEST_WINDOW
from coversieve.options import MatchOptions, SpanOptions
from coversieve.reject.pruner import Pruner
from coversieve.results import Match, MatchResult, Promise, WorkMatch
from coversieve.search import reply, tracks, works
from coversieve.search.attempt import Attempt, Finder, Hit, hits_of
from coversieve.search.excerpt import Excerpt
from coversieve.search.finder import CatalogFinder
from coversieve.search.passages import as_one_song, find_passages
from coversieve.search.tempo import at_other_tempos

_FEW = 10


class Findings(NamedTuple):
    first: Attempt
    """At all of the query as it is."""
    hits: list[Hit]
    songs: list[Hit]
    """The best track of each song in a long query."""


def match(query: Query, options: MatchOptions) -> MatchResult:
    finder, first, promise = first_attempt(query, options)
    findings = all_findings(first, finder)
    matches, grouped = answer(query, findings, options)
    score_model = query.model.scores[options.matcher]
    return MatchResult(
        matches=matches,
        works=grouped,
        matcher=options.matcher,
        grounds=score_model.grounds(options.group_by or "track", first.scored.among),
        aligned=len(findings.hits),
        too_short=not query.is_only_words and reply.is_too_short(first.scored.query),
        transcribed=query.track.is_transcribed,
        passing=query.selection.size if query.selection else None,
        calibration=promise,
        catalog_size=query.snapshot.size,
        catalog_version=query.snapshot.manifest.version,
    )


def first_attempt(
    query: Query, options: MatchOptions, absent: I64 | None = None, *, only_best: bool = False
) -> tuple[Finder, Attempt, Promise | None]:
    """With what further attempts are put to. The words of `absent` rows count for nothing."""
    excerpt, promise = as_one_song(excerpt_of(query, options)), None
    expands = not (only_best or query.is_only_words)
    finder = CatalogFinder(query, options, query.passing, absent, expands=expands)
    # So long a query is searched in windows. As a whole, it is like only its copies.
    most = _FEW if len(excerpt.track.chroma) > LONGEST_WINDOW and not options.max_loss else None
    if options.has_own_candidates or query.is_only_words:
        heard = query.hearing(excerpt.track)
        pruner = Pruner(heard, options.pruning(query.is_only_words))
        if (promise := pruner.promise) and pruner.count > options.aligned():
            raise InputError(
                f"That max_loss keeps {pruner.count:,} tracks, more than the {options.aligned():,} "
                "that can be aligned. Allow more loss, or leave max_loss out."
            )
        kept = replace(finder, allowed=pruner.kept())
        first = kept.attempt(excerpt, tracks.of_query(heard), pruner.best, most)
        # What the rejectors keep for a whole concert says little of any one song.
        by_window = excerpt.may_hold_several_songs and not promise
        finder = replace(finder, prunes=True) if by_window else kept
    else:
        (first,) = finder.attempts([excerpt], most)
    is_closed = options.shortlist and not excerpt.may_hold_several_songs
    return finder.among(first.rows) if is_closed else finder, first, promise


def excerpt_of(query: Query, options: SpanOptions) -> Excerpt:
    if query.is_only_words and (options.start or options.end):
        raise InputError("Words alone have no start or end. Leave those out, or give a recording.")
    return Excerpt.of(query.track, options)


def all_findings(first: Attempt, finder: Finder) -> Findings:
    """With each song of a long query, or with other tempos if the first attempt is in doubt."""
    if not first.excerpt.may_hold_several_songs:
        return Findings(first, hits_of([first, *at_other_tempos([first], finder)[0]]), [])
    found, attempts = find_passages(first, finder)
    return Findings(first, hits_of([first, *attempts]), [hit for _, hit in found])


def answer(
    query: Query, findings: Findings, options: MatchOptions
) -> tuple[list[Match], list[WorkMatch] | None]:
    """The best matches, and with `group_by` the best works, whose recordings those then are.

    Each song of a long query is among them, however few were asked for.
    """
    first, hits, songs = findings
    named = {hit.row for hit in songs if hit.log_odds >= 0 or hit.copy}

    def worded(rows: set[int]) -> dict[int, Match]:
        chosen = [hit for hit in hits if hit.row in rows]
        found = reply.matches(chosen, first.prior, query.snapshot.track, options.explain)
        return dict(zip((hit.row for hit in chosen), found, strict=True))

    if not options.group_by:
        return [*worded(named | {h.row for h in reply.best(hits, options.top)}).values()], None
    pooling = query.model.scores[options.matcher].pooling
    ranked = works.pooled(works.recordings(query, hits), pooling)
    ranked[options.top :] = [w for w in ranked[options.top :] if named.intersection(w.rows)]
    matches = worded({row for work in ranked for row in work.rows})
    return [*matches.values()], [works.worded(w, matches, first.scored.among) for w in ranked]
