"""Finds the copies on a shortlist: of the query, and of each other."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from coversieve.align.alignment import Alignment
from coversieve.arrays import F32, F64, I64, Array, Bool
from coversieve.kernels.pool import parallel_map
from coversieve.models.cuts import LONGEST_WINDOW
from coversieve.models.descriptor import NEAR_COPY
from coversieve.models.rolls import cosines
from coversieve.search.same_recording import as_copy
from coversieve.search.shortlist import CLIP_FRAMES, PairFeatures, Shortlist
from coversieve.search.tracks import TrackFeatures

_LEAST_COSINE = 0.85
_WHOLES_TRIED = 3
_LIKELY_SCORE = 6


@dataclass(frozen=True, eq=False)
class Copies:
    """Which tracks of a shortlist hold the query's recording. Each is checked on demand."""

    query: TrackFeatures
    tracks: Sequence[TrackFeatures]
    scores: F64
    transpositions: I64
    may_be_copy: Bool
    checked: dict[int, Alignment | None] = field(default_factory=dict)

    def at(self, place: int) -> Alignment | None:
        if self.may_be_copy[place] and place not in self.checked:
            found = (as_copy(self.query, *each) for each in self._ways(place))
            self.checked[place] = next(filter(None, found), None)
        return self.checked.get(place)

    def _ways(self, place: int) -> Iterator[tuple[TrackFeatures, int]]:
        track, key = self.tracks[place], int(self.transpositions[place])
        yield track.widened(len(self.query.frames)), key
        # An album may hold another version beside the copy, which then is in another window.
        if track.all_frames is not None and self.scores[place] > _LIKELY_SCORE:
            track = track.widened(len(track.all_frames))
            yield track, key
        # An album's descriptor says little about the key of any one song.
        if key and max(len(track.frames), len(self.query.frames)) > LONGEST_WINDOW:
            yield track, 0

    def check(self, places: I64) -> None:
        """Ahead of need, on all cores."""
        parallel_map(self.at, places[self.may_be_copy[places]].tolist())

    def known(self) -> Bool:
        """Which have turned out to be copies so far."""
        found = [place for place, copy in list(self.checked.items()) if copy]
        return np.isin(np.arange(len(self.tracks)), found)


def original_of(shortlist: Shortlist, place: int, better: list[int], wholes: list[int]) -> int:
    """The place of a `better` track that this is a copy of, or of any that it is a clip of.

    Failing both, it is its own. `wholes` are known to have clips, and are tried first.
    """
    track, tried = shortlist.tracks[place], []

    def nearness(places: Sequence[int] | I64) -> F32:
        return np.asarray(
            cosines(shortlist.vectors[place, None], shortlist.vectors[places])[0].max(1)
        )

    if better and (near := nearness(better)).max() > NEAR_COPY:
        tried.append(better[near.argmax()])
    if len(track.frames) <= CLIP_FRAMES:
        longer = np.flatnonzero(shortlist.is_leader & (shortlist.frames > 1.5 * len(track.frames)))
        order = np.lexsort((-nearness(longer), ~np.isin(longer, wholes)))
        tried += longer[order][: len(wholes) + _WHOLES_TRIED].tolist()
    return next((at for at in tried if as_copy(track, shortlist.tracks[at])), place)


def may_be_copies(pairs: PairFeatures) -> Bool:
    return are_near_enough(pairs.cosine, pairs.query_frames, pairs.track_frames)


def are_near_enough(cosine: F32, frames: Array | int, other_frames: Array) -> Bool:
    """Copies of one length are near by descriptor, and an excerpt the less so the shorter it is."""
    share = np.minimum(frames, other_frames) / np.maximum(frames, other_frames)
    return np.asarray(cosine >= _LEAST_COSINE * share**0.75)
