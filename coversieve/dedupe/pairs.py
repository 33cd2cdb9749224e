"""Matches every track of a catalog with the others, for copies, parts and versions."""

from dataclasses import dataclass, field
from enum import Enum, auto
from functools import partial
from typing import NamedTuple

import numpy as np

from coversieve.align.alignment import Alignment
from coversieve.arrays import F64, I64
from coversieve.dedupe.clustering import LEAST_LINK, Links
from coversieve.extract.query import Query
from coversieve.extract.stored import model_of
from coversieve.kernels.pool import parallel_map
from coversieve.kernels.sharing import map_batched
from coversieve.models.cuts import LONGEST_WINDOW
from coversieve.models.score import COVER_PROBABILITY
from coversieve.options import DEFAULT_MATCHER, MatchOptions
from coversieve.progress import Progress
from coversieve.search.attempt import Attempt
from coversieve.search.excerpt import Excerpt
from coversieve.search.finder import CatalogFinder, Found
from coversieve.search.rerank import Scored, rerank
from coversieve.search.same_recording import as_copy
from coversieve.search.shortlist import CLIP_FRAMES, QUERY, alignments, prepare
from coversieve.search.tracks import TrackFeatures, of_chroma, of_query
from coversieve.store.snapshot import Snapshot
from coversieve.track import FRAME_RATE

_NEGLIGIBLE = 0.02
_MOST_LEFT_OVER, _MOST_SHARE_LEFT_OVER = 20 * FRAME_RATE, 0.1
"""Of a track's music outside what it shares, if it is to count as shared whole."""
_SHORTEST_SONG = 45 * FRAME_RATE
_MOST_CLIP_SHARE = 0.45
_LEAST_SHARED = 0.4
"""Of both tracks. A link through less, as to a medley, gives way to the others."""


class Rest(Enum):
    """What a track holds beside the part that is another track."""

    SAME_SONG = auto()
    PROBABLY_SAME_SONG = auto()
    """It is unlike the part, but that is more of a length with a clip than with a song."""
    OTHER_SONGS = auto()


class Part(NamedTuple):
    span: tuple[int, int]
    """Its frames in the whole."""
    rest: Rest


@dataclass
class Pairs:
    """Tracks go by the rank of their ID, so that nothing depends on the order of indexing."""

    originals: list[int]
    """For each track: the first that is the same from end to end, which may be itself."""
    frames: dict[int, int] = field(default_factory=dict)
    """How much music each of the originals has."""
    links: Links = field(default_factory=dict)
    """The probability of being versions, wherever it is not negligible."""
    parts: dict[tuple[int, int], Part] = field(default_factory=dict)
    """For a track and a longer one that holds it."""


def find_pairs(snapshot: Snapshot, progress: Progress, shortlist: int) -> Pairs:
    """A track that is known to be a copy is not matched again, and so is no step of a chain."""
    pairs, options = Pairs(list(range(snapshot.size))), MatchOptions(shortlist=shortlist)

    def searched(rank: int) -> Found | None:
        if pairs.originals[rank] != rank:
            return None
        query = Query.of(snapshot, int(snapshot.id_order.rows[rank]))
        # An album is aligned whole, since a link through one of its songs must count for little.
        finder = CatalogFinder(query, options, query.passing, None, shortlist, in_windows=False)
        excerpt, own = Excerpt.of(query.track), of_query(query)
        hearing, (candidates,) = (
            finder.hearing(excerpt, own),
            finder.candidates([own.code], 3 * shortlist),
        )
        found = finder.search(excerpt, own, candidates, shortlist, hearing)
        direct = Attempt(excerpt, found.rows, found.scored.scores, found.scored)
        return found._replace(scored=finder.with_words(direct, hearing).scored)

    progress.stage("Matching every track", snapshot.size)
    for rank, found in enumerate(map_batched(searched, range(snapshot.size))):
        # Searches run ahead, so one may be of a track that has since turned out to be a copy.
        if found and pairs.originals[rank] == rank:
            _record(pairs, snapshot, rank, found)
        progress.advance()
    return pairs


def _record(pairs: Pairs, snapshot: Snapshot, rank: int, found: Found) -> None:
    ranks, own = snapshot.id_order.ranks, found.scored.query
    pairs.frames[rank] = len(own.frames)
    chances = dict(zip(ranks[found.rows].tolist(), _chances(found.scored), strict=True))
    for other, (track, copy) in _copies(snapshot, found).items():
        is_within = _is_all(own, copy.query_span), _is_all(track, copy.reference_span)
        chances[other] = 1 if any(is_within) else max(chances.get(other, 0), LEAST_LINK)
        if all(is_within):
            if pairs.originals[other] == other > rank:
                pairs.originals[other] = rank
        elif is_within[0]:
            pairs.parts[rank, other] = _part(snapshot, own, track, copy.reference_span)
        elif is_within[1]:
            pairs.parts[other, rank] = _part(snapshot, track, own, copy.query_span)
    pairs.links |= {(rank, other): each for other, each in chances.items() if each >= _NEGLIGIBLE}


def _chances(scored: Scored) -> F64:
    chances = scored.probabilities
    keys = {
        at: int(scored.transpositions[at]) for at in np.flatnonzero(chances > LEAST_LINK).tolist()
    }
    for place, alignment in zip(
        keys, alignments(scored.query, scored.shortlist, keys), strict=True
    ):
        lengths = len(scored.query.frames), scored.shortlist.frames[place]
        spans = alignment.query_span, alignment.reference_span
        if (np.diff(spans)[:, 0] < _LEAST_SHARED * np.array(lengths)).any():
            chances[place] = LEAST_LINK + chances[place] / 100
    return chances


def _copies(snapshot: Snapshot, found: Found) -> dict[int, tuple[TrackFeatures, Alignment]]:
    """By rank: those that the search found, and those among twins too many to align."""
    known = {int(found.rows[place]): copy for place, copy in found.scored.copies.found().items()}
    twins = found.retrieved.rows[found.retrieved.leaders == QUERY].tolist()
    rows = [*known, *(row for row in twins if row not in known)]
    by_row = dict(zip(found.retrieved.rows.tolist(), found.retrieved.tracks, strict=True))
    tracks = [by_row[row] for row in rows]
    untried = {track.chroma.tobytes(): track for track in tracks[len(known) :]}
    outcomes = parallel_map(partial(as_copy, found.scored.query), list(untried.values()))
    tried = dict(zip(untried, outcomes, strict=True))
    copies = [*known.values(), *(tried[track.chroma.tobytes()] for track in tracks[len(known) :])]
    ranks = snapshot.id_order.ranks[rows].tolist()
    return {rank: (t, copy) for rank, t, copy in zip(ranks, tracks, copies, strict=True) if copy}


def _outside(track: TrackFeatures, span: tuple[int, int]) -> I64:
    return track.frames[(track.frames < span[0]) | (track.frames >= span[1])]


def _is_all(track: TrackFeatures, span: tuple[int, int]) -> bool:
    most = min(_MOST_LEFT_OVER, _MOST_SHARE_LEFT_OVER * len(track.frames))
    return len(_outside(track, span)) <= most


def _part(
    snapshot: Snapshot, part: TrackFeatures, whole: TrackFeatures, span: tuple[int, int]
) -> Part:
    return Part(span, _rest(snapshot, part, whole, span))


def _rest(
    snapshot: Snapshot, part: TrackFeatures, whole: TrackFeatures, span: tuple[int, int]
) -> Rest:
    rest, frames = _outside(whole, span), len(part.frames)
    may_be_one_song = len(whole.frames) < LONGEST_WINDOW
    if len(rest) < _SHORTEST_SONG or (frames < _SHORTEST_SONG and may_be_one_song):
        return Rest.SAME_SONG
    model = model_of(snapshot)
    scored = rerank(part, prepare([of_chroma(whole.chroma[rest], model)], DEFAULT_MATCHER, model))
    if scored.probabilities[0] >= COVER_PROBABILITY:
        return Rest.SAME_SONG
    is_clip = may_be_one_song and frames < min(CLIP_FRAMES, _MOST_CLIP_SHARE * len(whole.frames))
    return Rest.PROBABLY_SAME_SONG if is_clip else Rest.OTHER_SONGS
