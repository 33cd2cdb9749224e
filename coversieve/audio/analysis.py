"""From audio to a track."""

from collections.abc import Iterable
from typing import BinaryIO

from coversieve.arrays import F32
from coversieve.audio.chroma import ChromaAnalyzer
from coversieve.audio.decode import open_audio
from coversieve.audio.downmix import Downmix
from coversieve.audio.frames import from_chroma
from coversieve.audio.spectra import SAMPLE_RATE
from coversieve.audio.tags import tagged_fields
from coversieve.audio.tempo import TempoAnalyzer
from coversieve.errors import InputError
from coversieve.track import FRAME_RATE, MAX_DURATION, ChromaKind, Track


def from_audio(file: BinaryIO, *, max_duration: float = MAX_DURATION) -> Track:
    """The track in a seekable binary file of audio or video, with its tags.

    Decoding stops with an error as soon as the audio passes `max_duration` seconds.
    """

    def mixed_by(downmix: Downmix) -> Track:
        with open_audio(file, max_duration=min(max_duration, MAX_DURATION)) as audio:
            track = from_samples(audio.blocks(SAMPLE_RATE, downmix))
        return track.with_values(tagged_fields(file, audio.tags) | {"duration": audio.duration})

    # Only the whole recording shows an inverted channel apart from a wide passage.
    track = mixed_by(plain := Downmix())
    return mixed_by(Downmix(polarity=-1)) if plain.is_inverted else track


def from_samples(blocks: Iterable[F32]) -> Track:
    """The track of mono samples at `SAMPLE_RATE`. `decode.resample` brings blocks to that rate."""
    chroma, tempo = ChromaAnalyzer(), TempoAnalyzer()
    samples = 0
    for block in blocks:
        chroma.feed(block)
        tempo.feed(block)
        samples += len(block)
    duration = min(samples / SAMPLE_RATE, MAX_DURATION)
    frames = chroma.finish(max(int(duration * FRAME_RATE), 1))
    if not frames.any():
        raise InputError("The audio is silent in the range of musical pitch. Check the recording.")
    return from_chroma(
        frames,
        frame_rate=FRAME_RATE,
        duration=duration,
        tempo=tempo.finish(),
        kind=ChromaKind.COVERSIEVE,
    )
