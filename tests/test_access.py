"""Who may call which route. A route that the table does not list fails the test."""

import json

import pytest

from coversieve_app.api.access import Access
from coversieve_app.api.server import create_app
from tests.support import run, serving

KEY, FILE_KEY = "a-key-from-the-environment", "another-key-from-a-file"
WRITE_KEY = "a-key-that-also-writes"
PROBE, PAGE, DATA, WRITE = "probe", "page", "data", "write"
ROUTES = {
    "GET /livez": PROBE,
    "GET /readyz": PROBE,
    "GET /": PAGE,
    "GET /web/main.js": PAGE,
    "GET /docs": PAGE,
    "GET /openapi.json": PAGE,
    "GET /static-offline-docs/favicon.png": PAGE,
    "GET /metrics": DATA,
    "GET /v1/catalog": DATA,
    "GET /v1/service": DATA,
    "GET /v1/track": DATA,
    "GET /v1/track/audio": DATA,
    "GET /v1/track/features": DATA,
    "GET /v1/tracks": DATA,
    "POST /v1/chroma": DATA,
    "POST /v1/features": DATA,
    "POST /v1/compare": DATA,
    "POST /v1/match": DATA,
    "POST /v1/prune": DATA,
    "POST /v1/prune/batch": DATA,
    "POST /v1/match/batch": DATA,
    "POST /v1/timeline": DATA,
    "PUT /v1/track": WRITE,
    "PATCH /v1/track": WRITE,
    "DELETE /v1/track": WRITE,
}
WRITING = ["--write-key-file", "write-keys.txt"]
SERVERS = {
    "local": ["--allow-host", "covers.example"],
    "keyed": ["--api-key-file", "keys.txt", "--log-format", "json", *WRITING],
    "anonymous": ["--allow-anonymous"],
    "writing": WRITING,
}
BEARER, ELSEWHERE = {"Authorization": f"Bearer {KEY}"}, {"Origin": "https://other.example"}
WRITER = {"Authorization": f"Bearer {WRITE_KEY}"}
# The server, the headers, and the refusal of a page, of data and of a write.
# A probe is never refused.
CALLERS = [
    ("local", {}, None, None, 403),
    ("local", {"Host": "localhost:1234"}, None, None, 403),
    ("local", {"Host": "[::1]:8000"}, None, None, 403),
    ("local", {"Host": "Covers.example", "Origin": "https://covers.example"}, None, None, 403),
    ("local", {"Host": "localhost:1", "Origin": "http://localhost:1"}, None, None, 403),
    ("local", {"Host": "rebound.example"}, 403, 403, 403),
    ("local", {"Host": "localhost.rebound.example"}, 403, 403, 403),
    ("local", {"Host": "10.1.2.3:8000"}, 403, 403, 403),
    ("local", {"Host": "[broken"}, 403, 403, 403),
    ("local", {"Host": "localhost:1", "Origin": "http://localhost:2"}, None, 403, 403),
    ("local", ELSEWHERE, None, 403, 403),
    ("local", {"Origin": "null"}, None, 403, 403),
    ("local", {"Sec-Fetch-Site": "cross-site"}, None, 403, 403),
    ("keyed", {}, None, 401, 401),
    ("keyed", {"Host": "10.1.2.3:8000"}, None, 401, 401),
    ("keyed", {"Authorization": f"Bearer {KEY[:-1]}"}, None, 401, 401),
    ("keyed", {"Authorization": b"Bearer \xff"}, None, 401, 401),
    ("keyed", {"Authorization": f"Basic {KEY}"}, None, 401, 401),
    ("keyed", BEARER | {"Host": "coversieve:8000"}, None, None, 403),
    ("keyed", {"X-API-Key": FILE_KEY}, None, None, 403),
    ("keyed", BEARER | ELSEWHERE, None, 403, 403),
    ("anonymous", {"Host": "coversieve:8000"}, None, None, 403),
    ("anonymous", ELSEWHERE, None, 403, 403),
    ("anonymous", WRITER, None, None, 403),
    ("keyed", WRITER, None, None, None),
    ("writing", {}, None, None, 401),
    ("writing", BEARER, None, None, 401),
    ("writing", WRITER, None, None, None),
    ("writing", WRITER | ELSEWHERE, None, 403, 403),
    ("writing", WRITER | {"Host": "rebound.example"}, 403, 403, 403),
]


def test_the_table_lists_every_route(tmp_path):
    app = create_app(tmp_path, Access())
    documented = {f"{m.upper()} {p}" for p, route in app.openapi()["paths"].items() for m in route}
    assert documented == {route for route, kind in ROUTES.items() if kind != PAGE}
    others = {route.path for route in app.routes if hasattr(route, "path")}
    assert all(any(path in route for route in ROUTES) for path in others)


@pytest.mark.parametrize("server", SERVERS)
def test_each_caller_gets_what_the_table_says(song_folder, tmp_path, server):
    (tmp_path / "keys.txt").write_text(f"\ufeff{FILE_KEY}\r\n\r\n")
    (tmp_path / "write-keys.txt").write_text(WRITE_KEY)
    env = {"COVERSIEVE_API_KEYS": KEY} if server == "keyed" else {}
    arguments = ["serve", "--catalog", song_folder, *SERVERS[server]]
    with serving(tmp_path / "log", *arguments, env=env, cwd=tmp_path) as client:
        for _, headers, page, data, write in (caller for caller in CALLERS if caller[0] == server):
            for route, kind in ROUTES.items():
                reply = client.request(*route.split(), headers=headers)
                refusal = reply.status_code if reply.status_code in (401, 403) else None
                assert refusal == {PROBE: None, PAGE: page, DATA: data, WRITE: write}[kind], (
                    route,
                    headers,
                )
                assert reply.status_code != 404
                assert "access-control-allow-origin" not in reply.headers
        marked = client.get(
            "/v1/track", params={"id": KEY}, headers=BEARER | {"X-Request-ID": "r-1"}
        )
    log = (tmp_path / "log").read_text()
    assert KEY[:-1] not in log
    assert FILE_KEY not in log
    assert WRITE_KEY not in log
    if server == "keyed":
        last = [json.loads(line) for line in log.splitlines()][-1]
        assert (last["request_id"], last["route"], last["status"]) == ("r-1", "/v1/track", 404)
        assert marked.headers["X-Request-ID"] == "r-1"


@pytest.mark.parametrize(
    ("flags", "env", "cause"),
    [
        (["--host", "0.0.0.0"], {}, "--allow-anonymous"),
        ([], {"COVERSIEVE_API_KEYS": " "}, "holds no API key"),
        ([], {"COVERSIEVE_API_KEYS": "short"}, "16 or more"),
        (["--host", "0.0.0.0"], {"COVERSIEVE_WRITE_KEYS": WRITE_KEY}, "--allow-anonymous"),
        ([], {"COVERSIEVE_WRITE_KEYS": ""}, "holds no API key"),
        ([], {"COVERSIEVE_WRITE_KEYS": "short"}, "16 or more"),
    ],
)
def test_unsafe_settings_do_not_start(song_folder, flags, env, cause):
    assert (
        cause
        in run("serve", "--catalog", song_folder, "--port", 0, *flags, env=env, status=2).stderr
    )
