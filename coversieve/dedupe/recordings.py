"""Sorts out copies and parts first, so that they take no other track's place on a shortlist."""

from typing import NamedTuple

import numpy as np

from coversieve.arrays import I32, Array, Bool
from coversieve.dedupe.compared import Compared
from coversieve.dedupe.comparison import Kin, Rest
from coversieve.dedupe.run import Run
from coversieve.dedupe.shortlists import drawn_again
from coversieve.search.copies import are_near_enough

NEAREST = 4
"""So many of a shortlist are always aligned."""
_FIRST_REACH = 12
"""How far down a shortlist copies are sought at first. The rest of many copies then drop out."""
_LEAST_SHARE_LEFT = 2 / 3


class Recordings(NamedTuple):
    originals: I32
    """For each track: the first that is the same from end to end, which may be itself."""
    wholes: I32
    """For each track: its original, or that of a longer one of its song which holds it."""

    @classmethod
    def of(cls, run: Run, compared: Compared) -> "Recordings":
        """A copy is checked against its original itself, so that copies never form a chain."""
        ends, found = np.stack(compared.ends, axis=1), compared.findings
        identical, frames = run.tracks.identical, run.tracks.frames
        firsts = list(range(len(identical)))
        for first, later in sorted(np.sort(ends[found["kin"] == Kin.ALL]).tolist()):
            if firsts[first] == first and firsts[later] == later:
                firsts[later] = first
        originals = np.array(firsts, np.int32)
        # One of some identical tracks answers for all: silence, say, is a copy of nothing.
        later, earlier = ends.max(axis=1), ends.min(axis=1)
        are_copies = np.isin(identical, earlier[(identical[later] == earlier) & (found["kin"] > 0)])
        originals[are_copies] = originals[identical[are_copies]]

        is_part = (found["kin"] == Kin.FIRST_IS_PART) & (found["rest"] != Rest.OTHER_SONGS)
        parts, wholes = originals[ends[is_part]], np.arange(len(identical), dtype=np.int32)
        for part, whole in parts[np.argsort(-frames[parts[:, 0]], kind="stable")].tolist():
            if frames[part] < frames[whole]:
                wholes[part] = wholes[whole]
        return cls(originals, wholes[originals])

    @property
    def is_original(self) -> Bool:
        return np.asarray(self.originals == np.arange(len(self.originals)))

    @property
    def is_whole(self) -> Bool:
        return np.asarray(self.wholes == np.arange(len(self.wholes)))

    def others(self, lists: Array) -> tuple[I32, Bool]:
        """The whole that each place on the shortlists stands for, and whether that is news."""
        others = self.wholes[lists["rank"]]
        order = others.argsort(axis=1, kind="stable")
        is_first = np.diff(np.take_along_axis(others, order, axis=1), axis=1, prepend=-1) > 0
        is_news = np.empty_like(is_first)
        np.put_along_axis(is_news, order, is_first, axis=1)
        return others, is_news & (others != self.wholes[:, None]) & self.is_original[:, None]


def find_recordings(run: Run, compared: Compared, lists: Array) -> Recordings:
    """A shortlist that turns out to be full of copies or parts is drawn again, in place."""
    identical, frames, count = run.tracks.identical, run.tracks.frames, lists.shape[1]
    ranks = np.arange(len(lists), dtype=np.int32)
    repeats = ranks[identical != ranks]
    seconds = repeats[np.unique(identical[repeats], return_index=True)[1]]
    compared.ask("Checking identical tracks", identical[seconds], seconds)
    reach = _FIRST_REACH
    while True:
        is_near = are_near_enough(lists["cosine"], frames[:, None], frames[lists["rank"]])
        is_near[:, :NEAREST] = True
        while True:
            recordings = Recordings.of(run, compared)
            owners, places = np.nonzero(is_near[:, :reach] & recordings.is_original[:, None])
            listed = lists["rank"][owners, places]
            others = np.concatenate([recordings.originals[listed], recordings.wholes[listed]])
            is_news = compared.ask("Aligning the nearest", np.tile(ranks[owners], 2), others)
            if reach >= count and not is_news:
                break
            reach = count
        is_full = lists["rank"][:, -1] != ranks
        is_crowded = recordings.others(lists)[1].sum(axis=1) < _LEAST_SHARE_LEFT * count
        if not len(again := np.flatnonzero(is_full & is_crowded & recordings.is_whole)):
            return recordings
        lists[again] = drawn_again(run, again, recordings.is_whole & (identical == ranks), count)
