"""Turns what was measured of some pairs into named terms, and those into scores."""

import numpy as np

from coversieve.arrays import F64
from coversieve.models.score import Evidence, ScoreModel, weigh
from coversieve.search.shortlist import PairFeatures

_USUAL_FRAMES = 450
_FITTED_FRAMES = (20, 1536)
_USUAL_VARIETY, _MOST_VARIETY = 40, 80
_LEAST_HUB = 0.19
"""Rarer music than this resembles no less by chance."""
_STRANGE_HUB, _STRANGENESS_PENALTY = 0.16, 130
"""Hardly a song that was fitted on is rarer. The descriptor finds all such music alike."""
_MUSICAL_MOVEMENT = 0.06
"""All but about 1 in 300 real recordings have more."""
_STILLNESS_PENALTY, _STILL_SHARE = 10, 0.9
"""What such a pair loses: points, and a share of the rest that leaves the pairs in order."""


def evidence(pairs: PairFeatures, units: dict[str, float]) -> Evidence:
    """What a score is linear in."""
    terms = {name: np.log1p(each / units[name]) for name, each in pairs.alignment.items()}
    each = np.ones(len(pairs.cosine))
    terms |= {
        "bias": each,
        "cosine": each * pairs.cosine,
        "hub": np.maximum(each * pairs.hub, _LEAST_HUB),
    }
    for side, frames, variety in (
        ("query", pairs.query_frames, pairs.query_variety),
        ("track", pairs.track_frames, pairs.track_variety),
    ):
        terms[f"{side}_length"] = each * np.log(np.clip(frames, *_FITTED_FRAMES) / _USUAL_FRAMES)
        terms[f"{side}_variety"] = each * np.log(
            np.minimum(variety, _MOST_VARIETY) / _USUAL_VARIETY
        )
    # A loop can add up one chance resemblance any number of times.
    varieties = terms["query_variety"] + terms["track_variety"]
    return terms | {"varied_alignment": terms["alignment"] * varieties}


def scores(pairs: PairFeatures, model: ScoreModel) -> F64:
    """The fitted sum, less what no fit to songs can know."""
    fitted = weigh(model.at(pairs.query_frames).weights, evidence(pairs, model.units))
    # Beyond the lengths fitted on, a chance match has that many more places to occur.
    for frames in (pairs.query_frames, pairs.track_frames):
        fitted -= np.log(np.maximum(frames / _FITTED_FRAMES[1], 1))
    fitted -= _STRANGENESS_PENALTY * np.maximum(_STRANGE_HUB - pairs.hub, 0)
    # Noise and drones resemble their like.
    stillness = np.clip(1 - pairs.query_movement * pairs.have_music / _MUSICAL_MOVEMENT, 0, 1)
    return np.asarray(
        fitted - stillness * (_STILLNESS_PENALTY + _STILL_SHARE * np.maximum(fitted, 0))
    )
