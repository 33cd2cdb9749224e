"""Timelines against what truly plays."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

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
