"""Serves the web page, and tells it what this service can do."""

from datetime import datetime
from pathlib import Path
from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from coversieve.results import Result
from coversieve_app.api import limits
from coversieve_app.api.access import Access, KeyKind
from coversieve_app.api.bodies import BoundedRoute
from coversieve_app.api.live_catalog import LiveCatalog
from coversieve_app.api.problems import documented

_FOLDER = Path(__file__).parent.parent / "web"
# After an upgrade, a browser must not mix the new modules with those that it has kept.
_REVALIDATE = {"Cache-Control": "no-cache"}


class ServiceInfo(Result):
    audio: bool
    """Whether `/v1/track/audio` is served."""
    takes_writes: bool
    key: KeyKind
    """What the key sent with this request may do."""
    upload_bytes: int
    """The most that `/v1/features` takes."""
    committed_at: datetime
    """As in `/v1/catalog`, whose facts hold for as long as this does."""


class _PageFiles(StaticFiles):
    def file_response(self, *args: Any, **named: Any) -> Response:
        reply = super().file_response(*args, **named)
        reply.headers.update(_REVALIDATE)
        return reply


def add_page(app: FastAPI) -> None:
    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(_FOLDER / "index.html", headers=_REVALIDATE)

    # FastAPI's own has absolute addresses, which lead nowhere behind a proxy at a sub-path.
    @app.get("/docs", include_in_schema=False)
    async def docs() -> FileResponse:
        return FileResponse(_FOLDER / "docs.html", headers=_REVALIDATE)

    app.mount("/web", _PageFiles(directory=_FOLDER))


def service_routes(live: LiveCatalog, access: Access, audio: bool) -> APIRouter:
    router = APIRouter(prefix="/v1", route_class=BoundedRoute, responses=documented(503))

    @router.get("/service")
    async def service(request: Request) -> ServiceInfo:
        """What this service offers the caller. It is cheap enough to ask often."""
        return ServiceInfo(
            audio=audio,
            takes_writes=access.takes_writes,
            key=access.key_in(request.headers),
            upload_bytes=limits.AUDIO_BYTES,
            committed_at=live.current().snapshot.manifest.committed_at,
        )

    return router
