"""`python -m coversieve_indexer.fit_odds DATA_DIR` fits the numbers behind match probabilities.

The queries are the train works that neither the descriptor nor the matcher has seen, whole and as
excerpts, against the whole train split. Run it again after training either.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, NamedTuple, get_args

import numpy as np
import typer
from rich.progress import track
from scipy.optimize import minimize
from scipy.special import expit

from coversieve.arrays import F64, U8, Bool
from coversieve.match.odds import BUNDLED_ODDS, Odds, terms
from coversieve.match.resemblance import Described, Lineup, Resemblance, cosines
from coversieve.options import Matcher
from coversieve.reject.progression import decode
from coversieve.track import FRAME_RATE
from coversieve_indexer.train_split import Work, seen_and_unseen

STRATA = {30: 30, 300: 20, 10**9: 10}
"""How many other works' tracks are drawn from the descriptor's ranks up to each bound."""
EXCERPT_SECONDS = (10, 120)


class Trial(NamedTuple):
    query: Described
    tracks: list[Described]
    is_version: Bool
    counts: F64
    """How many of the split's tracks each stands for."""


def trials(seen: list[Work], unseen: list[Work], chance: np.random.Generator) -> Iterator[Trial]:
    tracks = [Described.of(chroma) for work in unseen + seen for chroma in work]
    works = np.repeat(np.arange(len(unseen + seen)), [len(work) for work in unseen + seen])
    vectors, hubs = decode(np.array([each.code for each in tracks]))
    for own in np.flatnonzero(works < len(unseen)):
        versions = np.setdiff1d(np.flatnonzero(works == works[own]), own)
        for query in (tracks[own], Described.of(_excerpt(tracks[own].chroma, chance))):
            costs = hubs - cosines(decode(query.code[None])[0], vectors)[0].max(axis=1)
            ranked = np.argsort(costs)
            strata = np.split(ranked[works[ranked] != works[own]], list(STRATA))
            drawn, counts = [versions], [np.ones(len(versions))]
            for stratum, size in zip(strata, STRATA.values(), strict=False):
                drawn.append(chance.choice(stratum, size, replace=False))
                counts.append(np.full(size, len(stratum) / size))
            places = np.concatenate(drawn)
            chosen = [tracks[place] for place in places]
            yield Trial(query, chosen, works[places] == works[own], np.concatenate(counts))


def _excerpt(chroma: U8, chance: np.random.Generator) -> U8:
    frames = round(FRAME_RATE * np.exp(chance.uniform(*np.log(EXCERPT_SECONDS))))
    start = chance.integers(max(len(chroma) - frames, 1))
    return chroma[start : start + frames]


def fit(resemblance: Resemblance, is_version: Bool, counts: F64) -> Odds:
    """By maximum likelihood, with the share of versions among the pairs as the prior."""
    units = (np.median(resemblance.alignment, axis=0) / 4).tolist()
    inputs = terms(resemblance, units)
    prior = np.log(counts[is_version].sum() / counts[~is_version].sum())

    def loss(numbers: F64) -> tuple[float, F64]:
        fitted = inputs @ numbers[1:]
        log_odds = prior + np.logaddexp(numbers[0], fitted)
        errors, share = counts * (expit(log_odds) - is_version), expit(fitted - numbers[0])
        slopes = np.append(errors @ (1 - share), (errors * share) @ inputs)
        return counts @ (np.logaddexp(0, log_odds) - is_version * log_odds), slopes

    start = np.append(-3, np.zeros(inputs.shape[1]))
    floor, *weights = minimize(loss, start, jac=True).x.round(4).tolist()
    return Odds(units=units, weights=weights, floor=floor)


def main(
    data: Annotated[Path, typer.Argument(help="Holds shs100k/train.csv and shs100k/train/.")],
    out: Annotated[Path, typer.Option(help="The file to write.")] = BUNDLED_ODDS,
    seed: int = 0,
) -> None:
    """Fit the odds of a cover, for every matcher."""
    drawn = list(trials(*seen_and_unseen(data), np.random.default_rng(seed)))
    is_version = np.concatenate([trial.is_version for trial in drawn])
    counts = np.concatenate([trial.counts for trial in drawn])
    fitted = {}
    for matcher in get_args(Matcher):
        measured = [Lineup(t.tracks, matcher).measure(t.query) for t in track(drawn, matcher)]
        resemblance = Resemblance(*map(np.concatenate, zip(*measured, strict=True)))
        fitted[matcher] = fit(resemblance, is_version, counts).model_dump()
    out.write_text(json.dumps(fitted, indent=2) + "\n")


if __name__ == "__main__":
    typer.run(main)
