"""What a worker does with a file: read it, and compute the features of its tracks."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from hashlib import file_digest
from pathlib import Path

import numpy as np
from xxhash import xxh3_64

from coversieve.errors import InputError, NoChromaError
from coversieve.extract.feature import Values
from coversieve.formats import explaining_faults, open_tracks
from coversieve.formats.lyrics_file import lyrics_beside, with_lyrics_from
from coversieve.options import ReadOptions
from coversieve.store.columns import Entry
from coversieve.track import Track
from coversieve_indexer.ingest.sources import Found
from coversieve_indexer.workers.local import time_limit
from coversieve_indexer.write.stored_model import StoredModel

_MOST_DRIFT = 0.1
SONGS_PER_TASK = 256
_BYTES_PER_TIMEOUT = 10_000_000
CRASHED = "Reading the file killed its worker: it is damaged or too large. Export it again."


def seconds_allowed(size: int, timeout: float) -> float:
    return timeout * (1 + size / _BYTES_PER_TIMEOUT)


def overran(size: int, timeout: float) -> str:
    return (
        f"Reading the file took more than {seconds_allowed(size, timeout):,.0f} s: it is "
        "damaged, or its drive is slow. Export it again, or raise --timeout."
    )


@dataclass(frozen=True, slots=True)
class Task:
    """Some songs of one file."""

    found: Found
    size: int
    modified_ns: int
    stamp: int
    options: ReadOptions
    positions: Sequence[int] | None = None
    """None for all. A worker takes the first `SONGS_PER_TASK` of them."""
    content: int | None = None
    """The file's hash, once a worker has computed it."""


@dataclass(slots=True)
class Reading:
    task: Task
    content: int = 0
    songs: int = 0
    """How many the whole file has."""
    tracks: dict[int, Track] = field(default_factory=dict)
    """By position in the file."""
    features: dict[int, Values] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    bad_lyrics: tuple[str, str] | None = None
    """The file of lyrics beside it, and why that was left out."""
    holds_no_chroma: bool = False

    @property
    def wanted(self) -> Sequence[int]:
        return range(self.songs) if self.task.positions is None else self.task.positions

    def remaining_tasks(self) -> list[Task]:
        return [
            replace(
                self.task,
                positions=self.wanted[first : first + SONGS_PER_TASK],
                content=self.content,
            )
            for first in range(SONGS_PER_TASK, len(self.wanted), SONGS_PER_TASK)
        ]


def read_file(timeout: float, task: Task) -> Reading:
    with time_limit(seconds_allowed(task.size, timeout)):
        return _read(task)


def _read(task: Task) -> Reading:
    reading, path = Reading(task), Path(task.found.path)
    try:
        with explaining_faults():
            songs = open_tracks(path, task.options)
            reading.content = task.content or content_hash(path)
    except InputError as error:
        reading.holds_no_chroma = isinstance(error, NoChromaError) and not task.found.asked_for
        reading.problems = [] if reading.holds_no_chroma else [str(error)]
        return reading
    reading.songs = len(songs)
    for position in reading.wanted[:SONGS_PER_TASK]:
        try:
            with explaining_faults():
                track = songs[position]
            reading.tracks[position] = replace(track, id=task.found.full_id(track.id))
        except InputError as error:
            reading.problems.append(str(error))
    is_one_song = reading.songs == len(reading.tracks) == 1
    if is_one_song and (beside := lyrics_beside(task.found.path, task.options.lyrics_txt)):
        try:
            with explaining_faults():
                reading.tracks[0] = with_lyrics_from(Path(beside), reading.tracks[0])
        except InputError as error:
            reading.bad_lyrics = beside, str(error).removeprefix(f"{beside}: ")
            # Under another stamp, each run tries again.
            reading.task = replace(task, stamp=task.stamp ^ 1)
    return reading


def extract(model: StoredModel, timeout: float, job: Task | Reading) -> Reading:
    """Read a file, unless that is done already, and compute the features of its tracks."""
    reading = read_file(timeout, job) if isinstance(job, Task) else job
    for position, track in reading.tracks.items():
        reading.features[position] = model.extract(track)
    return reading


def reads_alike(stored: Entry, track: Track) -> bool:
    """Whether a file, read again, gave what is stored of it, apart from a table's values."""
    old = stored.track
    same_length = old.duration == track.duration or "duration" in stored.given
    return same_length and old.kind == track.kind and np.array_equal(old.chroma, track.chroma)


def sounds_alike(stored: Track, track: Track) -> bool:
    """Whether it is the same recording. A tag editor may shift the sound by a few samples."""
    frames = min(len(stored.chroma), len(track.chroma))
    if max(len(stored.chroma), len(track.chroma)) > frames + 1:
        return False
    old, new = (each.chroma[:frames].astype(np.int64) for each in (stored, track))
    return bool(np.abs(old - new).sum() <= _MOST_DRIFT * old.sum())


def content_hash(path: Path) -> int:
    with path.open("rb", buffering=0) as file:
        return int.from_bytes(file_digest(file, xxh3_64).digest())
