"""`match` and `compare`: their answers, by every way in, and on altered audio."""

import io
import shutil
from dataclasses import replace
from typing import get_args

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coversieve import Catalog, InputError, compare, from_chroma
from coversieve.audio.analysis import from_audio, from_samples
from coversieve.audio.spectra import SAMPLE_RATE
from coversieve.extract.query import Query
from coversieve.models import score
from coversieve.models.model import Model
from coversieve.options import Matcher, MatchOptions
from coversieve.search import retrieve
from coversieve.search.match import first_attempt
from coversieve.track import FRAME_RATE
from coversieve_indexer import Writer
from tests.sounds import encode, music, non_music
from tests.support import all_ids, as_track, index, random_chroma, run, run_json, save, serving

QUERY, COVER, STRANGER = "amber-avenue/original", "amber-avenue/cover-1", "late-letter/original"
MATCHERS = get_args(Matcher)
SECONDS = 60


def work_of(track_id):
    return track_id.split("/")[0]


def test_covers_come_first_and_are_reported(song_catalog):
    reported, versions = set(), set()
    for query in all_ids(song_catalog)[::4]:
        matches = song_catalog.match(query).matches
        assert work_of(matches[0].id) == work_of(query)
        assert [m.score for m in matches] == sorted((m.score for m in matches), reverse=True)
        assert not any(m.same_recording or m.id == query for m in matches)
        reported |= {(query, m.id) for m in matches if m.is_cover}
        versions |= {(query, t.id) for t in song_catalog.tracks(f"{work_of(query)}/").tracks}
        versions.remove((query, query))
    assert len(reported & versions) >= 0.9 * max(len(versions), len(reported))


@pytest.mark.parametrize("matcher", MATCHERS)
def test_a_file_finds_its_copy_and_then_what_its_id_finds(song_catalog, songs, matcher):
    by_id = song_catalog.match(QUERY, top=4, matcher=matcher).matches
    copy, *others = song_catalog.match(songs / f"{QUERY}.npz", top=5, matcher=matcher).matches
    assert (copy.id, copy.same_recording, copy.is_cover, copy.probability) == (QUERY, True, True, 1)
    assert copy.query_span == pytest.approx((0, song_catalog.track(QUERY).duration), abs=0.5)
    assert others[0].id == by_id[0].id
    assert work_of(by_id[0].id) == work_of(QUERY)


@pytest.mark.parametrize("matcher", MATCHERS)
def test_compare_tells_a_cover_from_a_stranger(song_catalog, matcher):
    query, cover, stranger = map(song_catalog.track, (QUERY, COVER, STRANGER))
    assert compare(query, cover, matcher=matcher).is_cover
    assert not compare(query, stranger, matcher=matcher).is_cover


@settings(max_examples=25)
@given(st.integers(0, 170), st.integers(0, 11), st.integers(0, 100), st.integers(65, 150))
def test_a_transposed_excerpt_is_placed_in_its_recording(song_catalog, place, up, start, frames):
    track = song_catalog.track(all_ids(song_catalog)[place % len(song_catalog)])
    excerpt = as_track(np.roll(track.chroma[start : start + frames], -up, axis=1))
    found = song_catalog.match(excerpt, top=1, explain=True).matches[0]
    assert (found.id, found.same_recording, found.transposition) == (track.id, True, up)
    assert (found.title, found.artist) == (track.title, track.artist)
    seconds = start / FRAME_RATE
    assert found.track_span == pytest.approx((seconds, seconds + excerpt.duration), abs=0.5)
    assert np.diff(found.path) == pytest.approx(seconds, abs=0.02)


def test_a_score_belongs_to_the_pair_and_a_probability_to_the_catalog(song_catalog):
    best = song_catalog.match(QUERY, top=1).matches[0]
    alone = compare(song_catalog.track(QUERY), song_catalog.track(best.id))
    assert alone.model_copy(update={"probability": best.probability}) == best

    prior, none_close = Model.bundled().scores["learned"].fits[-1].catalog_prior, np.full(200, -9.0)
    assert score.PAIR_PRIOR > prior(none_close, 3) > prior(none_close, 10**4)
    assert prior(none_close, 10**6) - prior(none_close, 10**7) == pytest.approx(np.log(10), 1e-2)
    assert prior(none_close + 15, 10**4) < prior(none_close, 10**4)


def test_a_track_is_found_by_way_of_a_cover_but_never_surer_than_it(tmp_path):
    first, second, other = (random_chroma(seed, 100) for seed in range(3))
    # The cover takes its chords by turns from two tracks that share none.
    mixed = np.where(np.arange(100)[:, None] % 4 < 2, first, second)
    for name, chords, up in (("both", mixed, 2), ("second", second, 7), ("other", other, 0)):
        save(tmp_path / f"in/{name}.npy", np.roll(np.repeat(chords, 5 - up // 7, 0), up, axis=1))
    index(tmp_path / "catalog", tmp_path / "in")
    query = as_track(np.repeat(first, 4, axis=0))
    both, led, other = Catalog.open(tmp_path / "catalog").match(query).matches
    assert (both.id, both.is_cover, both.via) == ("both", True, None)
    assert (led.id, led.is_cover, led.via, led.transposition) == ("second", True, "both", 7)
    assert led.score < both.score
    assert not other.is_cover


def test_covers_lead_to_a_worn_version_but_make_no_first_cover(song_catalog, tmp_path):
    chance, song = np.random.default_rng(0), np.repeat(random_chroma(4, 110), 4, axis=0)

    def worn(amount):
        own = np.repeat(random_chroma(chance.integers(99, 9999), 220), 2, axis=0)
        return as_track(
            from_chroma(song + amount * own.astype(float), frame_rate=FRAME_RATE).chroma
        )

    query, faint = worn(2.2), worn(3.4)
    with Writer(folder := shutil.copytree(song_catalog.snapshot.folder, tmp_path / "c")) as writer:
        writer.add("faint", faint)
        for number in range(3):
            writer.add(f"clear {number}", worn(0.7))
    catalog, clear = Catalog.open(folder), {"id": [f"clear {number}" for number in range(3)]}
    (led,), (alone,) = (
        [each for each in catalog.match(query, top=200, exclude=out).matches if each.id == "faint"]
        for out in (None, clear)
    )
    assert (led.is_cover, led.via in clear["id"], alone.is_cover) == (True, True, False)

    stranger = Query.of(song_catalog.snapshot, as_track(np.repeat(random_chroma(3), 4, axis=0)))
    _, found, _ = first_attempt(stranger, MatchOptions())
    assert found.scored.scores.max() == found.direct.max() < -found.scored.prior


def test_options_choose_the_shortlist(song_catalog):
    assert song_catalog.match(QUERY).aligned == len(song_catalog) - 1
    for options in ({}, {"rejectors": {"duration": {}}}, {"rule": "majority"}):
        found = song_catalog.match(QUERY, top=50, shortlist=7, **options).matches
        assert {m.id for m in found} == set(song_catalog.prune(QUERY, limit=7, **options).ids)
    assert song_catalog.match(QUERY, rejectors={"progression": {"keep": 0}}).matches == []


def test_long_tracks_shorten_the_shortlist(song_catalog, monkeypatch):
    monkeypatch.setattr(retrieve, "MOST_WORK", 2e7)
    track = song_catalog.track(QUERY)
    short, long = (
        song_catalog.match(
            replace(track, chroma=np.resize(track.chroma, (frames, 12))), shortlist=99
        )
        for frames in (250, 640)
    )
    assert 0 < long.aligned < short.aligned < 99
    assert work_of(long.matches[0].id) == work_of(QUERY)


@pytest.mark.parametrize("matcher", MATCHERS)
def test_what_is_not_a_song_matches_nothing(song_catalog, matcher):
    sounds = [non_music(30, SAMPLE_RATE, seed) for seed in (0, 1)]
    for name in sounds[0]:
        track, alike = (from_samples([each[name]]) for each in sounds)
        assert not song_catalog.match(track, top=1, matcher=matcher).matches[0].is_cover, name
        assert not compare(track, alike, matcher=matcher).is_cover, name
    stranger = song_catalog.track(STRANGER).chroma
    for chroma in (
        np.zeros_like(stranger),
        np.full_like(stranger, 255),
        stranger[:1],
        stranger[:9],
    ):
        assert not song_catalog.match(as_track(chroma), matcher=matcher).matches[0].is_cover


def test_an_hour_of_other_music_is_no_cover(song_catalog):
    hour = as_track(np.repeat(random_chroma(5, 2600), 3, axis=0))
    assert not song_catalog.match(hour, shortlist=30).matches[0].is_cover
    assert not compare(song_catalog.track(QUERY), hour).is_cover


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"top": 0}, "top"),
        ({"shortlist": 10**6}, "shortlist"),
        ({"matcher": "dtw"}, "matcher: .*'qmax'"),
        ({"rejectors": {"tempo": {}, "chroma": {}}}, "need a rule"),
    ],
)
def test_faulty_options_name_their_field(song_catalog, options, cause):
    with pytest.raises(InputError, match=cause):
        song_catalog.match(QUERY, **options)


def test_compare_says_what_to_do_with_a_bare_array():
    with pytest.raises(InputError, match="from_chroma"):
        compare(random_chroma(0), from_chroma(random_chroma(0), frame_rate=2))


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recordings")
    (folder / "audio").mkdir()
    for seed in range(8):
        file = encode(music(SECONDS, SAMPLE_RATE, seed=seed), SAMPLE_RATE)
        (folder / "audio" / f"{seed}.wav").write_bytes(file)
    index(folder / "catalog", folder / "audio", read={})
    return Catalog.open(folder / "catalog")


def played(factor=1.0, semitones=0.0):
    """Recording 0 with its chords at another tempo or pitch."""
    rate = round(SAMPLE_RATE / factor)
    return music(SECONDS, rate, semitones=semitones - 12 * np.log2(SAMPLE_RATE / rate))


@pytest.mark.parametrize(
    ("alter", "is_copy"),
    [
        pytest.param(lambda: played(semitones=5), True, id="transposed"),
        pytest.param(lambda: played(semitones=0.5), True, id="sharp"),
        pytest.param(lambda: played(semitones=-0.5), True, id="flat"),
        pytest.param(lambda: played(0.7), False, id="slow"),
        pytest.param(lambda: played(1.4), False, id="fast"),
        pytest.param(
            lambda: (s := played()) + np.random.default_rng(1).normal(0, s.std() / 3.16, len(s)),
            True,
            id="noise at 10 dB",
        ),
        pytest.param(lambda: played()[190_000:][: 30 * SAMPLE_RATE], True, id="excerpt"),
        pytest.param(
            lambda: np.concatenate([music(60, SAMPLE_RATE, seed=99), played()]), True, id="intro"
        ),
    ],
)
def test_a_recording_finds_itself_first(recordings, alter, is_copy):
    file = encode(alter(), SAMPLE_RATE, "mp3", "libmp3lame")
    first, *others = recordings.match(from_audio(io.BytesIO(file))).matches
    assert (first.id, first.is_cover, first.same_recording) == ("0.wav", True, is_copy)
    assert not any(each.same_recording for each in others)


def test_library_command_line_and_service_agree(song_catalog, song_folder, songs, tmp_path):
    def plain(result):
        return result.model_dump(mode="json", exclude_none=True)

    options = {"top": 3, "matcher": "dpla", "shortlist": 20, "rule": "union", "explain": True}
    flags = ["--top", 3, "--matcher", "dpla", "--shortlist", 20, "--rule", "union", "--explain"]
    expected = plain(song_catalog.match(QUERY, **options))
    assert expected["matches"][0]["path"]
    assert run_json("match", QUERY, "--catalog", song_folder, *flags) == expected
    files = [songs / f"{name}.npz" for name in (QUERY, COVER)]
    pair = plain(compare(*files))
    assert run_json("compare", *files) == pair

    with serving(tmp_path / "log", "serve", "--catalog", song_folder) as client:
        assert client.post("/v1/match", json={"track_id": QUERY, **options}).json() == expected
        by_default = client.post("/v1/match", json={"track_id": QUERY}).json()
        assert by_default == plain(song_catalog.match(QUERY))
        sides = [client.get("/v1/track/features", params={"id": i}).json() for i in (QUERY, COVER)]
        body = {"query": {"features": sides[0]}, "track": {"features": sides[1]}}
        assert client.post("/v1/compare", json=body).json() == pair
        unknown = client.post("/v1/compare", json=body | {"track": {"track_id": str(files[1])}})
        assert unknown.status_code == 404


def test_the_command_sets_copies_apart_and_says_when_there_is_no_cover(
    song_folder, songs, tmp_path
):
    shown = run("match", songs / f"{QUERY}.npz", "--catalog", song_folder).stdout
    copies, versions = shown.split("Probably other songs")[0].split("Other versions:")
    assert (QUERY in copies, COVER in copies, COVER in versions) == (True, False, True)
    assert "No cover" not in shown
    unknown = save(tmp_path / "new.npz", np.repeat(random_chroma(3), 4, axis=0), frame_rate=2)
    assert run("match", unknown, "--catalog", song_folder).stdout.startswith("No cover was found.")


def test_evaluate_reports_what_match_answers(songs, tmp_path):
    folder, works = tmp_path / "catalog", sorted(songs.glob("*/"))[:6]
    index(folder, *(f"{work.name}={work}" for work in works))
    catalog = Catalog.open(folder)
    # Calling two versions different works makes them strangers that are reported as covers.
    labels = {each: "odd" if "original" in each else work_of(each) for each in all_ids(catalog)}
    lines = [f"{track},{work}" for track, work in labels.items()]
    (tmp_path / "labels.csv").write_text("\n".join(["track_id,work_id", *lines]))
    precisions, reported = [], []
    for query, work in labels.items():
        matches = catalog.match(query, top=100).matches
        ranks = np.flatnonzero([labels[m.id] == work for m in matches]) + 1
        if len(ranks):
            precisions.append(np.mean(np.arange(1, len(ranks) + 1) / ranks))
            reported.append(any(matches[rank - 1].is_cover for rank in ranks))

    flags = ["--labels", tmp_path / "labels.csv", "--match", "--report", tmp_path]
    figures = run_json("evaluate", "--catalog", folder, *flags)["matching"]
    assert figures["mean_average_precision"]["value"] == pytest.approx(np.mean(precisions))
    assert figures["true_cover_reported"]["value"] == pytest.approx(np.mean(reported))
    assert figures["cover_reported_without_work"]["value"] == 1
    assert "with their work removed" in (tmp_path / "report.html").read_text()
