"""What a recording's tags say of it."""

from collections.abc import Mapping
from contextlib import suppress
from typing import BinaryIO

from tinytag import TinyTag, TinyTagException

from coversieve.fields import LONGEST_VALUE, LYRICS, Given
from coversieve.lyrics import LONGEST_LYRICS, Lyrics

# FFmpeg hands over bytes that are not UTF-8 as surrogates.
_WINDOWS_1252 = {
    0xDC00 + byte: bytes([byte]).decode("cp1252", "replace") for byte in range(128, 256)
}
_TAGS = {
    "title": ("title",),
    "artist": ("artist", "albumartist", "album_artist"),
    "album": ("album",),
    "album_artist": ("albumartist", "album_artist"),
    "year": ("year", "date"),
    "genre": ("genre",),
    "composer": ("composer",),
    "lyricist": ("lyricist",),
    "publisher": ("publisher", "organization"),
    "label": ("label",),
    "isrc": ("isrc", "tsrc"),
    "iswc": ("iswc",),
    "musicbrainz_work_id": ("musicbrainz_workid", "musicbrainz work id"),
    LYRICS: ("lyrics", "unsyncedlyrics", "lyrics-eng"),
}
"""For each field: its names in tinytag or FFmpeg, of which the first that is there counts."""


def tagged_fields(file: BinaryIO, demuxed: Mapping[str, str]) -> Given:
    """tinytag reads neither Matroska nor Latin-1 in a WAV, so FFmpeg's `demuxed` fills its gaps."""
    tags = TinyTag()
    with suppress(TinyTagException):
        file.seek(0)
        tags = TinyTag.get(file_obj=file, duration=False)
    read = {name: each[0] for name, each in tags.as_dict().items() if isinstance(each, list)}
    others = {name.lower(): text.translate(_WINDOWS_1252) for name, text in demuxed.items()}

    def legible(name: str) -> str:
        text = read.get(name, "").partition("\0")[0]  # fields of a fixed width may end in litter
        return (text if text and "\ufffd" not in text else others.get(name, text)).strip()

    found = {field: next(filter(None, map(legible, names)), "") for field, names in _TAGS.items()}
    found["year"] = found["year"].partition("-")[0]
    lyrics = Lyrics.if_sung(found[LYRICS][:LONGEST_LYRICS])
    return {field: text[:LONGEST_VALUE] for field, text in found.items()} | {LYRICS: lyrics}
