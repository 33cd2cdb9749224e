"""A timeline as a spreadsheet, a cue sheet, WebVTT chapters or Audacity labels."""

import html
import re
from collections.abc import Callable, Iterator
from pathlib import PurePath

from coversieve.errors import InputError
from coversieve.formats.cells import BYTE_ORDER_MARK, row_of
from coversieve.options import TimelineFormat
from coversieve.results import Passage, Timeline

_COLUMNS = (
    *("start", "end", "verdict", "probability", "work_id", "track_id", "title", "artist"),
    *("key_shift", "tempo_ratio", "track_start", "track_end", "shared_words"),
)
_LINE_BREAKERS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]+")
_CUE_FRAMES = 75
"""A second."""
_CUE_TYPES = {".mp3": "MP3", ".aif": "AIFF", ".aiff": "AIFF"}
_LONGEST_PREGAP = 20
"""Seconds. A longer gap is a track of its own, or a splitter would add it to the song before."""


def export(timeline: Timeline, format: TimelineFormat, name: str = "recording.wav") -> str:
    """The text of a file, to be saved as UTF-8. A cue sheet names the recording's file."""
    if format not in _WRITERS:
        raise InputError(f"There is no format {format!r}. Give one of: {', '.join(_WRITERS)}.")
    return "".join(f"{line}\n" for line in _WRITERS[format](timeline, name))


def _csv(timeline: Timeline, _: str) -> Iterator[str]:
    names = sorted({name for each in timeline.passages for name in each.fields})
    yield BYTE_ORDER_MARK + row_of([*_COLUMNS, *(f"fields.{name}" for name in names)])
    for each in timeline.passages:
        labels = each.work_id, each.id, each.title, each.artist
        how = each.key_shift, each.tempo_ratio or "", *each.track_span
        others = " / ".join(each.shared_words), *(each.fields.get(name, "") for name in names)
        yield row_of([each.start, each.end, each.verdict, each.probability, *labels, *how, *others])


def _cue(timeline: Timeline, name: str) -> Iterator[str]:
    yield f"FILE {_quoted(name)} {_CUE_TYPES.get(PurePath(name).suffix.lower(), 'WAVE')}"
    for number, (pregap, start, passage) in enumerate(_tracks(timeline), 1):
        yield f"  TRACK {number:02} AUDIO"
        yield f"    TITLE {_quoted(_title(passage) if passage else 'Unknown')}"
        # Only a copy shows who is playing.
        if passage and passage.same_recording and passage.artist:
            yield f"    PERFORMER {_quoted(passage.artist)}"
        if _cue_time(pregap) != _cue_time(start):
            yield f"    INDEX 00 {_cue_time(pregap)}"
        yield f"    INDEX 01 {_cue_time(start)}"


def _tracks(timeline: Timeline) -> Iterator[tuple[float, float, Passage | None]]:
    """From the recording's start to its end: where each one's pregap begins, and where it does."""
    reached = 0.0
    for passage in timeline.passages:
        if passage.start - reached > _LONGEST_PREGAP:
            yield reached, reached, None
            reached = passage.start
        yield reached, passage.start, passage
        reached = passage.end
    if not timeline.passages or timeline.duration - reached > _LONGEST_PREGAP:
        yield reached, reached, None


def _vtt(timeline: Timeline, _: str) -> Iterator[str]:
    yield "WEBVTT"
    for number, each in enumerate(timeline.passages, 1):
        times = f"{_vtt_time(each.start)} --> {_vtt_time(each.end)}"
        yield from ("", str(number), times, html.escape(_label(each), quote=False))


def _audacity(timeline: Timeline, _: str) -> Iterator[str]:
    return (f"{each.start:.6f}\t{each.end:.6f}\t{_label(each)}" for each in timeline.passages)


def _title(passage: Passage, artist: str = "") -> str:
    name = " - ".join(filter(None, [artist, passage.title or passage.work_id or passage.id]))
    return f"{name} (possible)" if passage.verdict == "possible" else name


def _label(passage: Passage) -> str:
    return _one_line(_title(passage, passage.artist if passage.same_recording else ""))


def _one_line(text: str) -> str:
    return _LINE_BREAKERS.sub(" ", text).strip() or "Untitled"


def _quoted(text: str) -> str:
    """A cue sheet has no way to write a double quote."""
    return '"{}"'.format(_one_line(text).replace('"', "'"))


def _cue_time(seconds: float) -> str:
    whole, frames = divmod(round(seconds * _CUE_FRAMES), _CUE_FRAMES)
    return "{:02}:{:02}:{:02}".format(*divmod(whole, 60), frames)


def _vtt_time(seconds: float) -> str:
    minutes, milliseconds = divmod(round(1000 * seconds), 60_000)
    return "{:02}:{:02}:{:06.3f}".format(*divmod(minutes, 60), milliseconds / 1000)


_WRITERS: dict[TimelineFormat, Callable[[Timeline, str], Iterator[str]]] = {
    "csv": _csv,
    "cue": _cue,
    "vtt": _vtt,
    "audacity": _audacity,
}
