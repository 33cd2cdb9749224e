"""Transcribes a query with the speech model that its catalog was transcribed by."""

import threading
from functools import lru_cache
from typing import TYPE_CHECKING

from coversieve.audio import transcription
from coversieve.formats import explaining_faults
from coversieve.kernels.pool import CORES
from coversieve.lyrics import Lyrics
from coversieve.reject.lyrics import worded
from coversieve.results import MatchResult
from coversieve.store.snapshot import Snapshot
from coversieve.track import Audio, rewound

if TYPE_CHECKING:
    from coversieve.audio.transcription.transcriber import Transcriber

_SURE_PROBABILITY = 0.9
_LOADING = threading.Lock()


def would_help(snapshot: Snapshot, by_harmony: MatchResult) -> bool:
    """Whether no other version is sure, and words could be had to settle it."""
    is_sure = (
        m.verdict == "cover" and m.probability >= _SURE_PROBABILITY for m in by_harmony.matches
    )
    is_in_doubt = by_harmony.passing != 0 and not any(is_sure)
    return is_in_doubt and worded(snapshot).size > 0 and transcription.can_load(_model(snapshot))


def transcript(snapshot: Snapshot, audio: Audio, threads: int = CORES) -> Lyrics:
    with _LOADING:
        transcriber = _loaded(_model(snapshot), threads)
    with explaining_faults(), rewound(audio) as file:
        return transcriber.transcribe(file)


def _model(snapshot: Snapshot) -> str:
    return snapshot.manifest.transcriber or transcription.DEFAULT_MODEL


@lru_cache(maxsize=1)
def _loaded(model: str, threads: int) -> "Transcriber":
    return transcription.load(model, threads=threads)
