"""What the readers of plain chroma arrays share."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from coversieve.audio.bins import bin_count
from coversieve.audio.frames import check_shape, from_chroma
from coversieve.errors import InputError, NoChromaError
from coversieve.options import ArrayOptions, ReadOptions
from coversieve.track import PITCHES, Track

CHROMA_NAME = re.compile(r"chroma|hpcp|(?<![a-z])(cens|crema|crp)", re.IGNORECASE)

Shapes = Mapping[str, tuple[int, ...]]
"""Of a container's arrays, by name."""


def pick_array(shapes: Shapes, key: str | None) -> str:
    """The name of the chroma. Among arrays that could be it, 12 bins and a telling name win."""
    likelihood = {
        name: (bool(CHROMA_NAME.search(name)), shape[-2:].count(PITCHES) > 0, len(shape) == 2)
        for name, shape in shapes.items()
        if bin_count(shape)
    }
    present = ", ".join(sorted(likelihood))
    if not likelihood and key not in shapes:
        raise NoChromaError("The file holds no chroma: no array is frames × 12 or 12 × frames.")
    if key is None:
        key, *rivals = (
            name for name, rank in likelihood.items() if rank == max(likelihood.values())
        )
        if rivals:
            raise InputError(f"Several arrays could be the chroma: {present}. Pick one with --key.")
    if key not in shapes:
        raise InputError(f"The file has no array named {key!r}. Give --key one of: {present}.")
    check_shape(shapes[key])
    return key


def bare_track(
    chroma: ArrayLike, options: ReadOptions, frame_times: ArrayLike | None = None
) -> Track:
    about = options.model_dump(include=set(ArrayOptions.model_fields))
    return from_chroma(chroma, frame_times=frame_times, **about)


def track_among(
    name: str, shapes: Shapes, load: Callable[[str], ArrayLike], options: ReadOptions
) -> Track:
    """The track of one array, with what the arrays beside it say of its time."""
    stated = {
        field: float(np.asarray(load(field)).item())
        for field in ("frame_rate", "duration", "tempo")
        if shapes.get(field) in ((), (1,))
    }
    tempo = stated.pop("tempo", None)
    per_frame = [(length,) for length in shapes[name]]
    times = next((load(k) for k in ("frame_times", "times") if shapes.get(k) in per_frame), None)
    track = bare_track(load(name), options.model_copy(update=stated), times)
    return replace(track, tempo=tempo or None)
