"""`group_by: "work"`."""

from itertools import product

import numpy as np
import pytest

from coversieve import Catalog, Client
from coversieve.models.model import Model
from coversieve.search.words import PASSAGE_MARGIN
from coversieve.search.works import Work, pooled, pooling_terms
from coversieve_app.demo_songs import compose, perform
from tests.support import all_ids, as_track, index, msd_song, serving, write_msd

QUERY = "amber-avenue/original"


def catalog_of(folder, chromas, work_of):
    rows = "".join(f"{track},{work_of(track)}\n" for track in chromas)
    (folder / "works.csv").write_text("track_id,work_id\n" + rows)
    songs = [msd_song(track, chroma) for track, chroma in chromas.items()]
    index(folder / "catalog", write_msd(folder / "songs.h5", songs), metadata=folder / "works.csv")
    return Catalog.open(folder / "catalog")


def test_top_counts_works_and_each_lists_its_recordings(song_catalog):
    for query in all_ids(song_catalog)[::20]:
        found = song_catalog.match(query, group_by="work", top=7)
        work = song_catalog.track(query).work_id
        versions = {t for t in all_ids(song_catalog) if t.startswith(f"{work}/")} - {query}
        first, *others = found.works
        assert (first.work_id, first.verdict, set(first.tracks)) == (work, "cover", versions)
        assert len({each.work_id for each in others}) == 6
        assert not any(each.verdict in ("cover", "copy") for each in others)
        probabilities = [each.probability for each in found.works]
        assert probabilities == sorted(probabilities, reverse=True)
        listed = {(each.work_id, track) for each in found.works for track in each.tracks}
        assert listed == {(each.work_id, each.id) for each in found.matches}


def test_a_copy_gives_its_work_the_verdict(song_catalog, song_folder, tmp_path):
    query = as_track(song_catalog.track(QUERY).chroma)
    found = song_catalog.match(query, group_by="work", top=2)
    first = found.works[0]
    assert (first.verdict, first.probability, first.tracks[0]) == ("copy", 1, QUERY)
    assert song_catalog.match(query).works is None
    with serving(tmp_path / "log", "serve", "--catalog", song_folder) as http:
        assert Client(str(http.base_url)).match(query, group_by="work", top=2) == found


def test_a_track_without_a_work_is_its_own(song_catalog, tmp_path):
    chromas = {track: song_catalog.track(track).chroma for track in all_ids(song_catalog)[:60]}
    catalog = catalog_of(tmp_path, chromas, lambda _: "")
    works, matches = catalog.match(QUERY, group_by="work").works, catalog.match(QUERY).matches
    assert [(each.work_id, each.tracks, each.probability, each.verdict) for each in works] == [
        ("", [each.id], each.probability, each.verdict) for each in matches
    ]


@pytest.mark.parametrize("are_copies", [False, True])
def test_a_work_with_500_recordings_leaves_room_for_the_others(song_catalog, tmp_path, are_copies):
    chance = np.random.default_rng(5)
    song = compose(chance)
    query, one = perform(song, chance)[0], perform(song, chance)[0]
    chromas = {f"standard/{n}": one if are_copies else perform(song, chance)[0] for n in range(500)}
    # The same song under another work ID, and played less like the query than most of those.
    faint = perform(song, chance)[0]
    chromas["adaptation/0"] = faint[: len(faint) // 2] + chance.exponential(0.3, (1, 12))
    chromas |= {track: song_catalog.track(track).chroma for track in all_ids(song_catalog)[:90]}
    catalog = catalog_of(tmp_path, chromas, lambda track: track.split("/")[0])
    about = {"frame_rate": 2.153}
    if not are_copies:
        assert (
            "adaptation/0"
            not in catalog.prune(query, rejectors={"progression": {"keep": 200}}, **about).ids
        )
    works = catalog.match(query, group_by="work", **about).works
    assert len(works) == 10
    assert {each.work_id for each in works if each.verdict == "cover"} == {"standard", "adaptation"}


def test_pooling_cannot_make_a_cover_of_one_shared_passage():
    weights = Model.bundled().scores["learned"].pooling
    unanimous = [Work([0], 0.0, pooling_terms([9.0] * n, n)) for n in range(1, 200)]
    assert 0 < pooled(unanimous, weights)[0].log_odds < PASSAGE_MARGIN


def test_a_fainter_match_is_possible_among_fewer_tracks(song_catalog):
    track, ids = song_catalog.track(QUERY), all_ids(song_catalog)
    thresholds, verdicts = [], set()
    for where, frames in product(({"id": ids[:20]}, None), range(20, 60, 4)):
        found = song_catalog.match(as_track(track.chroma[:frames]), where=where, top=20)
        thresholds.append(found.grounds.possible)
        for each in found.matches:
            assert (each.verdict == "other") == (each.probability < found.grounds.possible)
            verdicts.add(each.verdict)
    assert 0.01 == thresholds[0] < thresholds[-1] < 0.05
    assert {"possible", "other"} <= verdicts
