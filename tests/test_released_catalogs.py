"""A catalog of each released format upgrades whole, answers as it did, and can still be changed.

The catalogs are never written again. Each has its own small model, two segments, a removed track,
a skipped file and a calibration, and beside it what it held and answered when it was made.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from xxhash import xxh3_128_hexdigest

from coversieve import Catalog, CatalogError, DamagedCatalogError
from coversieve.extract import FEATURES
from coversieve.extract.stored import model_of
from coversieve.store.files import map_arrays, write_arrays
from coversieve.store.manifest import FORMAT, MANIFEST, read_fields
from coversieve_indexer.upgrade.formats import read_any_manifest
from coversieve_indexer.upgrade.model import renew_model
from coversieve_indexer.upgrade.run import upgrade
from coversieve_indexer.write import maintain
from tests.support import (
    all_ids,
    assert_features_fit_the_model,
    eventually,
    index,
    random_chroma,
    read_rows,
    run,
    run_json,
    save,
    serving,
    thread_workers,
)

RELEASED = Path(__file__).parent / "catalogs"


def released(number, tmp_path):
    return shutil.copytree(RELEASED / f"format-{number}", tmp_path / "catalog")


def upgraded(folder):
    with thread_workers() as workers:
        return upgrade(folder, workers)


@pytest.mark.parametrize("number", range(1, FORMAT))
def test_a_released_catalog_keeps_all_that_it_held(number, tmp_path):
    folder = released(number, tmp_path)
    recorded = json.loads((RELEASED / f"format-{number}.json").read_text())
    before = read_any_manifest(folder)
    done = upgraded(folder)
    assert (done.from_format, done.catalog_version) == (number, before.version + 1)
    maintain.verify(folder)
    catalog = Catalog.open(folder)
    tracks = [track | {"work_id": "", "fields": {}} for track in recorded["tracks"]]
    assert catalog.tracks().model_dump(mode="json")["tracks"] == tracks
    for track_id, seed in recorded["seeds"].items():
        np.testing.assert_array_equal(catalog.track(track_id).chroma, random_chroma(seed))
    after = catalog.snapshot.manifest
    assert (after.sources, after.skipped) == (before.sources, before.skipped)
    for old, new in zip(before.segments, catalog.snapshot.segments, strict=True):
        assert old.removed == new.record.removed
        for name, array in map_arrays(folder, old.tables["chroma"]).items():
            if name == "overridden":
                for bit, field in enumerate(("duration", "tempo", "title", "artist")):
                    np.testing.assert_array_equal(new.is_given(field), array >> bit & 1)
            elif not name.startswith("search") and (number, name) != (1, "progression"):
                np.testing.assert_array_equal(new.arrays[name.replace("id_", "id.")], array, name)
    words = map_arrays(folder, before.model)["codebook"]
    np.testing.assert_array_equal(model_of(catalog.snapshot).codebook.words, words)

    # Only format 1's descriptor is replaced, and its calibration goes with it.
    for options, reply in recorded["replies"]:
        if number == 2 or options.keys() & {"rule", "rejectors"}:
            result = catalog.prune(**options)
            assert (result.ids, result.transpositions) == (reply["ids"], reply["transpositions"])
    first = all_ids(catalog)[0]
    by_id, by_features = (catalog.prune(q, explain=True) for q in (first, catalog.track(first)))
    stored = dict(zip(by_id.ids, by_id.scores, strict=True))
    for track_id, score in zip(by_features.ids, by_features.scores, strict=True):
        assert score == pytest.approx(stored.get(track_id, score), abs=0.002)
    best = catalog.match(first).matches[0]
    assert catalog.compare(first, best.id).score == pytest.approx(best.score, abs=0.05)

    assert not upgraded(folder).changed
    index(folder, save(tmp_path / "new.npy", 99))
    maintain.compact(folder)
    assert all_ids(Catalog.open(folder)) == sorted([*all_ids(catalog), "new"])


def test_what_cannot_carry_over_is_kept_aside_and_named(tmp_path):
    folder = released(1, tmp_path)
    before = read_any_manifest(folder)
    weights = map_arrays(folder, before.model)
    shown = run("upgrade", "--catalog", folder, "--grace", 0).stdout
    (calibration,), (descriptor,) = (list(folder.glob(f"kept/*.{end}")) for end in ("json", "npz"))
    for words in (calibration, descriptor, "coversieve train --labels", "--calibrate"):
        assert str(words) in shown
    assert json.loads(calibration.read_text()) == before.calibration.model_dump(mode="json")
    np.testing.assert_array_equal(np.load(descriptor)["blend"], weights["descriptor.blend"])
    assert Catalog.open(folder).info().calibration is None
    assert_features_fit_the_model(Catalog.open(folder))


def test_format_2_keeps_its_descriptor_and_calibration(tmp_path):
    folder = released(2, tmp_path)
    before = read_any_manifest(folder)
    done = run_json("upgrade", "--catalog", folder)
    assert (done["kept_aside"], list(done["computed"])) == ([], ["own_bag", "music", "windows"])
    facts = Catalog.open(folder).info()
    assert facts.calibration.frontier == before.calibration.frontier
    assert facts.calibration.model == facts.model


def as_format_2(folder):
    """Write a catalog again as format 2 had it, with every descriptor zero."""
    snapshot, fields = Catalog.open(folder).snapshot, read_fields(folder)

    def written(name, arrays):
        return write_arrays(folder / name, {n: [array] for n, array in arrays.items()}).model_dump()

    (segment,), (record,) = snapshot.segments, fields["segments"]
    later = ("music", "bags", "bags.state", "profile.state", "progression.state")
    arrays = {n: a for n, a in segment.arrays.items() if n not in later and "music." not in n}
    arrays["progression"] = np.zeros_like(arrays["progression"])
    for name in ("title", "artist"):
        arrays |= {name: np.zeros(3, np.uint8), f"{name}.offsets": np.arange(4)}
    arrays["overridden"] = np.zeros(segment.rows, np.uint8)
    files = [record["features"]["bags"]["files"][0], written(f"segment-{0:016}.arrays", arrays)]
    old = {n: a for n, a in snapshot.model_arrays.items() if n.startswith(("codebook", "descr"))}
    fields |= {"format": 2, "model": written(f"model-{0:016}.arrays", old)}
    fields["segments"] = [{"rows": segment.rows, "files": files}]
    del fields["coversieve_checksum"]
    body = json.dumps(fields).encode()[1:]
    seal = f'{{"coversieve_checksum":"{xxh3_128_hexdigest(body)}",'
    (folder / MANIFEST).write_bytes(seal.encode() + body)


def test_only_descriptors_that_heard_noise_are_computed_again(song_catalog, tmp_path):
    song = song_catalog.track(all_ids(song_catalog)[0]).chroma
    pads = {"bare": song[:0], "silence": 0 * song, "tone": song[[9] * 200]}
    for name, pad in pads.items():
        save(tmp_path / "in" / f"{name}.npy", np.concatenate([song, pad]))
    index(folder := tmp_path / "catalog", tmp_path / "in")
    fresh = Catalog.open(folder).snapshot
    as_format_2(folder)
    assert upgraded(folder).computed == {"own_bag": 3, "music": 3, "progression": 1, "windows": 3}
    codes = [
        read_rows(each, FEATURES[-1], each.rows_of(list(pads)))["progression"]
        for each in (fresh, Catalog.open(folder).snapshot)
    ]
    assert not codes[1][:2].any()
    np.testing.assert_array_equal(codes[1][2], codes[0][2])


def test_a_damaged_catalog_is_not_upgraded(tmp_path):
    folder = released(2, tmp_path)
    names = sorted(path.name for path in folder.glob("*-*"))
    damaged = folder / read_any_manifest(folder).segments[-1].tables["chroma"].name
    damaged.write_bytes(b"?" + damaged.read_bytes()[1:])
    with pytest.raises(DamagedCatalogError, match="checksum"):
        upgraded(folder)
    assert sorted(path.name for path in folder.glob("*-*")) == names


def test_every_other_command_names_upgrade_and_changes_nothing(tmp_path):
    folder, song = released(2, tmp_path), save(tmp_path / "a.npz", 1, frame_rate=2)
    before = {path: path.read_bytes() for path in folder.iterdir()}
    with pytest.raises(CatalogError, match="coversieve upgrade"):
        Catalog.open(folder)
    plain = [[name] for name in ("info", "tracks", "verify", "compact", "dedupe", "train")]
    given = [[name, song] for name in ("index", "match", "prune", "remove")]
    for command in (*plain, *given, ["evaluate", "--labels-from-folders"]):
        assert "coversieve upgrade" in run(*command, "--catalog", folder, status=1).stderr, command
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_a_service_waits_for_the_upgrade_and_follows_it(tmp_path):
    folder = released(1, tmp_path)
    with serving(tmp_path / "log", "serve", "--catalog", folder, ready=False) as client:
        eventually(lambda: "coversieve upgrade" in client.get("/readyz").text)
        for reply in (client.get("/readyz"), client.post("/v1/prune", json={"track_id": "a"})):
            assert reply.status_code == 503
            assert "coversieve upgrade" in reply.json()["detail"]
            assert str(folder) not in reply.text
        size = upgraded(folder).catalog_size
        eventually(lambda: client.get("/readyz").is_success)
        assert client.get("/v1/tracks").json()["total"] == size


def test_a_new_score_model_costs_a_catalog_neither_descriptor_nor_calibration(
    tmp_path, monkeypatch
):
    upgraded(folder := released(2, tmp_path))
    before = Catalog.open(folder)
    for module in ("coversieve.models.model", "coversieve.extract.stored", renew_model.__module__):
        monkeypatch.setattr(f"{module}.MODEL_VERSION", 99)
    with pytest.raises(CatalogError, match="coversieve upgrade"):
        Catalog.open(folder)
    done, after = upgraded(folder), Catalog.open(folder)
    assert (done.changed, done.computed, done.kept_aside) == (True, {}, [])
    assert after.prune("TR1", max_loss=0.1).ids == before.prune("TR1", max_loss=0.1).ids
