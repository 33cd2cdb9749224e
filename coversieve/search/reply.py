"""Picks the best of what was found, and words them as matches."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from coversieve.align.alignment import Alignment
from coversieve.extract.query import SHORT_FRAMES
from coversieve.models.score import COVER_PROBABILITY, verdict_of
from coversieve.results import Kind, Match, labels_of
from coversieve.search.attempt import Hit
from coversieve.search.excerpt import Excerpt
from coversieve.search.shortlist import QUERY, alignments
from coversieve.search.tracks import TrackFeatures
from coversieve.track import Track


def best(hits: Sequence[Hit], top: int) -> list[Hit]:
    """The `top` best, not counting copies of the query or of a cover."""
    chosen, recordings = [], set()
    for hit in hits:
        if not hit.copy:
            original = hit.attempt.scored.originals[hit.place]
            is_of_a_cover = hit.log_odds >= 0 and original != QUERY
            recordings.add(hit.attempt.rows[original] if is_of_a_cover else hit.row)
        if len(recordings) > top:
            break
        chosen.append(hit)
    return chosen


def is_too_short(track: TrackFeatures) -> bool:
    return len(track.frames) < SHORT_FRAMES


def matches(
    hits: Sequence[Hit], prior: float, track_at: Callable[[int], Track], explain: bool
) -> list[Match]:
    """Scores are over one `prior`, so that they rise with the probabilities of any attempt."""
    by_search: defaultdict[int, list[Hit]] = defaultdict(list)
    for hit in hits:
        by_search[id(hit.attempt)].append(hit)
    aligned: dict[tuple[int, int], Alignment] = {}
    for search, some in by_search.items():
        scored, keys = some[0].attempt.scored, {hit.place: hit.transposition for hit in some}
        found = alignments(scored.query, scored.shortlist, keys)
        aligned.update(zip(((search, place) for place in keys), found, strict=True))
    return [
        _match(hit, aligned[id(hit.attempt), hit.place], prior, track_at, explain) for hit in hits
    ]


def _match(
    hit: Hit, alignment: Alignment, prior: float, track_at: Callable[[int], Track], explain: bool
) -> Match:
    (query, rows, _, scored), place, track = hit.attempt, hit.place, track_at(hit.row)
    placed, probability, theirs = hit.copy or alignment, hit.probability, Excerpt(track, track)
    is_cover, slope = probability >= COVER_PROBABILITY, placed.slope
    is_led = is_cover and not hit.copy and scored.via[place] >= 0
    score = round(hit.log_odds - prior, 4)
    path = None
    if explain:
        path = [
            *zip(query.seconds(placed.path[:, 0]), theirs.seconds(placed.path[:, 1]), strict=True)
        ]
    return Match(
        **labels_of(track),
        score=score,
        evidence=_evidence(score, scored.lyrics.get(place)),
        shared_words=_shared_words(hit),
        alignment_score=float(f"{alignment.score:.6g}"),
        probability=float(f"{probability:.4g}"),
        verdict=verdict_of(probability, hit.copy is not None, scored.among),
        is_cover=is_cover,
        same_recording=hit.copy is not None,
        transposition=placed.transposition,
        tempo_ratio=slope and round(slope / query.pace, 2),
        query_span=query.seconds(placed.query_span) if len(placed.path) else (0, 0),
        track_span=theirs.seconds(placed.reference_span),
        via=track_at(int(rows[scored.via[place]])).id if is_led else None,
        too_short=is_too_short(scored.query) or is_too_short(hit.track),
        path=path,
    )


def _evidence(score: float, words: float | None) -> dict[Kind, float]:
    if words is None:
        return {"harmony": score}
    return {"harmony": round(score - round(words, 4), 4), "lyrics": round(words, 4)}


def _shared_words(hit: Hit) -> list[str]:
    """Any two songs share a few by chance."""
    overlap = hit.attempt.scored.overlaps.get(hit.place)
    is_telling = overlap and overlap.share(hit.attempt.scored.shortlist.model.words) > 0
    return overlap.phrases() if overlap and is_telling else []
