"""Averages a query with its likeliest covers.

In that profile, what makes the song stands out from what each performer added, so faint versions
resemble it more than they do the query. A cover may be a medley, whose other songs must stay out.
"""

from typing import NamedTuple

import numpy as np

from coversieve.align.learned import WINDOW_FRAMES
from coversieve.align.references import Cover
from coversieve.arrays import Bool
from coversieve.models.code import decode, encode
from coversieve.models.cuts import Cuts
from coversieve.models.score import log_probability
from coversieve.search.rerank import Scored
from coversieve.search.tracks import TrackFeatures

LEAST_PROBABILITY = 0.003
"""Even so faint a cover orders the others better."""
_REACH, _SURE_REACH = 150, 200
_MOST_COVERS = 4
_LEAST_SHARE = 0.3
"""Of the likeliest cover's probability, since a doubtful one would bring in its own versions."""
_COVER_WEIGHT, _WEIGHT_MARGIN = 2, 4
"""A sure cover counts for twice the query, and for half that if its log odds are so far under 0."""
_HARMFUL_PROBABILITY = 0.3
"""Under it, a medley can only reorder faint matches."""
_WHOLE_SHARE = 0.75
_FAINT_CUT, _CUT_REACH = -2.5, 16
"""Log odds, and frames by which a passage may run past a cut."""
_LONGEST_SONG = 2
"""A track this many times as long as the query and its other covers may hold further songs."""


class Profile(NamedTuple):
    covers: list[Cover]
    """Best first."""
    query: TrackFeatures
    """With the profile's descriptor."""
    may_hold_others: bool
    """Whether only the lack of a cut showed that some cover is one song."""
    reach: int
    """How many tracks, the nearest to it by descriptor, are aligned with it."""


def profile_of(scored: Scored, least: float = LEAST_PROBABILITY) -> Profile | None:
    """None unless some cover has the `least` probability."""
    query, shortlist, direct = scored.query, scored.shortlist, scored.probabilities
    order, is_likely = scored.order, scored.is_witness & (direct >= least)
    places = order[single_songs(scored, is_likely, is_likely)[order]][:_MOST_COVERS]
    if not len(places) or len(query.frames) > WINDOW_FRAMES:
        return None
    places = places[direct[places] >= _LEAST_SHARE * direct[places[0]]]
    keys = dict(zip(places.tolist(), scored.transpositions[places].tolist(), strict=True))
    checked = {place: key for place, key in keys.items() if direct[place] >= _HARMFUL_PROBABILITY}
    alike = dict(
        zip(checked, shortlist.references.distinctive_spans(query.music, checked), strict=True)
    )
    (vector,), (hub,) = decode(query.code[None])
    covers, may_hold_others = [], False
    for place, key in keys.items():
        log_odds = scored.scores[place] + scored.prior + _WEIGHT_MARGIN
        weight, track = (
            _COVER_WEIGHT * float(np.exp(log_probability(log_odds))),
            shortlist.tracks[place],
        )
        span = 0, len(track.frames)
        if not _is_whole(track, alike.get(place, span)):
            is_one_song = _is_whole(track, _between_cuts(track, alike[place]))
            span, may_hold_others = (
                span if is_one_song else alike[place],
                may_hold_others or is_one_song,
            )
        covers.append(Cover(place, key, weight, span))
        if _is_whole(track, span):
            # A longer cover's descriptor is partly of what the query lacks.
            share = np.float32(weight * min(len(query.frames) / len(track.frames), 1))
            vector += share * np.roll(shortlist.vectors[place], -key, axis=1)
    reach = _SURE_REACH if scored.is_sure else _REACH
    return Profile(covers, query._replace(code=encode(vector, hub)), may_hold_others, reach)


def single_songs(scored: Scored, chosen: Bool, covers: Bool) -> Bool:
    """Those of the chosen that are not much longer than the query or the shortest of its covers."""
    frames, covers = scored.shortlist.frames, covers & chosen
    song = max(len(scored.query.frames), frames[covers].min() if covers.any() else 0)
    return np.asarray(chosen & (frames <= _LONGEST_SONG * song))


def _is_whole(track: TrackFeatures, span: tuple[int, int]) -> bool:
    return span[1] - span[0] >= _WHOLE_SHARE * len(track.frames)


def _between_cuts(track: TrackFeatures, span: tuple[int, int]) -> tuple[int, int]:
    cuts, frames = Cuts.of(track.music), len(track.frames)
    ends = np.append(cuts.frames, frames)[cuts.places[cuts.log_odds > _FAINT_CUT]]
    before, after = ends[ends <= span[0] + _CUT_REACH], ends[ends >= span[1] - _CUT_REACH]
    return int(before.max(initial=0)), int(after.min(initial=frames))
