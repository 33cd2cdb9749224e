"""The 50 chroma words, and a track's bags of them."""

import numpy as np

from coversieve.arrays import F32, I32, U8
from coversieve.kernels import simd
from coversieve.kernels.jit import kernel
from coversieve.track import PITCHES

WORDS = 50

_LANES = 16
_PAIRS = PITCHES // 2
_WORD_BITS = 6


class Codebook:
    """Words are bytes like frames, so the nearest word is exact and the same on every machine."""

    def __init__(self, words: U8) -> None:
        self.words = words
        """(50, 12)."""
        # |frame − word|² ranks as |word|² − 2·frame·word. With the word's number in the low bits,
        # the least sum names the nearest word, and the lowest of equally near ones.
        wide = words.astype(np.int32)
        self._offsets = ((wide**2).sum(axis=1) << _WORD_BITS | np.arange(WORDS)).astype(np.int32)
        rolled = np.stack([np.roll(wide, -shift, axis=1) for shift in range(PITCHES)])
        self._weights = (-2 * rolled << _WORD_BITS).astype(np.int16, order="C").view(np.int32)

    def bags(self, chroma: U8, keys: int = PITCHES) -> F32:
        """(keys, 50): row s is the share of frames nearest each word, rolled up s semitones."""
        return _bags(np.array(chroma, np.uint8, order="C"), self._weights[:keys], self._offsets)


@kernel
def _bags(chroma: U8, weights: I32, offsets: I32) -> F32:
    pairs = np.zeros((len(chroma) // _LANES + 1, _PAIRS, _LANES, 2), np.int16)
    sounding = 0
    for frame in range(len(chroma)):
        total = 0
        for pitch in range(PITCHES):
            pairs[sounding // _LANES, pitch // 2, sounding % _LANES, pitch % 2] = chroma[
                frame, pitch
            ]
            total += chroma[frame, pitch]
        sounding += total > 0
    counts = np.zeros((len(weights), WORDS), np.int32)
    nearest = np.empty(_LANES, np.int32)
    for first in range(0, sounding, _LANES):
        for shift in range(len(weights)):
            least = simd.splat(2**31 - 1, np.int32, _LANES)
            for word in range(WORDS):
                key = simd.splat(offsets[word], np.int32, _LANES)
                for pair in range(_PAIRS):
                    frames = simd.load(pairs, first * PITCHES + pair * 2 * _LANES, np.int16, 32)
                    weight = simd.splat(weights[shift, word, pair], np.int32, _LANES)
                    key += simd.pair_products(frames, simd.reinterpret(weight, np.int16))
                least = simd.minimum(least, key)
            simd.store(nearest, 0, least & (2**_WORD_BITS - 1))
            for lane in range(min(_LANES, sounding - first)):
                counts[shift, nearest[lane]] += 1
    bags = np.empty((len(weights), WORDS), np.float32)
    for shift in range(len(weights)):
        for word in range(WORDS):
            bags[shift, word] = counts[shift, word] / max(sounding, 1)
    return bags
