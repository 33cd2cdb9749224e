"""The two-pass searches by `progression`, against float products of the decoded descriptors."""

from dataclasses import replace
from unittest import mock

import numpy as np
import pytest

from coversieve import Catalog, UnknownTrackError
from coversieve.extract.progression import PROGRESSION
from coversieve.extract.query import Query
from coversieve.extract.windows import stored_windows
from coversieve.models.code import decode
from coversieve.reject import progression, pruner
from coversieve.reject.progression import best, entries, nearest
from coversieve_indexer import Writer
from tests.support import all_ids, as_track
from tests.test_exactness import build

ROUNDING = 1e-5
COPIES = 70


@pytest.fixture(scope="module")
def tracks(song_catalog):
    """Songs, many copies of one, albums that hold some in two keys, and a track with no pitch."""
    songs = {name: song_catalog.track(name).chroma for name in all_ids(song_catalog)}
    some = list(songs.values())[::7]
    odd = {f"copy/{number}": some[1] for number in range(COPIES)}
    gap = np.zeros((8, 12), np.uint8)
    for number in range(3):
        played = [*some[4 * number :][:8], np.roll(some[4 * number], 6, axis=1)] * 2
        odd[f"album/{number}"] = np.concatenate([each for song in played for each in (song, gap)])
    odd["flat"] = np.full((50, 12), 255, np.uint8)
    return {name: as_track(chroma) for name, chroma in (songs | odd).items()}


def written(folder, tracks, names, commits):
    """Each commit is a segment, and has a removed album."""
    removed = [replace(tracks["album/0"], id=f"removed/{part}") for part in range(commits)]
    kept = [replace(tracks[name], id=name) for name in names]
    return build(folder, removed + kept, commits, removed)


@pytest.fixture(scope="module")
def catalog(tracks, tmp_path_factory):
    catalog = written(tmp_path_factory.mktemp("pieces"), tracks, list(tracks), commits=3)
    assert len(catalog.snapshot.segments) == 3
    assert len(stored_windows(*catalog.snapshot.locate(Query.of(catalog.snapshot, "album/1").row)))
    return catalog


@pytest.fixture(autouse=True)
def threaded_and_sampled(monkeypatch):
    monkeypatch.setattr(entries, "_LEAST_BLOCKS", 4)
    monkeypatch.setattr(best, "_POOL", 1)
    monkeypatch.setattr(best, "_FEWEST_FOR_A_CORE", 3)


@pytest.fixture
def sketched(monkeypatch):
    monkeypatch.setattr(progression, "MOST_UNSKETCHED", 0)


def plain_costs(snapshot, codes):
    """(code, catalog row)."""
    queries = decode(np.array(codes))[0].astype(np.float64)
    rolled = np.stack([np.roll(queries, shift, axis=2) for shift in range(12)])
    costs = np.full((len(codes), snapshot.rows), np.inf)
    for row in np.flatnonzero(snapshot.live).tolist():
        segment, local = snapshot.locate(row)
        own = PROGRESSION.column(segment, "progression", np.array([local]))
        vectors, hubs = decode(np.concatenate([own, stored_windows(segment, local)["code"]]))
        cosines = rolled.reshape(12, len(codes), -1) @ vectors.reshape(len(hubs), -1).T
        costs[:, row] = (hubs - cosines.max(axis=0)).min(axis=1)
    return costs


def codes_of(catalog, names):
    return [Query.of(catalog.snapshot, name).code(with_hub=False) for name in names]


def ids_of(catalog, rows):
    return catalog.snapshot.id_order.ids.texts_at(rows)


@pytest.mark.parametrize("count", [0, 1, 20, 10**6])
@pytest.mark.parametrize("share", [1, 0.3, 0.01, 0])
def test_among_few_candidates_the_shortlist_is_exact(catalog, tracks, count, share):
    snapshot, codes = catalog.snapshot, codes_of(catalog, [*list(tracks)[::7], "flat"])
    passing = snapshot.live & (np.random.default_rng(0).random(snapshot.rows) < share)
    query = Query.of(snapshot, "album/0").among(passing)
    candidates = np.setdiff1d(np.flatnonzero(passing), [query.row])
    for rows, costs in zip(nearest(query, codes, count), plain_costs(snapshot, codes), strict=True):
        assert len(set(rows)) == min(count, len(candidates))
        assert set(rows) <= set(candidates)
        expected = np.sort(costs[candidates])[:count]
        np.testing.assert_allclose(costs[rows], expected, rtol=0, atol=ROUNDING)


def test_sketches_find_songs_in_albums_and_copies_in_the_order_of_ids(catalog, tracks, sketched):
    query = Query.of(catalog.snapshot, "copy/0")
    (rows,) = nearest(query, [query.code(with_hub=False)], 100, sure=COPIES + 1)
    same = [n for n in tracks if np.array_equal(tracks[n].chroma, query.track.chroma)]
    found = ids_of(catalog, rows)
    assert [name for name in found if name in same] == sorted(set(same) - {"copy/0"})
    assert "album/0" in found[: COPIES + 1]
    assert len(set(found)) == 100


def test_sketched_answers_depend_on_no_segment_thread_or_other_code(
    catalog, tracks, tmp_path, sketched, monkeypatch
):
    names = [*list(tracks)[::5], "flat"]

    def answers(catalog, codes):
        query = Query.of(catalog.snapshot, "album/2")
        query = query.among(query.passing & (catalog.snapshot.id_order.ranks % 5 > 0))
        return [ids_of(catalog, rows) for rows in nearest(query, codes, 90, sure=5)]

    together = answers(catalog, codes_of(catalog, names))
    monkeypatch.setattr(entries, "_LEAST_BLOCKS", 10**6)
    monkeypatch.setattr(best, "_POOL", 12)
    monkeypatch.setattr(best, "CORES", 3)
    whole = written(tmp_path, tracks, list(tracks)[::-1], commits=1)
    assert [answers(whole, [code])[0] for code in codes_of(whole, names)] == together


def test_a_later_version_sketches_only_its_new_segments(tracks, tmp_path):
    earlier = written(tmp_path, tracks, list(tracks)[:40], commits=1)
    before = entries.Entries.of(earlier.snapshot).sketches().addresses
    with Writer(tmp_path / "catalog") as writer:
        writer.add("new", tracks["copy/0"])
    after = entries.Entries.of(earlier.reopened().snapshot).sketches().addresses
    assert set(before) < set(after)


@pytest.mark.parametrize("frames", [slice(None), slice(100, 165)], ids=["songs", "clips"])
def test_sketches_recall_the_exact_shortlist_of_real_music(dev_folder, sketched, frames):
    snapshot = Catalog.open(dev_folder).snapshot
    heard = (as_track(snapshot.track(row).chroma[frames]) for row in range(0, 2200, 11))
    queries = [Query.of(snapshot, track) for track in heard]
    codes = [query.code(with_hub=False) for query in queries]
    exact = np.argsort(plain_costs(snapshot, codes), axis=1)[:, :20]
    found = nearest(queries[0], codes, 20)
    assert np.mean([np.isin(*pair) for pair in zip(exact, found, strict=True)]) >= 0.995


@pytest.mark.parametrize(
    "options",
    [
        {"rejectors": {"progression": {"keep": 1}}},
        {"rejectors": {"progression": {"keep": 80}}, "explain": True},
        {"limit": 9, "exclude": {"id": ["copy/1", "album/1"]}},
        {"rule": "union", "rejectors": {"progression": {"keep": 5}, "duration": {}}},
    ],
)
def test_a_batch_gives_what_single_prunes_give(catalog, tracks, options, monkeypatch):
    monkeypatch.setattr(pruner, "_LARGEST_SHARE", 1)
    monkeypatch.setattr(pruner, "best_for", spy := mock.Mock(wraps=pruner.best_for))
    queries = [*list(tracks)[::3], "flat", "album/1", tracks["copy/0"]]

    def untimed(result):
        return result.model_dump(exclude={"seconds", "explanation"})

    unknown, *results = catalog.prune_batch(["nobody", *queries], **options)
    assert isinstance(unknown, UnknownTrackError)
    assert list(map(untimed, results)) == [untimed(catalog.prune(q, **options)) for q in queries]
    assert spy.called == ("rule" not in options)
