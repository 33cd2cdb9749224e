"""A track as a search compares it."""

from typing import NamedTuple

import numpy as np

from coversieve.arrays import I16, I64, U8
from coversieve.extract.music import BROKEN, MUSIC
from coversieve.extract.progression import PROGRESSION
from coversieve.extract.query import Query
from coversieve.extract.stored import rows_without
from coversieve.models.code import encode
from coversieve.models.harmony import variety
from coversieve.models.model import Model
from coversieve.models.music import find_music
from coversieve.store.snapshot import Snapshot


class TrackFeatures(NamedTuple):
    chroma: U8
    code: I16
    """Its `progression`."""
    frames: I64
    """Those that are music, and alone count in a comparison."""
    variety: float
    has_music: bool
    """If not, `frames` are all that have some pitch."""

    @property
    def music(self) -> U8:
        stretch = self.chroma[self.frames[0] : self.frames[-1] + 1]
        return (
            stretch if len(stretch) == len(self.frames) else self.chroma.take(self.frames, axis=0)
        )


def of_chroma(chroma: U8, model: Model) -> TrackFeatures:
    return _with_code(chroma, encode(*model.descriptor.describe(chroma)))


def of_query(query: Query) -> TrackFeatures:
    return _with_code(query.track.chroma, query.code(with_hub=True))


def of_rows(snapshot: Snapshot, rows: I64) -> list[TrackFeatures]:
    found: dict[int, TrackFeatures] = {}
    for feature in (PROGRESSION, MUSIC):
        rows_without(snapshot, feature)  # refuses a catalog that has yet to compute it
    for segment, places, local in snapshot.by_segment(rows):
        chromas = map(segment.ragged["chroma"].row, local.tolist())
        codes = PROGRESSION.column(segment, "progression", local)
        music = (MUSIC.column(segment, name, local).tolist() for name in MUSIC.columns)
        for place, chroma, code, start, count, *rest in zip(
            places.tolist(), chromas, codes, *music, strict=True
        ):
            frames = _music(chroma)[0] if start == BROKEN else np.arange(start, start + count)
            found[place] = TrackFeatures(chroma, code, frames, *rest)
    return [found[place] for place in range(len(rows))]


def _with_code(chroma: U8, code: I16) -> TrackFeatures:
    frames, has_music = _music(chroma)
    return TrackFeatures(chroma, code, frames, variety(chroma.take(frames, axis=0)), has_music)


def _music(chroma: U8) -> tuple[I64, bool]:
    frames, has_music = find_music(chroma)
    # A matcher needs some frame, even of silence.
    return frames if len(frames) else np.zeros(1, np.int64), has_music
