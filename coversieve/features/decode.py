"""Audio in any container, as blocks of mono samples at one rate."""

import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from itertools import groupby
from types import SimpleNamespace
from typing import Any, BinaryIO

import av
import numpy as np
from av.codec.codec import UnknownCodecError
from av.container import InputContainer

from coversieve.arrays import F32
from coversieve.errors import InputError, NoChromaError
from coversieve.features.completeness import Tally, check_complete
from coversieve.track import MAX_DURATION

# Only formats that hold their own audio. FFmpeg would follow a playlist to other files and URLs.
_CONTAINERS = (
    "aac,ac3,aiff,ape,asf,au,avi,caf,eac3,flac,flv,matroska,mov,mp3,mpeg,mpegts,ogg,w64,wav,wv"
)
# PyAV 19 always reads faulty tags this way, and no longer takes the argument.
_ANY_TAGS: dict[str, Any] = (
    {"metadata_errors": "surrogateescape"} if av.__version__.startswith("18.") else {}
)
_SAMPLE_RATES = range(1_000, 3_072_001)
_BLOCK_VALUES = 1 << 17


class UnknownFormatError(InputError):
    """The bytes are in no audio or video format that we read."""


class Decoder:
    """The sound track of an open file, to be read once. `open_audio` makes it."""

    def __init__(self, file: BinaryIO, container: InputContainer, max_duration: float) -> None:
        if not container.streams.audio:
            raise NoChromaError("The file has no audio stream; give a recording with sound.")
        playable = [stream for stream in container.streams.audio if stream.codec_context]
        if not playable:
            raise InputError("The file's audio codec is unknown; convert it to FLAC or WAV.")
        default = av.stream.Disposition.default
        self._stream = max(playable, key=lambda stream: default in stream.disposition)
        self._file = file
        self._container = container
        self._max_duration = max_duration
        self._tally = Tally()
        # Ogg keeps its tags on the stream. Elsewhere a stream's title is a name such as "Stereo".
        tags = (self._stream if container.format.name == "ogg" else container).metadata
        tags = {
            name.lower(): text.encode(errors="surrogateescape").decode(errors="replace").strip()
            for name, text in tags.items()
        }
        self.title = tags.get("title", "")
        self.artist = tags.get("artist") or tags.get("album_artist", "")

    @property
    def duration(self) -> float:
        """Seconds decoded so far."""
        return self._tally.seconds

    def blocks(self, rate: int) -> Iterator[F32]:
        """Mono samples, full scale 1. A damaged or short file raises after its last block."""
        # Joined MP3s and broadcasts change rate or channels midway.
        for (source_rate, _, layout), frames in groupby(
            self._frames(), lambda frame: (frame.sample_rate, frame.format.name, frame.layout)
        ):
            if source_rate not in _SAMPLE_RATES:
                raise InputError(
                    f"The sample rate is {source_rate:,} Hz, so the header is probably damaged; "
                    f"give audio at {_SAMPLE_RATES[0]:,} to {_SAMPLE_RATES[-1]:,} Hz."
                )
            joined = _joined(frames, _BLOCK_VALUES // layout.nb_channels)
            yield from resample(map(_mono, joined), source_rate, rate)

    def _packets(self) -> "Iterator[av.Packet[Any]]":
        # After the last packet, PyAV 18 trips over any stream that began late.
        with suppress(IndexError):
            yield from self._container.demux()

    def _frames(self) -> Iterator[av.AudioFrame]:
        codec, index = self._stream.codec_context, self._stream.index
        tally = self._tally
        for packet in self._packets():
            if packet.pts:
                tally.last_timestamps[packet.stream_index] = packet.pts
            # The empty packets that flush each stream all have a `stream_index` of 0.
            if (packet.stream_index if packet.size else packet.stream.index) != index:
                continue
            if not tally.packets:
                tally.first_byte = packet.pos or 0
            tally.packets += 1
            try:
                frames = codec.decode(packet)
            except av.FFmpegError:
                tally.failed += 1
                continue
            tally.decoded_bytes += packet.size
            for frame in frames:
                tally.seconds += frame.samples / frame.sample_rate
                if tally.seconds > self._max_duration:
                    raise InputError(
                        f"The audio is longer than {self._max_duration:,g} s; split it into parts."
                    )
                yield frame
        check_complete(self._file, self._stream, tally)
        if not self.duration:
            raise NoChromaError("The file's audio stream is empty; give a recording with sound.")


@contextmanager
def open_audio(file: BinaryIO, *, max_duration: float = MAX_DURATION) -> Iterator[Decoder]:
    """Open a seekable binary file from its start. Its content alone decides the format."""
    if not file.seek(0, io.SEEK_END):
        raise UnknownFormatError("The file is empty; copy or upload it again.")
    file.seek(0)

    def seek(offset: int, whence: int) -> int:
        # FFmpeg probes with seeks that may fail, and expects a code rather than an exception.
        try:
            return file.seek(offset, whence)
        except (OSError, ValueError):
            return -1

    nameless = SimpleNamespace(read=file.read, seek=seek, tell=file.tell)
    try:
        container = av.open(nameless, "r", container_options=_whitelists(), **_ANY_TAGS)
    except av.FFmpegError as error:
        raise UnknownFormatError(
            "The file is not audio that can be decoded, or its header is damaged or cut off. Give "
            "a whole WAV, FLAC, MP3, Ogg, Opus, M4A, AIFF, WebM or video file, not a playlist."
        ) from error
    try:
        with container:
            yield Decoder(file, container, max_duration)
    except av.FFmpegError as error:
        raise InputError(
            f"The audio fails to decode ({error.strerror}): the file is damaged or unusual. Get "
            "another copy, or convert it to FLAC."
        ) from error


@cache
def _whitelists() -> dict[str, str]:
    # Opening a file decodes its first picture, however large, unless that is ruled out.
    decoders = set()
    for name in av.codecs_available:
        with suppress(UnknownCodecError):
            if (codec := av.Codec(name, "r")).type == "audio":
                decoders.add(codec.name)
    closed = {"format_whitelist": _CONTAINERS, "protocol_whitelist": "none"}
    return closed | {"codec_whitelist": ",".join(decoders)}


def resample(blocks: Iterable[F32], source_rate: int, rate: int) -> Iterator[F32]:
    """Mono blocks at another sample rate."""
    resampler = av.AudioResampler("flt", "mono", rate, threads=1)
    for block in blocks:
        frame = av.AudioFrame.from_ndarray(block[None], format="flt", layout="mono")
        frame.sample_rate = source_rate
        yield from map(_samples, resampler.resample(frame))
    yield from map(_samples, filter(None, resampler.resample(None)))


def _samples(mono: av.AudioFrame) -> F32:
    return np.asarray(mono.to_ndarray()[0], np.float32)


def _joined(frames: Iterable[av.AudioFrame], samples: int) -> Iterator[av.AudioFrame]:
    """Longer frames: a codec's own are so short that NumPy's call overhead would dominate."""
    queue = av.AudioFifo()
    for frame in frames:
        frame.pts = None  # The queue refuses gaps between timestamps.
        queue.write(frame)
        if queue.samples >= samples:
            yield from queue.read_many(samples)
    yield from queue.read_many(samples, partial=True)


def _mono(frame: av.AudioFrame) -> F32:
    if frame.format.name.startswith("s64"):
        raise InputError("The samples are 64-bit integers; export the audio with 32 bits or fewer.")
    # Mixed here because FFmpeg can mix only the channel layouts that it has names for.
    samples = frame.to_ndarray()
    channels = samples if frame.format.is_planar else samples.reshape(frame.samples, -1).T
    whole = samples.dtype.kind != "f"
    full_scale = 2.0 ** (frame.format.bits - 1) if whole else 1.0
    mono = np.zeros(frame.samples, np.float32)
    with np.errstate(over="ignore", invalid="ignore"):
        for channel in channels:
            mono += channel
    mono *= 1 / (full_scale * len(channels))
    if samples.dtype.kind == "u":
        mono -= 1
    # Some editors write floats on the scale of 16-bit or 24-bit integers, which is harmless.
    if not np.abs(mono).max() < 2**32:
        raise InputError("The audio holds samples that are NaN or huge; export it again.")
    return mono
