"""The settings that an evaluation tries."""

from dataclasses import dataclass

from coversieve.options import (
    ChromaOptions,
    DurationOptions,
    Options,
    ProgressionOptions,
    TempoOptions,
    Transpose,
)

_PERCENTS = (0, 0.3, 1, 2, 3.5, 5, 10, 15, 20, 30, 50, 100, 200)
_BPMS = (0, 1, 2, 5, 10, 15, 20, 30, 50, 100)
_FRACTIONS = (
    *(0.00001, 0.0001, 0.0003, 0.001, 0.002, 0.005),
    *(0.01, 0.02, 0.03, 0.05, 0.07, 0.1, 0.15, 0.2, 0.3, 0.5, 0.7),
)


@dataclass(frozen=True, eq=False)
class Axis:
    """One rejector at ever looser settings.

    A track's level is the first setting that keeps it, or one past the last.
    """

    label: str
    rejector: str
    settings: tuple[Options, ...]


def axes(with_tempo: bool, transpose: Transpose) -> list[Axis]:
    tempo = Axis("tempo", "tempo", tuple(TempoOptions(tolerance_bpm=bpm) for bpm in _BPMS))
    duration = tuple(DurationOptions(tolerance_percent=percent) for percent in _PERCENTS)
    chromas = [
        Axis(
            f"chroma, {distance}",
            "chroma",
            tuple(
                ChromaOptions(keep_fraction=share, distance=distance, transpose=transpose)
                for share in _FRACTIONS
            ),
        )
        for distance in ("euclidean", "bhattacharyya")
    ]
    progression = tuple(ProgressionOptions(keep_fraction=share) for share in _FRACTIONS)
    return [
        *([tempo] if with_tempo else []),
        Axis("duration", "duration", duration),
        *chromas,
        Axis("progression", "progression", progression),
    ]
