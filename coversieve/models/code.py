"""The 256 bytes in which a catalog stores a descriptor.

They hold its Fourier transform along pitch, where a roll only turns each frequency's phase.
"""

import numpy as np

from coversieve.arrays import F32, I16, Array
from coversieve.kernels import simd
from coversieve.kernels.jit import kernel
from coversieve.models.descriptor import CHANNELS
from coversieve.track import PITCHES

# A code is 128 words of two bytes: 6 bands of 21 channels, a scale and a hub term. The first band
# pairs the two real frequencies, 0 and 6; the others pair real and imaginary parts.
BANDS = 6
_FREQUENCIES = np.array([2, 4, 1, 3, 5])
SCALE_WORD = BANDS * CHANNELS
HUB_WORD = SCALE_WORD + 1
WORDS = HUB_WORD + 1
SCALE_UNIT = 2.0**-21
HUB_UNIT = 2.0**-14

_TURNS = 2 * np.pi / PITCHES * np.arange(PITCHES)[:, None]
# (pitch, part): the real and imaginary waves of each band.
WAVES = np.concatenate(
    [
        np.cos(_TURNS * [0, 6]),
        np.stack([np.cos(_TURNS * _FREQUENCIES), -np.sin(_TURNS * _FREQUENCIES)], 2).reshape(
            12, -1
        ),
    ],
    axis=1,
)
BASIS = WAVES / np.linalg.norm(WAVES, axis=0)
_LANES = 16
_PADDED_BASIS = np.pad(BASIS.T, ((0, 0), (0, _LANES - PITCHES))).astype(np.float32, order="C")


def encode(vector: F32, hub: float) -> I16:
    """A (21, 12) descriptor and its hub term as a code."""
    parts = (vector @ BASIS).reshape(CHANNELS, BANDS, 2).transpose(1, 0, 2).ravel()
    values = np.rint(parts * (127 / max(np.abs(parts).max(), 1e-30)))
    scale = 1 / np.sqrt(values @ values) if values.any() else 0
    tail = np.rint([scale / SCALE_UNIT, hub / HUB_UNIT]).astype(np.int16)
    return np.concatenate([values.astype(np.int8).view(np.int16), tail])


def decode(codes: I16) -> tuple[F32, F32]:
    """The (tracks, 21, 12) descriptors and the hub terms that codes stand for."""
    parts = codes[:, :SCALE_WORD].copy().view(np.int8).reshape(-1, BANDS, CHANNELS, 2)
    vectors = _from_waves(parts, codes[:, SCALE_WORD] * np.float32(SCALE_UNIT), _PADDED_BASIS)
    return vectors, codes[:, HUB_WORD] * np.float32(HUB_UNIT)


@kernel
def _from_waves(parts: Array, scales: F32, basis: F32) -> F32:
    vectors = np.empty(len(parts) * CHANNELS * PITCHES + _LANES, np.float32)
    for track in range(len(parts)):
        for channel in range(CHANNELS):
            total = simd.splat(0, np.float32, _LANES)
            for part in range(PITCHES):
                wave = simd.load(basis, part * _LANES, np.float32, _LANES)
                total += wave * np.float32(parts[track, part // 2, channel, part % 2])
            simd.store(vectors, (track * CHANNELS + channel) * PITCHES, total * scales[track])
    return vectors[:-_LANES].reshape(len(parts), CHANNELS, PITCHES)
