"""What `dedupe` makes of the user's work IDs, and what its table brings back to a catalog."""

import csv
import io
import itertools
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from coversieve import Catalog
from coversieve.dedupe import dedupe
from coversieve.dedupe.clustering import cluster
from coversieve.dedupe.naming import named
from coversieve.evaluate.labels import Works, labels_from_work_ids
from coversieve.options import DedupeOptions
from coversieve.progress import Progress
from tests.support import index, run, run_json, save
from tests.test_dedupe import clique


def naming(given, links):
    songs = {track: [[track]] for track in range(len(given))}
    return named(given, songs, links, cluster(links, songs))


@given(
    st.lists(st.sampled_from(["", "", "A", "B", "C"]), min_size=8, max_size=8),
    st.dictionaries(st.sampled_from(list(itertools.combinations(range(8), 2))), st.floats(0, 1)),
)
def test_given_ids_stay_and_only_labelled_tracks_make_them_disagree(given, links):
    found = naming(given, links)
    assert all(own in ("", work) for own, work in zip(given, found.work_ids, strict=True))
    direct = naming(given, {pair: c for pair, c in links.items() if all(given[t] for t in pair)})
    assert found.alike == direct.alike
    assert {track: work for track, work in found.strays.items() if given[track]} == direct.strays
    for group in cluster(links, range(8)):
        works = {given[track] for track in group} - {""} or {""}
        assert {found.work_ids[track] for track in group} <= works


def test_unlabelled_tracks_between_two_works_join_one_and_are_pointed_out():
    links = clique([0, 1, 4, 5]) | dict.fromkeys(itertools.product([2, 3], [4, 5]), 0.8)
    found = naming(["A", "A", "B", "B", "", ""], links | clique([2, 3]))
    assert (found.work_ids, found.alike) == (list("AABBAA"), {})
    assert found.strays == {4: "B", 5: "B"}


def load(folder, rows):
    with (folder.parent / "table.csv").open("w", newline="") as file:
        table = csv.DictWriter(file, list(rows[0]))
        table.writeheader()
        table.writerows(rows)
    index(folder, metadata=folder.parent / "table.csv")
    return Catalog.open(folder)


def label(folder, works):
    return load(folder, [{"id": track, "work_id": work} for track, work in works.items()])


def table_of(folder):
    done = run("dedupe", "--catalog", folder)
    return list(csv.DictReader(io.StringIO(done.stdout))), done.stderr


@pytest.fixture(scope="module")
def unlabelled(songs, tmp_path_factory):
    """Five songs, a to e, of four versions each, and a copy of d0."""
    home = tmp_path_factory.mktemp("works")
    works = [files for work in sorted(songs.glob("*/")) if len(files := sorted(work.iterdir())) > 3]
    for letter, files in zip("abcde", works, strict=False):
        for number, file in enumerate(files):
            shutil.copy(file, home / f"{letter}{number}.npz")
    shutil.copy(home / "d0.npz", home / "d0 again.npz")
    index(home / "catalog", *home.glob("*.npz"))
    return home / "catalog"


@pytest.fixture
def folder(unlabelled, tmp_path):
    return shutil.copytree(unlabelled, tmp_path / "catalog")


OWN = {"a0": "1", "a1": "1", "a2": "1", "b0": "2", "b1": "2", "b2": "3", "b3": "3"}
OWN |= {"c0": "4", "c1": "4", "c2": "4", "c3": "1", "d0": "5", "d0 again": "6"}


def test_own_ids_are_kept_others_proposed_and_disagreements_listed(folder):
    label(folder, OWN)
    rows, summary = table_of(folder)
    works = {row["track_id"]: row["work_id"] for row in rows}
    assert len(rows) == 21
    assert (OWN | {"a3": "1", "d1": "5"}).items() <= works.items()
    (new,) = {works[f"e{number}"] for number in range(4)}
    assert new.startswith("dedupe-")
    for row in rows:
        assert row["proposed_work_id"] == ("" if row["track_id"] in OWN else row["work_id"])
        assert row["track_sounds_like"] == {"c3": "4"}.get(row["track_id"], "")
        alike = {"2": "3", "3": "2", "5": "6", "6": "5"}
        assert (row["work_sounds_like"], row["copy_of"]) == (alike.get(row["work_id"], ""), "")
    assert "sound like one: 2. Tracks that sound like another work: 1." in summary
    listed = run_json("dedupe", "--catalog", folder)["disagreements"]
    assert {tuple(each.values()) for each in listed} == {
        *[("2", None, "3"), ("5", None, "6"), ("1", "c3", "4")]
    }

    catalog = load(folder, rows)
    assert {track.id: track.work_id for track in catalog.tracks().tracks} == works
    assert catalog.info().fields == ["proposed_work_id"]
    assert labels_from_work_ids(catalog.snapshot) == OWN
    assert not Works.by_work_id(catalog.snapshot).from_dedupe
    again, _ = table_of(folder)
    assert [(r["work_id"], r["proposed_work_id"]) for r in again] == [
        (r["work_id"], r["proposed_work_id"]) for r in rows
    ]
    confirmed = {"a3": "1", "e0": "7"}
    assert labels_from_work_ids(label(folder, confirmed).snapshot) == OWN | confirmed
    assert labels_from_work_ids(load(folder, rows).snapshot) == OWN | confirmed


@pytest.mark.parametrize("kept", [2, 7])
def test_proposals_are_known_with_their_column_deleted(folder, kept):
    label(folder, OWN)
    rows, _ = table_of(folder)
    catalog = load(folder, [dict(list(row.items())[:kept]) for row in rows])
    assert catalog.track("a3").work_id == "1"
    assert labels_from_work_ids(catalog.snapshot) == OWN


def test_numbers_come_back_as_ids_that_clash_with_nothing(folder):
    rows, _ = table_of(folder)
    assert ",".join(rows[0]) == "work_id,track_id,copy_of,recordings,title,artist,contained_in"
    assert {row["work_id"] for row in rows} == set("12345")

    def groups():
        works = dedupe(Catalog.open(folder).snapshot, Progress(), DedupeOptions())
        return {track.id: work.work_id for work in works for track in work.tracks()}

    proposed = groups()
    catalog = load(folder, rows)
    assert {track.id: track.work_id for track in catalog.tracks().tracks} == proposed
    assert "dedupe" in run("evaluate", "--catalog", folder, "--calibrate", status=1).stderr
    index(folder, save(folder.parent / "0.npy", 1))
    later = groups()
    assert later.pop("0") not in proposed.values()
    assert later == proposed


def test_evaluate_takes_the_catalogs_work_ids(song_folder, songs):
    figures = [
        run_json("evaluate", "--catalog", song_folder, *labels)
        for labels in ([], ["--labels", songs / "songs.csv"])
    ]
    assert figures[0]["queries"] == figures[1]["queries"] > 100
    assert not figures[0]["labels_from_dedupe"]
