"""A track from whatever a caller of the library gives for one."""

import io
import os
import shutil
from dataclasses import replace
from mmap import mmap
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, BinaryIO, cast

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
        if hasattr(file, "seekable") and file.seekable():
            return replace(from_audio(file), audio=file)
        with TemporaryFile() as spool:
            shutil.copyfileobj(file, spool)
            track = from_audio(spool)
            # The mapping outlives the file, and needs no closing.
            return replace(track, audio=cast(BinaryIO, mmap(spool.fileno(), 0)))
