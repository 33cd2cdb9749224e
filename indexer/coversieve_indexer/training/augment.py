"""Make one kind of chroma look like many, so that the descriptor carries over between front ends.

Every function takes and returns (tracks, frames, 12) chroma, and treats each track differently.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

from coversieve.track import PITCHES

_LEAKS = {1: 0.5, -1: 0.5, 2: 0.2, -2: 0.2, 4: 0.15, 7: 0.35}
"""Semitones from a note to where front ends leak it, and how much: neighbours and harmonics."""


def augment(chroma: Tensor) -> Tensor:
    """Mix another track into some tracks, and pass half through a made-up front end."""
    chroma = chroma + _sometimes(chroma, 0.3) * 0.6 * _uniform(chroma) * chroma.roll(1, 0)
    changed = chroma
    for effect in (_recolour, _leak, _add_floor, _smooth, _gate):
        changed = _peaking_at_one(effect(changed))
    return torch.where(_sometimes(chroma, 0.5), changed, _peaking_at_one(chroma))


def _recolour(chroma: Tensor) -> Tensor:
    """Equalisation, noise, and a scale anywhere from compressed magnitude to power."""
    gain = 0.12 * torch.randn_like(chroma[:, :1])
    noise = 0.3 * _uniform(chroma) * torch.randn_like(chroma)
    return (chroma * (gain + noise).exp()).pow((0.35 * torch.randn_like(chroma[:, :1, :1])).exp())


def _leak(chroma: Tensor) -> Tensor:
    # A negative amount takes away some of the leakage that the training data already has.
    shared = 0.5 * _uniform(chroma) - 0.25
    leaked = sum(
        most * (shared + 0.7 * _uniform(chroma)) * chroma.roll(semitones, -1)
        for semitones, most in _LEAKS.items()
    )
    return (chroma + _sometimes(chroma, 0.6) * leaked).relu()


def _add_floor(chroma: Tensor) -> Tensor:
    """A broad, steady bump, such as drums leave in Echo Nest chroma."""
    turns = torch.arange(PITCHES, device=chroma.device) / PITCHES + _uniform(chroma)
    return chroma + _sometimes(chroma, 0.4) * 0.3 * _uniform(chroma) * (
        1 + (math.tau * turns).cos()
    )


def _smooth(chroma: Tensor) -> Tensor:
    """Blur over up to four seconds, as CENS does."""
    offsets = torch.arange(-4, 5, device=chroma.device)
    window = (-0.5 * (offsets / (0.5 + 2 * _uniform(chroma))).square()).exp()
    nearby = functional.pad(chroma, (0, 0, 4, 4)).unfold(1, len(offsets), 1)
    return torch.where(_sometimes(chroma, 0.25), (nearby * window[:, None]).sum(-1), chroma)


def _gate(chroma: Tensor) -> Tensor:
    return (chroma - _sometimes(chroma, 0.3) * 0.25 * _uniform(chroma)).relu()


def _peaking_at_one(chroma: Tensor) -> Tensor:
    return chroma / chroma.amax(-1, keepdim=True).clamp_min(1e-6)


def _uniform(chroma: Tensor) -> Tensor:
    return torch.rand_like(chroma[:, :1, :1])


def _sometimes(chroma: Tensor, chance: float) -> Tensor:
    return _uniform(chroma) < chance
