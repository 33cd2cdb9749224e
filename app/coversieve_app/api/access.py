"""Who may call the service."""

import hmac
import ipaddress
from collections.abc import Iterable
from contextlib import suppress
from hashlib import sha256
from typing import Literal
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from coversieve.errors import AccessError, InputError
from coversieve_app.api.problems import Problem, problem_of, respond

SHORTEST_KEY = 16
WRITING_METHODS = {"PUT", "PATCH", "DELETE"}
PROBES = {"/livez", "/readyz"}
# A browser cannot send a key when it opens a page. These hold nothing of the catalog.
_PAGES = {"/", "/docs", "/openapi.json"}
_PAGE_FILES = ("/web/", "/static-offline-docs/")

KeyKind = Literal["none", "read", "write"]


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


class Access:
    def __init__(
        self,
        keys: Iterable[str] = (),
        hosts: Iterable[str] = (),
        anonymous: bool = False,
        write_keys: Iterable[str] = (),
    ) -> None:
        """`hosts` are a proxy's names; `anonymous` lets anyone read who can connect."""
        self._readers, self._writers = _digests(keys), _digests(write_keys)
        self._hosts = {_name_of(host) for host in hosts}
        self.needs_key = bool(self._readers)
        self.may_leave_loopback = self.needs_key or anonymous
        self.takes_writes = bool(self._writers)

    def refusal(self, method: str, path: str, headers: Headers) -> Problem | None:
        if path in PROBES:
            return None
        # A web page can point a name of its own at 127.0.0.1, and would then be our origin.
        name = _name_of(headers.get("host", ""))
        if not (self.may_leave_loopback or is_loopback(name) or name in self._hosts):
            return _refused(
                403, "That Host name is not served. Use localhost, or start with --allow-host."
            )
        is_page = method in ("GET", "HEAD") and (path in _PAGES or path.startswith(_PAGE_FILES))
        if not is_page and self._is_from_another_site(headers):
            return _refused(403, "Pages of other origins may not call this service.")
        if method in WRITING_METHODS:
            return self._refusal_to_write(headers)
        if self.needs_key and not is_page and self.key_in(headers) == "none":
            return _refused(401, "Send a valid API key, as `Authorization: Bearer KEY`.")
        return None

    def key_in(self, headers: Headers) -> KeyKind:
        if _has_key(headers, self._writers):
            return "write"
        return "read" if _has_key(headers, self._readers) else "none"

    def _refusal_to_write(self, headers: Headers) -> Problem | None:
        if not self.takes_writes:
            return _refused(
                403, "This service only reads. Start it with --write-key-file to write."
            )
        if (key := self.key_in(headers)) == "write":
            return None
        if key == "read":
            return _refused(403, "That key only reads. Send a write key.")
        return _refused(401, "Send a valid write key, as `Authorization: Bearer KEY`.")

    def _is_from_another_site(self, headers: Headers) -> bool:
        if site := headers.get("sec-fetch-site"):
            return site not in ("same-origin", "none")
        if (origin := headers.get("origin")) is None:
            return False
        authority = origin.partition("://")[2]
        return authority != headers.get("host") and _name_of(authority) not in self._hosts


def _digests(keys: Iterable[str]) -> list[bytes]:
    """They have one length, so comparing them tells nothing of a key's."""
    keys = list(keys)
    if any(len(key) < SHORTEST_KEY or not key.isascii() for key in keys):
        raise InputError(
            f"An API key needs {SHORTEST_KEY} or more ASCII characters. "
            "`openssl rand -hex 24` makes one."
        )
    return [sha256(key.encode()).digest() for key in keys]


def _has_key(headers: Headers, digests: list[bytes]) -> bool:
    scheme, _, key = headers.get("authorization", "").partition(" ")
    offered = key.strip() if scheme.lower() == "bearer" else headers.get("x-api-key", "")
    digest = sha256(offered.encode()).digest()
    return sum(hmac.compare_digest(digest, known) for known in digests) > 0


def _refused(status: int, cause: str) -> Problem:
    return problem_of(AccessError(cause)).model_copy(update={"status": status})


def _name_of(authority: str) -> str:
    with suppress(ValueError):
        return urlsplit(f"//{authority}").hostname or "?"
    return "?"


class Guard:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app = app
        self._access = access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] == "http" and (
            problem := self._access.refusal(scope["method"], scope["path"], Headers(scope=scope))
        ):
            app = respond(problem, {"WWW-Authenticate": "Bearer"} if problem.status == 401 else {})
        await app(scope, receive, send)
