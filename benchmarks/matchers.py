"""The matchers on one core, beside Essentia's Qmax on the same pairs; then their memory.

    python -m benchmarks.matchers FOLDER [--pairs N]

FOLDER holds .npy chroma of frames × 12 at 2.153 Hz, such as the SHS100K files.
"""

import argparse
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path

import numpy as np
from essentia.standard import ChromaCrossSimilarity, CoverSongSimilarity
from threadpoolctl import threadpool_limits

from coversieve.align import cross_correlation, dpla, learned, qmax
from coversieve.align.inputs import optimal_transposition
from coversieve.arrays import F32
from coversieve.track import FRAME_RATE

Pair = tuple[F32, F32]
MATCHERS = {
    "learned": learned.align,
    "qmax": qmax.align,
    "dpla": dpla.align,
    "cross_correlation": cross_correlation.align,
}

_recurrence = ChromaCrossSimilarity()
_alignment = CoverSongSimilarity(alignmentType="serra09", distanceType="asymmetric")


def essentia_qmax(query: F32, reference: F32) -> float:
    """One over its distance, as our score is."""
    return 1 / _alignment(_recurrence(query, reference))[1]


def race(pairs: list[Pair]) -> None:
    contenders: dict[str, Callable[[F32, F32], object]] = {"essentia": essentia_qmax, **MATCHERS}
    seconds = dict.fromkeys(contenders, 0.0)
    for align in contenders.values():
        align(*pairs[0])
    for start in range(0, len(pairs), 10):
        for name, align in contenders.items():
            began = time.perf_counter()
            for pair in pairs[start : start + 10]:
                align(*pair)
            seconds[name] += time.perf_counter() - began
    print(f"{len(pairs)} pairs, {np.mean([len(query) for query, _ in pairs]):.0f} frames a track")
    for name, spent in seconds.items():
        speed = seconds["essentia"] / spent
        print(f"  {name:18} {1e3 * spent / len(pairs):8.3f} ms a pair, {speed:5.0f}x Essentia")


def agreement(pairs: list[Pair]) -> None:
    """Essentia leaves out the last window, and finds nothing where its percentile is whole."""
    gaps, empty = [], 0
    for query, reference in pairs:
        theirs = essentia_qmax(query, reference)
        if any((len(chroma) - qmax.WINDOW - 1) % 200 == 0 for chroma in (query, reference)):
            empty += 1
            continue
        key = optimal_transposition(query, reference)
        ours = qmax.align_transposed(query[:-1], reference[:-1], key).score
        gaps.append(abs(ours / theirs - 1))
    print(
        f"Qmax equals Essentia's in {np.sum(np.array(gaps) < 1e-5)} of {len(gaps)} pairs, and "
        f"differs by at most {max(gaps):.2%}; {empty} more fall in its percentile trap"
    )


def memory(tracks: list[F32]) -> None:
    frames = np.concatenate(tracks)
    for hours in (1, 6):
        track = np.resize(frames, (round(hours * 3600 * FRAME_RATE), frames.shape[1]))
        for name, align in MATCHERS.items():
            tracemalloc.start()
            began = time.perf_counter()
            align(track, track)
            spent, peak = time.perf_counter() - began, tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            print(f"{hours} h with itself, {name}: {peak / 1e6:.0f} MB, {spent:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--pairs", type=int, default=200)
    arguments = parser.parse_args()
    paths = sorted(arguments.folder.rglob("*.npy"))
    # Neighbours in name order are mostly versions of one work; every other pair is drawn freely.
    firsts, others = np.random.default_rng(0).integers(len(paths) - 1, size=(2, arguments.pairs))
    others[::2] = firsts[::2] + 1
    queries, references = (
        [np.load(paths[number]).astype(np.float32) / 255 for number in side]
        for side in (firsts, others)
    )
    pairs = list(zip(queries, references, strict=True))
    with threadpool_limits(1):
        race(pairs)
        agreement(pairs)
        memory(queries)


if __name__ == "__main__":
    main()
