"""A user's table of what truly plays in some recordings, and our timelines against it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Unpack

import numpy as np

from coversieve.catalog import Catalog
from coversieve.errors import InputError
from coversieve.evaluate.figures import TimelineFigures
from coversieve.evaluate.labels import WORK_HEADINGS, Labels
from coversieve.evaluate.task import Listing
from coversieve.evaluate.timelines import Played, judge, timeline_figures
from coversieve.extract.named import rows_despite_spelling
from coversieve.formats import cells, naming, table
from coversieve.formats.text import read_sheets
from coversieve.options import ID_PREFIX
from coversieve.progress import Progress
from coversieve.results import Passage
from coversieve.searcher import About
from coversieve.store.metadata import value_keys
from coversieve.store.snapshot import Snapshot
from coversieve.track import MAX_DURATION, normalize_id

_COLUMNS = {
    "recording": ("recording", "query", "file", "filename", "path", "file_path"),
    "start": ("start", "start_s", "start_time", "begin", "from"),
    "end": ("end", "end_s", "end_time", "stop", "to"),
    "work": WORK_HEADINGS,
}
_SHORTEST_SECONDS = 1
"""A spreadsheet may hold a time as a fraction of a day, which is shorter."""

SetLists = dict[str, list[Played]]
"""By the file or the track ID of each recording."""


def read_set_lists(path: Path) -> SetLists:
    """A row without a work only names a recording, in which nothing known need play."""
    lists: SetLists = {}
    with naming(path):
        records = table.records(read_sheets(path), _COLUMNS, list(_COLUMNS))
        mark = cells.decimal_mark(row[name] for _, row in records for name in ("start", "end"))
        for line, row in records:
            try:
                if not row["recording"]:
                    raise InputError("the recording is empty. Fill it in.")
                played = lists.setdefault(cells.plain(row["recording"]), [])
                if not cells.is_absent(row["work"]):
                    played.append(_played(row, mark))
            except InputError as error:
                raise InputError(f"line {line}: {error}") from None
        if not lists:
            raise InputError("The table has no rows. Add one for each passage.")
    return {name: sorted(set(played)) for name, played in lists.items()}


def _played(row: Mapping[str, str], mark: cells.Mark) -> Played:
    start, end = (_seconds(row[name], mark) for name in ("start", "end"))
    if end - start < _SHORTEST_SECONDS:
        raise InputError(
            f"the passage from {row['start']} to {row['end']} lasts under {_SHORTEST_SECONDS} s. "
            "Give both in seconds from the recording's beginning."
        )
    return Played(start, end, normalize_id(" ".join(row["work"].split())))


def _seconds(cell: str, mark: cells.Mark) -> float:
    value = cells.clock_seconds(cell) if ":" in cell else cells.number(cell, mark)
    if value is None or not 0 <= value <= MAX_DURATION:
        raise InputError(f"{cell!r} is no time in a recording. Give seconds, m:ss or h:mm:ss.")
    if not mark and cells.is_ambiguous(cell) and 1000 * value <= MAX_DURATION:
        raise InputError(
            f"the separator in {cell} could mark thousands or decimals. Write it with no "
            "thousands separator, or with other than three decimals."
        )
    return value


def against_set_lists(
    catalog: Catalog,
    path: Path,
    labels: Labels | None,
    collection: Listing | None,
    progress: Progress,
    **about: Unpack[About],
) -> TimelineFigures:
    """Without labels a track's work is its work ID, or else its own ID."""
    lists, snapshot = read_set_lists(path), catalog.snapshot
    queries = {name: _recording(name, path, catalog) for name in lists}
    by_id = _by_id(snapshot, labels or {})
    named = sorted({each.work for truth in lists.values() for each in truth})
    absent = sorted({*named} - {*by_id.values()}) if labels else _not_in(snapshot, named)
    if named and absent == named:
        raise InputError(
            f"{path}: none of its works is in the catalog, such as {named[0]!r}. Name each by its "
            "work ID, or by the ID of a track that has none."
        )

    def work_of(passage: Passage) -> str:
        return by_id.get(passage.id, "") if labels else normalize_id(passage.work_id or passage.id)

    where = {"id": snapshot.id_order.ids.texts_at(collection.found)} if collection else None
    progress.stage("Making timelines", len(lists))
    judged = []
    for name, truth in lists.items():
        found = catalog.timeline(queries[name], where=where, **about)
        if truth and truth[-1].start >= found.duration:
            raise InputError(
                f"{path}: {name} lasts {found.duration:.0f} s, and a passage starts at "
                f"{truth[-1].start:g} s. Give times as seconds, m:ss or h:mm:ss."
            )
        judged.append(judge(found.passages, truth, work_of))
        progress.advance()
    figures = timeline_figures(list(lists.values()), judged)
    return figures.model_copy(update={"works_not_in_catalog": absent})


def _recording(name: str, table_path: Path, catalog: Catalog) -> Path | str:
    if (file := table_path.parent / name).is_file():
        return file
    if name not in catalog:
        raise InputError(
            f"{table_path}: {name} is neither a file nor a track. A path starts at the table."
        )
    return ID_PREFIX + name


def _by_id(snapshot: Snapshot, labels: Labels) -> dict[str, str]:
    rows = rows_despite_spelling(snapshot, list(labels)).tolist()
    pairs = zip(rows, labels.values(), strict=True)
    return {snapshot.id_order.ids.text(row): work for row, work in pairs if row >= 0}


def _not_in(snapshot: Snapshot, works: list[str]) -> list[str]:
    is_held = np.zeros(len(works), np.bool_)
    for segment in snapshot.segments:
        if "work_id" in segment.fields:
            is_held[segment.find("work_id.key", value_keys(works))[0]] = True
    for place, row in enumerate(snapshot.rows_of(works).tolist()):
        is_held[place] |= row >= 0 and not snapshot.track(row).work_id
    return [works[place] for place in np.flatnonzero(~is_held)]
