"""Picks the best of a scored shortlist, and words them as matches."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from coversieve.arrays import Array
from coversieve.models.score import COVER_PROBABILITY, verdict_of
from coversieve.results import Kind, Match, labels_of
from coversieve.search.rerank import Scored
from coversieve.search.shortlist import QUERY, alignments
from coversieve.track import FRAME_RATE, Track


def best(scored: Scored, top: int) -> list[int]:
    """The places of the `top` best, not counting copies of the query or of a cover."""
    places, recordings = [], set()
    is_cover = scored.probabilities >= COVER_PROBABILITY
    for place in scored.order.tolist():
        if not scored.copies.at(place):
            original = scored.originals[place]
            recordings.add(original if is_cover[place] and original != QUERY else place)
        if len(recordings) > top:
            break
        places.append(place)
    return places


def probability_at(scored: Scored, place: int) -> float:
    return 1.0 if scored.copies.at(place) else float(scored.probabilities[place])


def matches(
    scored: Scored, places: list[int], query: Track, track_at: Callable[[int], Track], explain: bool
) -> list[Match]:
    keys = {place: int(scored.transpositions[place]) for place in places}
    found = []
    for place, alignment in zip(
        keys, alignments(scored.query, scored.shortlist, keys), strict=True
    ):
        track, copy = track_at(place), scored.copies.at(place)
        placed, probability = copy or alignment, probability_at(scored, place)
        is_cover = probability >= COVER_PROBABILITY
        is_led = is_cover and not copy and scored.via[place] >= 0
        found.append(
            Match(
                **labels_of(track),
                score=round(scored.scores[place], 4),
                evidence=_evidence(scored, place),
                shared_words=_shared_words(scored, place),
                alignment_score=float(f"{alignment.score:.6g}"),
                probability=float(f"{probability:.4g}"),
                verdict=verdict_of(probability, copy is not None, scored.among),
                is_cover=is_cover,
                same_recording=copy is not None,
                transposition=placed.transposition,
                query_span=_seconds(placed.query_span, _end(query)),
                track_span=_seconds(placed.reference_span, _end(track)),
                via=track_at(scored.via[place]).id if is_led else None,
                path=_seconds(placed.path, np.inf) if explain else None,
            )
        )
    return found


def _evidence(scored: Scored, place: int) -> dict[Kind, float]:
    words = round(scored.lyrics.get(place, 0), 4)
    harmony: dict[Kind, float] = {"harmony": round(round(scored.scores[place], 4) - words, 4)}
    return harmony | {"lyrics": words} if place in scored.lyrics else harmony


def _shared_words(scored: Scored, place: int) -> list[str]:
    """Any two songs share a few by chance."""
    overlap = scored.overlaps.get(place)
    is_telling = overlap and overlap.share(scored.shortlist.model.words) > 0
    return overlap.phrases() if overlap and is_telling else []


def _end(track: Track) -> float:
    """Its duration, unless a stated one would cut off frames."""
    return max(track.duration, (len(track.chroma) - 1) / FRAME_RATE)


def _seconds(frames: Sequence[int] | Array, end: float) -> Any:
    return np.minimum(np.divide(frames, FRAME_RATE), end).round(2).tolist()
