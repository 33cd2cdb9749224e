"""What a query's text names, and what a stated duration may say."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import coversieve
from coversieve import Catalog, Client, InputError, UnknownTrackError, from_chroma
from tests.sounds import encode, music
from tests.support import index, msd_song, random_chroma, run, save, serving, write_msd

NAME = "track01.wav"
CHROMA = random_chroma(0, 120)
"""A minute, at two frames a second."""


def recording(seed):
    return encode(music(12, 16_000, seed=seed), 16_000, "wav", "pcm_s16le")


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Two albums with the same file names, of which the first is indexed."""
    home = tmp_path_factory.mktemp("home")
    for seed, name in enumerate([f"first/{NAME}", "first/track02.wav", f"second/{NAME}"]):
        (home / name).parent.mkdir(exist_ok=True)
        (home / name).write_bytes(recording(seed))
    index(home / "catalog", home / "first")
    return home


@pytest.fixture(scope="module", params=["catalog", "client"])
def searcher(request, home):
    if request.param == "catalog":
        yield Catalog.open(home / "catalog")
    else:
        with (
            serving(home / "log", "serve", "--catalog", home / "catalog") as http,
            Client(str(http.base_url)) as client,
        ):
            yield client


def test_text_that_names_a_file_and_another_track_is_refused(searcher, home, monkeypatch):
    by_id, by_file = searcher.match(NAME), searcher.match(home / "second" / NAME)
    monkeypatch.chdir(home / "second")
    for ask in (searcher.prune, searcher.match, lambda text: searcher.compare("track02.wav", text)):
        with pytest.raises(InputError, match=rf"\./{NAME} for the file, or id:{NAME} for the"):
            ask(NAME)
    assert searcher.match(f"id:{NAME}") == by_id != by_file
    assert searcher.match(f"./{NAME}") == searcher.match(Path(NAME)) == by_file
    with pytest.raises(UnknownTrackError):
        searcher.match(f"id:./{NAME}")


def test_a_tracks_own_file_or_a_copy_of_it_is_no_rival(searcher, home, tmp_path, monkeypatch):
    by_id = searcher.match(NAME)
    shutil.copy(home / "first" / NAME, tmp_path)
    for folder in (home / "first", tmp_path):
        monkeypatch.chdir(folder)
        assert searcher.match(NAME) == by_id


def test_a_file_that_changed_is_a_rival_and_one_without_music_is_not(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("music").mkdir()
    Path("music", NAME).write_bytes(recording(0))
    save(Path("music", "notes.npy"), 1)
    index("catalog", "music")
    catalog = Catalog.open("catalog")
    monkeypatch.chdir("music")
    Path("notes").write_text("To do: tag these.")
    assert catalog.prune("notes").ids == [NAME]
    for content in (recording(1), b"damaged"):
        Path(NAME).write_bytes(content)
        os.utime(NAME, (0, 0))
        with pytest.raises(InputError, match="names both"):
            catalog.prune(NAME)


def test_the_command_says_how_to_name_each_and_how_to_cut(home):
    (home / "list").write_text(f"{NAME}\nid:{NAME}\n./{NAME}\n")
    there = {"cwd": home / "second", "env": {"COVERSIEVE_CATALOG": str(home / "catalog")}}
    lines = run("prune", "--queries", home / "list", "--json", status=3, **there).stdout
    both, by_id, by_file = map(json.loads, lines.splitlines())
    assert f"id:{NAME}" in both["error"]
    assert (by_id["count"], by_file["count"]) == (1, 2)
    assert (
        "start and end"
        in run("match", f"./{NAME}", "--query-duration", 5, status=1, **there).stderr
    )


def timed_table(folder):
    header = "time,C,C#,D,D#,E,F,F#,G,G#,A,A#,B"
    rows = np.column_stack([np.arange(120) / 2, CHROMA])
    np.savetxt(folder / "a.csv", rows, delimiter=",", header=header, comments="")
    return folder / "a.csv"


def audio(folder):
    (folder / NAME).write_bytes(recording(0))
    return folder / NAME


@pytest.mark.parametrize(
    "make",
    [
        audio,
        timed_table,
        lambda folder: save(folder / "a.npz", CHROMA, frame_rate=2),
        lambda folder: save(folder / "a.npz", CHROMA, duration=60),
        lambda folder: write_msd(folder / "a.h5", [msd_song("TR1", CHROMA)]),
    ],
)
def test_a_duration_must_agree_with_a_files_own_timing(song_catalog, tmp_path, make):
    path = make(tmp_path)
    track = coversieve.read(path)
    for duration in (5, 300):
        for query in (path, track):
            with pytest.raises(InputError, match=f"not {duration} s.*start and end"):
                song_catalog.match(query, duration=duration)
        with pytest.raises(InputError, match="start and end"):
            coversieve.read(path, duration=duration)
    assert song_catalog.match(path, duration=round(track.duration)) == song_catalog.match(path)


def test_a_duration_times_a_bare_array_but_never_cuts_it(song_catalog, tmp_path):
    for query in (CHROMA, save(tmp_path / "a.npy", CHROMA)):
        assert song_catalog.match(query, duration=60) == song_catalog.match(query, frame_rate=2)
        with pytest.raises(InputError, match="last 60 s, not 30 s"):
            song_catalog.match(query, frame_rate=2, duration=30)
        of_song = song_catalog.prune(query, frame_rate=2, duration=150, rejectors={"duration": {}})
        assert 120 <= song_catalog.track(of_song.ids[-1]).duration <= 180
    for timing in ({"frame_rate": 2}, {"frame_times": np.arange(120) / 2}):
        track = from_chroma(CHROMA, duration=30, **timing)
        for ask in (song_catalog.compare, coversieve.compare):
            with pytest.raises(InputError, match="cuts nothing"):
                ask(track, track)


def test_a_track_with_a_shorter_listed_duration_is_still_a_query(tmp_path):
    (tmp_path / "list.csv").write_text("track_id,duration\na,45\n")
    source = save(tmp_path / "a.npz", CHROMA, frame_rate=2)
    index(tmp_path / "catalog", source, metadata=tmp_path / "list.csv")
    catalog = Catalog.open(tmp_path / "catalog")
    assert (track := catalog.track("a")).duration == 45
    assert catalog.prune(track).ids == catalog.prune(from_chroma(**track.features())).ids == ["a"]
