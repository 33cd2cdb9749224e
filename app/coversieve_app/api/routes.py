"""The routes: thin skins over `Catalog`. Those that compute run on threads."""

import io
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Body, Query, Response
from prometheus_client import generate_latest
from pydantic import BaseModel

from coversieve import CatalogInfo, PruneResult, TrackInfo, TrackPage
from coversieve.errors import InputError
from coversieve.options import PageOptions, checked
from coversieve.reject.pruner import Pruner
from coversieve.searcher import attempts
from coversieve_app.api import limits, requests
from coversieve_app.api.batches import batch_reply
from coversieve_app.api.bodies import BoundedRoute
from coversieve_app.api.live_catalog import LiveCatalog
from coversieve_app.api.problems import documented
from coversieve_app.api.requests import (
    BatchReply,
    BatchRequest,
    ChromaRequest,
    PruneRequest,
)
from coversieve_app.metrics import Metrics

_TOO_MANY_IDS = f"The reply would hold over {limits.REPLY_IDS:,} IDs. Set a limit, or keep less."
_METRICS = "text/plain; version=0.0.4"
_NPZ = "application/octet-stream"


def json_reply(reply: BaseModel) -> Response:
    """Skips FastAPI's second validation, which would cost more than the search."""
    return Response(reply.model_dump_json(exclude_none=True), media_type="application/json")


def query_routes(live: LiveCatalog, metrics: Metrics) -> APIRouter:
    router = APIRouter(prefix="/v1", route_class=BoundedRoute, responses=documented(422, 503))

    def answer(pruner: Pruner, room: int) -> PruneResult:
        """Cut just past the room that the reply has left, which is enough to refuse it."""
        result = pruner.result(room + 1)
        metrics.count_prune(result)
        return result

    @router.post("/prune", response_model=PruneResult, responses=documented(404, 413))
    def prune(
        request: Annotated[PruneRequest, Body(openapi_examples=requests.PRUNE_EXAMPLES)],
    ) -> Response:
        """The tracks that may be versions of the query, best first."""
        result = answer(live.current().pruner(request.query(), request), limits.REPLY_IDS)
        if len(result.ids) > limits.REPLY_IDS:
            raise InputError(_TOO_MANY_IDS)
        return json_reply(result)

    @router.post("/prune/batch", response_model=BatchReply, responses=documented(413))
    def prune_batch(
        batch: Annotated[BatchRequest, Body(openapi_examples=requests.BATCH_EXAMPLES)],
    ) -> Response:
        """Many queries against one version of the catalog, with a result or an error for each."""
        catalog = live.current()

        def pruner(query: Any) -> Pruner:
            request = checked(PruneRequest, query)
            return catalog.pruner(request.query(), request)

        return batch_reply(
            Pruner.in_shared_scans(attempts(pruner, batch.queries)),
            answer,
            limits.REPLY_IDS,
            lambda result, _: len(result.ids),
            _TOO_MANY_IDS,
        )

    @router.post(
        "/chroma",
        response_class=Response,
        responses={200: {"content": {_NPZ: {}}, "description": "A .npz file"}} | documented(413),
    )
    def chroma(
        request: Annotated[ChromaRequest, Body(openapi_examples=requests.CHROMA_EXAMPLES)],
    ) -> Response:
        """Stored chroma for a matcher of your own, as one .npz file.

        It holds `ids`, `offsets`, `chroma`, `frame_rate`, `missing` and `catalog_version`. Track
        i is `chroma[offsets[i]:offsets[i + 1]]`.
        """
        # NumPy pads every ID to the longest, at four bytes a letter.
        room = limits.CHROMA_BYTES - 4 * len(request.ids) * max(map(len, request.ids), default=0)
        if room < 0:
            raise InputError(
                "So many IDs, with one so long, are past the reply's limit. Send fewer."
            )
        batch = live.current().chroma(request.ids, max_bytes=room)
        texts: dict[str, Any] = {
            name: np.array(getattr(batch, name), np.str_) for name in ("ids", "missing")
        }
        archive = io.BytesIO()
        np.savez(archive, **vars(batch) | texts)
        return Response(archive.getbuffer(), media_type=_NPZ)

    @router.get("/tracks")
    def tracks(page: Annotated[PageOptions, Query()]) -> TrackPage:
        """Search by words of any field."""
        return live.current().run_search(page)

    @router.get("/track", responses=documented(404))
    def track(track_id: Annotated[requests.TrackId, Query(alias="id")]) -> TrackInfo:
        """One track's facts."""
        return TrackInfo.of(live.current().track(track_id))

    @router.get("/catalog")
    def catalog() -> CatalogInfo:
        """The facts of the version being served."""
        return live.current().info()

    return router


def operator_routes(live: LiveCatalog, metrics: Metrics) -> APIRouter:
    router = APIRouter()

    @router.get("/livez")
    async def livez() -> dict[str, Any]:
        """Answers whenever the process does."""
        return {"status": "live"}

    @router.get("/readyz", responses=documented(503))
    async def readyz() -> dict[str, Any]:
        """Answers 200 once the catalog is open and the kernels are warm."""
        return {"status": "ready", "catalog_version": live.current().snapshot.manifest.version}

    @router.get(
        "/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}}
    )
    def prometheus() -> Response:
        """Metrics in Prometheus's text format."""
        return Response(generate_latest(metrics.registry), media_type=_METRICS)

    return router
