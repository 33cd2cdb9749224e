"""Audio files of every format, whole and damaged, and the chroma and tempo that come of them."""

import io
import subprocess
import sys
import tracemalloc
import wave
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from coversieve.audio.analysis import from_audio, from_samples
from coversieve.audio.spectra import SAMPLE_RATE
from coversieve.errors import InputError, NoChromaError
from coversieve.formats import may_hold_music, read_track
from coversieve.options import ReadOptions
from coversieve.track import FRAME_RATE, ChromaKind, Track
from tests.sounds import CHORD_SECONDS, chords, encode, music

SECONDS = 10
TAGS = {"title": "Água de Beber", "artist": "=Jobim"}
VBR = {"codec_options": {"abr": "1", "b": "96k"}}
FORMATS = {
    "wav": (44_100, "wav", "pcm_s16le", {"layout": "stereo"}),
    "wav 8-bit": (8_000, "wav", "pcm_u8", {}),
    "wav 24-bit 5.1": (96_000, "wav", "pcm_s24le", {"layout": "5.1"}),
    "wav float": (SAMPLE_RATE, "wav", "pcm_f32le", {}),
    "rf64": (8_000, "wav", "pcm_s16le", {"options": {"rf64": "always"}}),
    "flac": (22_050, "flac", "flac", {}),
    "mp3": (44_100, "mp3", "libmp3lame", {"layout": "stereo"}),
    "mp3 vbr": (32_000, "mp3", "libmp3lame", VBR),
    "ogg": (22_050, "ogg", "vorbis", {"layout": "stereo", "codec_options": {"strict": "-2"}}),
    "opus": (16_000, "opus", "libopus", {}),
    "m4a": (16_000, "ipod", "aac", {}),
    "m4a 7.1": (8_000, "ipod", "alac", {"layout": "7.1(wide)"}),
    "aiff": (22_050, "aiff", "pcm_s16be", {"options": {"write_id3v2": "1"}}),
    "webm": (16_000, "webm", "libopus", {}),
    "longer webm video": (16_000, "webm", "libopus", {"video_seconds": 30}),
    "longer mp4 video": (16_000, "mp4", "aac", {"video_seconds": 30}),
}


@cache
def sample(name: str) -> bytes:
    rate, container, codec, extra = FORMATS[name]
    return encode(music(SECONDS, rate), rate, container, codec, tags=TAGS, **extra)


def analyse(data: bytes, **limits: float) -> Track:
    return from_audio(io.BytesIO(data), **limits)


def plain_wav(samples: np.ndarray, rate: int) -> bytes:
    """(frames, channels) integers, written by the standard library with no channel layout."""
    file = io.BytesIO()
    with wave.open(file, "wb") as out:
        out.setparams((samples.shape[1], 2, rate, 0, "NONE", ""))
        out.writeframes(samples.astype("<i2").tobytes())
    return file.getvalue()


def patched(data: bytes, marker: bytes, offset: int, value: bytes) -> bytes:
    at = data.index(marker) + offset
    return data[:at] + value + data[at + len(value) :]


def chords_heard(track: Track, shift: int = 0) -> bool:
    """Whether the three strongest pitches in the middle of each chord are that chord's."""
    played = (chords(SECONDS) + shift) % 12
    middles = ((np.arange(len(played)) + 0.5) * CHORD_SECONDS * FRAME_RATE).astype(int)
    strongest = np.argsort(track.chroma[middles], axis=1)[:, -3:]
    return np.array_equal(np.sort(strongest), np.sort(played))


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_is_found_by_content(name: str) -> None:
    track = analyse(sample(name))
    assert chords_heard(track)
    assert track.duration == pytest.approx(SECONDS, abs=0.15)
    assert track.tempo == pytest.approx(120, abs=1)
    assert (track.title, track.artist, track.kind) == (*TAGS.values(), ChromaKind.COVERSIEVE)


@pytest.mark.parametrize("name", ["song", "song.MP3", "song.wav", "Vol. 2 song", "song.m3u8"])
def test_a_file_reads_whatever_its_name(tmp_path: Path, name: str) -> None:
    (tmp_path / name).write_bytes(sample("mp3"))
    assert chords_heard(read_track(tmp_path / name, ReadOptions()))


def test_folders_offer_audio_but_not_pictures() -> None:
    assert [may_hold_music(suffix) for suffix in (".Opus", "", ".jpg")] == [True, True, False]


@pytest.mark.parametrize(("channels", "rate"), [(3, 7_350), (11, 4_000), (70, 4_000), (1, 384_000)])
def test_any_channel_count_and_rate(channels: int, rate: int) -> None:
    samples = np.zeros((SECONDS * rate, channels))
    samples[:, -1] = 20_000 * music(SECONDS, rate)
    assert chords_heard(analyse(plain_wav(samples, rate)))


def test_other_streams_take_nothing_from_the_sound() -> None:
    song = music(3, 48_000)
    assert analyse(
        encode(song, 48_000, "matroska", "flac", sound_tracks=4)
    ).duration == pytest.approx(3)
    settings = {"codec_options": {"b": "64k"}}
    alone, second = (
        encode(song, 48_000, "asf", "wmav2", video_seconds=s, **settings) for s in (0, 3)
    )
    assert analyse(second).duration == analyse(alone).duration


@pytest.mark.parametrize(
    ("container", "codec", "isrc"),
    [("flac", "flac", "ISRC"), ("mp3", "libmp3lame", "TSRC"), ("webm", "libopus", "ISRC")],
)
def test_tags_become_fields(container: str, codec: str, isrc: str) -> None:
    fields = {"album": "Wave", "album_artist": "Tom", "composer": "Jobim", "genre": "Bossa"}
    tags = {**fields, isrc: "BRXXX6700001", "date": "1967-10-01", "comment": "ripped"}
    track = analyse(encode(music(3, 16_000), 16_000, container, codec, tags=tags))
    assert (track.artist, track.fields) == (
        "Tom",
        fields | {"isrc": "BRXXX6700001", "year": "1967"},
    )


def test_titles_in_latin_1_are_read() -> None:
    song = music(3, 8_000)
    wav = encode(song, 8_000, tags={"title": "Joga", "artist": "Bjork"})
    wav = wav.replace(b"Joga", b"J\xf3ga").replace(b"Bjork", b"Bj\xf6rk")
    id3v1 = b"TAG" + b"J\xf3ga\0old title".ljust(30, b"\0") + b"Bj\xf6rk".ljust(95, b"\0")
    mp3 = encode(song, 8_000, "mp3", "libmp3lame", options={"id3v2_version": "0"}) + id3v1
    for track in map(analyse, (wav, mp3)):
        assert (track.title, track.artist) == ("Jóga", "Björk")


@pytest.mark.parametrize(("container", "codec"), [("flac", "flac"), ("adts", "aac")])
@pytest.mark.parametrize("megabytes", [(1, 1), (4,)])
def test_audio_is_found_behind_long_id3_tags(container: str, codec: str, megabytes) -> None:
    plain = encode(music(4, 16_000), 16_000, container, codec)
    title = b"TIT2\0\0\0\5\0\0\0Help"
    front = b"".join(
        b"ID3\3\0\0" + bytes([n // 2, n % 2 * 64, 0, 0]) + title.ljust(n << 20, b"\0")
        for n in megabytes
    )
    track = analyse(front + plain)
    np.testing.assert_array_equal(track.chroma, analyse(plain).chroma)
    assert track.title == "Help"


@pytest.mark.parametrize(
    ("codec", "layout"), [("libopus", "mono"), ("libopus", "stereo"), ("flac", "stereo")]
)
def test_an_ogg_chain_may_change_channels_and_codec(codec: str, layout: str) -> None:
    first, second = np.split(music(SECONDS, 48_000), 2)
    vorbis = FORMATS["ogg"][3]
    chain = encode(first, 48_000, "ogg", codec, layout=layout, tags=TAGS)
    track = analyse(chain + encode(second, 48_000, "ogg", "vorbis", **vorbis))
    assert chords_heard(track)
    assert (track.duration, track.title) == (pytest.approx(SECONDS, abs=0.05), TAGS["title"])
    with pytest.raises(InputError, match="longer than 8 s"):
        analyse(chain + chain, max_duration=8)


@pytest.mark.parametrize(("width", "hiss"), [(0, 0), (0, 8), (0.5, 8)])
def test_an_inverted_channel_gives_the_chroma_of_its_source(width: float, hiss: int) -> None:
    middle, side = (10_000 * music(SECONDS, 16_000, seed=seed) for seed in (0, 1))
    stereo = np.column_stack([middle + width * side, middle - width * side])
    stereo += np.random.default_rng(0).normal(0, hiss, stereo.shape)
    source, inverted = (analyse(plain_wav(stereo * [1, sign], 16_000)) for sign in (1, -1))
    assert chords_heard(inverted)
    np.testing.assert_array_equal(inverted.chroma, source.chroma)


def test_one_inverted_song_of_a_tape_is_heard_and_a_wide_passage_is_left_alone() -> None:
    middle, side = (10_000 * music(30, 44_100, seed=seed) for seed in (0, 1))
    opening = np.arange(len(middle)) < len(middle) / 3
    source = analyse(plain_wav(middle[:, None], 44_100)).chroma.astype(int)
    tape = np.column_stack([middle, np.where(opening, -middle, middle)])
    wide = np.column_stack([middle + 1.5 * opening * side, middle - 1.5 * opening * side])
    errors = [np.abs(analyse(plain_wav(each, 44_100)).chroma - source) for each in (tape, wide)]
    assert errors[0][:18].max() <= 1
    assert errors[1].max() <= 2


def test_rate_and_channels_may_change_midway() -> None:
    bare = {"write_xing": "0", "id3v2_version": "0"}
    halves = [
        encode(music(6, rate), rate, "mp3", "libmp3lame", layout=layout, options=bare)
        for rate, layout in [(44_100, "stereo"), (32_000, "mono")]
    ]
    assert analyse(b"".join(halves)).duration == pytest.approx(12, abs=0.2)


@pytest.mark.parametrize("name", [name for name in FORMATS if name not in ("ogg", "opus")])
def test_half_a_file_is_refused(name: str) -> None:
    with pytest.raises(InputError, match=r"cut short|cut off"):
        analyse(sample(name)[: len(sample(name)) // 2])


def test_an_mp4_with_its_index_first_is_refused_when_cut() -> None:
    whole = sample("m4a")
    index = whole[whole.index(b"moov") - 4 :]
    start = whole.index(b"mdat") - 4
    offset = index.index(b"stco") + 12
    moved = (int.from_bytes(index[offset : offset + 4]) + len(index)).to_bytes(4)
    front = whole[:start] + patched(index, b"stco", 12, moved) + whole[start : -len(index)]
    assert chords_heard(analyse(front))
    with pytest.raises(InputError, match=r"header states 10\.0 s"):
        analyse(front[: len(front) // 2])


@pytest.mark.parametrize(
    ("name", "marker", "offset", "value"),
    [
        ("mp3 vbr", b"Xing", 8, (100_000).to_bytes(4)),
        ("mp3 vbr", b"Xing", 8, (10).to_bytes(4)),
        ("mp3 vbr", b"Xing", 12, (10**8).to_bytes(4)),
        ("mp3", b"Info", 8, (100_000).to_bytes(4)),
        ("aiff", b"FORM", 4, (0x7F00_0050).to_bytes(4)),
    ],
)
def test_a_wrong_header_on_a_whole_file_is_no_alarm(name, marker, offset, value) -> None:
    track = analyse(patched(sample(name), marker, offset, value))
    assert track.duration == pytest.approx(SECONDS, abs=0.15)


@pytest.mark.parametrize("size", [0, 0x7FFF_F000, 0x7FFF_FFFF, 0x8000_0000, 0xFFFF_FFFF])
def test_a_streamed_wav_is_whole(size: int) -> None:
    field = size.to_bytes(4, "little")
    track = analyse(patched(patched(sample("wav"), b"RIFF", 4, field), b"data", 4, field))
    assert track.duration == pytest.approx(SECONDS)


@pytest.mark.parametrize(("container", "codec"), [("mp3", "libmp3lame"), ("adts", "aac")])
def test_a_length_guessed_from_a_quiet_start_is_no_alarm(container: str, codec: str) -> None:
    samples = np.concatenate([np.zeros(3 * 32_000), music(4, 32_000)])
    extra = {"options": {"write_xing": "0"}, **VBR} if container == "mp3" else {}
    track = analyse(encode(samples, 32_000, container, codec, **extra))
    assert track.duration == pytest.approx(7, abs=0.1)
    assert not track.chroma[:5].any()


def test_a_huge_tag_and_trailing_junk_are_passed_over() -> None:
    padding = b"ID3\3\0\0\1\0\0\0" + bytes(1 << 21)
    junk = b"APETAGEX" + np.random.default_rng(0).bytes(3000)
    assert chords_heard(analyse(padding + sample("mp3") + junk))


@pytest.mark.parametrize("name", ["flac", "m4a", "mp3"])
def test_a_damaged_middle_is_refused(name: str) -> None:
    data = bytearray(sample(name))
    third = len(data) // 3
    data[third : 2 * third] = np.random.default_rng(0).bytes(third)
    with pytest.raises(InputError, match="damaged"):
        analyse(bytes(data))


@pytest.mark.parametrize("level", [0, 1])
def test_silence_and_dither_are_refused(level: int) -> None:
    dither = np.random.default_rng(0).integers(-level, level + 1, (3 * 44_100, 1))
    with pytest.raises(InputError, match="silent"):
        analyse(plain_wav(dither, 44_100))


def test_files_without_sound_hold_no_chroma(tmp_path: Path) -> None:
    with pytest.raises(NoChromaError, match="no audio stream"):
        analyse(encode(np.zeros(0), 0, "mp4", video_seconds=2))
    with pytest.raises(NoChromaError, match="empty"):
        analyse(plain_wav(np.zeros((0, 1)), 8_000))
    (tmp_path / "README").write_text("Not a song.")
    with pytest.raises(NoChromaError):
        read_track(tmp_path / "README", ReadOptions())


def test_a_file_named_as_audio_must_be_audio(tmp_path: Path) -> None:
    (tmp_path / "song.mp3").write_text("<html>Not found</html>")
    with pytest.raises(InputError, match="not audio") as raised:
        read_track(tmp_path / "song.mp3", ReadOptions())
    assert not isinstance(raised.value, NoChromaError)


def test_impossible_samples_and_rates_are_refused() -> None:
    with pytest.raises(InputError, match="NaN"):
        analyse(encode(np.full(8_000, np.nan), 8_000, "wav", "pcm_f32le"))
    with pytest.raises(InputError, match="64-bit"):
        analyse(encode(np.ones(8_000), 8_000, "wav", "pcm_s64le"))
    with pytest.raises(InputError, match="sample rate is 1 Hz"):
        analyse(plain_wav(np.ones((100, 1)), 1))


@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile song.mp3\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:10\n#EXTINF:10,\n{}\n#EXT-X-ENDLIST\n",
    ],
)
def test_playlists_are_not_followed(tmp_path: Path, monkeypatch, playlist: str) -> None:
    monkeypatch.chdir(tmp_path)
    Path("song.mp3").write_bytes(sample("mp3"))
    Path("list.m3u8").write_text(playlist.format(tmp_path / "song.mp3"))
    with pytest.raises(InputError, match="not a playlist"):
        read_track(Path("list.m3u8"), ReadOptions())


def test_long_audio_is_refused_before_it_is_all_read() -> None:
    file = io.BytesIO(sample("wav"))
    with pytest.raises(InputError, match="longer than 2 s"):
        from_audio(file, max_duration=2)
    assert file.tell() < len(sample("wav")) / 2


def test_damage_anywhere_gives_a_track_or_a_message() -> None:
    rng = np.random.default_rng(0)
    outcomes = set()
    for name in ["wav 8-bit", "flac", "mp3 vbr", "ogg", "opus", "m4a", "aiff", "webm"]:
        for _ in range(12):
            data = np.frombuffer(sample(name), np.uint8).copy()
            data[rng.integers(-600, 200, 6)] = rng.integers(256, size=6)
            try:
                outcomes.add(type(analyse(data.tobytes())))
            except InputError:
                outcomes.add(InputError)
    assert outcomes == {Track, InputError}


def test_memory_is_a_small_part_of_the_samples() -> None:
    data = plain_wav(np.tile(20_000 * music(10, 8_000), 120)[:, None], 8_000)
    analyse(sample("wav"))
    tracemalloc.start()
    track = analyse(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert track.duration == pytest.approx(1200)
    assert peak < track.duration * SAMPLE_RATE * 4 / 5


@pytest.mark.parametrize("cents", [-50, -45, -20, 30, 45, 50])
def test_detuning_is_taken_out(cents: int) -> None:
    tuned, detuned = (
        from_samples([music(SECONDS, SAMPLE_RATE, semitones=c / 100)]) for c in (0, cents)
    )
    # A quarter tone is as near the next key as its own.
    shifts = [0, cents // 50] if abs(cents) == 50 else [0]
    errors = [np.abs(np.roll(tuned.chroma, s, axis=1) / 255 - detuned.chroma / 255) for s in shifts]
    assert min(error.mean() for error in errors) < 0.03


def test_chords_are_heard_transposed_quiet_and_in_noise() -> None:
    song = music(SECONDS, SAMPLE_RATE, semitones=-5)
    noise = np.random.default_rng(0).normal(0, song.std() / 10**0.5, len(song))
    assert chords_heard(from_samples([(1e-2 * (song + noise)).astype(np.float32)]), shift=-5)


def test_block_boundaries_change_nothing() -> None:
    song = music(30, SAMPLE_RATE, bpm=97)
    cuts = np.sort(np.random.default_rng(0).integers(len(song), size=400))
    whole, pieces = from_samples([song]), from_samples(np.split(song, cuts))
    np.testing.assert_allclose(pieces.chroma, whole.chroma, atol=1)
    assert pieces.tempo == whole.tempo


@pytest.mark.parametrize("bpm", [88, 97, 133, 160])
def test_tempo_is_that_of_the_drum(bpm: int) -> None:
    assert from_samples([music(15, SAMPLE_RATE, bpm=bpm)]).tempo == pytest.approx(bpm, rel=0.01)


def test_tempo_is_unknown_without_a_pulse() -> None:
    drone = np.sin(0.25 * np.arange(20 * SAMPLE_RATE))
    noise = np.random.default_rng(0).normal(size=len(drone))
    for samples in (drone, noise, music(0.05, SAMPLE_RATE)):
        assert from_samples([samples.astype(np.float32)]).tempo is None


def test_reading_an_array_imports_no_decoder(tmp_path: Path) -> None:
    np.save(tmp_path / "song.npy", np.ones((5, 12)))
    script = (
        "import sys, pathlib; from coversieve.options import ReadOptions;"
        "from coversieve.formats import read_track;"
        "read_track(pathlib.Path(sys.argv[1]), ReadOptions(frame_rate=2));"
        "print('av' in sys.modules, 'scipy.fft' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path / "song.npy"])
    assert printed.split() == [b"False", b"False"]
