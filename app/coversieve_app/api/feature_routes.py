"""The `features` object, of uploaded audio or of a stored track."""

from dataclasses import replace
from typing import Annotated, BinaryIO, cast

import orjson
from fastapi import APIRouter, Query, Request, Response

from coversieve import Lyrics, MissingDataError, Track
from coversieve.audio.transcription import ModelError
from coversieve.formats import explaining_faults
from coversieve.kernels.pool import CORES
from coversieve.search import listening
from coversieve.store.snapshot import Snapshot
from coversieve_app.api import limits
from coversieve_app.api.bodies import BoundedRoute, ReceivedRequest
from coversieve_app.api.live_catalog import LiveCatalog
from coversieve_app.api.problems import documented
from coversieve_app.api.requests import Features, TrackId
from coversieve_app.logs import log

_AUDIO = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}


def _reply(track: Track) -> Response:
    return Response(orjson.dumps(track.features()), media_type="application/json")


def feature_routes(live: LiveCatalog) -> APIRouter:
    router = APIRouter(prefix="/v1", route_class=BoundedRoute, responses=documented(422, 503))

    @router.post(
        "/features",
        response_model=Features,
        responses=documented(413),
        openapi_extra={"requestBody": {"required": True, "content": _AUDIO}},
    )
    def features(
        request: Request,
        lyrics: Annotated[bool, Query(description="Transcribe it, unless tagged.")] = False,
    ) -> Response:
        """The `features` of an audio or video file, sent as the body, for use in any query."""
        from coversieve.audio.analysis import from_audio  # keeps FFmpeg out of the start

        audio = cast(BinaryIO, cast(ReceivedRequest, request).spool)
        with explaining_faults():
            longest = limits.TRANSCRIBED_SECONDS if lyrics else limits.AUDIO_SECONDS
            track = from_audio(audio, max_duration=longest)
        if lyrics and not track.lyrics:
            track = replace(track, lyrics=_transcript(live.current().snapshot, audio))
        return _reply(track)

    @router.get("/track/features", response_model=Features, responses=documented(404))
    def track_features(track_id: Annotated[TrackId, Query(alias="id")]) -> Response:
        """The `features` of a stored track, without its lyrics."""
        return _reply(replace(live.current().track(track_id), lyrics=None))

    return router


def _transcript(snapshot: Snapshot, audio: BinaryIO) -> Lyrics:
    try:
        # The other cores stay free for queries.
        return listening.transcript(snapshot, audio, threads=max(CORES // 2, 1))
    except ModelError as error:
        # Its message may name a folder.
        log.warning("A query could not be transcribed: %s", error)
        raise MissingDataError(
            "This service cannot transcribe: it lacks the `lyrics` extra or the speech model, as "
            "its log says. Send the words in `features`, or do without them."
        ) from None
