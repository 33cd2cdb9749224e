"""Matches as a spreadsheet, with one row a query."""

import sys
from collections.abc import Iterable

from coversieve.catalog import Catalog
from coversieve.formats.cells import BYTE_ORDER_MARK, row_of
from coversieve.options import ID_PREFIX
from coversieve.results import Match, MatchResult
from coversieve_app.cli.batch import Answer
from coversieve_indexer.ingest.sources import printable

_COLUMNS = (
    *("query", "verdict", "probability", "work_id", "track_id", "title", "artist", "key_shift"),
    *("query_start", "query_end", "track_start", "track_end"),
    *("query_length", "query_title", "query_artist", "shared_words"),
    *("version_verdict", "version_probability", "version_work_id", "version_track_id"),
    *("version_title", "version_artist", "other_works", "error"),
)
_Cells = dict[str, str | float]


class Sheet:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._columns = [*_COLUMNS, *(f"fields.{name}" for name in catalog.snapshot.fields)]
        self._is_headed = False

    def write(self, answer: Answer[MatchResult]) -> None:
        if not self._is_headed:
            sys.stdout.buffer.write(BYTE_ORDER_MARK.encode())
            _write_row(self._columns)
            self._is_headed = True
        cells: _Cells = {"query": answer.name, "verdict": "error", "error": answer.error}
        if answer.result:
            name = answer.name
            query = answer.query or self._catalog.track(
                name if name in self._catalog else name.removeprefix(ID_PREFIX)
            )
            cells |= {"query_title": query.title, "query_artist": query.artist}
            cells |= {"query_length": _time(query.duration), **_findings(answer.result)}
        _write_row(cells.get(column, "") for column in self._columns)


def _findings(result: MatchResult) -> _Cells:
    denial = "too_short" if result.too_short else "other"
    if not result.works:
        return {"verdict": denial}
    by_id = {match.id: match for match in result.matches}
    work, *others = result.works
    best = by_id[work.tracks[0]]
    verdict = denial if work.verdict == "other" else work.verdict
    cells = _named(best)
    cells |= {"verdict": verdict, "probability": round(work.probability, 4)}
    cells |= {f"fields.{name}": value for name, value in best.fields.items()}
    cells["shared_words"] = " / ".join(best.shared_words)
    if best.query_span[1]:
        ends = ("query_start", "query_end", "track_start", "track_end")
        cells |= zip(ends, map(_time, (*best.query_span, *best.track_span)), strict=True)
        cells["key_shift"] = best.key_shift
    versions = [match for match in result.matches if match.verdict in ("cover", "possible")]
    if work.verdict == "copy" and versions:
        version = max(versions, key=lambda match: match.probability)
        cells |= {f"version_{name}": cell for name, cell in _named(version).items()}
    listed = (f"{w.work_id or w.tracks[0]} ({w.verdict})" for w in others if w.verdict != "other")
    return cells | {"other_works": " | ".join(listed)}


def _named(match: Match) -> _Cells:
    judged: _Cells = {"verdict": match.verdict, "probability": round(match.probability, 4)}
    return judged | {
        "work_id": match.work_id,
        "track_id": match.id,
        "title": match.title,
        "artist": match.artist,
    }


def _time(seconds: float) -> str:
    """With the hours, or a spreadsheet would take the minutes for them."""
    minutes, rest = divmod(round(seconds), 60)
    return "{}:{:02}:{:02}".format(*divmod(minutes, 60), rest)


def _write_row(cells: Iterable[str | float]) -> None:
    row = row_of(printable(cell) if isinstance(cell, str) else cell for cell in cells)
    sys.stdout.buffer.write(f"{row}\n".encode())
