"""Timelines against what truly plays."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from coversieve.evaluate.figures import Share, TimelineFigures
from coversieve.results import Passage

_LEAST_SHARE = 0.5
"""Of a reported passage, which must lie within a true one of its work."""


class Played(NamedTuple):
    """A true passage, in seconds."""

    start: float
    end: float
    work: str


class Judged(NamedTuple):
    named: list[list[Passage]]
    """For each true passage: those that name its work, in time order."""
    wrong: list[Passage]


def judge(
    passages: Sequence[Passage], truth: Sequence[Played], work_of: Callable[[Passage], str]
) -> Judged:
    judged = Judged([[] for _ in truth], [])
    for passage in passages:
        shared = [
            min(passage.end, end) - max(passage.start, start) if work == work_of(passage) else 0
            for start, end, work in truth
        ]
        if truth and max(shared) >= _LEAST_SHARE * (passage.end - passage.start):
            judged.named[shared.index(max(shared))].append(passage)
        else:
            judged.wrong.append(passage)
    return judged


def timeline_figures(
    truths: Sequence[Sequence[Played]], found: Sequence[Judged]
) -> TimelineFigures:
    """Over several recordings."""
    played = [each for truth in truths for each in truth]
    named = [some for judged in found for some in judged.named]
    reported = [(each, False) for some in named for each in some]
    reported += [(each, True) for judged in found for each in judged.wrong]
    errors = [
        abs(error)
        for true, some in zip(played, named, strict=True)
        if some
        for error in (some[0].start - true.start, some[-1].end - true.end)
    ]
    median, ninetieth = np.percentile(errors, [50, 90]) if errors else (None, None)
    return TimelineFigures(
        recordings=len(found),
        named=share([any(each.is_cover for each in some) for some in named]),
        named_as_possible=share([bool(some) for some in named]),
        split=share([len(some) > 1 for some in named if some]),
        wrong_covers=share([is_wrong for each, is_wrong in reported if each.is_cover]),
        wrong_passages=share([is_wrong for _, is_wrong in reported]),
        median_error=median,
        ninetieth_percentile_error=ninetieth,
    )


def share(outcomes: Sequence[bool]) -> Share:
    return Share(count=sum(outcomes), of=len(outcomes))
