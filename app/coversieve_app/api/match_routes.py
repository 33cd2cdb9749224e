"""The routes that align: a query against the catalog, one pair, and a timeline."""

from typing import Annotated

from fastapi import APIRouter, Body, Query, Response
from pydantic import BaseModel, Field, SkipValidation

from coversieve import Catalog, Match, MatchResult, Timeline, export
from coversieve.options import (
    CompareOptions,
    MatchOptions,
    Options,
    TimelineFormat,
    TimelineOptions,
    checked,
)
from coversieve_app.api import limits
from coversieve_app.api.batches import batch_reply
from coversieve_app.api.bodies import BoundedRoute
from coversieve_app.api.live_catalog import LiveCatalog
from coversieve_app.api.problems import documented
from coversieve_app.api.requests import (
    EXAMPLE_FEATURES,
    EXAMPLE_ID,
    Failure,
    QueryFields,
    RecordingFields,
    examples,
)
from coversieve_app.api.routes import json_reply
from coversieve_app.metrics import Metrics

_MATCH_EXAMPLES = examples(
    {
        "By track ID": {"track_id": EXAMPLE_ID, "top": 5},
        "By features, with each alignment's path": {"features": EXAMPLE_FEATURES, "explain": True},
        "Qmax on the best 50 by bag of words": {
            "track_id": EXAMPLE_ID,
            "matcher": "qmax",
            "rejectors": {"chroma": {"keep": 50}},
        },
    }
)
_BATCH_EXAMPLES = examples(
    {"Two queries": {"queries": [{"track_id": EXAMPLE_ID}, {"features": EXAMPLE_FEATURES}]}}
)
_TIMELINE_EXAMPLES = examples({"By features": {"features": EXAMPLE_FEATURES}})
_TEXT, _MEDIA_TYPES = "text/plain", {"csv": "text/csv", "vtt": "text/vtt"}
_EXPORTS = {kind: {"schema": {"type": "string"}} for kind in (_TEXT, *_MEDIA_TYPES.values())}
_COMPARE_EXAMPLES = examples(
    {
        "Two tracks of the catalog": {
            "query": {"track_id": EXAMPLE_ID},
            "track": {"track_id": "amber-avenue/cover-1"},
        },
        "Features and a track": {
            "query": {"features": EXAMPLE_FEATURES},
            "track": {"track_id": EXAMPLE_ID},
        },
    }
)


class MatchRequest(MatchOptions, QueryFields):
    pass


class MatchBatchRequest(Options):
    queries: Annotated[list[SkipValidation[MatchRequest]], Field(max_length=limits.BATCH_QUERIES)]


class MatchBatchReply(BaseModel):
    results: list[MatchResult | Failure]


class TimelineRequest(TimelineOptions, RecordingFields):
    pass


class CompareRequest(CompareOptions):
    query: RecordingFields
    track: RecordingFields


def match_routes(live: LiveCatalog, metrics: Metrics) -> APIRouter:
    responses = documented(404, 413, 422, 503)
    router = APIRouter(prefix="/v1", route_class=BoundedRoute, responses=responses)

    def answer(catalog: Catalog, request: MatchRequest) -> MatchResult:
        result = catalog.run_match(request.query(), request)
        ranked = result.works or result.matches
        metrics.count_verdict("match", ranked[0].verdict if ranked else "other")
        return result

    @router.post("/match", response_model=MatchResult)
    def match(request: Annotated[MatchRequest, Body(openapi_examples=_MATCH_EXAMPLES)]) -> Response:
        """The likeliest versions of the query, best first."""
        return json_reply(answer(live.current(), request))

    @router.post("/match/batch", response_model=MatchBatchReply)
    def match_batch(
        batch: Annotated[MatchBatchRequest, Body(openapi_examples=_BATCH_EXAMPLES)],
    ) -> Response:
        """Many matches against one version of the catalog, with a result or an error for each."""
        catalog = live.current()
        return batch_reply(
            batch.queries,
            lambda query, _: answer(catalog, checked(MatchRequest, query)),
            limits.MATCH_BATCH_BYTES,
            lambda _, text: len(text),
            f"The reply would be over {limits.MATCH_BATCH_BYTES:,} bytes. Send fewer queries, or "
            "lower `top`.",
        )

    @router.post("/compare", response_model=Match)
    def compare(
        request: Annotated[CompareRequest, Body(openapi_examples=_COMPARE_EXAMPLES)],
    ) -> Response:
        """Whether `track` is a version of `query`, and where they correspond."""
        pair = request.query.recording(), request.track.recording()
        found = live.current().run_compare(*pair, request)
        metrics.count_verdict("compare", found.verdict)
        return json_reply(found)

    @router.post("/timeline", response_model=Timeline, responses={200: {"content": _EXPORTS}})
    def timeline(
        request: Annotated[TimelineRequest, Body(openapi_examples=_TIMELINE_EXAMPLES)],
        format: Annotated[TimelineFormat | None, Query(description="In place of JSON.")] = None,
        name: Annotated[
            str, Query(max_length=limits.ID_LENGTH, description="The file that a cue sheet names.")
        ] = "recording.wav",
    ) -> Response:
        """Which work plays when, in a recording of up to six hours."""
        found = live.current().run_timeline(request.recording(), request)
        if format is None:
            return json_reply(found)
        return Response(export(found, format, name), media_type=_MEDIA_TYPES.get(format, _TEXT))

    return router
