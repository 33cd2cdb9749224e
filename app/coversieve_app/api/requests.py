"""The bodies that the service takes and the batch reply, with the examples that OpenAPI shows."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, SkipValidation, model_validator

from coversieve import PruneResult, Track, Vector, from_chroma
from coversieve.editor import Labels
from coversieve.lyrics import LONGEST_LYRICS, Lyrics
from coversieve.options import ArrayOptions, Options, PruneOptions
from coversieve_app.api import limits
from coversieve_app.api.problems import Problem

TrackId = Annotated[str, Field(max_length=limits.ID_LENGTH)]
Words = Annotated[str, Field(max_length=LONGEST_LYRICS)]
Numbers = Annotated[
    list[Annotated[float, Field(strict=True)]], Field(max_length=limits.FRAMES, fail_fast=True)
]


class Features(ArrayOptions):
    chroma: Annotated[list[Numbers], Field(max_length=limits.FRAMES, fail_fast=True)]
    """Frames × 12, or 12 × frames, on any scale."""
    frame_times: Numbers | None = None
    """The second at which each frame starts, in place of `frame_rate`."""
    tempo: Annotated[float, Field(ge=0, strict=True)] | None = None
    """Beats a minute. Left out or 0: unknown."""
    lyrics: Words | None = None
    """The recording's words, as plain text or LRC."""
    lyrics_times: Numbers | None = None
    """The second at which each line of plain lyrics begins."""
    vector: Numbers | None = None
    """The recording's embedding, from a network of your own."""

    def track(self) -> Track:
        track = from_chroma(**dict(self))
        track.check_uncut()
        return track


class PutRequest(Labels):
    features: Features


class RecordingFields(Options):
    track_id: TrackId | None = None
    """A track of the catalog, which is itself never returned."""
    features: Features | None = None
    """A recording's chroma, in place of `track_id`."""

    @model_validator(mode="after")
    def _one_query(self) -> Self:
        if (self.track_id is None) == (self.features is None):
            raise ValueError("give either track_id or features")
        return self

    def recording(self) -> str | Track:
        return self.features.track() if self.features else self.track_id or ""


class QueryFields(RecordingFields):
    lyrics: Words | None = None
    """Some words of a song, in place of `track_id` or `features`."""
    vector: Numbers | None = None
    """Likewise an embedding alone, which only a prune can answer."""

    @model_validator(mode="after")
    def _one_query(self) -> Self:
        if [self.track_id, self.features, self.lyrics, self.vector].count(None) != 3:
            raise ValueError("give either track_id or features, or else lyrics alone or a vector")
        return self

    def query(self) -> str | Track | Lyrics | Vector:
        if self.vector is not None:
            return Vector.of(self.vector)
        return self.recording() if self.lyrics is None else Lyrics(self.lyrics)


class PruneRequest(PruneOptions, QueryFields):
    pass


class BatchRequest(Options):
    # Each is validated as its turn comes, so that a faulty one fails alone.
    queries: Annotated[list[SkipValidation[PruneRequest]], Field(max_length=limits.BATCH_QUERIES)]


class Failure(BaseModel):
    error: Problem


class BatchReply(BaseModel):
    results: list[PruneResult | Failure]


class ChromaRequest(Options):
    ids: Annotated[list[TrackId], Field(max_length=limits.CHROMA_IDS, fail_fast=True)]


EXAMPLE_ID = "amber-avenue/original"
EXAMPLE_IDS = (EXAMPLE_ID, "amber-avenue/cover-1")
"""The OpenAPI document shows tracks of the served catalog in their place."""
_CHORDS = [[1, 0, 0, 0, 0.8, 0, 0, 0.9, 0, 0, 0, 0], [0, 0, 0.9, 0, 0, 0, 0, 1, 0, 0, 0, 0.8]]
EXAMPLE_FEATURES = {"chroma": _CHORDS * 2, "frame_rate": 0.5}
_PRUNE_BODIES = {
    "With the default rejector": {"track_id": EXAMPLE_ID, "limit": 10},
    "Three rejectors by majority": {
        "track_id": EXAMPLE_ID,
        "rejectors": {
            "duration": {"tolerance_percent": 20},
            "chroma": {"keep_fraction": 0.01},
            "progression": {"keep_fraction": 0.01},
        },
        "rule": "majority",
        "limit": 500,
    },
    "By features": {"features": EXAMPLE_FEATURES, "limit": 10},
}


def examples(bodies: dict[str, Any]) -> dict[str, Any]:
    return {summary: {"summary": summary, "value": body} for summary, body in bodies.items()}


PRUNE_EXAMPLES = examples(_PRUNE_BODIES)
BATCH_EXAMPLES = examples({"Three queries": {"queries": list(_PRUNE_BODIES.values())}})
CHROMA_EXAMPLES = examples({"Two tracks": {"ids": list(EXAMPLE_IDS)}})
