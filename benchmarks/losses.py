"""Why the default loses the dev queries that it does at 99% pruning.

The causes are model-labelled: the learned matcher and a few thresholds assign them, and nobody
listened. Kept queries are sorted in the same way, to show what is peculiar to lost ones.
"""

import csv
from collections import Counter

import numpy as np

from benchmarks.common import data_folder, print_table
from coversieve import from_chroma
from coversieve.align.learned import Prepared
from coversieve.kernels.pool import parallel_map
from coversieve.models.harmony import movement
from coversieve.models.model import Model
from coversieve.models.music import music_of
from coversieve.models.rolls import cosines

STRETCHES = 2 ** np.linspace(-1, 1, 5)
KEPT_SAMPLE = 300
STRANGERS = 12
CHANCE = 0.05
"""How often unrelated tracks, as many as a query has versions, would pass for aligned."""
FAR_TEMPO = 1.25
FAR_LENGTH = 1.6
SHORT_PASSAGE = 65
"""Frames: 30 s."""
CAUSES = TEMPO, PART, MISSED, STATIC, NOTHING = (
    f"aligns, at a tempo over {FAR_TEMPO} times apart",
    f"aligns, but for under 30 s, or lengths are over {FAR_LENGTH} times apart",
    "aligns well, yet the descriptor misses it",
    "nothing aligns; little harmonic movement",
    "nothing aligns at any tempo or key",
)


def read_dev():
    folder = data_folder() / "shs100k"
    with (folder / "dev.csv").open() as labels:
        rows = list(csv.DictReader(labels))
    arrays = (np.roll(np.load(folder / f"dev/{row['track_id']}.npy"), -3, 1) for row in rows)
    chromas = [from_chroma(array, frame_rate=2.153).chroma for array in arrays]
    return chromas, np.array([row["work_id"] for row in rows])


def lost_and_kept(chromas, works):
    vectors, hubs = map(
        np.array, zip(*map(Model.bundled().descriptor.describe, chromas), strict=True)
    )
    scores = cosines(vectors, vectors).max(axis=2) - hubs
    np.fill_diagonal(scores, -np.inf)
    best = np.where(works[:, None] == works, scores, -np.inf).max(axis=1)
    is_lost = (scores > best[:, None]).sum(axis=1) >= np.ceil(0.01 * (len(works) - 1))
    return np.flatnonzero(is_lost & np.isfinite(best)), np.flatnonzero(~is_lost)


def stretched(chroma, factor):
    """`factor` times as many frames."""
    sums = np.vstack([np.zeros(12), chroma.cumsum(axis=0)])
    edges = np.arange(int(len(chroma) * factor) + 1) / factor
    at_edges = np.array([np.interp(edges, np.arange(len(sums)), pitch) for pitch in sums.T])
    return (np.diff(at_edges).T * factor).round().astype(np.uint8)


def search(query, tracks):
    """The matcher's (tracks, stretches, keys) scores."""
    prepared, queries = (
        Prepared(tracks, Model.bundled().matcher),
        [stretched(query, factor) for factor in STRETCHES],
    )
    scorers = [prepared.scorer(each) for each in queries]

    def scores(place):
        return [[scorer(place, (key, key, key))[0] for key in range(12)] for scorer in scorers]

    return np.array(parallel_map(scores, range(len(tracks))))


def cause_if_aligned(query, version, factor, key):
    (found,) = Prepared([version], Model.bundled().matcher).alignments(
        stretched(query, factor), {0: key}
    )
    ours, theirs = np.ptp(found.query_span) / factor, np.ptp(found.reference_span)
    if max(ours / theirs, theirs / ours) > FAR_TEMPO:
        return TEMPO
    lengths = len(query) / ours, len(version) / theirs
    return PART if ours < SHORT_PASSAGE or max(lengths) > FAR_LENGTH * min(lengths) else MISSED


def main():
    chromas, works = read_dev()
    chance = np.random.default_rng(0)
    lost, kept = lost_and_kept(chromas, works)
    kept = chance.choice(kept, KEPT_SAMPLE, replace=False)
    versions, found, unrelated = {}, {}, []
    for query in (*lost, *kept):
        versions[query] = np.setdiff1d(np.flatnonzero(works == works[query]), query)
        strangers = chance.choice(np.flatnonzero(works != works[query]), STRANGERS)
        scores = search(chromas[query], [chromas[i] for i in (*versions[query], *strangers)])
        found[query] = scores[:-STRANGERS]
        unrelated += list(scores[-STRANGERS:].max(axis=2))
    # A stretched query scores otherwise by chance, so each stretch has its own scale.
    typical = np.median(unrelated, axis=0)
    by_chance = (unrelated / typical).max(axis=1)
    least_movement = np.quantile([movement(music_of(chroma)) for chroma in chromas], 0.05)

    def cause(query):
        scores = found[query] / typical[:, None]
        if scores.max() < np.quantile(by_chance, (1 - CHANCE) ** (1 / len(scores))):
            return STATIC if movement(music_of(chromas[query])) < least_movement else NOTHING
        place, stretch, key = np.unravel_index(scores.argmax(), scores.shape)
        version = chromas[versions[query][place]]
        return cause_if_aligned(chromas[query], version, STRETCHES[stretch], int(key))

    of_lost, of_kept = Counter(map(cause, lost)), Counter(map(cause, kept))
    print_table(
        ["model-labelled cause", "lost queries", f"of {len(lost)} lost", f"of {len(kept)} kept"],
        [
            [
                name,
                of_lost[name],
                f"{of_lost[name] / len(lost):.0%}",
                f"{of_kept[name] / len(kept):.0%}",
            ]
            for name in CAUSES
        ],
    )


if __name__ == "__main__":
    main()
