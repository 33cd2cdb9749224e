"""Queries of three lengths, from music that is in no benchmark catalog, as arrays and as files."""

import json
from functools import cache

import h5py
import numpy as np

from benchmarks.common import SCRATCH, data_folder, samples_of
from benchmarks.peer_chroma import audio_files
from coversieve import from_chroma, read
from coversieve.track import FRAME_RATE
from tests.sounds import encode
from tests.support import msd_song, write_msd

LENGTHS = {"15 s": 15, "4 min": 240, "1 h": 3600}
SOURCE_RATE = 21.5
"""Frames a second of the chroma files."""
_AUDIO_RATE = 22_050
_CODECS = {"wav": "pcm_s16le", "flac": "flac", "mp3": "libmp3lame"}


@cache
def _real_chroma():
    return np.concatenate(
        [read(path).chroma for path in sorted((data_folder() / "msd").rglob("*.h5"))]
    )


def track(seconds):
    frames = _real_chroma()[1000:][: round(seconds * FRAME_RATE)]
    return from_chroma(frames, frame_rate=FRAME_RATE, tempo=120)


@cache
def samples(rate):
    return np.concatenate([samples_of(path, rate) for path in audio_files(data_folder() / "audio")])


def file(name, seconds):
    """A file such as `song.mp3` or `msd.h5`, kept for later runs."""
    path = SCRATCH / "files" / f"{seconds}-{name}"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        _write(path, name, seconds)
    return path


def _write(path, name, seconds):
    stem, suffix = name.split(".")
    if suffix in _CODECS:
        sound = np.resize(samples(_AUDIO_RATE), seconds * _AUDIO_RATE)
        path.write_bytes(encode(sound, _AUDIO_RATE, suffix, _CODECS[suffix]))
        return
    # The Echo Nest has about four segments a second.
    times = np.arange(0, seconds, 0.25 if stem in ("msd", "analysis") else 1 / SOURCE_RATE)
    chroma = (_real_chroma()[(times * FRAME_RATE).astype(int)] / 255).round(3)
    if stem == "msd":
        write_msd(path, [msd_song("TR1", chroma, starts=times, duration=seconds)])
    elif suffix == "json":
        segments = [
            {"start": start, "duration": 0.25, "pitches": pitches, "timbre": pitches}
            for start, pitches in zip(times.tolist(), chroma.tolist(), strict=True)
        ]
        path.write_text(json.dumps({"segments": segments}))
    elif suffix == "h5":
        with h5py.File(path, "w") as hdf5:
            hdf5["chroma"] = chroma
    elif suffix == "csv":
        np.savetxt(path, chroma, "%g", ",")
    else:
        (np.save if suffix == "npy" else np.savez)(path, chroma.astype(np.float32))
