"""The files that a metadata table names, and the IDs that it gives them."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path, PurePath

from coversieve.errors import InputError
from coversieve.store.columns import text_keys
from coversieve_indexer.ingest.places import Places
from coversieve_indexer.write.paths import innermost, is_within
from coversieve_indexer.write.writer import SegmentWriter, Stored

_DRIVE_DEPTH = 3
"""The parts of a path, such as /mnt/music, within which files may share a source."""


def listed_files(paths: Mapping[str, str], table: Path, roots: Sequence[str]) -> dict[str, str]:
    """The ID of each file that is there. A path may start at the table, at a source, or here."""
    starts = list(dict.fromkeys([str(table.absolute().parent), *roots, str(Path.cwd())]))
    resolved = lru_cache(None)(os.path.realpath)

    def as_recorded(path: str) -> str:
        """A source's links are resolved, and those inside it are not."""
        folder, name = os.path.split(path)
        is_inside = any(is_within(path, root) for root in roots)
        return path if is_inside else os.path.join(resolved(folder), name)  # noqa: PTH118

    ids: dict[str, str] = {}
    for track_id, written in paths.items():
        files = sorted(set(map(as_recorded, _files_at(written, starts))))
        if len(files) > 1 and not all(Path(file).samefile(files[0]) for file in files):
            raise InputError(
                f"{table}: the path {written} could be {files[0]} or {files[1]}. Write it in full."
            )
        for file in files[:1]:
            ids.setdefault(file, track_id)
    return ids


def _files_at(written: str, starts: Sequence[str]) -> list[str]:
    """A table may come from a system with other slashes, or another encoding of accents."""
    slashed = (written, written.replace("\\", os.sep))
    forms = (unicodedata.normalize(form, each) for each in slashed for form in ("NFC", "NFD"))
    for path in dict.fromkeys(map(os.path.expanduser, (written, *forms))):
        full = {os.path.normpath(os.path.join(start, path)) for start in starts}  # noqa: PTH118
        if files := list(filter(os.path.isfile, full)):
            return files
    return []


def sources_of(files: Iterable[str], places: Places) -> dict[Path, str | None]:
    """Where the files lie: in sources that the catalog knows, or else in their common folder."""
    known, folders = set(), defaultdict(set)
    for file in files:
        if place := innermost(file, places):
            known.add(place)
        else:
            folder = PurePath(file).parent
            folders[folder.parts[:_DRIVE_DEPTH]].add(folder)
    return dict.fromkeys(map(Path, sorted({*known, *map(os.path.commonpath, folders.values())})))


def rename_tracks(
    writer: SegmentWriter, ids: Mapping[str, str]
) -> Iterator[tuple[Stored, str | None]]:
    """Give the files' tracks their IDs, unread. Yields each, with the cause if it cannot be."""
    held = zip(ids.values(), writer.find("path_key", text_keys(ids)), strict=True)
    wanted = {new: track for new, some in held for track in some if track.value("songs") == 1}
    holders = writer.find_ids(list(wanted))
    # An ID is free if its holder takes another, which may in turn be taken.
    leaving = {track: new for new, track in wanted.items()}
    blocked = [new for new, holder in holders.items() if holder not in leaving]
    while blocked:
        track = wanted.pop(new := blocked.pop())
        yield track, f"The ID {new} is taken by another track. Remove that one, or give another."
        blocked += [track.id] * (track.id in wanted)
    for new, track in wanted.items():
        if track.id != new or not track.segment.is_given("id")[track.row]:
            writer.edit(track.segment, "id", [(track.row, new)])
        if track.id != new:
            yield track, None
