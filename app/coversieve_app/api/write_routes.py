"""The routes that change the catalog. The guard lets only a write key reach them."""

from typing import Annotated

from fastapi import APIRouter, Body, Query, Request
from pydantic import SkipValidation

from coversieve import InputError
from coversieve.editor import Edit, Written
from coversieve.fields import Given
from coversieve.track import normalize_id
from coversieve_app.api.bodies import BoundedRoute
from coversieve_app.api.problems import documented
from coversieve_app.api.requests import EXAMPLE_FEATURES, PutRequest, TrackId, examples
from coversieve_app.api.write_queue import WriteQueue
from coversieve_app.metrics import Metrics, Operation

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
_Unchecked = Annotated[SkipValidation[PutRequest], Body(openapi_examples=_PUT_EXAMPLES)]
"""The committer checks it. Here that would take the interpreter's lock from the queries."""


def write_routes(writes: WriteQueue, metrics: Metrics) -> APIRouter:
    router = APIRouter(prefix="/v1", route_class=BoundedRoute, responses=documented(413, 422, 503))

    async def write(operation: Operation, track_id: str, change: bytes | Given | None) -> Written:
        track_id = normalize_id(track_id)
        with metrics.counting_write(operation):
            return Written(id=track_id, catalog_version=await writes.write(track_id, change))

    @router.put("/track")
    async def put_track(track_id: _Id, request: Request, track: _Unchecked) -> Written:
        """Add a track, in place of any of that ID. Needs a write key."""
        # This is what becomes of any bytes that are not UTF-8, so two such IDs would be one.
        if "\ufffd" in track_id:
            raise InputError("The ID is not valid UTF-8. Encode it so, and then for the URL.")
        return await write("add", track_id, await request.body())

    @router.patch("/track", responses=documented(404))
    async def patch_track(
        track_id: _Id, edit: Annotated[Edit, Body(openapi_examples=_PATCH_EXAMPLES)]
    ) -> Written:
        """Change some of a track's metadata. Needs a write key."""
        return await write("edit", track_id, edit.given())

    @router.delete("/track", responses=documented(404))
    async def delete_track(track_id: _Id) -> Written:
        """Remove a track. Needs a write key."""
        return await write("remove", track_id, None)

    return router
