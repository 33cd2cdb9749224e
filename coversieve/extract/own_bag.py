"""A track's bag in its own key, which is all that `oti` rechecks.

It is also the first of the track's 12 FAISS vectors, but there each recheck would touch a page of
its own, and a new process would take hundreds of queries to have touched them all.
"""

import numpy as np

from coversieve.extract.feature import Feature
from coversieve.models.codebook import WORDS

OWN_BAG = Feature(
    name="own_bag",
    version=1,
    columns={"own_bag": (np.float32, WORDS)},
    compute=lambda track, model: {"own_bag": model.codebook.bags(track.chroma, keys=1)[0]},
    compute_stored=lambda segment, rows, _: {"own_bag": segment.arrays["bags"][rows, 0]},
    model_part="codebook",
)
