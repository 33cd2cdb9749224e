"""Derives the candidates and the loss of every setting from the scores, and keeps the unbeaten."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from math import comb

import numpy as np

from coversieve.arrays import F64, I64, U8, Array, Bool
from coversieve.evaluate.grid import Axis, Target
from coversieve.evaluate.metrics import unbeaten
from coversieve.evaluate.scoring import Scores
from coversieve.kernels.jit import kernel
from coversieve.options import PAPER_REJECTORS, Rejectors, Rule, votes_needed

_RULES: tuple[Rule, ...] = ("union", "majority", "intersection")
_PAPERS = PAPER_REJECTORS.chosen().keys()


@dataclass(frozen=True)
class Setting:
    levels: dict[Axis, int]
    rule: Rule
    candidates: float
    """The mean number of tracks kept."""
    lost_queries: int

    def rejectors(self) -> Rejectors:
        return Rejectors(**{axis.rejector: axis.settings[at] for axis, at in self.levels.items()})

    def keeps(self, scores: Scores) -> Bool:
        """Whether each version of each query is kept."""
        votes = np.sum([scores.levels[axis] <= at for axis, at in self.levels.items()], axis=0)
        kept: Bool = votes >= votes_needed(self.rule, len(self.levels))
        return kept

    def loses(self, scores: Scores) -> Bool:
        """Whether each query keeps no version."""
        return ~np.logical_or.reduceat(self.keeps(scores), scores.offsets[:-1])

    def loses_one(self, scores: Scores) -> F64:
        """How often each query would keep none if it had only one, drawn from its versions."""
        lost = np.add.reduceat(~self.keeps(scores), scores.offsets[:-1], dtype=np.int64)
        return np.asarray(lost / np.diff(scores.offsets))


def frontier(settings: list[Setting]) -> list[Setting]:
    """The unbeaten settings, from most pruning to least. Of equals, the simplest stays."""
    settings = sorted(settings, key=lambda setting: len(setting.levels))
    figures = np.array([(each.candidates, each.lost_queries) for each in settings]).reshape(-1, 2)
    return [settings[place] for place in unbeaten(*figures.T)]


def best_at(target: Target, settings: Sequence[Setting]) -> Setting | None:
    """The setting of least loss that meets a target, unless one that prunes more loses less."""
    within = [each for each in settings if each.candidates <= target.most]
    least = min((each.lost_queries for each in within), default=0)
    best = [e for e in within if e.lost_queries == least and target.is_met_by(e.candidates)]
    return max(best, key=lambda each: each.candidates, default=None)


def curves(
    scores: Scores, queries: I64, targets: Sequence[Target] = ()
) -> dict[str, list[Setting]]:
    """Each rejector's settings, and each rule's, judged by the loss of some queries.

    A rule alone stands for all of the paper's rejectors that the catalog has data for; with
    `progression`, for it and any of the others. Of a rule's settings, only those that may be
    unbeaten or the best at a target are given.
    """
    found: dict[str, list[Setting]] = defaultdict(list)
    done: set[tuple[Axis, ...]] = set()
    for team, tracks_by_level in scores.tracks_by_level.items():
        within = tracks_by_level
        for dimension in range(within.ndim):
            within = within.cumsum(dimension)
        for size in range(1, len(team) + 1):
            for members in combinations(team, size):
                if members not in done:
                    done.add(members)
                    for name, rule in _curves_of(members, team).items():
                        totals = _kept_totals(within, team, members, rule)
                        found[name] += _settings(scores, queries, members, rule, totals, targets)
    order = [axis.label for axis in scores.axes] + sorted(found, key=lambda name: " with " in name)
    return {name: found[name] for name in order}


def _curves_of(members: tuple[Axis, ...], team: tuple[Axis, ...]) -> dict[str, Rule]:
    if len(members) == 1:
        return {members[0].label: "union"}
    # A majority of two is their intersection.
    rules = [rule for rule in _RULES if rule != "majority" or len(members) > 2]
    if ours := [axis.rejector for axis in members if axis.rejector not in _PAPERS]:
        return {f"{rule} with {' and '.join(ours)}": rule for rule in rules}
    is_whole = len(members) == sum(axis.rejector in _PAPERS for axis in team)
    return {str(rule): rule for rule in rules} if is_whole else {}


def _kept_totals(within: I64, team: tuple[Axis, ...], members: tuple[Axis, ...], rule: Rule) -> I64:
    """Tracks kept at each choice of levels, by inclusion and exclusion of intersections."""
    needed = votes_needed(rule, len(members))
    total: Array = np.zeros((), np.int64)
    for size in range(needed, len(members) + 1):
        for some in combinations(members, size):
            common = within[tuple(slice(-1) if axis in some else slice(-1, None) for axis in team)]
            total = total + (-1) ** (size - needed) * comb(size - 1, needed - 1) * common
    return total.reshape([len(axis.settings) for axis in members])


def _settings(
    scores: Scores,
    queries: I64,
    members: tuple[Axis, ...],
    rule: Rule,
    totals: I64,
    targets: Sequence[Target],
) -> list[Setting]:
    choices = np.ascontiguousarray(np.argwhere(np.ones(totals.shape)), np.uint8)
    levels = np.stack([scores.levels[axis] for axis in members], axis=1)
    needed = votes_needed(rule, len(members))
    lost = _count_lost(levels, scores.offsets, queries, choices, needed)
    candidates: F64 = totals.ravel() / len(scores.works)
    places = list(range(len(choices)))
    if len(members) > 1:
        places = unbeaten(candidates, lost).tolist()
        for target in targets:
            meeting = np.flatnonzero(target.is_met_by(candidates))
            places += meeting[unbeaten(candidates[meeting], lost[meeting])[-1:]].tolist()
    return [
        Setting(dict(zip(members, choices[p].tolist(), strict=True)), rule, candidates[p], lost[p])
        for p in places
    ]


@kernel
def _count_lost(levels: U8, offsets: I64, queries: I64, choices: U8, needed: int) -> I64:
    by_axis = np.ascontiguousarray(choices.T)
    lost = np.zeros(len(choices), np.int64)
    votes, most = np.empty(len(choices), np.uint8), np.empty(len(choices), np.uint8)
    for query in queries:
        most[:] = 0
        for version in range(offsets[query], offsets[query + 1]):
            votes[:] = 0
            for axis in range(len(by_axis)):
                level, chosen = levels[version, axis], by_axis[axis]
                for choice in range(len(chosen)):
                    votes[choice] += level <= chosen[choice]
            for choice in range(len(most)):
                most[choice] = max(most[choice], votes[choice])
        for choice in range(len(most)):
            lost[choice] += most[choice] < needed
    return lost
