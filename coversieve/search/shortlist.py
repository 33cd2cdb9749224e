"""Aligns a query with some tracks, and measures how alike each pair is."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from coversieve import align
from coversieve.align.alignment import Alignment
from coversieve.align.references import Cover, References
from coversieve.arrays import F32, F64, I64, Bool
from coversieve.kernels.pool import parallel_map
from coversieve.models.code import WORDS, decode
from coversieve.models.harmony import movement
from coversieve.models.model import Model
from coversieve.models.rolls import cosines
from coversieve.options import Matcher
from coversieve.search.tracks import TrackFeatures
from coversieve.track import FRAME_RATE

CLIP_FRAMES = 100 * FRAME_RATE
"""A track up to this long may be a part of a song."""
_KEY_MARGINS = np.array([0, 0.1, 0])
"""The second and third keys are aligned too if the descriptor puts them so near the best."""
_CLIP_KEY_MARGINS = np.array([0, 0.3, 0.3])
QUERY = -1
"""In place of a leader: the track is a twin of the query."""


@dataclass(frozen=True, eq=False)
class Shortlist:
    """Tracks that are prepared once, for any number of queries."""

    tracks: Sequence[TrackFeatures]
    leaders: I64
    """For each track: its own place, that of the track which it is a copy of, or `QUERY`."""
    matcher: Matcher
    model: Model
    references: References
    vectors: F32
    hubs: F32
    frames: I64
    varieties: F64
    have_music: Bool

    @property
    def is_leader(self) -> Bool:
        return is_leader(self.leaders)


def is_leader(leaders: I64) -> Bool:
    return np.asarray(leaders == np.arange(len(leaders)))


class PairFeatures(NamedTuple):
    """Each array has a value for every track of a shortlist."""

    alignment: dict[str, F64]
    """By the matcher's measures."""
    cosine: F32
    transposition: I64
    hub: F32
    """The mean of the two tracks' hub terms."""
    track_frames: I64
    track_variety: F64
    query_frames: int
    query_variety: float
    query_movement: float
    have_music: Bool
    """Whether both of the pair do."""


def prepare(
    tracks: Sequence[TrackFeatures],
    matcher: Matcher,
    model: Model,
    leaders: I64 | None = None,
    known: align.Known | None = None,
) -> Shortlist:
    codes = np.array([track.code for track in tracks], np.int16).reshape(-1, WORDS)
    return Shortlist(
        tracks,
        np.arange(len(tracks)) if leaders is None else leaders,
        matcher,
        model,
        align.prepare(matcher, [track.music for track in tracks], model, known),
        *decode(codes),
        frames=np.array([len(track.frames) for track in tracks], np.int64),
        varieties=np.array([track.variety for track in tracks]),
        have_music=np.array([track.has_music for track in tracks], np.bool_),
    )


def descriptor_costs(query: TrackFeatures, vectors: F32, hubs: F32) -> F32:
    """As `progression` ranks them."""
    return np.asarray(hubs - cosines(decode(query.code[None])[0], vectors)[0].max(axis=1))


def nearest_on(shortlist: Shortlist, query: TrackFeatures, count: int) -> Bool:
    """So many leaders by descriptor, and their twins."""
    costs = descriptor_costs(query, shortlist.vectors, shortlist.hubs)
    order = np.argsort(costs, kind="stable")
    return np.isin(shortlist.leaders, order[shortlist.is_leader[order]][:count])


def measure(
    query: TrackFeatures,
    shortlist: Shortlist,
    chosen: Bool | None = None,
    covers: Sequence[Cover] = (),
) -> PairFeatures:
    """If only some are `chosen`, the rest align by 0."""
    music, names = query.music, shortlist.references.measures
    vector, hub = decode(query.code[None])
    by_key = cosines(vector, shortlist.vectors)[0]
    keys = np.argsort(-by_key, axis=1, kind="stable")[:, :3]
    likeliest = np.take_along_axis(by_key, keys, axis=1)
    margins = _CLIP_KEY_MARGINS if len(music) <= CLIP_FRAMES else _KEY_MARGINS
    keys = np.where(likeliest > likeliest[:, :1] - margins, keys, keys[:, :1])
    places = np.arange(len(keys))
    aligned = places if chosen is None else places[chosen]

    scorer, tried = shortlist.references.scorer(music, covers), list(map(tuple, keys.tolist()))
    outcomes = np.zeros((len(keys), len(names) + 1))
    found = parallel_map(lambda place: scorer(place, tried[place]), aligned.tolist())
    outcomes[aligned] = np.reshape(found, (-1, len(names) + 1))
    best = places, outcomes[:, -1].astype(np.int64)
    return PairFeatures(
        alignment=dict(zip(names, outcomes.T, strict=False)),
        cosine=likeliest[best],
        transposition=keys[best],
        hub=(hub + shortlist.hubs) / 2,
        track_frames=shortlist.frames,
        track_variety=shortlist.varieties,
        query_frames=len(music),
        query_variety=query.variety,
        query_movement=movement(music),
        have_music=shortlist.have_music & query.has_music,
    )


def alignments(query: TrackFeatures, shortlist: Shortlist, keys: dict[int, int]) -> list[Alignment]:
    """With the tracks at some places, each given with its transposition."""
    found = zip(keys, shortlist.references.alignments(query.music, keys), strict=True)
    return [each.placed(query.frames, shortlist.tracks[place].frames) for place, each in found]
