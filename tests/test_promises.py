"""Labels and queries for which `max_loss` could not keep its promise are refused."""

import csv
import io
import shutil
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

from coversieve import CalibrationError, Catalog, from_chroma
from coversieve.evaluate.calibrate import calibrate, check_independent
from coversieve.evaluate.experiment import trials_of
from coversieve.evaluate.labels import Works, are_from_dedupe, read_labels
from coversieve.options import PruneOptions
from coversieve.reject.pruner import Pruner
from coversieve.results import Lengths
from coversieve.track import FRAME_RATE
from coversieve_indexer.write import maintain
from tests.support import all_ids, index, run, run_json, save
from tests.test_evaluate import QUERY, experiment_on


@pytest.fixture(scope="module")
def found(songs, tmp_path_factory):
    """The table of a catalog with no work IDs, which lies beside it."""
    path = tmp_path_factory.mktemp("dedupe") / "works.csv"
    index(path.parent / "catalog", songs)
    path.write_text(run("dedupe", "--catalog", path.parent / "catalog").stdout)
    return path


def test_dedupes_table_measures_only_agreement(found, song_folder, songs, tmp_path):
    folder = shutil.copytree(song_folder, tmp_path / "catalog")
    labels = ["--catalog", folder, "--labels", found]
    refusal = run("evaluate", *labels, "--calibrate", status=1)
    assert "labels from another source" in refusal.stderr
    assert not refusal.stdout
    assert Catalog.open(folder).info().calibration is None
    assert run_json("evaluate", *labels, "--report", tmp_path)["labels_from_dedupe"]
    assert "how far settings agree with dedupe" in (tmp_path / "report.html").read_text()
    study = run("study", songs, "--labels", found, "--cache", tmp_path / "cache", status=1)
    assert "favour its matcher" in study.stderr


@pytest.mark.parametrize("columns", [None, ["track_id", "work_id"]])
def test_dedupes_table_is_known_after_a_spreadsheet(found, song_folder, tmp_path, columns):
    rows = sorted(csv.DictReader(io.StringIO(found.read_text())), key=lambda row: row["track_id"])
    if columns is None:
        columns, rows = list(rows[0])[::-1], rows[20:]
    with (tmp_path / "saved.csv").open("w", encoding="utf-8-sig", newline="") as file:
        table = csv.writer(file, delimiter=";", quoting=csv.QUOTE_ALL)
        table.writerow([name.replace("_", " ").title() for name in columns])
        table.writerows([row[name] for name in columns] for row in rows)
    with pytest.raises(CalibrationError, match="dedupe"):
        calibrate(experiment_on(song_folder, read_labels([tmp_path / "saved.csv"])))
    folder = shutil.copytree(found.parent / "catalog", tmp_path / "catalog")
    index(folder, metadata=tmp_path / "saved.csv")
    with pytest.raises(CalibrationError, match="dedupe"):
        check_independent(Works.by_work_id(Catalog.open(folder).snapshot))


@pytest.mark.parametrize("sizes", [[2] * 80, [2] * 80 + [1] * 20, [2, 4, 3] * 20, [4, 3, 2]])
def test_other_numbered_works_are_not_taken_for_dedupes(sizes):
    works = np.repeat(np.arange(1, len(sizes) + 1), sizes)
    assert not are_from_dedupe({f"t{track}": str(work) for track, work in enumerate(works)})


@pytest.fixture(scope="module", params=[{}, {"lengths": None}], ids=["lengths", "no lengths"])
def calibrated(request, song_folder, songs, tmp_path_factory):
    """A stored calibration need not record the lengths of its queries."""
    scratch = tmp_path_factory.mktemp("calibrated")
    folder = shutil.copytree(song_folder, scratch / "catalog")
    calibration = calibrate(experiment_on(folder, read_labels([songs / "songs.csv"])))
    maintain.store_calibration(folder, calibration.model_copy(update=request.param))
    return Catalog.open(folder)


def test_a_query_of_another_length_is_refused_whatever_it_states(calibrated):
    ids, song = all_ids(calibrated), calibrated.track(QUERY)
    clip, rest = np.split(song.chroma, [round(30 * FRAME_RATE)])
    clip_times = np.arange(len(clip)) / FRAME_RATE
    album = np.concatenate([calibrated.track(track_id).chroma for track_id in ids[::30]])
    for query in (
        from_chroma(clip, frame_rate=FRAME_RATE),
        from_chroma(clip, frame_rate=FRAME_RATE, duration=song.duration),
        from_chroma(clip, frame_times=clip_times, duration=song.duration),
        from_chroma(np.concatenate([clip, 0 * rest]), frame_rate=FRAME_RATE),
        from_chroma(album, frame_rate=FRAME_RATE),
    ):
        for ask in (calibrated.prune, calibrated.match):
            with pytest.raises(CalibrationError, match=r"holds \d+ s of music.*one whole song"):
                ask(query, max_loss=0.2)
    assert all(calibrated.prune(track_id, max_loss=0.2).calibration for track_id in ids)
    for stated in (song, replace(song, duration=3 * song.duration)):
        assert calibrated.prune(stated, max_loss=0.2).rejectors.duration is None


def test_two_songs_as_long_as_one_are_refused(song_catalog, songs, tmp_path):
    """Where labelled songs are as long as both together."""
    folder = shutil.copytree(song_catalog.snapshot.folder, tmp_path / "catalog")
    calibration = calibrate(experiment_on(folder, read_labels([songs / "songs.csv"])))
    lengths = Lengths(every=(60, 600), usual=(60, 600))
    maintain.store_calibration(folder, calibration.model_copy(update={"lengths": lengths}))
    catalog = Catalog.open(folder)

    def followed_by(track_id):
        parts = [catalog.track(each).chroma[:250] for each in (QUERY, track_id)]
        return catalog.prune(np.concatenate(parts), frame_rate=FRAME_RATE, max_loss=0.2)

    assert followed_by("amber-avenue/cover-1").calibration
    with pytest.raises(CalibrationError, match="two songs"):
        followed_by("broken-compass/original")


def test_unmeasured_tracks_of_the_catalog_get_no_promise(song_catalog, songs, tmp_path):
    folder, labels = tmp_path / "catalog", read_labels([songs / "songs.csv"])
    chroma = song_catalog.track(QUERY).chroma
    index(folder, songs, save(tmp_path / "preview.npy", chroma[:65]))
    few = [save(tmp_path / f"{name}.npy", np.roll(chroma, at)) for at, name in enumerate("ab")]
    index(folder, *few, read={"frame_rate": FRAME_RATE, "kind": "cens"})
    labels = {**labels, "a": "other", "b": "other"}
    maintain.store_calibration(folder, calibrate(experiment_on(folder, labels)))
    for query, cause in {"preview": "holds 30 s", "a": "another kind"}.items():
        with pytest.raises(CalibrationError, match=cause):
            Catalog.open(folder).prune(query, max_loss=0.2)


def test_the_promise_holds_for_the_shortest_real_clips_that_it_takes(data, dev_folder, tmp_path):
    folder = shutil.copytree(dev_folder, tmp_path / "catalog")
    experiment = experiment_on(folder, read_labels([data / "shs100k" / "dev.csv"]))
    maintain.store_calibration(folder, calibrate(experiment))
    lost = []
    for trial in trials_of(Catalog.open(folder).snapshot, experiment.works, 110):
        with suppress(CalibrationError):
            kept = Pruner(trial.query, PruneOptions(max_loss=0.05)).candidates()
            lost.append(not np.isin(trial.versions, kept).any())
    assert len(lost) > 2000
    assert np.mean(lost) <= 0.05
