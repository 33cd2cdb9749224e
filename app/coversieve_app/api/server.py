"""Puts the service together and runs it."""

import socket
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

import uvicorn
from fastapi import FastAPI
from fastapi.responses import RedirectResponse
from fastapi_offline import FastAPIOffline

from coversieve import Catalog, InputError
from coversieve.store.manifest import is_uncommitted
from coversieve_app.api import routes
from coversieve_app.api.live_catalog import LiveCatalog
from coversieve_app.api.problems import install_handlers
from coversieve_app.metrics import CountRequests, Metrics


def create_app(folder: Path) -> FastAPI:
    live = LiveCatalog(folder)
    metrics = Metrics(live)

    @asynccontextmanager
    async def following(_: FastAPI) -> AsyncIterator[None]:
        stop = threading.Event()
        threading.Thread(target=live.follow, args=[stop], daemon=True).start()
        yield
        stop.set()

    app: FastAPI = FastAPIOffline(
        title="coversieve",
        summary="Finds other versions of a song in a catalog of millions.",
        version=version("coversieve"),
        lifespan=following,
        redoc_url=None,
    )
    app.include_router(routes.query_routes(live, metrics))
    app.include_router(routes.operator_routes(live, metrics))
    app.add_api_route("/", lambda: RedirectResponse("docs"), include_in_schema=False)
    install_handlers(app)
    app.add_middleware(CountRequests, metrics=metrics)
    return app


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}:{port} ({error.strerror}). Give another --port or --host."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def run(folder: Path, listener: socket.socket) -> None:
    # An empty folder will be filled, but a wrong path or a damaged catalog will not mend itself.
    if not is_uncommitted(folder):
        Catalog.open(folder)
    print(f"Listening on {url_of(listener)} (Ctrl-C stops it)", file=sys.stderr, flush=True)
    uvicorn.Server(uvicorn.Config(create_app(folder), access_log=False)).run([listener])
