"""Audio and video files, and any file whose name does not say what it is."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from coversieve.audio.analysis import from_audio
from coversieve.audio.decode import UnknownFormatError
from coversieve.errors import NoChromaError
from coversieve.formats import AUDIO_SUFFIXES, CHROMA_SUFFIXES
from coversieve.options import ReadOptions
from coversieve.track import Track


def read(path: Path, options: ReadOptions) -> list[Track]:
    with opened(path) as file:
        return [replace(from_audio(file), audio=path.absolute())]


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    try:
        with path.open("rb") as file:
            yield file
    except UnknownFormatError as error:
        # A song.mp3 that does not open is a fault to report. A README is not.
        if path.suffix.lower() in AUDIO_SUFFIXES:
            raise
        raise NoChromaError(
            f"{error} Chroma is read only from files named {', '.join(CHROMA_SUFFIXES)}."
        ) from error
