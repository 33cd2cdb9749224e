"""The audio analysis JSON of the Echo Nest and Spotify."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from coversieve.errors import InputError, NoChromaError
from coversieve.features.frames import from_chroma
from coversieve.formats.bare import check_text_size
from coversieve.options import ReadOptions
from coversieve.track import ChromaKind, Track


def read(path: Path, options: ReadOptions) -> list[Track]:
    check_text_size(path.stat().st_size)
    try:
        analysis = json.loads(path.read_bytes(), object_pairs_hook=_with_plain_keys)
    except json.JSONDecodeError as error:
        # Several whole documents, as in a log, are no damage.
        if error.msg != "Extra data" or "pitches" in error.doc:
            raise
        analysis = None
    segments = analysis.get("segments") if isinstance(analysis, dict) else None
    if segments == [] and "track" in analysis:
        raise InputError("The analysis is empty: it has no segments. Fetch it again.")
    # Transcripts and subtitles have segments too.
    if not isinstance(segments, list) or not any(
        isinstance(segment, dict) and "pitches" in segment for segment in segments
    ):
        raise NoChromaError("The file holds no chroma: it has no segments with pitches.")
    try:
        segments = sorted(segments, key=lambda segment: float(segment["start"]))
        starts = [float(segment["start"]) for segment in segments]
        pitches = [[float(value) for value in segment["pitches"]] for segment in segments]
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"A segment lacks numbers for its start or pitches ({error}). Fetch the analysis again."
        ) from None
    summary, meta = analysis.get("track") or {}, analysis.get("meta") or {}
    last_length = float(segments[-1].get("duration") or 0)
    duration = float(summary.get("duration") or 0) or (last_length and starts[-1] + last_length)
    track = from_chroma(
        pitches,
        frame_times=starts,
        duration=duration or None,
        tempo=float(summary.get("tempo") or 0),
        kind=ChromaKind.ECHO_NEST,
    )
    title, artist = (str(meta.get(field) or "").strip() for field in ("title", "artist"))
    return [replace(track, title=title, artist=artist)]


def _with_plain_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    return {key.strip().lower(): value for key, value in pairs}
