"""Lyrics that users already have: in tags, in files beside the music, and in tables."""

import pytest

from coversieve import Catalog, InputError, read
from coversieve.lyrics import LONGEST_LYRICS, Lyrics
from coversieve_indexer.write.writer import SegmentWriter
from tests.sounds import encode, music
from tests.support import counts, index, save

WORDS = "Café lights, and the rain\nDown by the water"
LRC = "[ti:Rain]\n[offset:+500]\n[00:21.5][01:02.00]Down by <00:22.1>the water\n[0:10]Café\n[01:30]"


@pytest.fixture
def song(tmp_path):
    return save(tmp_path / "music" / "song.npy", 1)


def stored(folder, track="song"):
    return Catalog.open(folder).track(track).lyrics


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_lrc_file_gives_lines_in_the_order_of_their_times(song, encoding):
    song.with_suffix(".lrc").write_text(LRC, encoding, newline="\r\n")
    lines = "Café\nDown by the water\nDown by the water"
    assert read(song, frame_rate=2).lyrics == Lyrics(lines, (9.5, 21, 61.5))


@pytest.mark.parametrize(
    ("container", "codec"),
    [("flac", "flac"), ("mp3", "libmp3lame"), ("ipod", "aac"), ("webm", "libopus")],
)
def test_tags_give_lyrics_unless_a_file_does(tmp_path, container, codec):
    path = tmp_path / "1. Rain"
    path.write_bytes(encode(music(3, 16_000), 16_000, container, codec, tags={"lyrics": WORDS}))
    assert (read(path).lyrics, read(path).fields) == (Lyrics(WORDS), {})
    (tmp_path / "1. Rain.lrc").write_text("Other words")
    assert read(path).lyrics == Lyrics("Other words")


def test_the_catalog_follows_the_files_of_lyrics(song, tmp_path):
    folder, source = tmp_path / "catalog", song.parent
    song.with_suffix(".txt").write_text(WORDS)
    index(folder, source)
    assert stored(folder) is None
    assert counts(index(folder, source, read={"lyrics_txt": True}))["updated"] == 1
    assert counts(index(folder, source, read={}))["unchanged"] == 1
    assert stored(folder) == Lyrics(WORDS)
    song.with_suffix(".lrc").write_text(LRC)
    index(folder, source)
    assert stored(folder).times
    source = source.rename(tmp_path / "renamed")
    assert counts(index(folder, source))["moved"] == 1
    for suffix in (".lrc", ".txt"):
        (source / f"song{suffix}").unlink()
    index(folder, source)
    assert stored(folder) is None


@pytest.mark.parametrize(
    ("content", "cause"),
    [(WORDS.encode("cp1252"), "not UTF-8"), (b"la " * LONGEST_LYRICS, "past the limit")],
    ids=["an old encoding", "too long"],
)
def test_lyrics_that_cannot_be_read_are_named_and_cost_no_track(song, tmp_path, content, cause):
    song.with_suffix(".lrc").write_bytes(content)
    summary = index(tmp_path / "catalog", song.parent)
    (problem,) = summary.problems
    assert (summary.added, problem.path) == (1, str(song.with_suffix(".lrc")))
    assert cause in problem.cause
    with pytest.warns(UserWarning, match=rf"song\.lrc.*{cause}"):
        assert read(song, frame_rate=2).lyrics is None


def test_a_table_gives_lyrics_that_are_no_field(song, tmp_path):
    song.with_suffix(".lrc").write_text(LRC)
    (tmp_path / "table.csv").write_text(f'id,Lyrics\nsong,"{WORDS}, too"\n')
    index(folder := tmp_path / "catalog", song.parent, metadata=tmp_path / "table.csv")
    index(folder, save(song, 2).parent)
    catalog = Catalog.open(folder)
    assert stored(folder) == Lyrics(f"{WORDS}, too")
    assert (catalog.tracks("water").total, catalog.tracks().tracks[0].fields) == (0, {})
    with pytest.raises(InputError, match="No track has a field 'lyrics'"):
        catalog.prune("song", where={"lyrics": WORDS})


def test_a_transcript_lasts_until_there_are_real_words_or_another_sound(song, tmp_path):
    folder, transcript = tmp_path / "catalog", Lyrics("heard", (1.5,), "en", "some/model")

    def transcribe():
        with SegmentWriter.open(folder) as writer:
            segment, row = writer.find_ids(["moved"])["moved"]
            writer.edit(segment, "lyrics", [(row, transcript)])
            writer.commit()

    moved = song.rename(song.with_stem("moved"))
    index(folder, song.parent)
    transcribe()
    moved.write_bytes(moved.read_bytes() + b" ")
    index(folder, song.parent)
    assert stored(folder, "moved") == transcript
    index(folder, save(moved, 2).parent)
    assert stored(folder, "moved") is None
    transcribe()
    moved.with_suffix(".lrc").write_text(WORDS)
    index(folder, song.parent)
    assert stored(folder, "moved") == Lyrics(WORDS)
