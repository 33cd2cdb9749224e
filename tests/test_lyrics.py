"""Words as evidence: what they find, and the harm that they must not do."""

import csv
import itertools
import math
import shutil
from dataclasses import replace

import numpy as np
import pytest

from coversieve import Catalog, MissingDataError, compare
from coversieve.evaluate.calibrate import calibrate
from coversieve.evaluate.labels import read_labels
from coversieve.lyrics import Lyrics
from coversieve.models.words import Words
from coversieve.reject import lyrics as rejector
from coversieve_indexer import Writer
from coversieve_indexer.write import maintain, merging
from tests import verses
from tests.support import all_ids, assert_features_fit_the_model, index, run_json
from tests.test_evaluate import experiment_on

QUERY, COVER = "amber-avenue/original", "amber-avenue/cover-1"
ANNOUNCER = (
    "Good evening everybody and welcome back to the late show on your favourite station, "
    "brought to you tonight by the friendly people down at the harbour garage"
)
NOTICE = " ".join(verses.lines(np.random.default_rng(99), 20))


@pytest.fixture
def worded(song_folder, tmp_path):
    """Makes a copy of the songs' catalog, in which some tracks have lyrics."""
    numbers = itertools.count()

    def make(lyrics, folder=None):
        folder = folder or shutil.copytree(song_folder, tmp_path / f"catalog-{next(numbers)}")
        with (tmp_path / "lyrics.csv").open("w", newline="") as file:
            csv.writer(file).writerows([("track_id", "lyrics"), *lyrics.items()])
        index(folder, metadata=tmp_path / "lyrics.csv")
        return Catalog.open(folder)

    return make


@pytest.fixture(scope="module")
def originals(song_catalog):
    """One track of each other work."""
    return [each for each in all_ids(song_catalog) if each.endswith("original") and each != QUERY]


def by_work(catalog, script="Latin"):
    """Every track sings its work's words, and is heard imperfectly."""
    tracks = catalog.tracks(limit=1000).tracks
    texts = {
        work: verses.song(n, script) for n, work in enumerate(sorted({t.work_id for t in tracks}))
    }
    return {track.id: verses.misheard(texts[track.work_id], n) for n, track in enumerate(tracks)}


def covers(result):
    return {each.id for each in result.matches if each.is_cover}


@pytest.mark.parametrize("script", verses.SCRIPTS)
def test_words_find_a_cover_that_harmony_loses(worded, song_catalog, originals, script):
    lyrics, rewritten = by_work(song_catalog, script), originals[7]
    lyrics[rewritten] = verses.misheard(verses.song(0, script), 1000, 0.02)
    catalog = worded(lyrics)
    found = catalog.match(QUERY, shortlist=5)
    assert rewritten not in [each.id for each in song_catalog.match(QUERY, shortlist=5).matches]
    assert covers(found) == covers(song_catalog.match(QUERY)) | {rewritten}
    (match,) = (each for each in found.matches if each.id == rewritten)
    assert match.evidence["lyrics"] > 10 > match.evidence["harmony"]
    assert sum(match.evidence.values()) == pytest.approx(match.score)
    assert 1 <= len(match.shared_words) <= 3
    for phrase, track in itertools.product(match.shared_words, (QUERY, rewritten)):
        assert phrase.replace(" ", "") in lyrics[track].replace(" ", "")
        assert len(phrase.split()) <= 7
    remembered = " ".join(verses.song(30, script).splitlines()[6:8])
    best = catalog.match(Lyrics(remembered), group_by="work").works[0]
    assert best.work_id == sorted({track.split("/")[0] for track in lyrics})[30]


def test_without_words_every_answer_is_what_it_was(worded, song_catalog):
    silent = all_ids(song_catalog)[::25]
    catalog = worded({k: text for k, text in by_work(song_catalog).items() if k not in silent})
    for query in silent:
        assert catalog.match(query).matches == song_catalog.match(query).matches
        assert catalog.prune(query).ids == song_catalog.prune(query).ids
    singing = replace(song_catalog.track(QUERY), lyrics=Lyrics(verses.song(0)))
    assert song_catalog.match(singing) == song_catalog.match(song_catalog.track(QUERY))


@pytest.mark.parametrize(
    ("text", "tracks", "own_words"),
    [
        ("Thank you. Thanks for watching! [Music] The end. " * 20, 1, False),
        (
            "Sorry, the lyrics for this song are not here yet, so please come back and try again",
            1,
            False,
        ),
        (ANNOUNCER, 1, False),
        (" ".join(NOTICE.split()[:80]), 1, False),
        (ANNOUNCER, 1, True),
        (ANNOUNCER, 30, True),
        (NOTICE, 3, False),
        (NOTICE, 40, False),
        (NOTICE, 8, True),
    ],
    ids=lambda value: str(value)[:12],
)
def test_boilerplate_makes_no_cover(worded, song_catalog, originals, text, tracks, own_words):
    holders = [QUERY, *originals[:tracks]]
    lyrics = {each: f"{text}\n{verses.song(n) * own_words}" for n, each in enumerate(holders)}
    catalog = worded(lyrics)
    for query in holders[:4]:
        assert covers(catalog.match(query, top=50)) == covers(song_catalog.match(query, top=50))
    assert not covers(catalog.match(QUERY, where={"id": originals[0]}))
    assert covers(catalog.match(QUERY, top=1, shortlist=1)) <= covers(song_catalog.match(QUERY))
    assert not catalog.compare(QUERY, originals[0]).is_cover
    if text != NOTICE:
        assert not compare(catalog.track(QUERY), catalog.track(originals[0])).is_cover


def test_a_sites_header_and_footer_make_no_cover(song_catalog, originals):
    header, footer = (" ".join(NOTICE.split()[part]) for part in (slice(12), slice(12, 24)))
    pair = (
        replace(song_catalog.track(each), lyrics=Lyrics(f"{header}\n{verses.song(n)}\n{footer}"))
        for n, each in enumerate(originals[:2])
    )
    assert not compare(*pair).is_cover


def written(folder, tracks):
    with Writer(folder) as writer:
        for track_id, track in tracks.items():
            writer.add(track_id, track)
    return Catalog.open(folder)


def singing(catalog, ids, text, work_id=""):
    return {i: replace(catalog.track(i), lyrics=Lyrics(text), work_id=work_id) for i in ids}


def test_copies_do_not_make_a_notice_one_songs_own(song_catalog, originals, tmp_path):
    tracks = singing(song_catalog, originals[:12], NOTICE)
    catalog = written(
        tmp_path / "c", tracks | {f"copy {n}": tracks[originals[0]] for n in range(30)}
    )
    assert not any(covers(catalog.match(each)) for each in originals[1:12])


def test_a_notice_on_four_works_is_none_of_theirs(worded, song_catalog, originals):
    versions = [each for each in all_ids(song_catalog) if each.startswith("amber-avenue/")]
    catalog = worded(dict.fromkeys([*versions, *originals[:4]], NOTICE))
    for query in (QUERY, originals[0]):
        assert covers(catalog.match(query)) == covers(song_catalog.match(query))


def test_one_works_unlike_recordings_keep_their_words(song_catalog, originals, tmp_path):
    catalog = written(tmp_path / "c", singing(song_catalog, originals[:7], verses.song(0), "W"))
    assert covers(catalog.match(originals[0])) == set(originals[1:7])


def test_copies_do_not_hide_a_cover_that_only_words_find(song_catalog, originals, tmp_path):
    query = singing(song_catalog, [QUERY], verses.song(0))[QUERY]
    tracks = {each: song_catalog.track(each) for each in originals}
    tracks |= singing(song_catalog, [originals[7]], verses.misheard(verses.song(0), 1))
    catalog = written(tmp_path / "c", tracks | {f"copy {n}": query for n in range(60)})
    assert originals[7] in covers(catalog.match(query, shortlist=3, top=3))


def test_a_notice_on_every_track_leaves_their_own_words_to_count(worded, song_catalog, originals):
    lyrics = by_work(song_catalog) | {originals[7]: verses.song(0)}
    catalog = worded({track: f"{text}\n{NOTICE}" for track, text in lyrics.items()})
    assert covers(catalog.match(QUERY)) == covers(song_catalog.match(QUERY)) | {originals[7]}
    works = run_json("dedupe", "--catalog", catalog.snapshot.folder)["works"]
    assert max(len(work["recordings"]) for work in works) <= 5


def test_instrumentals_and_translations_stay_covers(worded, song_catalog):
    ids = all_ids(song_catalog)
    catalog = worded({track: verses.song(n) if n % 3 else "[Music]" for n, track in enumerate(ids)})
    for query in ids[::7]:
        before, after = song_catalog.match(query), catalog.match(query)
        assert covers(after) == covers(before)
        assert all(not each.shared_words for each in after.matches)


def test_tracks_that_have_words_are_not_favoured(worded, song_catalog):
    lyrics = dict(list(by_work(song_catalog).items())[::2])
    catalog = worded(lyrics)
    for query in list(lyrics)[::9]:
        before = {each.id: each.score for each in song_catalog.match(query, top=200).matches}
        work = song_catalog.track(query).work_id
        for each in catalog.match(query, top=200).matches:
            if each.id not in lyrics:
                assert (each.score, list(each.evidence)) == (before[each.id], ["harmony"])
            elif each.work_id != work:
                assert each.score <= before[each.id]


def plain_scores(catalog, query):
    """By sets, from each track's terms."""
    terms = {t: set(Words.of(catalog.track(t).lyrics).terms().tolist()) for t in all_ids(catalog)}
    sung = {track: each for track, each in terms.items() if each}
    weights = {
        term: math.log1p(len(sung) / max(sum(term in each for each in sung.values()), 1))
        for term in terms[query]
    }
    return {
        track: sum(weights[term] for term in each & terms[query])
        / sum(weights.values())
        * min(1, 128 / len(each)) ** 0.5
        for track, each in sung.items()
        if track != query and each & terms[query]
    }


def test_the_index_gives_plain_scores_through_edits_removals_and_merges(
    worded, songs, song_catalog, tmp_path, monkeypatch
):
    monkeypatch.setattr(merging, "MAX_ROWS", 128)
    monkeypatch.setattr(rejector, "_LONG_LIST", 3)
    index(folder := tmp_path / "segments", songs, metadata=songs / "songs.csv")
    lyrics, ids = by_work(song_catalog), all_ids(song_catalog)
    worded({track: lyrics[track] for track in ids if track not in ids[5::4]}, folder)
    worded({track: verses.song(0) + NOTICE for track in ids[9::30]}, folder)
    maintain.remove(folder, ids[6::5])
    answers = []
    for _ in range(2):
        catalog = Catalog.open(folder)
        assert_features_fit_the_model(catalog)
        found = catalog.prune(QUERY, rejectors={"lyrics": {"keep_fraction": 1}}, explain=True)
        assert dict(zip(found.ids, found.scores, strict=True)) == pytest.approx(
            plain_scores(catalog, QUERY), rel=1e-4
        )
        assert found.scores == sorted(found.scores, reverse=True)
        assert catalog.prune(QUERY, rejectors={"lyrics": {"keep": 3}}).ids == found.ids[:3]
        narrowed = catalog.prune(QUERY, rejectors={"lyrics": {"keep": 3}}, where={"id": ids[::2]})
        assert narrowed.ids == [each for each in found.ids if each in ids[::2]][:3]
        answers.append((found.ids, found.scores, len(catalog.snapshot.segments)))
        monkeypatch.setattr(merging, "MAX_ROWS", 4096)
        maintain.compact(folder)
    assert answers[0][:2] == answers[1][:2]
    assert answers[0][2] > answers[1][2]


def test_under_a_rule_missing_words_never_count_against_a_track(worded, song_catalog):
    lyrics = dict(list(by_work(song_catalog).items())[1::2]) | {QUERY: verses.song(0)}
    lyrics.pop(COVER, None)
    catalog, both = worded(lyrics), {"lyrics": {"keep": 2}, "progression": {"keep": 40}}
    by_words, by_harmony = (catalog.prune(QUERY, rejectors={n: both[n]}).ids for n in both)
    assert set(by_words) <= lyrics.keys()
    expected = [each for each in by_harmony if each in by_words or each not in lyrics]
    assert catalog.prune(QUERY, rejectors=both, rule="intersection").ids == expected
    alone = catalog.prune(COVER, rejectors={"progression": {"keep": 40}}).ids
    assert catalog.prune(COVER, rejectors=both, rule="intersection").ids == alone
    with pytest.raises(MissingDataError, match="coversieve transcribe"):
        song_catalog.prune(QUERY, rejectors={"lyrics": {}})
    with pytest.raises(MissingDataError, match="only the lyrics rejector"):
        catalog.prune(Lyrics("some words"), rejectors=both, rule="union")


def test_a_calibration_with_words_holds_for_queries_with_and_without(worded, song_catalog, songs):
    lyrics = {t: text for n, (t, text) in enumerate(by_work(song_catalog).items()) if n % 9}
    folder, labels = worded(lyrics).snapshot.folder, read_labels([songs / "songs.csv"])
    calibration = calibrate(experiment_on(folder, labels))
    with_words = [each for each in calibration.frontier if each.rejectors.lyrics]
    assert with_words
    maintain.store_calibration(folder, calibration)
    catalog = Catalog.open(folder)
    for setting in with_words[:3]:
        kept = {q: catalog.prune(q, rejectors=setting.rejectors, rule=setting.rule) for q in labels}
        lost = [all(labels[each] != labels[q] for each in found.ids) for q, found in kept.items()]
        assert np.mean(lost) == pytest.approx(setting.loss)
    assert not catalog.prune(all_ids(catalog)[0], max_loss=0.9).rejectors.lyrics
