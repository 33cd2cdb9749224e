"""The contrastive loss: a track, and each part of it, must pick out the other version."""

import torch
from torch import Tensor

from coversieve.track import PITCHES

SHARPNESS = 16
EXCERPT_WEIGHT = 0.3


def contrastive_loss(vectors: Tensor, works: Tensor) -> Tensor:
    """`vectors` come from `Network`, for a batch and its `works` from `Batches.draw`."""
    rolled = torch.stack([vectors[:, 0].roll(shift, 1) for shift in range(PITCHES)])
    cosines = vectors.flatten(2) @ rolled.flatten(2).flatten(0, 1).T
    scores = torch.unflatten(SHARPNESS * cosines, -1, (PITCHES, -1)).logsumexp(2)
    partner = torch.eye(len(works), dtype=torch.bool, device=works.device).roll(len(works) // 2, 0)
    no_rival = (works[:, None] == works) & ~partner
    everyone = scores.masked_fill(no_rival[:, None], -torch.inf).logsumexp(-1)
    losses = everyone - (scores * partner[:, None]).sum(-1)
    return losses[:, 0].mean() + EXCERPT_WEIGHT * losses[:, 1:].mean()
