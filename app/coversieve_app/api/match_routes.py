"""The routes that align: a query against the catalog, and one pair."""

from typing import Annotated

from fastapi import APIRouter, Body, Response

from coversieve import Match, MatchResult
from coversieve.options import CompareOptions, MatchOptions
from coversieve_app.api.bodies import BoundedRoute
from coversieve_app.api.live_catalog import LiveCatalog
from coversieve_app.api.problems import documented
from coversieve_app.api.requests import EXAMPLE_FEATURES, EXAMPLE_ID, QueryFields, examples
from coversieve_app.api.routes import json_reply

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


class CompareRequest(CompareOptions):
    query: QueryFields
    track: QueryFields


def match_routes(live: LiveCatalog) -> APIRouter:
    responses = documented(404, 413, 422, 503)
    router = APIRouter(prefix="/v1", route_class=BoundedRoute, responses=responses)

    @router.post("/match", response_model=MatchResult)
    def match(request: Annotated[MatchRequest, Body(openapi_examples=_MATCH_EXAMPLES)]) -> Response:
        """The likeliest versions of the query, best first."""
        return json_reply(live.current().run_match(request.query(), request))

    @router.post("/compare", response_model=Match)
    def compare(
        request: Annotated[CompareRequest, Body(openapi_examples=_COMPARE_EXAMPLES)],
    ) -> Response:
        """Whether `track` is a version of `query`, and where they correspond."""
        pair = request.query.query(), request.track.query()
        return json_reply(live.current().run_compare(*pair, request))

    return router
