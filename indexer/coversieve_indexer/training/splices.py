"""Compose new works by cutting two aligned versions of a real one in the same places.

The two results share a chord order that no song has, and differ as real covers do. A network can
learn a thousand works by heart, but not these.
"""

import torch
from torch import Tensor
from torch.nn import functional

from coversieve.track import PITCHES
from coversieve_indexer.training.tracks import Tracks

LOOP_FRAMES = 112
MEAN_PIECE_FRAMES = 8
_ALIGNED_FRAMES = 256
_SEARCHED_FRAMES = 448
_SHIFTS = (0,) * 12 + (5, 5, 7, 7, 2, 10, 3, 9)
"""Semitones to move a piece by: most stay, and the rest go to a near key."""
_KEYS_TRIED = 4
_HOLD_COST, _SKIP_COST, _JUMP_COST = 0.35, 0.25, 3.0


class Splices:
    """A store of `count` aligned pairs to compose from."""

    def __init__(self, tracks: Tracks, count: int) -> None:
        def excerpts(numbers: Tensor, frames: int) -> Tensor:
            slack = (tracks.lengths[numbers] - frames).clamp_min(0)
            starts = (torch.rand(len(numbers), device=tracks.device) * slack).long()
            return tracks.read(numbers, starts[:, None] + torch.arange(frames).to(starts))

        self._works, pairs = tracks.pick_pairs(count)
        aligned = [
            align(excerpts(first, _ALIGNED_FRAMES), excerpts(second, _SEARCHED_FRAMES))
            for first, second in torch.split(pairs, 1024, dim=1)
        ]
        self._aligned = torch.cat(aligned, dim=1)
        self._shifts = torch.tensor(_SHIFTS, device=tracks.device)

    def compose(self, count: int) -> tuple[Tensor, Tensor]:
        """The source works of `count` new ones, and (2, count, `LOOP_FRAMES`, 12) versions."""
        device, shape = self._works.device, (count, LOOP_FRAMES)
        sources = torch.randint(len(self._works), (count,), device=device)
        cuts = torch.rand(shape, device=device) < 1 / MEAN_PIECE_FRAMES
        pieces = cuts.cumsum(1) % LOOP_FRAMES
        offsets = torch.randint(_ALIGNED_FRAMES, shape, device=device).gather(1, pieces)
        frames = (offsets + torch.arange(LOOP_FRAMES, device=device)) % _ALIGNED_FRAMES
        shifts = self._shifts[torch.randint(len(_SHIFTS), shape, device=device)].gather(1, pieces)
        versions = self._aligned[:, sources[:, None, None], frames[..., None], _rolls(shifts)]
        return self._works[sources], versions


def align(first: Tensor, second: Tensor) -> Tensor:
    """Stack `first` in the key of `second`, and the frames of `second` that follow it best.

    Both are (pairs, frames, 12). The path may jump, as covers repeat and drop whole sections.
    """
    chords, others = _chords(first), _chords(second).mT
    every_roll = _rolls(torch.arange(PITCHES, device=first.device))
    agreement = (chords.mean(1)[:, every_roll] @ others.mean(2, keepdim=True))[..., 0]
    keys = _rolls(agreement.topk(_KEYS_TRIED).indices)

    scores = torch.zeros(len(first), _KEYS_TRIED, second.shape[1], device=first.device)
    moves, leaders = [], []
    for frame in chords.unbind(1):
        best, leader = scores.max(-1, keepdim=True)
        ways_in = [
            scores - _HOLD_COST,
            scores.roll(1, -1),
            scores.roll(2, -1) - _SKIP_COST,
            (best - _JUMP_COST).expand_as(scores),
        ]
        scores, move = torch.stack(ways_in, -1).max(-1)
        scores += frame[:, None].take_along_dim(keys, 2) @ others
        moves.append(move.byte())
        leaders.append(leader[..., 0])

    pairs, key = torch.arange(len(first), device=first.device), scores.amax(-1).argmax(1)
    at, path = scores[pairs, key].argmax(1), []
    for move, leader in zip(reversed(moves), reversed(leaders), strict=True):
        path.append(second[pairs, at])
        back = move[pairs, key, at]
        at = torch.where(back == 3, leader[pairs, key], (at - back) % second.shape[1])
    transposed = first.take_along_dim(keys[pairs, key, None], 2)
    return torch.stack([transposed, torch.stack(path[::-1], 1)])


def _chords(chroma: Tensor) -> Tensor:
    """Unit frames, less half of what the whole track has in common."""
    unit = functional.normalize(chroma - chroma.float().mean(-1, keepdim=True), dim=-1)
    return functional.normalize(unit - 0.5 * unit.mean(1, keepdim=True), dim=-1)


def _rolls(shifts: Tensor) -> Tensor:
    return (shifts[..., None] + torch.arange(PITCHES, device=shifts.device)) % PITCHES
