"""`python -m coversieve_indexer.fit_verdicts DATA_DIR` finishes a bundle after `fit_odds`.

It fits how a work's recordings are pooled, on the train works that no network has seen. It then
measures on dev how often each verdict is wrong, which replies quote. Nothing is fitted on dev.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import compress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, NamedTuple, get_args

import numpy as np
import typer
from scipy.optimize import minimize
from scipy.special import logsumexp

from coversieve.arrays import F64, Bool
from coversieve.catalog import Catalog
from coversieve.evaluate.experiment import seen_in_training
from coversieve.evaluate.labels import Works, read_labels
from coversieve.extract.query import Query
from coversieve.kernels.pool import parallel_map
from coversieve.models.model import BUNDLED_MODEL, Model
from coversieve.models.score import Subject
from coversieve.options import DEFAULT_MATCHER, Matcher, MatchOptions, ReadOptions
from coversieve.results import ErrorRates, TrackInfo, Verdict
from coversieve.search import works
from coversieve.search.filter import filtered
from coversieve.search.match import all_findings, first_attempt
from coversieve.store.snapshot import Snapshot
from coversieve.track import FRAME_RATE
from coversieve_indexer.ingest.options import IndexOptions
from coversieve_indexer.ingest.run import index
from coversieve_indexer.workers.local import Workers

RIVALS = 15
_TAIL = 0.05
_MARGIN = 0.25
"""The log odds by which the best chance works stay under the best chance tracks."""
_PAIRS_PER_QUERY = 2
_EVERY_WITH_PUBLISHED = 16
"""Those matchers are slow, so one query in so many is measured."""


class Ranking(NamedTuple):
    """A query's best works, by their best recordings."""

    log_odds: F64
    terms: F64
    is_own: Bool


@contextmanager
def indexed(data: Path, split: str) -> Iterator[Catalog]:
    """With its work IDs, and the bundle as it is on disk."""
    read = ReadOptions(frame_rate=FRAME_RATE, first_pitch="A")
    options = IndexOptions(read, metadata=data / f"shs100k/{split}.csv")
    with TemporaryDirectory() as folder:
        with Workers(None) as workers:
            index([str(data / "shs100k" / split)], Path(folder), workers, options)
        yield Catalog.open(folder)


def _ranking(snapshot: Snapshot, row: int, with_own_work: bool) -> Ranking:
    query = Query.of(snapshot, row)
    exclude = None if with_own_work else {"work_id": [query.track.work_id]}
    options = MatchOptions(group_by="work", exclude=exclude)
    query = filtered(query, options)
    finder, first, _ = first_attempt(query, options)
    best = works.recordings(query, all_findings(first, finder).hits)[:RIVALS]
    keys = works.works_of(snapshot, np.array([row, *(work.rows[0] for work in best)]))
    terms = [list(work.terms.values()) for work in best]
    return Ranking(np.array([w.log_odds for w in best]), np.array(terms), keys[1:] == keys[0])


def fit_pooling(present: list[Ranking], absent: list[Ranking]) -> dict[str, float]:
    """The weights that best put a query's work first, and an offset that adds no false covers."""
    usable = [each for each in present if each.is_own.any() and np.isfinite(each.log_odds).all()]
    log_odds, terms, is_own = map(np.array, zip(*usable, strict=True))

    def loss(values: F64) -> float:
        logits = values[0] * (log_odds + terms[..., :-1] @ values[1:])
        return float((logsumexp(logits, axis=1) - logits[is_own]).sum() + values[1:] @ values[1:])

    weights = minimize(loss, np.eye(terms.shape[-1])[0]).x[1:]

    def tail(pooled: F64) -> float:
        best = [(each.log_odds + each.terms[:, :-1] @ pooled).max() for each in absent]
        return float(
            np.sort(np.compress(np.isfinite(best), best))[-round(_TAIL * len(best)) :].mean()
        )

    values = np.round([*weights, tail(0 * weights) - tail(weights) - _MARGIN], 4).tolist()
    return dict(zip(works.pooling_terms([0], 1), values, strict=True))


def measure_errors(catalog: Catalog, matcher: Matcher) -> dict[Subject, ErrorRates]:
    tracks = catalog.tracks(limit=10_000).tracks
    queries = tracks[:: 1 if matcher == DEFAULT_MATCHER else _EVERY_WITH_PUBLISHED]

    def wrong_verdicts(query: TrackInfo) -> dict[Subject, list[Verdict]]:
        match = partial(
            catalog.match, query.id, matcher=matcher, exclude={"work_id": query.work_id}
        )
        plain, grouped = match(top=1), match(group_by="work")
        drawn = np.random.default_rng(list(query.id.encode())).integers(
            len(tracks), size=_PAIRS_PER_QUERY
        )
        others = (tracks[at] for at in drawn if tracks[at].work_id != query.work_id)
        return {
            "track": [plain.matches[0].verdict],
            "work": [work.verdict for work in (grouped.works or ())[:1]],
            "pair": [catalog.compare(query.id, o.id, matcher=matcher).verdict for o in others],
        }

    given, errors = parallel_map(wrong_verdicts, queries), {}
    for subject in get_args(Subject):
        verdicts = np.concatenate([each[subject] for each in given])
        errors[subject] = ErrorRates(
            trials=len(verdicts),
            false_covers=np.isin(verdicts, ("cover", "copy")).mean().round(5),
            false_possibles=(verdicts != "other").mean().round(5),
        )
    return errors


def _amend_bundle(by_matcher: dict[Matcher, dict[str, object]]) -> None:
    model = Model.load(BUNDLED_MODEL)
    scores = {name: each.model_copy(update=by_matcher[name]) for name, each in model.scores.items()}
    replace(model, scores=scores).save(BUNDLED_MODEL)


def main(data: Annotated[Path, typer.Argument(help="Holds shs100k/.")]) -> None:
    """Fit the pooling of works, and measure the verdicts, into the package's bundle."""
    with indexed(data, "train") as catalog:
        snapshot = catalog.snapshot
        labelled = Works.of(snapshot, read_labels([data / "shs100k/train.csv"]))
        rows = np.concatenate(list(compress(labelled.rows, ~seen_in_training(snapshot, labelled))))
        present = parallel_map(lambda row: _ranking(snapshot, row, True), rows.tolist())
        absent = parallel_map(lambda row: _ranking(snapshot, row, False), rows.tolist())
    # Scores mean the same with every matcher.
    pooling = fit_pooling(present, absent)
    _amend_bundle({each: {"pooling": pooling} for each in get_args(Matcher)})
    with indexed(data, "dev") as catalog:
        _amend_bundle(
            {each: {"errors": measure_errors(catalog, each)} for each in get_args(Matcher)}
        )


if __name__ == "__main__":
    typer.run(main)
