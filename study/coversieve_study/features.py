"""From a sound to the averaged chroma that each system starts from."""

from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache
from pathlib import Path

import numpy as np

from coversieve.align.cross_correlation import unit_frames
from coversieve.arrays import F32, F64
from coversieve.audio.analysis import from_samples
from coversieve.audio.decode import open_audio
from coversieve.audio.spectra import SAMPLE_RATE
from coversieve.errors import InputError
from coversieve.formats.audio import opened
from coversieve.track import PITCHES
from coversieve_study import front_ends
from coversieve_study.beats import BEAT_SAMPLE_RATE, beat_times
from coversieve_study.systems import DEFAULT

Sound = Callable[[int], Iterable[F32]]
"""Gives one recording as mono blocks at the sample rate asked for."""
Features = dict[str, F32]

BLOCK_FRAMES = 10
SHORTEST_SECONDS = 2
# The published front ends look at a whole track at once, so their memory grows with it.
LONGEST_SECONDS = 3600


def sound_of(path: Path) -> Sound:
    def blocks(rate: int) -> Iterator[F32]:
        with opened(path) as file, open_audio(file, max_duration=LONGEST_SECONDS) as audio:
            yield from audio.blocks(rate)

    return blocks


def extract(sound: Sound, names: Collection[str]) -> Features:
    """The named chroma, and always our own, which also proves that the sound is usable."""
    track = from_samples(sound(SAMPLE_RATE))
    if track.duration < SHORTEST_SECONDS:
        raise InputError(f"The audio lasts under {SHORTEST_SECONDS} s; give whole songs.")
    cif = cache(lambda: front_ends.cif(sound(front_ends.CIF_SAMPLE_RATE)))
    profiles = cache(lambda: front_ends.hpcp_and_pcp(sound(front_ends.HPCP_SAMPLE_RATE)))
    beats = cache(lambda: beat_times(sound(BEAT_SAMPLE_RATE)))
    features = {DEFAULT.features: track.chroma.astype(np.float32)}
    for name in set(names) - set(features):
        front_end, averaging = name.split("-")
        if front_end == "cif":
            chroma, frame_rate = cif(), front_ends.CIF_FRAME_RATE
        else:
            chroma, frame_rate = profiles()[front_end == "pcp"], front_ends.HPCP_FRAME_RATE
        if averaging == "beats":
            features[name] = average_beats(chroma, beats() * frame_rate)
        else:
            features[name] = average_blocks(chroma)
    return features


def average_blocks(chroma: F32) -> F32:
    """Means of `BLOCK_FRAMES` frames each. A partial last block is dropped."""
    blocks = chroma[: len(chroma) // BLOCK_FRAMES * BLOCK_FRAMES].reshape(-1, BLOCK_FRAMES, PITCHES)
    return np.asarray(blocks.mean(axis=1))


def average_beats(chroma: F32, beats: F64) -> F32:
    """A vector from each beat to the next; `beats` are in frames. With none, one for the track."""
    last = len(chroma) - 1
    starts = beats[beats < last]
    edges = np.append(starts if len(starts) else 0, last)
    totals = np.cumsum(np.pad(chroma, ((1, 0), (0, 0))), axis=0, dtype=np.float64)
    sums = np.diff(totals[np.ceil(edges).astype(int)], axis=0)
    return np.asarray(sums / np.diff(edges)[:, None], np.float32)


def normalise(chroma: F32, normalisation: str) -> F32:
    if normalisation == "unit":
        return unit_frames(chroma)
    if normalisation == "max":
        peaks = chroma.max(axis=1, keepdims=True)
        return np.asarray(chroma / np.where(peaks > 0, peaks, 1))
    return chroma
