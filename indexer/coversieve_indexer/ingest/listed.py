"""The files that a metadata table names, and the IDs that it gives them."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path, PurePath
from urllib.parse import unquote

from coversieve.errors import InputError
from coversieve.store.columns import text_keys
from coversieve_indexer.ingest.places import Places
from coversieve_indexer.write.paths import innermost, is_within
from coversieve_indexer.write.writer import SegmentWriter, Stored

_DRIVE_DEPTH = 3
"""The parts of a path, such as /mnt/music, within which files may share a source."""


def listed_files(paths: Mapping[str, str], table: Path, roots: Sequence[str]) -> dict[str, str]:
    """The ID of each file that is there."""
    ids: dict[str, str] = {}
    for (track_id, written), files in zip(
        paths.items(), _meant_by(paths.values(), table, roots), strict=True
    ):
        if len(files) > 1 and not all(Path(file).samefile(files[0]) for file in files):
            raise InputError(
                f"{table}: the path {written} could be {files[0]} or {files[1]}. Write it in full."
            )
        for file in files[:1]:
            ids.setdefault(file, track_id)
    return ids


def ids_at(
    paths: Sequence[str], table: Path, roots: Sequence[str], writer: SegmentWriter
) -> dict[str, str]:
    """For each path that leads to just one committed track: its ID."""
    meant = list(_meant_by(paths, table, roots))
    held = iter(writer.find("path_key", text_keys(file for files in meant for file in files)))
    tracks = ([track for _ in files for track in next(held)] for files in meant)
    return {path: some[0].id for path, some in zip(paths, tracks, strict=True) if len(some) == 1}


def _meant_by(paths: Iterable[str], table: Path, roots: Sequence[str]) -> Iterator[list[str]]:
    """The files that each path may mean. It may start at the table, at a source, or here."""
    starts = list(dict.fromkeys([str(table.absolute().parent), *roots, str(Path.cwd())]))
    resolved = lru_cache(None)(os.path.realpath)

    def as_recorded(path: str) -> str:
        """A source's links are resolved, and those inside it are not."""
        folder, name = os.path.split(path)
        is_inside = any(is_within(path, root) for root in roots)
        return path if is_inside else os.path.join(resolved(folder), name)  # noqa: PTH118

    return (sorted(set(map(as_recorded, _files_at(written, starts)))) for written in paths)


def _files_at(written: str, starts: Sequence[str]) -> list[str]:
    """A table may come from a system with other slashes, or another encoding of accents.

    File managers copy a path with quotes, and music players export it as a URL.
    """
    bare = written.strip('"')
    if url := re.fullmatch("file://(?:localhost)?(/.*)", bare):
        bare = unquote(url[1])
    slashed = (bare, bare.replace("\\", os.sep))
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
