"""Long queries, long tracks, parts of a query, clips and other tempos."""

import csv
import io
from dataclasses import replace
from functools import cache
from itertools import pairwise

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coversieve import Catalog, Client, InputError, Lyrics, Progress, compare, export, from_chroma
from coversieve.audio.analysis import from_samples
from coversieve.audio.spectra import SAMPLE_RATE
from coversieve.evaluate.labels import read_labels
from coversieve.evaluate.timelines import Played, judge
from coversieve.models.cuts import Cuts
from coversieve.models.model import Model
from coversieve.track import FRAME_RATE
from coversieve_indexer import Writer
from coversieve_indexer.write import maintain
from tests import verses
from tests.sounds import encode, music, non_music
from tests.support import all_ids, as_track, random_chroma, run, run_json, save, serving


def work_of(found):
    return found.id.split("/")[0]


def paced(chroma, pace):
    return from_chroma(chroma, frame_rate=FRAME_RATE * pace).chroma


def unknown(seed, frames=300):
    """A song of a verse and a chorus that no catalog has."""
    return np.resize(np.repeat(random_chroma(1000 + seed, 24), 4, axis=0), (frames, 12))


@cache
def applause():
    return from_samples([non_music(40, SAMPLE_RATE)["applause"]]).chroma


def joined(*parts):
    """From (work or None, chroma): the recording, and what plays in it."""
    ends = np.cumsum([0, *(len(chroma) for _, chroma in parts)]) / FRAME_RATE
    truth = [Played(*span, work) for span, (work, _) in zip(pairwise(ends), parts, strict=True)]
    return as_track(np.concatenate([c for _, c in parts])), [each for each in truth if each.work]


def assert_plays(passages, truth, seconds):
    assert [work_of(each) for each in passages] == [each.work for each in truth]
    assert [(p.start, p.end) for p in passages] == [
        pytest.approx(t[:2], abs=seconds) for t in truth
    ]


@pytest.fixture(scope="module")
def works(song_catalog):
    return sorted({each.split("/")[0] for each in all_ids(song_catalog) if "cover-1" in each})[:14]


@pytest.fixture(scope="module")
def cover(song_catalog, works):
    return lambda place: (works[place], song_catalog.track(f"{works[place]}/cover-1").chroma)


@pytest.fixture(scope="module")
def folder(song_catalog, works, tmp_path_factory):
    """One recording of each work."""
    with Writer(path := tmp_path_factory.mktemp("originals")) as writer:
        for work in works:
            track = song_catalog.track(f"{work}/original")
            writer.add(track.id, track, fields={"early": str(work < works[3])})
    return path


@pytest.fixture(scope="module")
def catalog(folder):
    return Catalog.open(folder)


@pytest.fixture(scope="module")
def concert(cover):
    work, chroma = cover(2)
    return joined(
        (None, applause()),
        cover(0),
        cover(1),
        (None, unknown(0)),
        (work, np.roll(chroma, 5, axis=1)),
        (None, np.zeros((30, 12), np.uint8)),
        cover(0),
        (None, applause()),
        (cover(3)[0], paced(cover(3)[1], 0.5)),
        cover(4),
    )


def test_a_concert_has_its_songs_gaps_repeats_keys_and_tempos(catalog, concert, cover):
    track, truth = concert
    passages = catalog.timeline(track).passages
    assert_plays(passages, truth, seconds=10)
    assert {each.verdict for each in passages} == {"cover"}
    alone = [catalog.match(as_track(cover(place)[1])).matches[0] for place in (2, 3)]
    assert passages[2].transposition == (alone[0].transposition - 5) % 12
    assert passages[4].tempo_ratio == pytest.approx(alone[1].tempo_ratio / 2, rel=0.15)
    assert all(p.start - 10 < p.query_span[0] < p.query_span[1] < p.end + 10 for p in passages)


@settings(max_examples=5)
@given(st.lists(st.tuples(st.integers(0, 13), st.integers(0, 40)), min_size=2, max_size=6))
def test_a_mix_of_excerpts_is_marked_as_copies_to_the_second(catalog, works, excerpts):
    excerpts = [(works[place], start) for place, start in dict(excerpts).items()]
    track, truth = joined(
        *(
            (work, catalog.track(f"{work}/original").chroma[start:][:130])
            for work, start in excerpts
        )
    )
    passages = catalog.timeline(track).passages
    assert_plays(passages, truth, seconds=3)
    assert all(each.same_recording for each in passages)
    starts = [each.track_span[0] * FRAME_RATE for each in passages]
    assert starts == pytest.approx([start for _, start in excerpts], abs=7)


def test_a_recording_that_is_played_again_at_once_is_given_again(catalog, works):
    track, truth = joined(*[(works[5], catalog.track(f"{works[5]}/original").chroma)] * 3)
    assert_plays(catalog.timeline(track).passages, truth, seconds=3)


def test_a_version_again_after_another_song_or_an_interval_is_given_again(catalog, cover):
    (work, chroma), interval = cover(3), np.zeros((3000, 12), np.uint8)
    half = work, chroma[: len(chroma) // 2]
    for parts in ([half, (None, unknown(0, 150)), half], [cover(3), (None, interval), half]):
        track, truth = joined(*parts)
        assert_plays(catalog.timeline(track).passages, truth, seconds=15)


@given(st.integers(0, 300), st.integers(0, 200), st.integers(0, 40))
def test_cuts_divide_any_recording_into_windows_of_its_music(before, pause, after):
    chroma = np.concatenate(
        [unknown(0, before), np.zeros((pause, 12), np.uint8), unknown(1, after)]
    )
    cuts = Cuts.of(chroma)
    assert all(first.stop <= second.start for first, second in pairwise(sorted(cuts.songs())))
    for start, stop in map(cuts.in_recording, cuts.windows(sliding=True)):
        assert start < stop
        assert chroma[[start, stop - 1]].any(axis=1).all()


def test_clips_in_the_catalog_leave_each_passage_its_own_evidence(catalog, works, tmp_path):
    song = catalog.track(f"{works[0]}/original").chroma
    with Writer(tmp_path) as writer:
        for start in range(0, len(song) - 65, 50):
            writer.add(f"{works[0]}/{start}", as_track(song[start:][:65]))
    for start in range(0, 60, 9):
        track = as_track(np.concatenate([song[start:], np.zeros((7, 12), np.uint8)]))
        passages = Catalog.open(tmp_path).timeline(track).passages
        assert passages
        assert all(before.end <= after.start for before, after in pairwise(passages))
        assert all(each.start <= np.mean(each.query_span) <= each.end for each in passages)


def test_albums_of_different_songs_are_no_versions(data, dev_folder):
    catalog, labels = Catalog.open(dev_folder), read_labels([data / "shs100k/dev.csv"])
    songs = [
        catalog.track(each).chroma for each in [*{w: t for t, w in labels.items()}.values()][:72]
    ]
    albums = [as_track(np.concatenate(songs[first::6])) for first in range(6)]
    assert not any(compare(*pair).is_cover for pair in zip(albums[::2], albums[1::2], strict=True))


def test_a_crossfade_between_two_tunings_leaves_two_copies(tmp_path):
    sounds = [music(170, SAMPLE_RATE, seed=seed, semitones=seed * 0.45 - 0.45) for seed in (1, 2)]
    with Writer(tmp_path) as writer:
        for name, sound in zip("ab", sounds, strict=True):
            writer.add(name, from_samples([sound]))
    fade = np.linspace(0, 1, 6 * SAMPLE_RATE)
    mixed = sounds[0][-len(fade) :] * (1 - fade) + sounds[1][: len(fade)] * fade
    mix = from_samples([np.concatenate([sounds[0][: -len(fade)], mixed, sounds[1][len(fade) :]])])
    passages = Catalog.open(tmp_path).timeline(mix).passages
    assert_plays(passages, [Played(0, 167, "a"), Played(167, 334, "b")], seconds=4)
    assert [(each.verdict, each.transposition) for each in passages] == [("copy", 0)] * 2


@pytest.mark.parametrize(
    "chroma",
    [
        pytest.param(lambda: np.concatenate([*map(unknown, range(12))]), id="other songs"),
        pytest.param(lambda: np.tile(applause(), (20, 1)), id="applause"),
        pytest.param(lambda: np.zeros((2000, 12), np.uint8), id="silence"),
        pytest.param(lambda: np.tile(unknown(0, 16), (120, 1)), id="a loop"),
        pytest.param(lambda: unknown(0, 1), id="one frame"),
        pytest.param(lambda: unknown(0, 30), id="a clip"),
    ],
)
def test_nothing_known_is_one_gap(catalog, chroma):
    track = as_track(chroma())
    assert catalog.timeline(track).passages == []
    assert not any(each.is_cover for each in catalog.match(track).matches)


def test_a_song_is_less_sure_among_many_unknown_ones(catalog, cover):
    (alone,) = catalog.timeline(as_track(clip := cover(0)[1][:90])).passages
    assert alone.probability == catalog.match(as_track(clip)).matches[0].probability
    hidden = np.concatenate([*map(unknown, range(8)), applause(), clip, applause(), unknown(9)])
    (among,) = catalog.timeline(as_track(hidden)).passages
    assert among.id == alone.id
    assert (1 - among.probability) >= (1 - alone.probability)


def test_match_and_compare_lose_no_song_of_a_long_query(catalog, concert):
    track, truth = concert
    every = {each.work for each in truth}
    assert {work_of(m) for m in catalog.match(track, top=1).matches if m.is_cover} == every
    few = catalog.match(track, rejectors={"progression": {"keep": 3}}).matches
    assert {work_of(each) for each in few if each.is_cover} == every
    grouped = catalog.match(track, top=1, group_by="work").works
    assert {each.work_id for each in grouped if each.verdict == "cover"} == every
    start, end, work = truth[2]
    song = catalog.track(f"{work}/original")
    there, back = compare(track, song), compare(song, track)
    assert (there.is_cover, back.is_cover) == (True, True)
    assert start < np.mean(there.query_span) < end
    assert start < np.mean(back.track_span) < end


def test_a_song_and_its_cover_are_found_inside_an_album(song_catalog, works, cover, tmp_path):
    originals = [(work, song_catalog.track(f"{work}/original").chroma) for work in works]
    albums = {"first": joined(*originals[:7]), "second": joined(*originals[7:])}
    for name, (track, _) in albums.items():
        with Writer(tmp_path) as writer:
            writer.add(name, track)
            writer.add(f"single {name}", as_track(unknown(len(name))))
    for compacted in (False, True):
        catalog = Catalog.open(tmp_path)
        for place, name in ((1, "first"), (12, "second")):
            start, end, _ = albums[name][1][place % 7]
            copy, version = (
                catalog.match(as_track(chroma)).matches
                for _, chroma in (originals[place], cover(place))
            )
            assert [(m.id, m.verdict) for m in copy if m.is_cover] == [(name, "copy")]
            assert copy[0].track_span == pytest.approx((start, end), abs=1)
            assert [m.id for m in version if m.is_cover] == [name]
            assert start - 5 < version[0].track_span[0] < version[0].track_span[1] < end + 5
        if not compacted:
            maintain.compact(tmp_path, grace=0)
    assert {len(s.arrays["windows.rows"]) for s in song_catalog.snapshot.segments} == {0}

    query, describe = cover(12)[1], Model.bundled().descriptor.describe
    cuts = Cuts.of(album := albums["second"][0].chroma)
    parts = [album, *(album[slice(*cuts.in_recording(w))] for w in cuts.windows(sliding=False))]
    rolled = [np.roll(describe(query)[0], key, axis=1) for key in range(12)]
    best = max(
        np.vdot(ours, theirs) - hub for theirs, hub in map(describe, parts) for ours in rolled
    )
    pruned = catalog.prune(as_track(query), explain=True)
    assert (pruned.ids[0], pruned.scores[0]) == ("second", pytest.approx(best, abs=0.01))


def test_a_concert_in_the_catalog_hides_no_song_of_its_own_timeline(folder, concert, tmp_path):
    track, truth = concert
    with Writer(tmp_path) as writer:
        writer.add("whole", track)
        for each in all_ids(originals := Catalog.open(folder)):
            writer.add(each, originals.track(each))
    catalog = Catalog.open(tmp_path)
    passages = [each for each in catalog.timeline(track).passages if each.id != "whole"]
    assert {work_of(each) for each in passages} >= {each.work for each in truth[:4]}
    best = catalog.match(track).matches[0]
    assert (best.id, best.verdict) == ("whole", "copy")
    assert np.ptp(best.query_span) > 0.9 * track.duration
    assert_plays(catalog.timeline("whole").passages, truth, seconds=10)


def test_start_and_end_hear_a_part_and_count_from_the_beginning(catalog, concert):
    track, truth = concert
    (start, end, work), span = truth[1], {"start": truth[1].start, "end": truth[1].end}
    part = as_track(track.chroma[round(start * FRAME_RATE) : round(end * FRAME_RATE)])
    assert catalog.prune(track, **span) == catalog.prune(part)
    song = catalog.track(f"{work}/original")
    for whole, cut in (
        (catalog.match(track, **span).matches[0], catalog.match(part).matches[0]),
        (compare(track, song, **span), compare(part, song)),
        (catalog.compare(track, song.id, **span), compare(part, song)),
        (*catalog.timeline(track, **span).passages, *catalog.timeline(part).passages),
    ):
        assert (whole.id, whole.score, whole.track_span) == (song.id, cut.score, cut.track_span)
        assert whole.query_span == pytest.approx(np.add(cut.query_span, start), abs=0.02)
    assert catalog.match(song.id, end=1e6) == catalog.match(song.id)
    assert song.id not in {each.id for each in catalog.match(song.id, start=20).matches}


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ({"start": 9, "end": 9}, "after start"),
        ({"start": -1}, "start"),
        ({"start": 1e5}, "earlier start"),
        ({"end": float("nan")}, "end"),
    ],
)
def test_a_faulty_span_names_its_cause(catalog, asked, cause):
    for method in (catalog.prune, catalog.match, catalog.timeline):
        with pytest.raises(InputError, match=cause):
            method(all_ids(catalog)[0], **asked)


def test_a_filter_leaves_gaps_and_progress_is_told(catalog, concert, works):
    class Steps(Progress):
        total = done = 0

        def stage(self, name, total=None):
            self.total += total or 0

        def advance(self, steps=1):
            self.done += steps

    track, truth = concert
    found = catalog.timeline(track, where={"early": "True"}, progress=(steps := Steps()))
    assert_plays(found.passages, [each for each in truth if each.work < works[3]], seconds=10)
    assert (found.passing, steps.done) == (3, steps.total) != (3, 0)
    assert catalog.timeline(track, where={"early": "never"}).passages == []


@pytest.mark.parametrize("pace", [0.5, 2])
def test_a_cover_is_found_at_half_or_double_tempo(song_catalog, catalog, works, pace):
    for work in works[:4]:
        original = song_catalog.track(f"{work}/original")
        played = as_track(paced(original.chroma, pace))
        for found in (catalog.match(played).matches[0], compare(played, original)):
            assert (found.id, found.verdict) == (original.id, "cover")
            assert found.tempo_ratio == pytest.approx(pace, rel=0.1)
            assert found.query_span == pytest.approx(np.divide(found.track_span, pace), abs=5)


def test_a_clip_is_too_short_for_a_denial(catalog, folder, tmp_path):
    clip, song = as_track(unknown(0, 30)), as_track(unknown(0))
    assert (catalog.match(clip).too_short, catalog.match(song).too_short) == (True, False)
    assert (compare(song, clip).too_short, catalog.timeline(clip).too_short) == (True, True)
    path = save(tmp_path / "clip.npz", clip.chroma, frame_rate=FRAME_RATE)
    shown = run("match", path, "--catalog", folder).stdout
    assert ("too short" in shown, "No cover" in shown) == (True, False)
    assert ",too_short," in run("match", path, "--catalog", folder, "--csv").stdout


def test_timed_words_name_a_song_that_harmony_cannot(catalog, cover, tmp_path):
    with Writer(tmp_path) as writer:
        for number, each in enumerate(all_ids(catalog)):
            writer.add(each, catalog.track(each), lyrics=verses.song(number))
    sung = all_ids(catalog)[9].split("/")[0]
    track, truth = joined(cover(0), (None, unknown(1)), (sung, unknown(2)), cover(1))
    lines = verses.song(9).splitlines()
    times = np.linspace(truth[1].start + 9, truth[1].end - 9, len(lines))
    track = replace(track, lyrics=Lyrics("\n".join(lines), tuple(times)))
    passages = Catalog.open(tmp_path).timeline(from_chroma(**track.features())).passages
    assert_plays(passages, truth, seconds=10)
    assert [bool(each.shared_words) for each in passages] == [False, True, False]


def test_words_without_times_are_placed_by_harmony_or_not_at_all(catalog, cover, tmp_path):
    ids = all_ids(catalog)
    with Writer(tmp_path) as writer:
        for number, each in enumerate(ids):
            writer.add(each, catalog.track(each), lyrics=verses.song(number))
    worded, (work, chroma) = Catalog.open(tmp_path), cover(6)
    own = np.resize(np.repeat(random_chroma(7, 40), 2, axis=0), chroma.shape)
    faint = next(
        each
        for each in (
            paced(chroma + amount * own.astype(float), 1) for amount in np.arange(1, 4, 0.1)
        )
        if catalog.match(as_track(each)).matches[0].probability < 0.1
    )
    pause = None, np.zeros((30, 12), np.uint8)
    track, truth = joined(cover(0), (None, unknown(1)), pause, (work, faint), pause, cover(1))
    assert_plays(worded.timeline(track).passages, truth[::2], seconds=10)
    track = replace(track, lyrics=Lyrics("\n".join(map(verses.song, (0, 11, 6, 1)))))
    assert_plays(worded.timeline(track).passages, truth, seconds=10)


def test_every_way_in_gives_one_timeline(catalog, folder, concert, tmp_path):
    track, truth = concert
    path = save(tmp_path / "live.npz", track.chroma, frame_rate=FRAME_RATE)
    expected = catalog.timeline(path, end=truth[2].end, explain=True)
    asked = ["timeline", path, "--catalog", folder, "--end", truth[2].end]
    assert run_json(*asked, "--explain") == expected.model_dump(mode="json", exclude_none=True)
    assert run(*asked, "--format", "cue").stdout == export(expected, "cue", "live.npz")
    rows = run(*asked).stdout.splitlines()[1:]
    assert ["(unknown)" in row for row in rows] == [True, False, False, True, False]
    with serving(tmp_path / "log", "serve", "--catalog", folder) as http:
        with Client(str(http.base_url)) as client:
            assert client.timeline(path, end=truth[2].end, explain=True) == expected
        body = {"features": track.features(), "end": truth[2].end}
        reply = http.post("/v1/timeline?format=vtt", json=body)
        assert (reply.text, reply.headers["content-type"][:8]) == (
            export(expected, "vtt"),
            "text/vtt",
        )
        assert http.post("/v1/timeline", json={"lyrics": "la la"}).status_code == 422


def test_exports_are_read_by_others_and_keep_text_as_text(catalog, concert):
    found = catalog.timeline(concert[0])
    title = '=1+1 "x" <b>&\n\n00:01.000 --> 00:02.000\tü'
    first, *others = found.passages
    passages = [first.model_copy(update={"title": title}), *others]
    found = found.model_copy(update={"passages": passages})
    spans = [pytest.approx((each.start, each.end), abs=0.02) for each in passages]

    rows = list(csv.DictReader(io.StringIO(export(found, "csv").removeprefix("\ufeff"))))
    assert [(float(row["start"]), float(row["end"])) for row in rows] == spans
    assert (rows[0]["title"][:2], rows[1]["title"]) == ("'=", others[0].title)

    labels = [line.split("\t") for line in export(found, "audacity").splitlines()]
    assert [(float(start), float(end)) for start, end, _ in labels] == spans

    with av.open(io.BytesIO(export(found, "vtt").encode()), format="webvtt") as file:
        cues = [each for each in file.demux() if each.size]
        assert [(c.pts / 1000, (c.pts + c.duration) / 1000) for c in cues] == spans
        assert b"&lt;b&gt;&amp;" in bytes(cues[0])

    lines = [line.split(None, 2) for line in export(found, "cue", 'a "b".mp3').splitlines()]
    assert " ".join(lines[0]) == "FILE \"a 'b'.mp3\" MP3"
    assert {line[0] for line in lines} == {"FILE", "TRACK", "TITLE", "INDEX"}
    clocks = (line[2].split(":") for line in lines if line[:2] == ["INDEX", "01"])
    starts = [np.dot([*map(int, clock)], [60, 1, 1 / 75]) for clock in clocks]
    assert (starts[0], sorted(starts)) == (0, starts)
    assert all(np.isclose(starts, each.start, atol=0.02).any() for each in passages)


def test_audio_is_read_and_cut_by_the_command(tmp_path):
    sounds = [music(50, SAMPLE_RATE, seed=seed) for seed in range(3)]
    with Writer(tmp_path / "catalog") as writer:
        writer.add("middle", from_samples([sounds[1]]))
    (tmp_path / "mix.wav").write_bytes(encode(np.concatenate(sounds), SAMPLE_RATE))
    asked = [tmp_path / "mix.wav", "--catalog", tmp_path / "catalog"]
    (passage,) = run_json("timeline", *asked)["passages"]
    assert (passage["start"], passage["end"]) == pytest.approx((50, 100), abs=2)
    (found,) = run_json("match", *asked, "--start", 60, "--end", 90)["matches"]
    assert found["query_span"] + found["track_span"] == pytest.approx([60, 90, 10, 40], abs=1)


def test_real_concerts_name_what_their_songs_report_singly(data, dev_folder):
    catalog, labels = Catalog.open(dev_folder), read_labels([data / "shs100k/dev.csv"])
    singly, named, wrong, errors = [], [], [], []
    for first in (0, 70, 140):
        ids = sorted(labels)[first::184]
        track, truth = joined(*((labels[each], catalog.track(each).chroma) for each in ids))
        passages = catalog.timeline(track, exclude={"id": ids}).passages
        judged = judge(passages, truth, lambda each: labels[each.id])
        wrong += judged.wrong
        for each, played, found in zip(ids, truth, judged.named, strict=True):
            best = catalog.match(each, exclude={"id": ids}).matches[0]
            singly.append(best.is_cover and labels[best.id] == played.work)
            named.append(any(passage.is_cover for passage in found))
            errors += [found[0].start - played.start, found[-1].end - played.end] if found else []
    assert sum(singly) >= 18
    assert np.mean(np.compress(singly, named)) >= 0.95
    assert len(wrong) <= 0.05 * (sum(named) + len(wrong))
    assert np.median(np.abs(errors)) <= 8
