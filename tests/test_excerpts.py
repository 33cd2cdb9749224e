"""Excerpts of indexed audio, in the library and through a real service."""

import asyncio
import io
import os
import wave

import numpy as np
import pytest

from coversieve import AsyncClient, Catalog, Client, InputError, MissingDataError, UnknownTrackError
from coversieve.audio.decode import open_audio
from coversieve.audio.excerpt import RATE, samples_between
from tests.sounds import encode, music
from tests.support import index, save, serving
from tests.test_audio import FORMATS

KEY = "a-key-of-sufficient-length"
SECONDS = 70


def sweep(seconds, rate):
    """No two moments of it are alike."""
    time = np.arange(seconds * rate) / rate
    return (0.5 * np.sin(2 * np.pi * (100 * time + 20 * time**2))).astype(np.float32)


def samples_of(sound):
    with wave.open(io.BytesIO(sound)) as file:
        assert file.getparams()[:3] == (1, 2, RATE)
        return np.frombuffer(file.readframes(file.getnframes()), "<i2") / 32767


def assert_is_part_of_the_whole(content, start, end):
    with open_audio(io.BytesIO(content)) as audio:
        whole = np.concatenate(list(audio.blocks(RATE)))
    part = samples_between(io.BytesIO(content), start, end)
    assert len(part) == round((end - start) * RATE)
    # Matroska and ASF count in milliseconds.
    first, slack = round(start * RATE), RATE // 500
    around = whole[first - slack : first + len(part) + slack]
    assert np.correlate(around, part).max() / (part @ part) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("name", FORMATS)
def test_an_excerpt_begins_where_decoding_from_the_start_puts_it(name):
    rate, container, codec, options = FORMATS[name]
    content = encode(sweep(12, rate), rate, container, codec, **options)
    for start in (0.5, 8.3):
        assert_is_part_of_the_whole(content, start, start + 1)


@pytest.mark.parametrize(
    ("container", "codec"), [("ogg", "libopus"), ("mpegts", "aac"), ("adts", "aac")]
)
def test_so_does_one_from_files_joined_end_to_end(container, codec):
    halves = np.split(sweep(12, 16_000), 2)
    content = b"".join(encode(half, 16_000, container, codec) for half in halves)
    assert_is_part_of_the_whole(content, 9, 10)


def test_a_late_excerpt_does_not_decode_what_comes_before():
    with open_audio(io.BytesIO(encode(sweep(60, 8000), 8000, "flac", "flac")), near=55) as audio:
        assert sum(map(len, audio.blocks(8000))) < 10 * 8000
    assert audio.skipped + audio.duration == pytest.approx(60)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("excerpts")
    save(home / "music" / "chroma.npy", 1)
    (home / "music" / "song.wav").write_bytes(encode(music(SECONDS, RATE), RATE))
    for seed, name in enumerate(["changed", "gone", "pipe"], 1):
        (home / "music" / f"{name}.wav").write_bytes(encode(music(8, 8000, seed=seed), 8000))
    index(home / "catalog", home / "music")
    (home / "music" / "changed.wav").write_bytes(encode(music(8, 8000, seed=9), 8000))
    for name in ("gone", "pipe"):
        (home / "music" / f"{name}.wav").unlink()
    os.mkfifo(home / "music" / "pipe.wav")
    return home


@pytest.fixture(scope="module")
def url(home):
    arguments = ["serve", "--catalog", home / "catalog", "--audio"]
    with serving(home / "log", *arguments, env={"COVERSIEVE_API_KEYS": KEY}) as http:
        yield str(http.base_url)


@pytest.fixture(params=["library", "client"])
def searcher(request, home, url):
    with Client(url, api_key=KEY) as client:
        yield client if request.param == "client" else Catalog.open(home / "catalog")


def test_an_excerpt_holds_the_files_own_samples(searcher):
    source = music(SECONDS, RATE).clip(-1, 1)
    for span, (first, stop) in [
        ({}, (0, 60)),
        ({"start": 12.5, "end": 14}, (12.5, 14)),
        ({"start": 65}, (65, SECONDS)),
    ]:
        expected = source[int(first * RATE) : stop * RATE]
        np.testing.assert_allclose(
            samples_of(searcher.audio("song.wav", **span)), expected, atol=1e-4
        )


@pytest.mark.parametrize(
    ("track_id", "span", "error", "cause"),
    [
        ("song.wav", {"start": 1, "end": 62}, InputError, "at most 60 s"),
        ("song.wav", {"start": 5, "end": 5}, InputError, "after the start"),
        ("song.wav", {"start": -1}, InputError, "start"),
        ("song.wav", {"start": SECONDS + 0.1}, InputError, "ends before"),
        ("song.wav", {"start": 9000}, InputError, "ends before"),
        ("../music/song.wav", {}, UnknownTrackError, "song.wav"),
        ("chroma", {}, MissingDataError, "only chroma"),
        ("changed.wav", {}, MissingDataError, "has changed"),
        ("pipe.wav", {}, MissingDataError, "has changed"),
        ("gone.wav", {}, MissingDataError, "cannot be read"),
    ],
)
def test_a_refusal_names_its_cause_and_no_path(searcher, home, track_id, span, error, cause):
    with pytest.raises(error, match=cause) as refusal:
        searcher.audio(track_id, **span)
    assert str(home) not in str(refusal.value)


def test_the_async_client_hears_the_same(home, url):
    async def hear():
        async with AsyncClient(url, api_key=KEY) as client:
            return await client.audio("song.wav", start=3, end=4)

    assert asyncio.run(hear()) == Catalog.open(home / "catalog").audio("song.wav", start=3, end=4)


def test_a_service_plays_nothing_unless_asked_to(home, tmp_path):
    with (
        serving(tmp_path / "log", "serve", "--catalog", home / "catalog") as http,
        pytest.raises(MissingDataError, match="--audio"),
    ):
        Client(str(http.base_url)).audio("song.wav")
