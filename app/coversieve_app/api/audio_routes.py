"""Audio in, features out."""

from typing import BinaryIO, cast

import orjson
from fastapi import APIRouter, Request, Response

from coversieve.track import FRAME_RATE
from coversieve_app.api import limits
from coversieve_app.api.bodies import BoundedRoute, ReceivedRequest
from coversieve_app.api.problems import documented
from coversieve_app.api.requests import Features

_BINARY = {"schema": {"type": "string", "format": "binary"}}


def audio_routes() -> APIRouter:
    router = APIRouter(prefix="/v1", route_class=BoundedRoute, responses=documented(413, 422, 503))

    @router.post(
        "/features",
        response_model=Features,
        openapi_extra={
            "requestBody": {"required": True, "content": {"application/octet-stream": _BINARY}}
        },
    )
    def features(request: Request) -> Response:
        """The `features` of an audio or video file, sent as the body, for use in any query."""
        from coversieve.features.audio import from_audio  # keeps FFmpeg out of the start
        from coversieve.formats import explaining_faults

        with explaining_faults():
            audio = cast(BinaryIO, cast(ReceivedRequest, request).spool)
            track = from_audio(audio, max_duration=limits.AUDIO_SECONDS)
        found = {"duration": track.duration, "tempo": track.tempo, "kind": track.kind}
        reply = {"chroma": track.chroma.tolist(), "frame_rate": FRAME_RATE, **found}
        return Response(orjson.dumps(reply), media_type="application/json")

    return router
