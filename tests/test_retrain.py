import shutil
import sys
from dataclasses import replace

import pytest

from coversieve import Catalog, InputError
from coversieve.evaluate.labels import Works, labels_from_folders
from coversieve.extract.stored import model_of
from coversieve.models.descriptor import Descriptor
from coversieve.models.model import Model
from coversieve.progress import Progress
from coversieve_indexer.training.retrain import Tuning, retrain
from coversieve_indexer.write import maintain
from tests.support import (
    assert_features_fit_the_model,
    index,
    run_json,
    save,
    thread_workers,
)

BY_FOLDERS = Tuning(lambda snapshot: Works.of(snapshot, labels_from_folders(snapshot)), steps=2)


def scrambled(descriptor):
    arrays = descriptor.arrays()
    return Descriptor(
        arrays
        | {name: arrays[name] * 0 for name in ("detectors", "discriminant", "feature_discriminant")}
    )


def test_the_codebook_is_refitted_from_stored_chroma_in_one_commit(songs, tmp_path):
    source, folder = shutil.copytree(songs, tmp_path / "songs"), tmp_path / "catalog"
    index(folder, save(source / "first.npy", 1))
    index(folder, source, metadata=source / "songs.csv")
    maintain.remove(folder, ["first"])
    before = Catalog.open(folder)
    source.rename(tmp_path / "away")
    assert (
        run_json("train", "--catalog", folder, "--codebook-only")["catalog_version"]
        == before.info().catalog_version + 1
    )
    after = Catalog.open(folder)
    assert after.info().model != before.info().model
    assert after.tracks(limit=999).tracks == before.tracks(limit=999).tracks
    assert_features_fit_the_model(after)
    (tmp_path / "away").rename(source)
    assert index(folder, source).unchanged == len(after)


@pytest.mark.parametrize("kept", ["old", "new"])
def test_the_better_descriptor_is_kept_and_the_catalog_keeps_its_own(
    songs, tmp_path, monkeypatch, kept
):
    training = pytest.importorskip("coversieve_indexer.training.fit")
    good, bad, fitted = Model.bundled().descriptor, scrambled(Model.bundled().descriptor), []
    old, new = (good, bad) if kept == "old" else (bad, good)
    with monkeypatch.context() as earlier_release:
        model = replace(Model.bundled(), descriptor=old)
        earlier_release.setattr(Model, "bundled", lambda: model)
        index(tmp_path / "catalog", songs)
    assert_features_fit_the_model(Catalog.open(tmp_path / "catalog"))
    monkeypatch.setattr(
        training, "fit_descriptor", lambda _, works, **k: fitted.extend(works) or new
    )
    with thread_workers() as workers:
        compared = retrain(tmp_path / "catalog", workers, Progress(), BY_FOLDERS).descriptor
    assert (compared.kept, compared.works_set_aside, len(set(fitted))) == (kept, 15, 45)
    catalog = Catalog.open(tmp_path / "catalog")
    assert model_of(catalog.snapshot).descriptor.arrays()["detectors"].any()
    assert_features_fit_the_model(catalog)


def test_real_training_runs_from_the_command_line_on_work_ids(song_folder, tmp_path):
    pytest.importorskip("torch")
    folder = shutil.copytree(song_folder, tmp_path / "catalog")
    outcome = run_json("train", "--catalog", folder, "--steps", 2)
    compared = outcome["descriptor"]
    gain = compared["new_mean_average_precision"] - compared["old_mean_average_precision"]
    assert compared["kept"] == ("new" if gain > 0 else "old")
    assert_features_fit_the_model(Catalog.open(folder))


def test_too_few_labels_change_nothing(tmp_path):
    pytest.importorskip("torch")
    index(
        tmp_path / "catalog",
        *{save(tmp_path / "s" / "w" / f"{n}.npy", n).parents[1] for n in (1, 2)},
    )
    with thread_workers() as workers, pytest.raises(InputError, match="needs 20 works"):
        retrain(tmp_path / "catalog", workers, Progress(), BY_FOLDERS)
    assert Catalog.open(tmp_path / "catalog").info().catalog_version == 1


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("id,work_id\n1,a\n2,b", "No two tracks"),
        ("id,work_id,copy_of\n1,a,\n2,a,", "come from `dedupe`"),
        ("id,work_id\n1,a\n2,a", "needs PyTorch"),
        ("id,work_id\n1,a\n2,a", "needs 20 works"),
    ],
)
def test_with_no_labels_it_says_why_only_the_codebook_is_refitted(
    tmp_path, monkeypatch, rows, cause
):
    if "PyTorch" in cause:
        monkeypatch.setitem(sys.modules, "torch", None)
    elif "20" in cause:
        pytest.importorskip("torch")
    (tmp_path / "works.csv").write_text(rows)
    files = [save(tmp_path / f"{n}.npy", n) for n in (1, 2)]
    index(tmp_path / "catalog", *files, metadata=tmp_path / "works.csv")
    with thread_workers() as workers:
        outcome = retrain(tmp_path / "catalog", workers, Progress(), Tuning())
    assert outcome.descriptor is None
    assert cause in outcome.codebook_only_because
