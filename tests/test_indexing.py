import os
import shutil
import unicodedata
from pathlib import Path

import numpy as np
import pytest

from coversieve import Catalog, CatalogError, InputError, UnknownTrackError
from coversieve.extract.stored import model_of
from coversieve.models.model import Model
from coversieve_indexer.ingest import reading
from coversieve_indexer.ingest import run as indexing
from coversieve_indexer.workers.local import Workers
from coversieve_indexer.write import maintain, merging
from tests.support import all_ids, counts, index, msd_song, random_chroma, save, write_msd


@pytest.fixture
def source(tmp_path):
    for seed, name in enumerate(["a.npy", "b.npy", "live/c.npz"]):
        save(tmp_path / "source" / name, seed)
    return tmp_path / "source"


@pytest.fixture
def folder(tmp_path, source):
    assert counts(index(tmp_path / "catalog", source)) == {"added": 3}
    return tmp_path / "catalog"


@pytest.fixture
def opened(monkeypatch):
    """The names of the files that the indexer opens."""
    names, real = [], reading.open_tracks
    monkeypatch.setattr(
        reading, "open_tracks", lambda path, options: names.append(path.name) or real(path, options)
    )
    return names


def ids(folder):
    return all_ids(Catalog.open(folder))


def test_a_rerun_opens_no_unchanged_file_and_commits_nothing(folder, source, opened):
    (source / "sidecar.json").write_text('{"title": "a"}')
    version = index(folder, source).catalog_version
    assert opened == ["sidecar.json"]
    again = index(folder, source)
    assert opened == ["sidecar.json"]
    assert (counts(again), again.catalog_version) == ({"unchanged": 3, "skipped": 1}, version)


def test_a_changed_file_or_option_replaces_the_track(folder, source):
    save(source / "a.npy", random_chroma(9, 50))
    save(source / "d.npy", 8)
    assert counts(index(folder, source)) == {"added": 1, "updated": 1, "unchanged": 2}
    np.testing.assert_array_equal(Catalog.open(folder).track("a").chroma, random_chroma(9, 50))
    assert counts(index(folder, source, read={"frame_rate": 1}, reread=True)) == {"updated": 4}
    assert Catalog.open(folder).track("a").duration == 50


def test_a_moved_file_stays_one_track(folder, source, tmp_path):
    write_msd(source / "x.h5", [msd_song("TR1", 5)])
    index(folder, source)
    (source / "a.npy").rename(source / "live" / "z.npy")
    (source / "x.h5").rename(source / "y.h5")
    assert counts(index(folder, source)) == {"moved": 2, "unchanged": 2}
    assert ids(folder) == ["TR1", "b", "live/c", "live/z"]
    source.rename(tmp_path / "elsewhere")
    assert counts(index(folder, tmp_path / "elsewhere")) == {"moved": 4}
    assert Catalog.open(folder).path("TR1") == tmp_path / "elsewhere" / "y.h5"


def test_a_copy_under_another_name_is_a_track_and_under_the_same_id_is_not(folder, source):
    shutil.copy(source / "a.npy", source / "a2.npy")
    shutil.copy(write_msd(source / "x.h5", [msd_song("TR1", 5)]), source / "y.h5")
    assert counts(index(folder, source)) == {"added": 2, "copies": 1, "unchanged": 3}


def test_a_taken_id_is_refused_unless_replacing(folder, tmp_path):
    rival = save(tmp_path / "other" / "a.npy", 7)
    (problem,) = index(folder, rival.parent).problems
    assert (problem.path, "--replace" in problem.cause) == (str(rival), True)
    np.testing.assert_array_equal(Catalog.open(folder).track("a").chroma, random_chroma(0))
    assert counts(index(folder, rival.parent, replace=True)) == {"updated": 1}
    np.testing.assert_array_equal(Catalog.open(folder).track("a").chroma, random_chroma(7))


def test_names_prefix_ids_and_parts_of_a_source_keep_theirs(folder, source, tmp_path):
    save(tmp_path / "other" / "deep" / "a.npy", 7)
    index(folder, f"x={tmp_path / 'other'}")
    save(tmp_path / "other" / "deep" / "b.npy", 8)
    index(folder, tmp_path / "other" / "deep", save(source / "live" / "d.npy", 9), source / "live")
    assert ids(folder) == ["a", "b", "live/c", "live/d", "x/deep/a", "x/deep/b"]


def test_only_sync_removes_and_only_within_its_sources(folder, source):
    save(source / "live" / "d.npy", 9)
    (source / "a.npy").unlink()
    (source / "live" / "c.npz").unlink()
    index(folder, source)
    assert ids(folder) == ["a", "b", "live/c", "live/d"]
    assert index(folder, source / "live", sync=True).removed == 1
    assert index(folder, source, sync=True).removed == 1
    assert ids(folder) == ["b", "live/d"]


def test_sync_spares_a_source_that_is_missing_empty_or_unreadable(folder, source, tmp_path):
    (source / "live").rename(tmp_path / "drive")
    (source / "live").symlink_to(tmp_path / "unmounted")
    assert counts(index(folder, source, sync=True)) == {
        "unchanged": 2,
        "failed": 1,
        "kept": {str(source / "live"): 1},
    }
    shutil.rmtree(source)
    with pytest.raises(InputError, match="does not exist"):
        index(folder, source, sync=True)
    source.mkdir()
    (source / ".DS_Store").write_text("stray")
    (source / "sidecar.json").write_text("{}")
    index(folder, source, sync=True)
    assert ids(folder) == ["a", "b", "live/c"]


def test_sync_spares_what_lay_behind_a_link_to_an_empty_mount_point(folder, source, tmp_path):
    (source / "usb").symlink_to(save(tmp_path / "mount" / "d.npy", 9).parent)
    index(folder, source)
    (tmp_path / "mount" / "d.npy").unlink()
    (source / "a.npy").unlink()
    save(source / "a.npz", 8)
    assert counts(index(folder, source, sync=True)) == {
        "updated": 1,
        "unchanged": 2,
        "kept": {str(source / "usb"): 1},
    }


@pytest.mark.parametrize("names", ["abz", "ba0"])
def test_renumbered_files_keep_their_own_metadata(folder, source, tmp_path, names):
    first, second, third = names
    (tmp_path / "list.csv").write_text(f"id,title\n{first},One\n{second},Two\n")
    index(folder, source, metadata=tmp_path / "list.csv")
    (source / f"{second}.npy").rename(source / f"{third}.npy")
    (source / f"{first}.npy").rename(source / f"{second}.npy")
    index(folder, source)
    index(folder, f"n={source}")
    titles = {track.id: track.title for track in Catalog.open(folder).tracks().tracks}
    assert titles == {f"n/{second}": "One", f"n/{third}": "Two", "n/live/c": ""}


def test_half_an_emoji_indexes_and_a_file_that_loses_its_chroma_is_reported(folder, source):
    segments = '"segments": [{"start": 0, "pitches": [1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]}]'
    (source / "x.json").write_text('{"meta": {"title": "cut \\ud83d"}, ' + segments + "}")
    (source / "log.json").write_text("{}\n{}\n")
    (source / "playlist.csv").write_bytes("title\nÉté\n".encode("cp1252"))
    assert counts(index(folder, source)) == {"added": 1, "unchanged": 3, "skipped": 2}
    assert Catalog.open(folder).track("x").title == "cut ?"
    (source / "x.json").write_text('{"error": 429}')
    assert "no longer holds chroma" in index(folder, source).problems[0].cause


def test_bad_files_are_named_and_the_rest_is_indexed(folder, source):
    (source / "empty.npy").touch()
    (source / "cut.npz").write_bytes((source / "live" / "c.npz").read_bytes()[:100])
    (source / "text.h5").write_text("not HDF5")
    (source / "half.json").write_text('{"segments": [')
    save(source / "silent.npy", np.zeros((9, 12)))
    save(source / "nan.npy", np.full((9, 12), np.nan))
    save(source / "a.npy", np.ones((9, 7)))
    write_msd(source / "summary.h5", [msd_song("TR1", 1)], summary=True)
    save(source / "good.npy", 5)
    (source / "cover.jpg").write_bytes(b"\xff\xd8")
    (source / "labels.csv").write_text("track_id,work_id\na,1\n")
    (source / "lyrics.json").write_text('{"segments": [{"text": "la"}]}')
    summary = index(folder, source, sync=True)
    assert counts(summary) == {"added": 1, "unchanged": 2, "skipped": 4, "failed": 7}
    causes = {Path(problem.path).stem: problem.cause for problem in summary.problems}
    expected = {"empty": "empty", "silent": "silent", "nan": "not finite"}
    for name, cause in (expected | dict.fromkeys(["cut", "text", "half"], "damaged")).items():
        assert cause in causes[name]
    assert ids(folder) == ["a", "b", "good", "live/c"]
    assert index(folder, source / "labels.csv").failed == 1
    assert "no chroma" in index(folder, source / "summary.h5").problems[0].cause


def test_odd_names_and_links(tmp_path):
    source = tmp_path / "source"
    names = [
        "007",
        "...Baby",
        unicodedata.normalize("NFD", "Café"),
        "a b/[c]",
        os.fsdecode(b"\xe9"),
    ]
    for seed, name in enumerate(names):
        save(source / f"{name}.npy", seed)
    save(source / "up.npy", 8).rename(source / "UP.NPY")
    (source / "._007.npy").write_text("resource fork")
    (source / "0loop").symlink_to(source)
    (source / "0alias").symlink_to(source / "a b")
    (source / "0twin.npy").symlink_to(source / "007.npy")
    (source / "self").symlink_to(source / "self")
    (source / "out").symlink_to(save(tmp_path / "outside" / "o.npy", 9).parent)
    (tmp_path / "outside" / "back").symlink_to(tmp_path / "outside")
    os.mkfifo(source / "pipe.npy")
    assert counts(index(source / "catalog", source)) == {"added": 7}
    assert ids(source / "catalog") == ["...Baby", "007", "Café", "UP", "\\xe9", "a b/[c]", "out/o"]
    assert names[2] in Catalog.open(source / "catalog")
    assert counts(index(source / "catalog", source, sync=True)) == {"unchanged": 7}


@pytest.mark.parametrize(
    "name",
    [
        *("#recycle", "@Recycle", "$Recycle.Bin", ".Trash-1000", "#snapshot", ".snapshot", ".zfs"),
        *(".AppleDouble", "@eaDir", ".@__thumb", ".stversions", "lost+found"),
    ],
)
def test_bins_snapshots_and_forks_are_passed_over(folder, source, name):
    save(source / "live" / name / "deleted.npy", 7)
    (source / "live" / name / "c.npz").write_bytes(b"\0\5\26\7 a resource fork")
    assert counts(index(folder, source)) == {"unchanged": 3}
    assert counts(index(folder, source / "live" / name / "deleted.npy")) == {"added": 1}
    assert counts(index(folder, source, sync=True)) == {"unchanged": 3}


def test_music_whose_name_only_begins_like_a_bin_is_indexed(folder, source):
    for seed, name in enumerate(["#1 Record/x", "@home", ".Trashed", ".gitarre/x", "Recycle/x"], 7):
        save(source / f"{name}.npy", seed)
    assert counts(index(folder, source)) == {"added": 5, "unchanged": 3}


def test_a_sync_removes_what_was_indexed_from_a_bin(folder, source, monkeypatch):
    save(source / "#recycle" / "deleted.npy", 7)
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(
            "coversieve_indexer.ingest.sources.is_passed_over", lambda name: False
        )
        assert index(folder, source).added == 1
    assert counts(index(folder, source, sync=True)) == {"removed": 1, "unchanged": 3}


def test_aggregates_are_split_and_only_what_is_missing_is_read_again(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "SONGS_PER_TASK", 4)
    songs = [msd_song(f"TR{n:02}", random_chroma(n, n + 3)) for n in range(15)]
    silent = msd_song("TRQUIET", np.zeros((5, 12)))
    path, folder = write_msd(tmp_path / "all.h5", [*songs, silent]), tmp_path / "catalog"
    summary = index(folder, path)
    assert counts(summary) == {"added": 15, "failed": 1}
    assert "TRQUIET" in summary.problems[0].cause
    for song in songs:
        np.testing.assert_array_equal(
            Catalog.open(folder).track(song["track_id"]).chroma, song["pitches"]
        )
    maintain.remove(folder, ["TR03", "TR14"])
    assert counts(index(folder, path)) == {"added": 2, "unchanged": 13, "failed": 1}
    write_msd(path, songs[:9])
    assert counts(index(folder, path)) == {"updated": 9, "removed": 6}


def test_a_stopped_run_keeps_its_commits_and_resumes(tmp_path, monkeypatch, opened):
    for seed in range(200):
        save(tmp_path / "source" / f"{seed}.npy", random_chroma(seed, 5))
    monkeypatch.setattr(indexing, "COMMIT_SECONDS", 0)
    real, calls = indexing.ChangeResolver.admit, iter(range(3))

    def admit_then_stop(*arguments):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        real(*arguments)

    with monkeypatch.context() as stopping:
        stopping.setattr(indexing.ChangeResolver, "admit", admit_then_stop)
        with pytest.raises(KeyboardInterrupt):
            index(tmp_path / "catalog", tmp_path / "source")
    assert len(Catalog.open(tmp_path / "catalog")) == 96
    opened.clear()
    assert counts(index(tmp_path / "catalog", tmp_path / "source")) == {
        "added": 104,
        "unchanged": 96,
    }
    assert len(opened) == 104


def test_segments_stay_few_and_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(merging, "MAX_ROWS", 64)
    for seed in range(150):
        index(tmp_path / "catalog", save(tmp_path / f"{seed}.npy", random_chroma(seed, 3)), grace=0)
    segments = Catalog.open(tmp_path / "catalog").snapshot.segments
    assert [segment.rows for segment in segments] == [64, 64, 4, 4, 4, 4, 4, 2]
    assert len(list((tmp_path / "catalog").glob("segment-*"))) == sum(
        len(each.record.files()) for each in segments
    )


def test_metadata_sets_fields_without_reading_and_outlives_its_list(
    folder, source, tmp_path, opened
):
    listing = tmp_path / "list.csv"
    listing.write_text("\ufeffMy list\nTitle;Track ID;BPM;Length\nÉté;a;99,5;3:20\n;;;\nX;gone;;\n")
    summary = index(folder, source, metadata=listing)
    assert (counts(summary), opened) == (
        {"updated": 1, "unchanged": 2, "unmatched_metadata": 1, "unmatched_ids": ["gone"]},
        [],
    )
    assert index(folder, source, metadata=listing).catalog_version == summary.catalog_version
    (source / "a.npy").rename(source / "z.npy")
    index(folder, source)
    track = Catalog.open(folder).track("z")
    assert (track.title, track.tempo, track.duration) == ("Été", 99.5, 200)


def test_a_listed_duration_is_a_time_axis(source, tmp_path):
    (tmp_path / "list.csv").write_text("track_id,duration\na,100\n")
    summary = index(tmp_path / "new", source, read={}, metadata=tmp_path / "list.csv")
    assert counts(summary) == {"added": 1, "failed": 2}
    assert len(Catalog.open(tmp_path / "new").track("a").chroma) == 215
    assert index(tmp_path / "new", source, read={}).unchanged == 1
    (tmp_path / "list.csv").write_text("track_id,duration\na,200\n")
    index(tmp_path / "new", source, read={}, metadata=tmp_path / "list.csv")
    assert len(Catalog.open(tmp_path / "new").track("a").chroma) == 431


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("track_id,tempo\na,fast\n", "line 2: the tempo is 'fast'"),
        ("track_id,tempo\na,90\na,91\n", "line 3: a has a second"),
        ("track_id,title\na,Help, I need\n", "line 2: 3 cells under 2"),
        ("a,90\n", "no header row"),
    ],
)
def test_a_faulty_list_stops_the_run_before_it_writes(source, tmp_path, content, cause):
    (tmp_path / "list.csv").write_text(content)
    with pytest.raises(InputError, match=cause):
        index(tmp_path / "new", source, metadata=tmp_path / "list.csv")
    assert not (tmp_path / "new").exists()


def test_the_codebook_is_fitted_once_and_seeded(folder, songs, song_catalog, tmp_path):
    def words(folder):
        return model_of(Catalog.open(folder).snapshot).codebook.words

    fitted = model_of(song_catalog.snapshot).codebook.words
    assert not np.array_equal(fitted, Model.bundled().codebook.words)
    index(tmp_path / "again", songs)
    np.testing.assert_array_equal(words(tmp_path / "again"), fitted)
    index(folder, songs)
    np.testing.assert_array_equal(words(folder), Model.bundled().codebook.words)


def test_remove_is_all_or_nothing_and_compact_frees_the_space(folder):
    with pytest.raises(UnknownTrackError, match="'nope'"):
        maintain.remove(folder, ["a", "nope"])
    assert maintain.remove(folder, ["a", "a"]) == 1
    before = Catalog.open(folder)
    maintain.compact(folder, grace=0)
    after = Catalog.open(folder)
    assert all_ids(before) == all_ids(after) == ["b", "live/c"]
    assert (before.info().removed_tracks, after.info().removed_tracks) == (1, 0)
    assert sum(path.stat().st_size for path in folder.glob("*-*")) == after.info().disk_bytes
    assert after.info().disk_bytes < before.info().disk_bytes
    maintain.remove(folder, ["b", "live/c"])
    assert Catalog.open(folder).prune(after.track("b")).ids == []


def test_a_folder_that_is_no_catalog_is_left_alone(source, folder):
    (folder / "manifest.json").unlink()
    for target in (source, folder):
        before = sorted(target.iterdir())
        with pytest.raises(CatalogError, match="is no catalog"):
            index(target, source)
        assert sorted(target.iterdir()) == before


def die_on_three(number):
    return os._exit(1) if number == 3 else number


def test_a_job_that_kills_its_worker_fails_alone():
    with Workers(2) as workers:
        outcomes = list(workers.map(die_on_three, [[1], [2, 3, 4], [5]], on_crash=lambda n: -n))
    assert outcomes == [[1], [2, -3, 4], [5]]


def test_an_edit_or_a_renamed_source_rewrites_no_chroma_and_no_feature(folder, source, tmp_path):
    def files():
        return {file.name for file in Catalog.open(folder).snapshot.manifest.files()}

    def rewritten(*sources, **options):
        before = files()
        index(folder, *sources, **options)
        return [name.split(".")[1] for name in files() - before]

    (tmp_path / "list.csv").write_text("track_id,title,tempo\nb,Björk,99\n")
    assert rewritten(source, metadata=tmp_path / "list.csv") == ["metadata"]
    catalog = Catalog.open(folder)
    assert [(t.id, t.tempo) for t in catalog.tracks("bjork").tracks] == [("b", 99)]
    assert rewritten(source.rename(tmp_path / "renamed")) == ["origin"]
