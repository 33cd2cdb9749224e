"""A track from whatever a caller of the library gives for one."""

import io
import os
import shutil
import weakref
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, BinaryIO

from coversieve.errors import InputError
from coversieve.formats import explaining_faults, read_track
from coversieve.formats.bare import bare_track
from coversieve.options import ReadOptions
from coversieve.track import Track


def as_track(given: Any, options: ReadOptions) -> Track:
    """It is a `Track`, the path of a file, audio, or an array."""
    if is_audio_content(given):
        given = _heard(given if hasattr(given, "read") else io.BytesIO(given))
    if isinstance(given, Track):
        given.check_lasts(options.duration)
        return given
    if isinstance(given, str | os.PathLike):
        return read_track(Path(given), options)
    return bare_track(given, options)


def is_audio_content(given: Any) -> bool:
    return isinstance(given, bytes | bytearray) or hasattr(given, "read")


def _heard(file: Any) -> Track:
    from coversieve.audio.analysis import from_audio  # only audio pays for FFmpeg

    if getattr(file, "closed", False) or isinstance(file, io.TextIOBase):
        raise InputError("The file is closed, or open as text. Open it with the mode 'rb'.")
    with explaining_faults():
        if not (hasattr(file, "seekable") and file.seekable()):
            file = _spooled(file)
        return replace(from_audio(file), audio=file)


def _spooled(stream: Any) -> BinaryIO:
    """It lasts as long as its track does, which may yet be transcribed."""
    with TemporaryFile() as spool:
        shutil.copyfileobj(stream, spool)
        kept = os.fdopen(descriptor := os.dup(spool.fileno()), "rb", closefd=False)
    weakref.finalize(kept, os.close, descriptor)
    return kept
