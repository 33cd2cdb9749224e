"""What must change no verdict: padding, albums, and any number of copies."""

import csv
import io
from functools import cache

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from coversieve import Catalog, compare, from_chroma, read
from coversieve.audio.analysis import from_samples
from coversieve.audio.spectra import SAMPLE_RATE
from coversieve.dedupe import compared, dedupe
from coversieve.models.music import music_frames
from coversieve.options import DedupeOptions
from coversieve.progress import Progress
from coversieve.track import FRAME_RATE
from tests.sounds import non_music
from tests.support import all_ids, as_track, index, random_chroma, run, save

LONGEST_PAD = 650
PADS = (
    "silence",
    "scatter",
    "white noise",
    "applause",
    "rumble",
    "a tone",
    "a drone in noise",
    "a beating chord",
    "swelling hiss on a hum",
)
pads = st.tuples(st.sampled_from(PADS), st.integers(0, LONGEST_PAD // 2))
places = st.integers(0, 23)


@cache
def pad_chroma():
    sounds = non_music(LONGEST_PAD / FRAME_RATE, SAMPLE_RATE)
    heard = {name: from_samples([sounds[name]]).chroma for name in PADS[2:]}
    silence = np.zeros((LONGEST_PAD, 12), np.uint8)
    return heard | {"silence": silence, "scatter": random_chroma(0, LONGEST_PAD)}


def padded(chroma, before, after):
    (first, start), (last, end) = before, after
    return np.concatenate([pad_chroma()[first][:start], chroma, pad_chroma()[last][::-1][:end]])


@pytest.fixture(scope="module")
def tracks(song_catalog):
    return {each: song_catalog.track(each).chroma for each in all_ids(song_catalog)[:24]}


@pytest.fixture(scope="module")
def catalog_of(tmp_path_factory):
    def make(chromas):
        folder = tmp_path_factory.mktemp("verdicts")
        for name, chroma in chromas.items():
            save(folder / "in" / f"{name}.npy", chroma)
        index(folder / "catalog", folder / "in")
        return Catalog.open(folder / "catalog")

    return make


@pytest.fixture(scope="module")
def plain(catalog_of, tracks):
    return catalog_of(tracks)


def verdicts(catalog, query, among, **options):
    """The covers and copies that a query reports among some tracks."""
    matches = catalog.match(query, **options).matches
    return {(m.id, m.same_recording) for m in matches if m.is_cover and m.id in among}


def groups(catalog, among, **options):
    """The works, as sets of recordings, that `dedupe` makes of some tracks."""
    works = dedupe(catalog.snapshot, Progress(), DedupeOptions(**options))
    found = (
        frozenset(frozenset(t.id for t in each if t.id in among) for each in work.recordings)
        for work in works
    )
    return {work - {frozenset()} for work in found} - {frozenset()}


@settings(max_examples=60)
@given(places, st.sampled_from(PADS), st.integers(110, LONGEST_PAD // 2))
def test_the_music_is_found_between_pads(tracks, place, pad, frames):
    chroma = list(tracks.values())[place]
    found = music_frames(padded(chroma, (pad, frames), (pad, frames))) - frames
    assert len(np.setxor1d(found, np.arange(len(chroma)))) <= (12 if pad == "scatter" else 3)


@settings(max_examples=150)
@given(places, st.sampled_from([0, 1, 1, 5, 9]), pads, pads)
@example(0, 9, ("silence", 0), ("silence", LONGEST_PAD))
def test_padding_changes_no_verdict_on_a_pair(tracks, place, apart, before, after):
    pair = [list(tracks.values())[each % len(tracks)] for each in (place, place + apart)]
    bare = compare(*map(as_track, pair))
    found = compare(*(as_track(padded(chroma, before, after)) for chroma in pair))
    assert (found.is_cover, found.same_recording) == (bare.is_cover, bare.same_recording)


def test_spans_count_the_silence_before_and_within(tracks):
    query, cover = list(tracks.values())[:2]
    bare = compare(as_track(query), as_track(cover), explain=True)
    broken = np.insert(padded(cover, ("a tone", 200), ("silence", 9)), [300] * 500, 0, axis=0)
    found = compare(as_track(query), as_track(broken), explain=True)
    frames = (np.array(bare.path) * FRAME_RATE).round()
    frames[:, 1] += np.where(frames[:, 1] < 100, 200, 700)
    assert (np.array(found.path) * FRAME_RATE).round().tolist() == frames.tolist()


@settings(max_examples=4)
@given(pads, pads)
@example(("silence", 300), ("white noise", LONGEST_PAD))
def test_padding_a_whole_catalog_changes_no_verdict(catalog_of, plain, tracks, before, after):
    catalog = catalog_of({name: padded(chroma, before, after) for name, chroma in tracks.items()})
    for name in tracks:
        assert verdicts(catalog, name, tracks) == verdicts(plain, name, tracks)


@settings(max_examples=6)
@given(st.lists(st.lists(places, min_size=2, max_size=12, unique=True), min_size=1, max_size=3))
def test_albums_give_no_other_track_a_cover_or_a_copy(catalog_of, plain, tracks, albums):
    chromas = list(tracks.values())
    joined = {f"album {n}": np.concatenate([chromas[p] for p in on]) for n, on in enumerate(albums)}
    catalog = catalog_of(tracks | joined)
    for name in tracks:
        assert verdicts(catalog, name, tracks) == verdicts(plain, name, tracks)
    assert groups(catalog, tracks) == groups(plain, tracks)


def test_a_medley_of_covers_leads_only_to_the_song_that_was_asked_for(catalog_of, tracks):
    works = sorted({name.split("/")[0] for name in tracks})[:2]
    originals = {work: tracks[f"{work}/original"] for work in works}
    medley = np.concatenate([tracks[f"{work}/cover-1"] for work in works])
    catalog = catalog_of(originals | {"medley": medley})
    for work in works:
        assert verdicts(catalog, work, {*works, "medley"}) == {("medley", False)}


def test_parts_are_no_copies_and_have_a_column_of_their_own(catalog_of, tracks, tmp_path):
    a, b, cover = (list(tracks.values())[place] for place in (0, 12, 1))
    files = {"a": a, "a again": a[6:], "b": b, "album": np.concatenate([a, b]), "cover": cover}
    files |= {
        "clip": a[20:85],
        "excerpt": a[len(a) // 3 :],
        "z": padded(b, *[("applause", 99)] * 2),
    }
    for name, chroma in files.items():
        save(tmp_path / f"{name}.npy", chroma)
    index(tmp_path / "catalog", *tmp_path.glob("*.npy"))
    table = csv.DictReader(io.StringIO(run("dedupe", "--catalog", tmp_path / "catalog").stdout))
    columns = ("work_id", "recordings", "copy_of", "contained_in")
    assert {row["track_id"]: tuple(map(row.get, columns)) for row in table} == {
        "a": ("1", "2", "", "album"),
        "a again": ("1", "2", "a", "album"),
        "clip": ("1", "2", "", "a"),
        "excerpt": ("1", "2", "", "a"),
        "cover": ("1", "2", "", ""),
        "b": ("2", "1", "", "album"),
        "z": ("2", "1", "b", "album"),
        "album": ("3", "1", "", ""),
    }


def test_copies_do_not_chain_through_ever_later_cuts(catalog_of, tracks):
    album = np.concatenate(list(tracks.values())[::6])
    catalog = catalog_of({f"{start:04}": album[start:][:400] for start in range(0, 420, 30)})
    for work in dedupe(catalog.snapshot, Progress(), DedupeOptions()):
        assert all(int(each[-1].id) - int(each[0].id) <= 30 for each in work.recordings)


def copied(chroma, way, chance):
    if way == "clip":
        return chroma[chance.integers(len(chroma) - 70) :][:70]
    noisy = abs(chroma + chance.normal(0, 10, chroma.shape))
    speed = chance.uniform(0.97, 1.03)
    return chroma if way == "exact" else from_chroma(noisy, frame_rate=FRAME_RATE * speed).chroma


@settings(max_examples=4)
@given(places, st.integers(11, 60), st.sampled_from(["exact", "worn"]))
@example(0, 260, "exact")
@example(5, 30, "clip")
def test_copies_hide_no_cover(catalog_of, plain, tracks, place, count, way):
    name, chance = list(tracks)[place], np.random.default_rng(place)
    catalog = catalog_of(
        tracks | {f"copy {n}": copied(tracks[name], way, chance) for n in range(count)}
    )
    work = [each for each in tracks if each.split("/")[0] == name.split("/")[0]]
    for query in work:
        options = {"top": len(work), "shortlist": 6}
        assert (
            verdicts(catalog, query, tracks, **options) == verdicts(plain, query, tracks) != set()
        )
    assert sum(m.same_recording for m in catalog.match(name).matches) >= count * (way != "clip")
    assert groups(catalog, tracks, shortlist=6) == groups(plain, tracks, shortlist=6)


def test_identical_tracks_are_not_each_matched(catalog_of, tracks, monkeypatch):
    catalog = catalog_of(dict.fromkeys(map(str, range(300)), next(iter(tracks.values()))))
    aligned, align = [], compared.compare
    monkeypatch.setattr(compared, "compare", lambda *job: aligned.extend(job[0]) or align(*job))
    (work,) = dedupe(catalog.snapshot, Progress(), DedupeOptions())
    assert [len(each) for each in work.recordings] == [300]
    assert len(aligned) == 1


def test_a_passage_that_runs_into_the_next_song_of_a_medley_leads_nowhere(data, catalog_of):
    paths = sorted((data / "sung/covers80").glob("*_2.npy"))[:40]
    songs = {path.stem: read(path, frame_rate=FRAME_RATE, first_pitch="A").chroma for path in paths}
    chance, chromas = np.random.default_rng(0), list(songs.values())
    medleys = {
        f"medley {number}": np.concatenate(
            [chromas[at][60 : 60 + chance.integers(90, 200)] for at in chance.choice(40, 3, False)]
        )
        for number in range(40)
    }
    without, catalog = catalog_of(songs), catalog_of(songs | medleys)
    for name in songs:
        assert verdicts(catalog, name, songs) <= verdicts(without, name, songs)


def test_clips_and_two_song_files_split_no_work(catalog_of, tracks):
    chance = np.random.default_rng(0)
    verse, chorus, other = (np.repeat(random_chroma(seed, 50), 3, axis=0) for seed in range(3))
    song = np.concatenate([verse, chorus, chorus[::-1]])
    cover = copied(np.repeat(song[::3], 4, axis=0), "worn", chance)
    songs = dict(list(tracks.items())[:6]) | {"song": song, "cover": cover}
    extras = {"clip": verse, "clip of the cover": cover[:190]}
    extras["two songs"] = np.concatenate([*list(tracks.values())[:1], other[:110]])
    assert groups(catalog_of(songs | extras), songs) == groups(catalog_of(songs), songs)


def test_a_song_is_found_in_an_album_whatever_key_that_suggests(tracks):
    album = as_track(np.concatenate(list(tracks.values())))
    assert all(compare(as_track(chroma), album).same_recording for chroma in tracks.values())
