"""Blend the network's vector with lagged covariances, by linear algebra alone.

A trained network leans on a few directions and leaves about half of its 252 numbers nearly idle.
Whitening evens that out, and a linear discriminant of the covariances takes up the room. Every map
is circular over pitch, so each pitch frequency is solved by itself.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.linalg
import torch
from numpy.typing import NDArray

from coversieve.arrays import F32, U8, Array
from coversieve.model.descriptor import CHANNELS, Descriptor
from coversieve.track import PITCHES
from coversieve_indexer.training.augment import augment

Complex = NDArray[np.complexfloating[Any, Any]]

LAGS = np.array(
    [[0, 0, 0, 1, 2, 3, 4, 6, 8, 11, 16, 22, 32], [1, 5, 13, 1, 1, 1, 2, 3, 3, 5, 7, 9, 13]]
).T.copy()
"""Rows of lag and smoothing width, in frames."""
NETWORK_WHITENING = 0.25
BLEND_WHITENING = 0.06
"""Powers of the variance to divide by; 0.5 would whiten fully."""
COVARIANCE_WEIGHT = 0.75
KIND_DAMPING = 100
RIDGE = 0.1


def fit_blend(network: dict[str, Array], works: Sequence[Sequence[U8]]) -> dict[str, Array]:
    """The `network` arrays with the blend added. `works` holds pitched frames only."""
    arrays = network | {"lags": LAGS}
    views = Descriptor(arrays).views
    seen = [views(track) for versions in works for track in versions]
    learned, covariances = map(np.array, zip(*seen, strict=True))
    firsts = np.cumsum([0, *map(len, works[:-1])])
    by_work = np.split(learned, firsts[1:]), np.split(covariances, firsts[1:])
    arrays["whitening"] = _filters(_principal(_moments(learned), NETWORK_WHITENING))
    arrays["discriminant"], arrays["discriminant_bias"] = _discriminant(
        [*map(_in_one_key, *by_work)]
    )

    side_by_side = Descriptor(arrays).side_by_side
    weights = np.repeat([1, COVARIANCE_WEIGHT], CHANNELS)
    both = weights * [side_by_side(*pair) for pair in seen]
    recoloured = weights * [side_by_side(*views(_another_kind(versions[0]))) for versions in works]
    damping = _damping(_moments(recoloured - both[firsts]))
    directions = damping @ _principal(damping @ _moments(both) @ damping, BLEND_WHITENING)
    return arrays | {"blend": _filters(weights[:, None] * directions)}


def _another_kind(frames: U8) -> U8:
    chroma = augment(torch.tensor(frames[None]) / 255)[0]
    return (255 * chroma).round().byte().numpy()


def _damping(changes: Complex) -> Complex:
    """Shrink the directions that a change of front end moves, or its tracks would all be alike."""
    variances, directions = np.linalg.eigh(changes)
    gains = (1 + KIND_DAMPING * variances[:, None]) ** -0.5
    damping: Complex = (directions * gains) @ directions.conj().mT
    return damping


def _in_one_key(vectors: F32, features: F32) -> F32:
    """Roll the features of a work's versions to the key of its most typical one."""
    cosines = np.array(
        [
            np.tensordot(np.roll(vectors, shift, 1), vectors, ((1, 2), (1, 2)))
            for shift in range(PITCHES)
        ]
    )
    shifts = cosines.argmax(0)[:, cosines.max(0).sum(0).argmax()]
    return np.array([np.roll(*version, 0) for version in zip(features, shifts, strict=True)])


def _discriminant(works: list[F32]) -> tuple[F32, F32]:
    """Filters and bias for the directions in which works differ most, and their versions least."""
    shares = np.sqrt([len(versions) for versions in works])
    shares /= shares.sum()
    mean = shares @ [versions.mean((0, 1)) for versions in works]
    spread, scatter = [], []
    for share, versions in zip(shares, works, strict=True):
        spread.append((versions - mean) * np.sqrt(share / len(versions)))
        scatter.append((versions - versions.mean(0)) * np.sqrt(share / (len(versions) - 1)))
    overall, within = _moments(np.concatenate(spread)), _moments(np.concatenate(scatter))
    ridge = RIDGE * np.einsum("kii->ki", within).real.mean() + 1e-12
    gains, directions = scipy.linalg.eigh(overall - within, within + ridge * np.eye(len(mean)))
    filters = _filters(directions[..., -CHANNELS:] * gains[:, None, -CHANNELS:].clip(0) ** 0.25)
    return filters, (-mean @ filters.sum(0)).astype(np.float32)


def _principal(moments: Complex, whitening: float) -> Complex:
    """The strongest directions, scaled by their variance to the power of minus `whitening`."""
    variances, directions = np.linalg.eigh(moments)
    gains = variances[:, None, -CHANNELS:].clip(1e-6) ** -whitening
    strongest: Complex = directions[..., -CHANNELS:] * gains
    return strongest


def _moments(features: Array) -> Complex:
    """Per pitch frequency, the mean outer product of (tracks, 12, channels) features."""
    spectra = np.fft.rfft(features.astype(np.float64), axis=1).transpose(1, 0, 2)
    moments: Complex = spectra.mT @ spectra.conj() / len(features)
    return moments


def _filters(directions: Complex) -> F32:
    """The circular filters that project each frequency on its (channels, 21) `directions`."""
    return np.fft.irfft(directions, axis=0).astype(np.float32)
