"""What the readers of plain chroma arrays share."""

from collections.abc import Mapping

from numpy.typing import ArrayLike

from coversieve.errors import InputError, NoChromaError
from coversieve.features.frames import check_shape, from_chroma, is_chroma_shaped
from coversieve.options import ReadOptions
from coversieve.track import Track

MAX_TEXT_BYTES = 256 << 20


def check_text_size(size: int) -> None:
    if size > MAX_TEXT_BYTES:
        raise InputError(
            f"The file has {size:,} bytes, past the limit of {MAX_TEXT_BYTES:,} for text. Split it."
        )


def pick_array(shapes: Mapping[str, tuple[int, ...]], key: str | None) -> str:
    """The name of the chroma among a container's arrays."""
    candidates = sorted(name for name, shape in shapes.items() if is_chroma_shaped(shape))
    present = ", ".join(candidates)
    if not candidates and key not in shapes:
        raise NoChromaError("The file holds no chroma: no array is frames × 12 or 12 × frames.")
    if key is None and len(candidates) > 1:
        raise InputError(f"Several arrays could be the chroma: {present}. Pick one with --key.")
    name = candidates[0] if key is None else key
    if name not in shapes:
        raise InputError(f"The file has no array named {key!r}. Give --key one of: {present}.")
    check_shape(shapes[name])
    return name


def bare_track(
    chroma: ArrayLike, options: ReadOptions, frame_times: ArrayLike | None = None
) -> Track:
    return from_chroma(
        chroma,
        frame_rate=options.frame_rate,
        frame_times=frame_times,
        duration=options.duration,
        first_pitch=options.first_pitch,
        kind=options.kind,
    )
