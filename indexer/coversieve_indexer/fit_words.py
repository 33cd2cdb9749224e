"""`python -m coversieve_indexer.fit_words DATA_DIR` fits the share of a score that lyrics give.

It is fitted on the transcripts of sung/train, whole and as excerpts, each against all others.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from sklearn.linear_model import LogisticRegression
from xxhash import xxh3_64_intdigest

from coversieve.evaluate.labels import read_labels
from coversieve.lyrics import Lyrics
from coversieve.models.fingerprint import Fitting
from coversieve.models.model import BUNDLED_MODEL, Model
from coversieve.models.words import Words
from coversieve.search.overlap import Overlap, Text

EXCERPT_WORDS = (4, 60)


def _queries(whole: Words, chance: np.random.Generator) -> Iterator[Text]:
    yield Text.of(whole)
    length = round(np.exp(chance.uniform(*np.log(EXCERPT_WORDS))))
    start = int(chance.integers(max(len(whole.plain) - length, 1)))
    yield Text.of(Words.of(Lyrics(whole.phrase(start, start + length))))


def fit(songs: Sequence[tuple[str, Lyrics]], seed: int = 0) -> dict[str, float]:
    """From each recording's work and words: a logistic regression, less a version's prior odds."""
    chance = np.random.default_rng(seed)
    every = ((work, Text.of(Words.of(lyrics))) for work, lyrics in songs)
    texts = [(work, text) for work, text in every if text.words.say_enough]
    pairs = [
        (Overlap.of(query, other).terms(), work == other_work)
        for work, text in texts
        for query in _queries(text.words, chance)
        for other_work, other in texts
        if other is not text
    ]
    values, is_version = np.array([list(t.values()) for t, _ in pairs]), [each for _, each in pairs]
    fitted = LogisticRegression(C=100, fit_intercept=False, solver="newton-cholesky")
    weights = dict(zip(pairs[0][0], fitted.fit(values, is_version).coef_[0], strict=True))
    weights["bias"] -= np.log(sum(is_version) / (len(pairs) - sum(is_version)))
    return {name: round(float(weight), 4) for name, weight in weights.items()}


def sung_train(data: Path) -> dict[str, tuple[str, Lyrics]]:
    return {
        track: (work, Lyrics((data / f"sung/train/{track}.txt").read_text("utf-8", "replace")))
        for track, work in read_labels([data / "sung/train.csv"]).items()
    }


def main(
    data: Annotated[Path, typer.Argument(help="Holds sung/train.csv and sung/train/.")],
    out: Annotated[Path, typer.Option(help="The bundle to write.")] = BUNDLED_MODEL,
    seed: int = 0,
) -> None:
    """Fit the weights of shared words."""
    songs = list(sung_train(data).values())
    fitting = Fitting.on((xxh3_64_intdigest(each.text.encode()) for _, each in songs), seed=seed)
    Model.bundled().refitted(fitting, words=fit(songs, seed)).save(out)


if __name__ == "__main__":
    typer.run(main)
