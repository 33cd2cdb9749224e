"""A study from start to end."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from coversieve.arrays import F64
from coversieve.errors import InputError, NoChromaError
from coversieve.evaluate.labels import FROM_DEDUPE, Labels, are_from_dedupe
from coversieve.options import ReadOptions
from coversieve.progress import Progress
from coversieve_indexer.ingest.sources import printable
from coversieve_indexer.ingest.summary import Problem
from coversieve_indexer.workers.local import Workers
from coversieve_study.cache import Cache
from coversieve_study.collection import find_files, number_works
from coversieve_study.figures import MicrophoneGaps, Study
from coversieve_study.judging import Judge
from coversieve_study.matrices import score_all
from coversieve_study.recordings import Recording, Take, analyse
from coversieve_study.systems import DEFAULT, GIVEN, PUBLISHED_BEST, System


@dataclass(frozen=True)
class Outcome:
    study: Study
    ids: list[str]
    scores: dict[System, F64]
    """(queries, candidates), in the order of `ids`. Higher is more alike."""


def run_study(
    folder: Path,
    labels: Labels | None,
    systems: Sequence[System],
    *,
    cache_folder: Path,
    performances: int,
    workers: Workers,
    progress: Progress,
    read: ReadOptions | None = None,
) -> Outcome:
    """Each file against all others. `performances` is how many go through two microphones.

    Systems without a front end take the folder's chroma files, which `read` describes.
    """
    if labels and are_from_dedupe(labels):
        raise InputError(
            f"{FROM_DEDUPE} They would favour its matcher. Give labels from another source."
        )
    of_audio = systems[0].front_end != GIVEN
    paths, problems = find_files(folder, cache_folder, audio=of_audio)
    if not paths:
        raise InputError(f"{folder} holds no {'audio' if of_audio else 'chroma'}. Check the path.")
    number_works(list(paths), labels)  # Wrong labels should fail before the long part.
    cache = Cache(cache_folder)

    progress.stage("Computing features", len(paths))
    takes = [
        Take(path, read=None if of_audio else read or ReadOptions()) for path in paths.values()
    ]
    recordings = {}
    for track_id, found in zip(
        paths, analyse(takes, systems, cache, workers, progress), strict=True
    ):
        if isinstance(found, Recording):
            recordings[track_id] = found
        elif not isinstance(found, NoChromaError):
            problems.append(Problem(path=printable(str(paths[track_id])), cause=str(found)))
            progress.warn(f"Left out {problems[-1].path}: {found}")
    ids, tracks = list(recordings), list(recordings.values())
    works, missing = number_works(ids, labels)
    judge = Judge(works)

    scores = score_all(systems, tracks, cache, progress)
    measures = {system: judge.measure(matrix) for system, matrix in scores.items()}

    def microphone_gaps(tried: list[System]) -> Iterator[MicrophoneGaps]:
        chosen = sorted(np.random.default_rng(0).permutation(judge.queries)[:performances].tolist())
        if not (chosen and tried):
            return
        takes = [Take(paths[ids[track]], microphone) for track in chosen for microphone in (0, 1)]
        progress.stage("Simulating microphones", len(takes))
        heard = []
        for take, found in zip(takes, analyse(takes, tried, cache, workers, progress), strict=True):
            if not isinstance(found, Recording):
                raise InputError(
                    f"{take.path}, through a microphone: {found} Or use --microphones 0."
                )
            heard.append(found)
        extended = score_all(tried, tracks + heard, cache, progress, skip=len(tracks))
        for system, matrix in extended.items():
            matrix[: len(tracks), : len(tracks)] = scores[system]
            yield from judge.microphone_gaps(system, matrix, chosen)

    study = Study(
        tracks=len(ids),
        queries=len(judge.queries),
        works=len(set(works[judge.queries])),
        missing_tracks=missing,
        problems=problems,
        systems=[judge.result(system, measured) for system, measured in measures.items()],
        random=judge.random_baseline(),
        effects=list(judge.effects(measures)),
        microphones=list(microphone_gaps([s for s in (PUBLISHED_BEST, DEFAULT) if s in systems])),
    )
    return Outcome(study, ids, scores)
