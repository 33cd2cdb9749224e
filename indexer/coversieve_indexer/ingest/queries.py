"""Finds and reads files that are only asked about, as safely as those that are indexed."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from coversieve.errors import InputError
from coversieve.formats import read_track
from coversieve.options import ReadOptions
from coversieve.track import Track
from coversieve_indexer.ingest.reading import CRASHED, overran, seconds_allowed
from coversieve_indexer.ingest.sources import Sources, Walk
from coversieve_indexer.workers.local import Workers, time_limit


class ReaderLostError(InputError):
    """A file hung or killed its reader, and would do so to any process."""


def files_in(folder: str, catalog: Path) -> Iterator[tuple[str, str | None]]:
    """Each file worth opening, and then each place that could not be listed, with the cause.

    Their paths begin with the folder as it was given.
    """
    root, walk = Path(folder).resolve(), Walk()
    for found in Sources({root: None}, [], catalog).walk(walk):
        yield _below(folder, root, found.path), None
    for path, cause in walk.unreadable.items():
        yield _below(folder, root, path), f"{cause} Check its permissions and its drive."


def _below(folder: str, root: Path, path: str) -> str:
    return os.path.join(folder, path.removeprefix(str(root)).lstrip(os.sep))  # noqa: PTH118


def read_files(
    paths: Iterable[Path], options: ReadOptions, workers: Workers, timeout: float
) -> Iterator[Track | InputError]:
    """In order. Each file travels alone, so that even a few keep all workers busy."""
    outcomes = workers.map(
        partial(_read, options, timeout),
        ([path] for path in paths),
        lambda path: ReaderLostError(f"{path}: {CRASHED}"),
        lambda path: ReaderLostError(f"{path}: {overran(_size(path), timeout)}"),
    )
    return (outcome for (outcome,) in outcomes)


def _read(options: ReadOptions, timeout: float, path: Path) -> Track | InputError:
    try:
        with time_limit(seconds_allowed(_size(path), timeout)):
            return read_track(path, options)
    except InputError as error:
        return error


def _size(path: Path) -> int:
    with suppress(OSError):  # the reader will say why
        return path.stat().st_size
    return 0
