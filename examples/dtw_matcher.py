"""A matcher of your own behind coversieve: python dtw_matcher.py URL TRACK_ID"""

import sys

import librosa
import numpy as np

from coversieve import Client

# These steps allow any tempo from half to double, and no standing still.
STEPS = np.array([[1, 1], [1, 2], [2, 1]])
WEIGHTS = np.array([1, 1, 2])
PASSAGE = 128  # frames: about a minute


def unit_frames(chroma):
    centred = chroma - chroma.mean(axis=1, keepdims=True)
    centred -= centred.mean(axis=0)
    return librosa.util.normalize(centred, norm=2, axis=1)


def rank(client, track_id, **options):
    """The candidates' IDs, by the best fit in each of a passage from the middle of the query."""
    candidates = client.prune(track_id, **options)
    shifts = dict(zip(candidates.ids, candidates.transpositions, strict=True))
    query = unit_frames(client.track(track_id).chroma)
    query = query[max(len(query) - PASSAGE, 0) // 2 :][:PASSAGE]
    batch, costs = client.chroma(candidates.ids), {}
    for other, chroma in zip(batch.ids, batch, strict=True):
        distances = 1 - np.roll(query, shifts[other], axis=1) @ unit_frames(chroma).T
        steps = {"step_sizes_sigma": STEPS, "weights_mul": WEIGHTS}
        costs[other] = librosa.sequence.dtw(C=distances, subseq=True, backtrack=False, **steps)[
            -1
        ].min()
    return sorted(costs, key=costs.get)


if __name__ == "__main__":
    with Client(sys.argv[1]) as service:
        print(*rank(service, sys.argv[2])[:5], sep="\n")
