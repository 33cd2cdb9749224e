"""A stretch of an indexed file, as sound that any browser plays."""

import io
import os
import wave
from typing import BinaryIO

import numpy as np

from coversieve.arrays import F32
from coversieve.audio.decode import open_audio
from coversieve.errors import InputError, MissingDataError

RATE = 32_000


def of_indexed_file(path: str, size: int, modified_ns: int, start: float, end: float) -> bytes:
    """A mono WAV file, if the source is as it was indexed. No error names the path."""
    try:
        # Without the flag, a pipe in the file's place would be waited on for ever.
        with os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            status = os.fstat(file.fileno())
            if (status.st_size, status.st_mtime_ns) != (size, modified_ns):
                raise MissingDataError(
                    "The track's file has changed since it was indexed. Run `coversieve index`."
                )
            return _as_wav(samples_between(file, start, end))
    except OSError as error:
        raise MissingDataError(
            f"The track's file cannot be read ({error.strerror}). Mount its drive where it was "
            "indexed, or run `coversieve index` on its source."
        ) from None


def samples_between(file: BinaryIO, start: float, end: float) -> F32:
    """At `RATE`, on the clock of the file's chroma. They stop early where the recording does."""
    kept, decoded = [np.empty(0, np.float32)], 0
    with open_audio(file, near=start) as audio:
        for block in audio.blocks(RATE):
            first, stop = (round((at - audio.skipped) * RATE) - decoded for at in (start, end))
            if first < len(block):
                kept.append(block[max(first, 0) : max(stop, 0)])
            if stop <= len(block):
                break
            decoded += len(block)
    if not len(samples := np.concatenate(kept)):
        raise InputError(f"The recording ends before {start:g} s. Start earlier.")
    return samples


def _as_wav(samples: F32) -> bytes:
    # Lossy codecs overshoot full scale, and some editors write floats far above it.
    levels = samples * (np.iinfo(np.int16).max / max(np.abs(samples).max(), 1))
    with wave.open(file := io.BytesIO(), "wb") as output:
        output.setparams((1, 2, RATE, 0, "NONE", ""))
        output.writeframes(levels.round().astype(np.int16).tobytes())
    return file.getvalue()
