"""`where` and `exclude`, against a catalog that holds only the tracks which pass."""

import csv
import shutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coversieve import Catalog, Client, InputError
from coversieve.evaluate.calibrate import calibrate
from coversieve.evaluate.experiment import Experiment
from coversieve.evaluate.labels import Works, read_labels
from coversieve.progress import Progress
from coversieve_indexer.write import maintain
from tests.support import all_ids, index, run, run_json, serving

VALUES = {
    "publisher": ["Alder", "Birch", "Cédar", "birch", ""],
    "year": [str(year) for year in range(1990, 2002)],
    "artist": ["generated original", "generated cover 1", "nobody"],
    "work_id": ["amber-avenue", "nothing"],
    "id": ["amber-avenue/original", "amber-avenue/cover-1"],
}
SETTINGS = [
    {},
    {"rejectors": {"progression": {"keep_fraction": 0.2}}},
    {"rejectors": {"chroma": {"keep": 9}}},
    {"rejectors": {"chroma": {"keep_fraction": 0.3, "transpose": "nearest"}}},
    {"rejectors": {"duration": {}}},
    {"rule": "majority"},
    {"rejectors": {"tempo": {}, "progression": {"keep": 5}}, "rule": "union", "explain": True},
]


@pytest.fixture(scope="module")
def folder(song_folder, song_catalog, tmp_path_factory):
    home, chance = tmp_path_factory.mktemp("filters"), np.random.default_rng(0)
    shutil.copytree(song_folder, home / "catalog")
    with (home / "fields.csv").open("w", newline="") as file:
        rows = (
            (track, *(chance.choice(VALUES[name]) for name in ("publisher", "year")))
            for track in all_ids(song_catalog)
        )
        csv.writer(file).writerows([("track_id", "Publisher", "YEAR"), *rows])
    index(home / "catalog", metadata=home / "fields.csv")
    return home / "catalog"


def filters():
    lists = {name: st.lists(st.sampled_from(each), max_size=8) for name, each in VALUES.items()}
    names = st.lists(st.sampled_from(["publisher", "year", *VALUES]), max_size=2)
    return names.flatmap(lambda some: st.fixed_dictionaries({name: lists[name] for name in some}))


def passes(track, where, exclude):
    values = {"publisher": "", **track.model_dump(), **track.fields}
    return all(values[name] in wanted for name, wanted in where.items()) and not any(
        values[name] in unwanted for name, unwanted in exclude.items()
    )


@settings(max_examples=25)
@given(where=filters(), exclude=filters(), number=st.integers(0, 100))
def test_a_filter_answers_as_a_catalog_of_the_passing_tracks_does(
    folder, tmp_path_factory, where, exclude, number
):
    catalog = Catalog.open(folder)
    tracks = catalog.tracks(limit=1000).tracks
    failing = [track.id for track in tracks if not passes(track, where, exclude)]
    shutil.copytree(folder, copy := tmp_path_factory.mktemp("oracle") / "catalog")
    maintain.remove(copy, failing)
    plain, own = Catalog.open(copy), tracks[number].id
    same_query = catalog.track(own) if own in failing else own
    for setting in SETTINGS:
        found = catalog.prune(own, where=where, exclude=exclude, **setting)
        expected = plain.prune(same_query, **setting)
        for name in ("ids", "transpositions", "count", "scores"):
            assert getattr(found, name) == getattr(expected, name), (setting, name)
        assert found.passing == (len(plain) if where or exclude else None)
    for group_by in (None, "work"):
        found = catalog.match(own, where=where, exclude=exclude, group_by=group_by)
        expected = plain.match(same_query, group_by=group_by)
        assert (found.matches, found.works) == (expected.matches, expected.works)


def test_names_ignore_case_and_values_need_no_list_or_one_spelling(folder):
    catalog, query = Catalog.open(folder), "amber-avenue/original"
    expected = catalog.prune(query, where={"publisher": ["Cédar"], "year": ["1991", "1995"]})
    assert expected.ids
    loosely = {" PUBLISHER": "Ce\u0301dar", "Year": np.array([1991]), "year": 1995}
    assert catalog.prune(query, where=loosely) == expected


def test_an_unknown_field_lists_the_known_ones(folder):
    known = "id, title, artist, work_id, publisher, year"
    for name in ("where", "exclude"):
        with pytest.raises(InputError, match=f"'label'.*{known}"):
            Catalog.open(folder).match("amber-avenue/original", **{name: {"label": "A"}})


def test_the_command_and_the_service_filter_alike(folder, tmp_path):
    query = "amber-avenue/original"
    filters = {"where": {"publisher": ["Alder", ""]}, "exclude": {"year": ["1990"]}}
    flags = ["--where", "Publisher=Alder", "--where", "publisher=", "--exclude", "year=1990"]
    with serving(tmp_path / "log", "serve", "--catalog", folder) as http:
        for name in ("prune", "match"):
            expected = getattr(Catalog.open(folder), name)(query, **filters)
            assert getattr(Client(str(http.base_url)), name)(query, **filters) == expected
            as_json = expected.model_dump(mode="json", exclude_none=True)
            assert run_json(name, query, "--catalog", folder, *flags) == as_json
            queries = [{"track_id": query, **filters}, {"track_id": query, "where": {"x": ["y"]}}]
            if name == "prune":
                good, bad = http.post(f"/v1/{name}/batch", json={"queries": queries}).json()[
                    "results"
                ]
                assert (good, bad["error"]["status"]) == (as_json, 422)
    assert (
        "FIELD=VALUE" in run("match", query, "--catalog", folder, "--where", "x", status=2).stderr
    )


@pytest.mark.parametrize("share", [0.5, 0.1])
def test_max_loss_holds_among_the_tracks_that_pass(data, dev_folder, tmp_path, share):
    shutil.copytree(dev_folder, tmp_path / "catalog")
    labels, snapshot = read_labels([data / "shs100k/dev.csv"]), Catalog.open(dev_folder).snapshot
    halves = [{t: w for t, w in labels.items() if sum(w.encode()) % 2 == half} for half in (0, 1)]
    experiment = Experiment(snapshot, Works.of(snapshot, halves[0]), Progress())
    maintain.store_calibration(tmp_path / "catalog", calibrate(experiment))
    catalog, chance = Catalog.open(tmp_path / "catalog"), np.random.default_rng(0)
    passing = [track for track in labels if chance.random() < share]
    lost, kept = [], []
    for query, work in list(halves[1].items())[::2]:
        if versions := {track for track in passing if labels[track] == work and track != query}:
            found = catalog.prune(query, where={"id": passing}, max_loss=0.15)
            lost.append(versions.isdisjoint(found.ids))
            kept.append(found.count / len(passing))
    assert np.mean(lost) <= 0.15
    assert np.mean(kept) < 0.5
