"""The routes that change the catalog. The guard lets only a write key reach them."""

from typing import Annotated

from fastapi import APIRouter, Body, Query

from coversieve import InputError
from coversieve.editor import Edit, Labels, Written, labelled
from coversieve.track import normalize_id
from coversieve_app.api.bodies import BoundedRoute
from coversieve_app.api.problems import documented
from coversieve_app.api.requests import EXAMPLE_FEATURES, Features, TrackId, examples
from coversieve_app.api.write_queue import WriteQueue
from coversieve_app.metrics import Metrics

_Id = Annotated[TrackId, Query(alias="id", openapi_examples=examples({"An upload": "upload-1"}))]
_PUT_EXAMPLES = examples(
    {
        "With metadata": {
            "features": EXAMPLE_FEATURES,
            "title": "Two Chords",
            "work_id": "W-1",
            "fields": {"publisher": "Amber Music"},
        }
    }
)
_PATCH_EXAMPLES = examples(
    {"Set the artist, and clear a field": {"artist": "The Ambers", "fields": {"publisher": None}}}
)


class PutRequest(Labels):
    features: Features


def write_routes(writes: WriteQueue, metrics: Metrics) -> APIRouter:
    router = APIRouter(prefix="/v1", route_class=BoundedRoute, responses=documented(413, 422, 503))

    @router.put("/track")
    def put_track(
        track_id: _Id, request: Annotated[PutRequest, Body(openapi_examples=_PUT_EXAMPLES)]
    ) -> Written:
        """Add a track, in place of any of that ID. Needs a write key."""
        with metrics.counting_write("add"):
            # This is what becomes of any bytes that are not UTF-8, so two such IDs would be one.
            if "\ufffd" in track_id:
                raise InputError("The ID is not valid UTF-8. Encode it so, and then for the URL.")
            track = labelled(request.features.track(), track_id, request)
            return Written(id=track.id, catalog_version=writes.write(track.id, track))

    @router.patch("/track", responses=documented(404))
    def patch_track(
        track_id: _Id, request: Annotated[Edit, Body(openapi_examples=_PATCH_EXAMPLES)]
    ) -> Written:
        """Change some of a track's metadata. Needs a write key."""
        with metrics.counting_write("edit"):
            track_id = normalize_id(track_id)
            return Written(id=track_id, catalog_version=writes.write(track_id, request.given()))

    @router.delete("/track", responses=documented(404))
    def delete_track(track_id: _Id) -> Written:
        """Remove a track. Needs a write key."""
        with metrics.counting_write("remove"):
            track_id = normalize_id(track_id)
            return Written(id=track_id, catalog_version=writes.write(track_id, None))

    return router
