"""Reads request bodies up to a limit, and JSON strictly."""

from collections.abc import Callable, Coroutine
from typing import Any

import orjson
from fastapi import HTTPException, Request, Response
from fastapi.routing import APIRoute

from coversieve_app.api import limits


class _BoundedRequest(Request):
    async def body(self) -> bytes:
        if not hasattr(self, "_body"):
            _check_size(int(self.headers.get("content-length", 0)))
            received = bytearray()
            async for chunk in self.stream():
                received += chunk
                _check_size(len(received))
            self._body = bytes(received)
        return self._body

    async def json(self) -> Any:
        # Unlike Python's parser, this one refuses NaN, lone surrogates and endless nesting.
        return orjson.loads(await self.body())


def _check_size(size: int) -> None:
    if size > limits.BODY_BYTES:
        raise HTTPException(
            413, f"The body is over {limits.BODY_BYTES:,} bytes. Send fewer frames or queries."
        )


class BoundedRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_bounded(request: Request) -> Response:
            return await handle(_BoundedRequest(request.scope, request.receive))

        return handle_bounded
