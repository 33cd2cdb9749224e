"""The examples at /docs, on a catalog that has none of the demo's tracks, and no tempos."""

import pytest
from fastapi.testclient import TestClient

from coversieve_app.api.access import Access
from coversieve_app.api.server import create_app
from tests.support import eventually, index, save

KEY = "a-key-of-sufficient-length"


@pytest.mark.parametrize("keys", [[], [KEY]])
def test_they_work_and_name_tracks_only_where_no_key_is_needed(tmp_path, keys):
    for seed in range(3):
        save(tmp_path / "songs" / f"unreleased-{seed}.npy", seed)
    index(tmp_path / "catalog", tmp_path / "songs")
    with TestClient(create_app(tmp_path / "catalog", Access(keys)), "http://localhost") as http:
        eventually(lambda: http.get("/readyz").is_success)
        document = http.get("/openapi.json")
        assert ("unreleased" in document.text) == (not keys)
        http.headers["X-API-Key"] = KEY
        replies = []
        for path, route in document.json()["paths"].items():
            content = route.get("post", {}).get("requestBody", {}).get("content", {})
            for example in content.get("application/json", {}).get("examples", {}).values():
                replies.append(http.post(path, json=example["value"]))
        for path in ("/v1/track", "/v1/track/features"):
            (parameter,) = document.json()["paths"][path]["get"]["parameters"]
            for example in parameter.get("examples", {}).values():
                replies.append(http.get(path, params={"id": example["value"]}))
    assert len(replies) > 10
    assert [r.text for r in replies if not r.is_success or b'"error"' in r.content] == []
