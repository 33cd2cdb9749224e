import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from coversieve import Catalog, CatalogBusyError, CatalogError, DamagedCatalogError
from coversieve.store import snapshot
from coversieve.store.manifest import publish_manifest, read_manifest
from coversieve_indexer.write import maintain
from coversieve_indexer.write.writer import SegmentWriter
from tests.support import all_ids, index, msd_song, save, write_msd


@pytest.fixture
def folder(tmp_path):
    index(tmp_path / "catalog", save(tmp_path / "a.npy", 1), save(tmp_path / "b.npy", 2))
    return tmp_path / "catalog"


def stored_files(folder):
    return [path for path in folder.iterdir() if path.suffix != ".lock"]


def test_verify_finds_a_flipped_bit_anywhere(folder):
    for path in stored_files(folder):
        whole = path.read_bytes()
        for place in [*range(0, len(whole), len(whole) // 20), len(whole) - 1]:
            path.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
            with pytest.raises(DamagedCatalogError, match=path.name):
                maintain.verify(folder)
        path.write_bytes(whole)
    assert len(maintain.verify(folder)) == 11


def test_a_shortened_or_missing_file_is_refused_by_name(folder):
    for path in stored_files(folder):
        whole = path.read_bytes()
        for damage in (lambda: path.write_bytes(whole[:-1]), path.unlink):  # noqa: B023
            damage()
            with pytest.raises(CatalogError, match=path.name):
                Catalog.open(folder)
        path.write_bytes(whole)


def test_a_newer_format_is_refused(folder):
    publish_manifest(folder, read_manifest(folder).model_copy(update={"format": 99}))
    with pytest.raises(CatalogError, match=r"format 99.*Upgrade"):
        Catalog.open(folder)


def test_one_writer_at_a_time_and_readers_never_wait(folder):
    with SegmentWriter.open(folder):
        with pytest.raises(CatalogBusyError), SegmentWriter.open(folder, wait=0):
            pass
        assert len(Catalog.open(folder)) == 2


def test_an_open_catalog_outlives_its_files(folder):
    catalog = Catalog.open(folder)
    shutil.rmtree(folder)
    assert catalog.prune("a").ids == ["b"]


def test_opening_survives_a_commit_that_deletes_what_it_was_about_to_map(folder, monkeypatch):
    manifests = [read_manifest(folder)]
    index(folder, save(folder.parent / "c.npy", 3), grace=0)
    manifests.append(read_manifest(folder))
    monkeypatch.setattr(snapshot, "read_manifest", lambda _: manifests.pop(0))
    assert all_ids(Catalog.open(folder)) == ["a", "b", "c"]


PLAIN = {
    "Déjà Vu": "deja vu",
    "déjà-vu (live)": "dejavu live",
    "Straße": "strasse",
    "A": "a",
    "": "",
    "aaa aab" * 20: "aaa aab" * 20,
    "坂本 龍一": "坂本 龍一",
    "100%_[x]": "100x",
    "What\u2019s Going On": "whats going on",
    "No Woman No Cry": "no woman no cry",
    "a\u2010ha": "aha",
    "Don\xb4t Stop": "dont stop",
    "Rock 'n' Roll": "rock n roll",
    "AC/DC": "acdc",
    "!!!": "",
}
TITLES = list(PLAIN)


@pytest.fixture(scope="module")
def titled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("titled")
    songs = [msd_song(f"T{n}", n, title=title) for n, title in enumerate(TITLES)]
    index(folder / "catalog", write_msd(folder / "all.h5", songs[::-1]))
    return Catalog.open(folder / "catalog")


@given(st.text("ab vujs坂t1", max_size=5) | st.sampled_from(list(PLAIN.values())))
def test_search_finds_the_tracks_that_hold_every_word(titled, text):
    texts = {f"T{n}": f"t{n} {title}" for n, title in enumerate(PLAIN.values())}
    expected = sorted(name for name in texts if all(word in texts[name] for word in text.split()))
    assert [track.id for track in titled.tracks(text.upper()).tracks] == expected
    page = titled.tracks(text, limit=2, offset=1)
    assert ([track.id for track in page.tracks], page.total) == (expected[1:3], len(expected))


@pytest.mark.parametrize(
    ("title", "texts"),
    [
        (TITLES[8], ["what's going on", "whats going on", "what`s", "what\u02bcs going on?"]),
        (TITLES[9], ["no woman, no cry", "woman,no", "“no woman” - no cry!"]),
        (TITLES[10], ["a-ha", "aha", "A\u2013HA"]),
        (TITLES[11], ["don't stop", "dont stop", "don\uff07t"]),
        (TITLES[12], ["rock'n'roll", "rock n roll", "rock & roll"]),
        (TITLES[13], ["ac/dc", "ac dc", "acdc", "A.C.D.C."]),
        ("!!!", ["!!!"]),
    ],
)
def test_search_ignores_punctuation(titled, title, texts):
    for text in texts:
        assert [track.title for track in titled.tracks(text).tracks] == [title], text
