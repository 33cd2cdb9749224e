"""Which of a track's frames are music, and how varied that is."""

import numpy as np

from coversieve.arrays import F64, I64, U8
from coversieve.extract.feature import Feature, Values
from coversieve.kernels.jit import kernel
from coversieve.models.harmony import variety
from coversieve.models.model import Model
from coversieve.models.music import find_music
from coversieve.store.segment import Segment

BROKEN = -1
"""In place of a start: the frames do not all follow each other."""
_COLUMNS = {
    "music.start": np.int32,
    "music.frames": np.int32,
    "music.variety": np.float64,
    "music.found": np.bool_,
}


@kernel
def _measure(chroma: U8, offsets: I64, rows: I64) -> F64:
    measures = np.empty((4, len(rows)))
    for place, row in enumerate(rows):
        track = chroma[offsets[row] : offsets[row + 1]]
        frames, has_music = find_music(track)
        is_unbroken = len(frames) > 0 and frames[-1] - frames[0] < len(frames)
        measures[0, place], measures[1, place] = frames[0] if is_unbroken else BROKEN, len(frames)
        measures[2, place], measures[3, place] = variety(track[frames]), has_music
    return measures


def _of_chroma(chroma: U8) -> Values:
    measures = _measure(chroma, np.array([0, len(chroma)]), np.zeros(1, np.int64))
    return dict(zip(_COLUMNS, measures[:, 0], strict=True))


def _of_rows(segment: Segment, rows: I64, _: Model) -> Values:
    chroma = segment.ragged["chroma"]
    return dict(zip(_COLUMNS, _measure(chroma.values, chroma.offsets, rows), strict=True))


MUSIC = Feature(
    name="music",
    version=1,
    columns=_COLUMNS,
    compute=lambda track, _: _of_chroma(track.chroma),
    compute_stored=_of_rows,
)
