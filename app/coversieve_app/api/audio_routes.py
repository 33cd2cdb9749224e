"""Excerpts of the catalog's audio, for checking a match by ear."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from coversieve import MissingDataError
from coversieve.options import ExcerptOptions
from coversieve_app.api.bodies import BoundedRoute
from coversieve_app.api.live_catalog import LiveCatalog
from coversieve_app.api.problems import documented
from coversieve_app.api.requests import TrackId

_WAV = "audio/wav"


class ExcerptRequest(ExcerptOptions):
    id: TrackId


def audio_routes(live: LiveCatalog, is_served: bool) -> APIRouter:
    router = APIRouter(prefix="/v1", route_class=BoundedRoute, responses=documented(404, 422, 503))

    @router.get(
        "/track/audio",
        response_class=Response,
        responses={200: {"content": {_WAV: {}}, "description": "A mono WAV file"}},
    )
    def track_audio(request: Annotated[ExcerptRequest, Query()]) -> Response:
        """An excerpt of the file that a track was indexed from. Needs `serve --audio`."""
        if not is_served:
            raise MissingDataError("This service plays no audio. Start it with --audio.")
        sound = live.current().run_audio(request.id, request)
        return Response(sound, media_type=_WAV, headers={"Cache-Control": "no-store"})

    return router
