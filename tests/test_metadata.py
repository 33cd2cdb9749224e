"""A table's columns, the user's own IDs, and the tags of audio."""

import csv
import os
import shutil

import pytest

from coversieve import Catalog, InputError
from coversieve.fields import LONGEST_VALUE, MOST_FIELDS
from coversieve_indexer.write import maintain
from tests.support import all_ids, counts, index, random_chroma, run_json, save


@pytest.fixture
def music(tmp_path):
    for number, name in enumerate(["a", "b", "live/c"]):
        save(tmp_path / "music" / f"{name}.npy", number)
    return tmp_path / "music"


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "catalog"


@pytest.fixture
def table(tmp_path):
    def write(*rows):
        with (tmp_path / "table.csv").open("w", newline="") as file:
            csv.writer(file).writerows(row.split(",") for row in rows)
        return tmp_path / "table.csv"

    return write


def files_of(folder):
    catalog = Catalog.open(folder)
    return {track: catalog.path(track).stem for track in all_ids(catalog)}


def test_every_column_is_kept_searchable_and_returned(folder, music, table):
    listing = table(
        "Track ID,Work ID,ISRC,Territory,Note,note,id,x].key",
        "a,W1,USRC17607839,NA,first,second,7,odd",
        "b,n/a,,Éire,,,,",
    )
    index(folder, music, metadata=listing)
    catalog = Catalog.open(folder)
    fields = {"isrc": "USRC17607839", "territory": "NA", "note": "first", "note 2": "second"}
    fields |= {"id 2": "7", "x].key": "odd"}
    (match,) = (each for each in catalog.match("b").matches if each.id == "a")
    for found in (catalog.track("a"), catalog.tracks("usrc176 second w1").tracks[0], match):
        assert (found.work_id, found.fields) == ("W1", fields)
    assert (catalog.track("b").work_id, catalog.track("b").fields) == ("", {"territory": "Éire"})
    assert [track.id for track in catalog.tracks("eire").tracks] == ["b"]
    assert catalog.info().fields == sorted(fields)


def test_a_table_needs_no_source_and_rewrites_only_its_fields(folder, music, table):
    index(folder, music, metadata=table("id,title", "a,Help"))
    shutil.rmtree(music)
    before = Catalog.open(folder).snapshot.manifest.files()
    done = run_json("index", "--catalog", folder, "--metadata", table("id,iswc", "a,T-1", "z,T-2"))
    assert (done["updated"], done["unmatched_ids"], done["catalog_size"]) == (1, ["z"], 3)
    catalog = Catalog.open(folder)
    (new,) = (
        f for f in catalog.snapshot.manifest.files() if f.name not in {b.name for b in before}
    )
    assert all(name.startswith("fields[iswc]") for name in new.arrays)
    assert (catalog.track("a").title, catalog.track("a").fields) == ("Help", {"iswc": "T-1"})


def test_fields_outlive_changes_moves_and_merges(folder, music, table):
    index(folder, music, metadata=table("id,work_id,isrc", "a,W,X", "b,V,Y"))
    save(music / "a.npy", 7)
    (music / "b.npy").rename(music / "d.npy")
    index(folder, music, save(music.parent / "e.npy", 8), sync=True)
    maintain.compact(folder)
    tracks = Catalog.open(folder).tracks().tracks
    assert [(t.id, t.work_id, t.fields) for t in tracks if t.fields] == [
        ("a", "W", {"isrc": "X"}),
        ("d", "V", {"isrc": "Y"}),
    ]
    maintain.remove(folder, ["a", "d"])
    assert Catalog.open(folder).info().fields == []


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (["id,note", "a," + "x" * (LONGEST_VALUE + 1)], "line 2: The note has 4,097 characters"),
        (["id," + "n" * 101, "a,x"], "cannot name a field"),
        (["id," + ",".join(f"f{n}" for n in range(MOST_FIELDS + 1))], "65 fields"),
        (["id," + ",".join(f"f{n}" for n in range(MOST_FIELDS)), "a" + ",x" * 64], "65 fields"),
        (["id,isrc", "a,X", "a,Y"], "line 3: a has a second, different isrc"),
        (["id,work_id", "a,1.23457E+15"], "a spreadsheet has put"),
        (["id,path", "k,a.npy", "k,b.npy"], "second, different path"),
    ],
)
def test_a_table_past_the_limits_changes_nothing(folder, music, table, rows, cause):
    version = index(folder, music, metadata=table("id,label", "a,L")).catalog_version
    with pytest.raises(InputError, match=cause):
        index(folder, metadata=table(*rows))
    assert Catalog.open(folder).info().catalog_version == version


@pytest.mark.parametrize("with_source", [True, False])
def test_a_path_column_gives_files_ids_that_stay(folder, music, table, with_source):
    listing = table(
        "track_id,path,title", "K1,music/a.npy,One", f"K2,{music}/b.npy,", "K3,music\\live\\c.npy,"
    )
    summary = index(folder, *[music] * with_source, metadata=listing)
    assert counts(summary) == {"added": 3}
    assert counts(index(folder, music)) == {"unchanged": 3}
    save(music / "a.npy", 9)
    (music / "b.npy").rename(music / "live" / "moved.npy")
    assert counts(index(folder, music, sync=True)) == {"updated": 1, "moved": 1, "unchanged": 1}
    assert files_of(folder) == {"K1": "a", "K2": "moved", "K3": "c"}
    first = Catalog.open(folder).track("K1")
    assert (first.title, first.fields, first.chroma.tolist()) == (
        "One",
        {},
        random_chroma(9).tolist(),
    )


def test_indexed_files_take_and_swap_ids_without_being_read(folder, music, table):
    index(folder, music, metadata=table("id,title", "a,One"))
    for name in ("a", "b"):
        status = (music / f"{name}.npy").stat()
        (music / f"{name}.npy").write_bytes(bytes(status.st_size))
        os.utime(music / f"{name}.npy", ns=(status.st_atime_ns, status.st_mtime_ns))
    assert index(folder, metadata=table("id,path", "K1,a.npy", "K2,b.npy")).updated == 2
    assert index(folder, metadata=table("id,path", "K2,a.npy", "K1,b.npy")).updated == 2
    assert files_of(folder) == {"K1": "b", "K2": "a", "live/c": "c"}
    assert Catalog.open(folder).track("K2").title == "One"


def test_an_id_that_is_taken_or_a_missing_file_is_reported_and_harms_nothing(folder, music, table):
    index(folder, music)
    save(music / "new.npy", 5)
    rows = "b,a.npy,Wrong", "a,live/c.npy,Wrong", "live/c,new.npy,Wrong", "K,gone.npy,Wrong"
    summary = index(folder, metadata=table("id,path,title", *rows))
    assert summary.failed == 4
    assert files_of(folder) == {"a": "a", "b": "b", "live/c": "c"}
    assert Catalog.open(folder).tracks("wrong").total == 0


def test_a_path_that_could_be_two_files_is_refused(folder, music, table):
    save(music.parent / "a.npy", 5)
    with pytest.raises(InputError, match=r"a\.npy could be .* or "):
        index(folder, music, metadata=table("id,path", "K,a.npy"))


def test_paths_may_be_quoted_or_urls_and_failed_lookups_are_empty(folder, music, table):
    save(music / "é x.npy", 5)
    url = (music / "é x.npy").as_uri()
    listing = table("id,path,upc", f'K1,"{music}/a.npy",#N/A', f"K2,{url},NULL")
    assert counts(index(folder, metadata=listing)) == {"added": 2}
    assert files_of(folder) == {"K1": "a", "K2": "é x"}
    assert Catalog.open(folder).info().fields == []


@pytest.mark.parametrize("is_indexed", [True, False])
def test_with_no_id_column_a_path_names_its_track(folder, music, table, is_indexed):
    if is_indexed:
        index(folder, music)
    listing = table("path,work_id", f"{music}/a.npy,A", "b,B", "music\\live\\c.npy,C", "x.npy,X")
    summary = index(folder, *[music] * (not is_indexed), metadata=listing)
    assert summary.unmatched_ids == ["x.npy"]
    assert (summary.added, summary.updated) == ((0, 3) if is_indexed else (3, 0))
    works = {track.id: track.work_id for track in Catalog.open(folder).tracks().tracks}
    assert works == {"a": "A", "b": "B", "live/c": "C"}
