"""A catalog behind a coversieve service."""

import io
import random
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, Self, TypeVar

import httpx
import numpy as np
import orjson
from pydantic import BaseModel, ValidationError

from coversieve import errors
from coversieve.options import CompareOptions, MatchOptions, Options, PageOptions, PruneOptions
from coversieve.results import (
    CatalogInfo,
    ChromaBatch,
    Match,
    MatchResult,
    PruneResult,
    TrackInfo,
    TrackPage,
    labels_of,
)
from coversieve.searcher import Searcher
from coversieve.track import Track

_LONGEST_PAUSE = 30

Reply = TypeVar("Reply", bound=BaseModel)


class Client(Searcher):
    """The methods, results and errors of `Catalog`. Files are read here, and sent as features.

    `timeout` is the seconds to wait for a connection or for more of a reply. A 503 is tried again
    up to `retries` times, after the pause that the service asks for. Threads may share a client.
    """

    def __init__(
        self, url: str, *, api_key: str | None = None, timeout: float = 60, retries: int = 3
    ) -> None:
        headers = {"Authorization": f"Bearer {api_key.strip()}"} if api_key else {}
        try:
            self._http = httpx.Client(base_url=url, headers=headers, timeout=timeout)
        except httpx.InvalidURL as error:
            raise errors.InputError(f"{error}. Give a URL such as http://localhost:8000.") from None
        self._retries = retries

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def run_prune(self, query: str | Track, options: PruneOptions) -> PruneResult:
        return _parsed(PruneResult, self._call("prune", _fields(query) | _set(options)))

    def run_match(self, query: str | Track, options: MatchOptions) -> MatchResult:
        return _parsed(MatchResult, self._call("match", _fields(query) | _set(options)))

    def run_compare(self, query: str | Track, track: str | Track, options: CompareOptions) -> Match:
        pair = {"query": _fields(query), "track": _fields(track)}
        found = _parsed(Match, self._call("compare", pair | _set(options)))
        if isinstance(track, str):
            return found
        return found.model_copy(update=labels_of(track))

    def run_search(self, options: PageOptions) -> TrackPage:
        return _parsed(TrackPage, self._call("tracks", **_set(options)))

    def track(self, track_id: str) -> Track:
        facts = _parsed(TrackInfo, self._call("track", id=track_id))
        chroma = orjson.loads(self._call("track/features", id=track_id))["chroma"]
        return Track(np.array(chroma, np.uint8), **facts.model_dump(exclude={"frames"}))

    def chroma(self, ids: Iterable[str]) -> ChromaBatch:
        with np.load(io.BytesIO(self._call("chroma", {"ids": list(ids)}))) as reply:
            plain = ("ids", "missing", "catalog_version", "frame_rate")
            fields = {name: reply[name].tolist() for name in plain}
            return ChromaBatch(offsets=reply["offsets"], chroma=reply["chroma"], **fields)

    def info(self) -> CatalogInfo:
        return _parsed(CatalogInfo, self._call("catalog"))

    def _call(self, route: str, body: Any = None, **parameters: Any) -> bytes:
        for attempt in range(self._retries + 1):
            reply = self._send(route, body, parameters)
            if reply.status_code != httpx.codes.SERVICE_UNAVAILABLE or attempt == self._retries:
                break
            asked = reply.headers.get("Retry-After", "")
            pause = int(asked) if asked.isdecimal() else 1
            # Clients that were refused together should not come back together.
            time.sleep(min(pause * (1 + attempt * random.random()), _LONGEST_PAUSE))
        if reply.is_success:
            return reply.content
        raise _error_of(reply)

    def _send(self, route: str, body: Any, parameters: dict[str, Any]) -> httpx.Response:
        try:
            if body is None:
                return self._http.get(f"v1/{route}", params=parameters)
            headers = {"Content-Type": "application/json"}
            return self._http.post(f"v1/{route}", content=orjson.dumps(body), headers=headers)
        except httpx.TransportError as error:
            raise errors.ServiceError(
                f"The service did not answer ({type(error).__name__}). Check the URL and that it "
                "is running, or give a longer timeout."
            ) from error


def _parsed(kind: type[Reply], content: bytes) -> Reply:
    try:
        return kind.model_validate_json(content, extra="ignore")
    except ValidationError as error:
        raise errors.ServiceError("The reply is not coversieve's. Check the URL.") from error


def _fields(query: str | Track) -> dict[str, Any]:
    return {"track_id": query} if isinstance(query, str) else {"features": query.features()}


def _set(options: Options) -> dict[str, Any]:
    return options.model_dump(mode="json", exclude_none=True)


def _error_of(reply: httpx.Response) -> errors.CoversieveError:
    with suppress(ValueError, KeyError, TypeError):
        problem = reply.json()
        kinds = {errors.PROBLEM_TYPE + kind.problem: kind for kind in errors.PROBLEM_KINDS}
        too_much = reply.status_code in (408, 413)
        otherwise = errors.InputError if too_much else errors.ServiceError
        return kinds.get(problem["type"], otherwise)(problem["detail"])
    return errors.ServiceError(
        f"The service answered {reply.status_code} {reply.reason_phrase}. Check the URL, and the "
        "service's log."
    )
