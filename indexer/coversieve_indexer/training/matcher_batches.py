"""Draw groups of songs that the descriptor's network finds alike, as those of a shortlist are."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from coversieve.arrays import U8
from coversieve.kernels.pool import parallel_map
from coversieve.models import equaliser
from coversieve.models.descriptor import Descriptor
from coversieve.models.rolls import ROLLS
from coversieve.track import PITCHES
from coversieve_indexer.training.augment import augment
from coversieve_indexer.training.batches import between
from coversieve_indexer.training.network import standardised
from coversieve_indexer.training.tracks import Tracks

GROUP_SIZE = 12
NEIGHBOURS = 100
QUERY_FRAMES, CLIP_FRAMES, REFERENCE_FRAMES = 256, 64, 320
STRETCHED_SHARE = 0.1
"""Of queries, which play at anything from half to twice the tempo."""


class Batch(NamedTuple):
    """Crops are (songs, frames, 12), equalised, and each group's are in one key."""

    queries: Tensor
    clips: Tensor
    references: Tensor
    """Of another version of each query's work."""
    rivals: Tensor
    """(2, pairs): the queries and references that share a group but not a work."""


class Groups:
    def __init__(self, works: Sequence[Sequence[U8]], descriptor: Descriptor) -> None:
        self._tracks = tracks = Tracks(works, torch.device("cpu"))
        vectors = parallel_map(descriptor.network_vector, [t for work in works for t in work])
        self._vectors = torch.tensor(np.array(vectors))
        self._rolls = torch.tensor(ROLLS)
        flat, same = self._vectors.flatten(1), tracks.works[:, None] == tracks.works
        cosines = -same.float()
        for roll in self._rolls:
            cosines = cosines.maximum(self._vectors[..., roll].flatten(1) @ flat.T)
        count = min(NEIGHBOURS, int((~same).sum(1).min()))
        self._neighbours = cosines.masked_fill(same, -1).topk(count).indices
        self._odds = same.sum(1)[self._neighbours].rsqrt()
        self._equalised = Equaliser()

    def draw(self, groups: int) -> Batch:
        leaders = self._tracks.pick_pairs(groups)[1][0]
        odds = self._odds[leaders]
        size = min(GROUP_SIZE, 1 + odds.shape[1])
        chosen = (odds / torch.empty_like(odds).exponential_()).topk(size - 1).indices
        queries = torch.cat([leaders, self._neighbours[leaders].gather(1, chosen).T.flatten()])
        references = self._tracks.other_versions(queries)
        keys = self._keys(queries, leaders.repeat(size))
        shared = 0.4 * (_uniform(groups).repeat(size, 1) - 0.5)
        works, group = self._tracks.works[queries], torch.arange(len(queries)) % groups

        def stretched() -> Tensor:
            is_stretched, amount = _uniform(2 * len(queries)).chunk(2)
            return shared + (is_stretched < STRETCHED_SHARE) * (2 * amount - 1) * math.log(2)

        return Batch(
            self._crops(queries, keys, QUERY_FRAMES, stretched()),
            self._crops(queries, keys, CLIP_FRAMES, stretched()),
            self._crops(
                references, keys + self._keys(references, queries), REFERENCE_FRAMES, shared
            ),
            ((group[:, None] == group) & (works[:, None] != works)).nonzero().T,
        )

    def _keys(self, tracks: Tensor, others: Tensor) -> Tensor:
        """Semitones to roll each track up to reach the other's key."""
        rolled = self._vectors[tracks][..., self._rolls]
        return torch.einsum("tckp,tcp->tk", rolled, self._vectors[others]).argmax(1)

    def _crops(self, tracks: Tensor, keys: Tensor, frames: int, log_tempo: Tensor) -> Tensor:
        """A random stretch of each, at a tempo of its own that drifts. A short track loops."""
        drift = 0.03 * torch.randn(1, len(tracks), 8)
        log_tempo = log_tempo + 0.08 * torch.randn_like(log_tempo)
        advance = (log_tempo + functional.interpolate(drift, frames, mode="linear")[0]).exp()
        slack = self._tracks.lengths[tracks, None] - advance.sum(1, keepdim=True)
        positions = advance.cumsum(1) + _uniform(len(tracks)) * slack.clamp_min(0)
        before, after = (self._tracks.read(tracks, positions.long() + at) / 255 for at in (0, 1))
        chroma = between(before, after, positions, _uniform(len(tracks)))
        return self._equalised(augment(chroma.take_along_dim(self._rolls[keys % PITCHES, None], 2)))


def _uniform(count: int) -> Tensor:
    return torch.rand(count, 1)


class Equaliser:
    """`coversieve.models.equaliser.equalised` for a batch that peaks at 1, without its rounding."""

    def __init__(self) -> None:
        self._usual = torch.tensor(equaliser.USUAL_SPECTRUM, dtype=torch.float32)
        cycles = torch.arange(1, PITCHES // 2 + 1)[:, None]
        turns = cycles * torch.tensor(ROLLS).flatten() / PITCHES
        self._waves = (math.tau * turns).cos()
        # Every wave but the fastest stands twice in a transform.
        self._inverse = self._waves * (1 + (cycles < PITCHES // 2))

    def __call__(self, chroma: Tensor) -> Tensor:
        standard = standardised(chroma)
        changes = standard[:, equaliser.LAG :] - standard[:, : -equaliser.LAG]
        power = (changes.mT @ changes).flatten(1) @ self._waves.T
        power = power + equaliser.PRIOR_POWER * self._usual
        filters = (self._usual / power).sqrt() @ self._inverse
        levels = chroma @ torch.unflatten(filters, 1, (PITCHES, PITCHES))
        levels = levels - levels.amin(-1, keepdim=True)
        floor = chroma.amin(-1, keepdim=True).clamp_max(equaliser.HIGHEST_FLOOR / 255)
        return levels / levels.amax(-1, keepdim=True).clamp_min(1e-4) * (1 - floor) + floor
