"""Cross-correlation of whole chromagrams (Ellis and Poliner, 2007).

A cover correlates sharply at one lag and one transposition. Tempo is not allowed for.
"""

import numpy as np
import scipy.fft

from coversieve.align.alignment import Alignment
from coversieve.align.inputs import as_chroma
from coversieve.arrays import F32, Array
from coversieve.kernels.jit import kernel
from coversieve.track import PITCHES

MAX_LAG = 800
_POLE = 0.9
_SETTLING_LAGS = 50


def align(query: F32, reference: F32) -> Alignment:
    """Align (frames, 12) chroma. The spans are the two tracks' overlap at the best lag."""
    query, reference = as_chroma(query, "query"), as_chroma(reference, "reference")
    size = transform_size(max(len(query), len(reference)))
    spectra = [spectrum(unit_frames(flatten(chroma)), size) for chroma in (query, reference)]
    transposition, row = best_row(correlate(spectra[0], spectra[1]))
    peak, lag = sharpest_peak(row)
    lengths = len(query), len(reference)
    return Alignment.at_lag(lag, lengths, peak / min(lengths), transposition)


def unit_frames(chroma: F32) -> F32:
    """Each frame at unit length; zero stays zero."""
    lengths = np.linalg.norm(chroma, axis=1, keepdims=True)
    return np.asarray(chroma / np.where(lengths > 0, lengths, 1))


def flatten(chroma: F32) -> F32:
    """Square roots, with each frame keeping its length."""
    return np.asarray(unit_frames(np.sqrt(chroma)) * np.linalg.norm(chroma, axis=1, keepdims=True))


def transform_size(frames: int) -> int:
    """An even size, free of wrap-around up to `MAX_LAG`, that tracks of like length share."""
    return 256 * int(scipy.fft.next_fast_len(-(-(max(frames, MAX_LAG + 1) + MAX_LAG) // 256), True))


def spectrum(chroma: F32, size: int) -> Array:
    return np.asarray(scipy.fft.rfft2(chroma.T, (PITCHES, size)))


def correlate(query_spectrum: Array, reference_spectrum: Array) -> F32:
    """(12 transpositions, lags), circular: lag 0 comes first and lag -1 last."""
    product = reference_spectrum * query_spectrum.conj()
    by_shift = scipy.fft.ifft(product, axis=0, overwrite_x=True)
    return np.asarray(scipy.fft.irfft(by_shift, overwrite_x=True))


def best_row(correlation: F32) -> tuple[int, F32]:
    """The transposition that correlates most, and its values from -`MAX_LAG` to `MAX_LAG`."""
    near = np.concatenate([correlation[:, -MAX_LAG:], correlation[:, : MAX_LAG + 1]], axis=1)
    transposition = int(near.argmax()) // near.shape[1]
    return transposition, near[transposition]


@kernel
def sharpest_peak(row: F32) -> tuple[float, int]:
    """The highest value left after a high-pass filter along the lags, at least 0, and its lag."""
    before, filtered = row.astype(np.float64).mean(), 0.0
    peak, lag = 0.0, 0
    for k in range(len(row)):
        filtered = row[k] - before + _POLE * filtered
        before = row[k]
        if k >= _SETTLING_LAGS and filtered > peak:
            peak, lag = filtered, k - MAX_LAG
    return peak, lag
