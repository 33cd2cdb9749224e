"""Keeps the work IDs that `dedupe` proposed apart from the user's, when a table gives them."""

from collections.abc import Mapping, Set

from coversieve.fields import Given
from coversieve.formats.dedupe_table import (
    DISAGREEMENTS,
    NEW_WORK_PREFIX,
    PROPOSED,
    TELLING_COLUMNS,
    is_proposed,
    new_work_id,
)
from coversieve.store.segment import other_fields
from coversieve_indexer.write.writer import SegmentWriter, Stored

_FINDINGS = ("copy_of", "recordings", "contained_in", *DISAGREEMENTS)
"""They tell of one run, and would be wrong after the next change to the catalog."""


def settle_proposals(table: Mapping[str, Given], columns: Set[str], writer: SegmentWriter) -> None:
    """Amends the table, so that just the work IDs that came from `dedupe` are marked."""
    is_dedupes = not columns.isdisjoint(TELLING_COLUMNS) or any(
        given.get("work_id", "").startswith(NEW_WORK_PREFIX) for given in table.values()
    )
    if "work_id" not in columns or not (is_dedupes or PROPOSED in other_fields(writer.segments)):
        return
    stored = writer.find_ids(list(table))
    works = {track: given["work_id"] for track, given in table.items() if "work_id" in given}
    own = {track: work for track in works.keys() & stored if (work := _own_work(stored[track]))}
    if {"copy_of", "recordings"} <= columns:
        _drop_what_is_not_metadata(table, stored)
        if PROPOSED not in columns and not (own and own.items() <= works.items()):
            works = _unnumbered(works)
    for track_id, work_id in works.items():
        given = table[track_id]
        # A group that was only renamed is still `dedupe`'s.
        is_proposal = given.pop(PROPOSED, "") if PROPOSED in columns else is_dedupes
        if is_proposal and track_id in own:
            del given["work_id"]
        elif is_proposal:
            given |= {"work_id": work_id, PROPOSED: work_id}
        elif track_id in stored and track_id not in own and _text(stored[track_id], PROPOSED):
            given[PROPOSED] = ""


def _text(track: Stored, field: str) -> str:
    return str(track.segment.value(field, track.row))


def _own_work(track: Stored) -> str:
    work_id = _text(track, "work_id")
    return "" if is_proposed(work_id, _text(track, PROPOSED)) else work_id


def _drop_what_is_not_metadata(table: Mapping[str, Given], stored: Mapping[str, Stored]) -> None:
    """A name that the table only repeats must go on following its file's tags."""
    for track_id, given in table.items():
        names = ("title", "artist") if track_id in stored else ()
        repeated = [name for name in names if given.get(name) == _text(stored[track_id], name)]
        for name in (*_FINDINGS, *repeated):
            given.pop(name, None)


def _unnumbered(works: Mapping[str, str]) -> dict[str, str]:
    """Running numbers would clash with the user's own, and with those of the next run."""
    firsts = {works[track]: track for track in sorted(works, reverse=True)}
    return {
        track: new_work_id(firsts[work]) if work.isdecimal() else work
        for track, work in works.items()
    }
