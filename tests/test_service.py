"""Against a real server process. Every reply is also checked against the OpenAPI document."""

import io
import json

import jsonschema
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coversieve_app.api import limits
from tests.support import run_json, samples, serving

QUERY = "amber-avenue/original"
JSON = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def client(song_folder, tmp_path_factory):
    log = tmp_path_factory.mktemp("server") / "log"
    with serving(log, "serve", "--catalog", song_folder) as client:
        document = client.get("/openapi.json").json()

        def check_contract(reply):
            route = document["paths"].get(reply.request.url.path, {})
            if operation := route.get(reply.request.method.lower()):
                media_type = reply.headers["content-type"].split(";")[0]
                content = operation["responses"][str(reply.status_code)]["content"][media_type]
                if "json" in media_type:
                    schema = content["schema"] | {"components": document["components"]}
                    jsonschema.validate(json.loads(reply.read()), schema)

        client.event_hooks["response"] = [check_contract]
        yield client


def test_it_listens_on_loopback(client):
    assert client.base_url.host == "127.0.0.1"


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({}, ""),
        (
            {"rejectors": {"duration": {}, "tempo": {"octaves": True}, "chroma": {}}, "rule": 1},
            "--rule 1 --octaves",
        ),
        ({"rule": "majority", "limit": 9}, "--rule majority --limit 9"),
        (
            {
                "rejectors": {
                    "duration": {"tolerance_percent": 5},
                    "tempo": {"tolerance_bpm": 3, "octaves": True},
                    "chroma": {"keep": 30, "distance": "bhattacharyya", "transpose": "nearest"},
                    "progression": {"keep_fraction": 0.2},
                },
                "rule": 2,
            },
            "--duration 5 --tempo 3 --octaves --chroma-keep 30 --distance bhattacharyya "
            "--transpose nearest --progression 0.2 --rule 2",
        ),
    ],
)
def test_http_the_command_line_and_the_library_agree(
    client, song_catalog, song_folder, options, flags
):
    expected = song_catalog.prune(QUERY, **options).model_dump(mode="json", exclude_none=True)
    assert expected["ids"]
    assert client.post("/v1/prune", json={"track_id": QUERY, **options}).json() == expected
    assert run_json("prune", QUERY, "--catalog", song_folder, *flags.split()) == expected


def test_features_give_what_their_file_gives(client, song_folder, songs):
    with np.load(songs / f"{QUERY}.npz") as file:
        features = {name: file[name].tolist() for name in file}
    reply = client.post("/v1/prune", json={"features": features, "rule": "union"}).json()
    assert reply["ids"][0] == QUERY
    assert reply == run_json(
        "prune", songs / f"{QUERY}.npz", "--catalog", song_folder, "--rule", "union"
    )


def test_an_id_is_never_taken_for_a_file(client, songs):
    query = {"track_id": str(songs / f"{QUERY}.npz")}
    for path, body in {
        "prune": query,
        "match": query,
        "compare": {"query": query, "track": query},
    }.items():
        assert client.post(f"/v1/{path}", json=body).status_code == 404


def test_explain_adds_scores_counts_and_times(client):
    reply = client.post("/v1/prune", json={"track_id": QUERY, "rule": 1, "explain": True}).json()
    assert reply["scores"] == sorted(reply["scores"])
    assert (len(reply["scores"]), reply["ordered_by"]) == (reply["count"], "chroma")
    assert reply["explanation"].keys() == {"duration", "tempo", "chroma"}


def test_a_batch_has_a_result_or_an_error_for_each_query(client):
    queries = [{"track_id": QUERY}, {"track_id": "nope"}, {"track_id": QUERY, "limit": -1}, 7]
    first, *rest = client.post("/v1/prune/batch", json={"queries": queries}).json()["results"]
    assert first == client.post("/v1/prune", json=queries[0]).json()
    assert [result["error"]["status"] for result in rest] == [404, 422, 422]


def test_chroma_comes_as_one_archive_without_pickle(client, song_catalog):
    wanted = [QUERY, "nope", "amber-avenue/cover-1"]
    archive = np.load(io.BytesIO(client.post("/v1/chroma", json={"ids": wanted}).content))
    assert (archive["ids"].tolist(), archive["missing"].tolist()) == (wanted[::2], ["nope"])
    assert (archive["frame_rate"], archive["catalog_version"]) == (2.153, 1)
    pieces = np.split(archive["chroma"], archive["offsets"][1:-1])
    for track_id, chroma in zip(wanted[::2], pieces, strict=True):
        np.testing.assert_array_equal(chroma, song_catalog.track(track_id).chroma)


def test_tracks_and_facts_show_no_path(client, song_catalog, songs, song_folder):
    replies = [
        client.get("/v1/tracks", params={"q": "AMBER original", "limit": 2}),
        client.get("/v1/track", params={"id": QUERY}),
        client.get("/v1/catalog"),
    ]
    page, track, facts = (reply.json() for reply in replies)
    assert (page["total"], len(page["tracks"]), page["tracks"][0]) == (5, 2, track)
    assert (track["title"], facts["catalog_size"]) == ("Amber Avenue", len(song_catalog))
    assert not any(str(songs.parent) in reply.text for reply in replies)


def test_every_openapi_example_works(client):
    tried = 0
    for path, route in client.get("/openapi.json").json()["paths"].items():
        content = route.get("post", {}).get("requestBody", {}).get("content", {})
        for example in content.get("application/json", {}).get("examples", {}).values():
            reply = client.post(path, json=example["value"])
            assert reply.status_code == 200
            assert b'"error"' not in reply.content
            tried += 1
    assert tried >= 5
    assert "http" not in client.get("/docs").text.replace("window.location.origin", "")


@pytest.mark.parametrize(
    ("body", "status", "kind", "cause"),
    [
        ('{"track_id": "nope"}', 404, "unknown-track", "'nope'"),
        ("{}", 422, "input", "either track_id or features"),
        ('{"track_id": "a", "rules": 1}', 422, "input", "rules: no such field"),
        ('{"track_id": "a", "limit": NaN}', 422, "input", "not valid JSON"),
        ('{"track_id": "\\ud800"}', 422, "input", "not valid JSON"),
        (b'{"track_id": "\xff"}', 422, "input", "not valid JSON"),
        pytest.param("[" * 100_000, 422, "input", "not valid JSON", id="deep"),
        ("", 422, "input", "JSON object"),
        ("[]", 422, "input", "JSON object"),
        ('{"features": {"chroma": [[1, 2]], "frame_rate": 2}}', 422, "input", "shape (1, 2)"),
        ('{"features": {"chroma": [["a"]]}}', 422, "input", "features.chroma.0.0"),
        (
            json.dumps({"features": {"chroma": [[1] * 12] * 9, "frame_rate": 1, "duration": 3}}),
            422,
            "input",
            "cuts nothing",
        ),
    ],
)
def test_problems_name_their_cause(client, body, status, kind, cause):
    problem = client.post("/v1/prune", content=body, headers=JSON).json()
    assert (problem["status"], problem["type"]) == (status, f"urn:coversieve:{kind}")
    assert cause in problem["detail"]


def test_a_missing_content_type_and_an_endless_body_are_explained(client):
    form = client.post("/v1/prune", data={"track_id": QUERY})
    assert "Content-Type: application/json" in form.json()["detail"]
    chunks = (b" " * (1 << 20) for _ in range((limits.BODY_BYTES >> 20) + 1))
    assert client.post("/v1/prune", content=chunks, headers=JSON).status_code == 413


NUMBERS = st.sampled_from([0, 1, -1, 0.5, 1e-320, 1e-9, 1e308, 2**63, 2**80, 21600]) | st.floats(
    0, 300
)
JUNK = st.recursive(st.none() | st.booleans() | st.text() | NUMBERS, st.lists, max_leaves=3)


def some_of(**fields):
    return st.fixed_dictionaries({}, optional=fields)


FEATURES = st.fixed_dictionaries(
    {"chroma": st.lists(st.lists(NUMBERS.map(abs), min_size=12, max_size=12), max_size=3)},
    optional=dict.fromkeys(["frame_rate", "duration", "tempo"], NUMBERS)
    | {"frame_times": st.lists(NUMBERS, max_size=3)},
)
OPTIONS = some_of(
    rule=st.just("union") | JUNK,
    limit=NUMBERS,
    explain=st.booleans(),
    rejectors=some_of(
        tempo=some_of(tolerance_bpm=NUMBERS, octaves=st.booleans()),
        duration=some_of(tolerance_percent=NUMBERS),
        chroma=some_of(keep=NUMBERS, keep_fraction=NUMBERS),
    ),
)


@settings(max_examples=300)
@given(some_of(features=FEATURES) | some_of(track_id=st.just(QUERY) | JUNK), OPTIONS, st.text())
def test_nothing_a_client_sends_gives_500(client, query, options, text):
    for reply in (
        client.post("/v1/prune", json=query | options),
        client.post("/v1/match/batch", json={"queries": [query | {"shortlist": 2}, options]}),
        client.post("/v1/chroma", json={"ids": [text]}),
        client.get("/v1/tracks", params={"q": text}),
        client.get("/v1/track", params={"id": text}),
    ):
        assert reply.status_code in (200, 404, 422)


def test_metrics_count_and_hold_nothing_of_the_clients(client, song_catalog):
    before = samples(client)
    count = client.post("/v1/prune", json={"track_id": QUERY, "rule": "union"}).json()["count"]
    client.get("/v1/track", params={"id": "secret"})
    own = {"track_id": QUERY}
    verdict = client.post("/v1/match", json=own).json()["matches"][0]["verdict"]
    client.post("/v1/match/batch", json={"queries": [own, {}]})
    client.post("/v1/compare", json={"query": own, "track": own})
    assert client.request("PURGE", "/secret/path").status_code == 404
    after = samples(client)
    for key, rise in {
        ("coversieve_requests_total", "POST", "/v1/prune", "200"): 1,
        ("coversieve_requests_total", "GET", "/v1/track", "404"): 1,
        ("coversieve_requests_total", "other", "other", "404"): 1,
        ("coversieve_request_seconds_count", "/v1/prune"): 1,
        ("coversieve_rejector_seconds_count", "chroma"): 1,
        ("coversieve_candidates_sum",): count,
        ("coversieve_pruning_count",): 1,
        ("coversieve_verdicts_total", "match", verdict): 2,
        ("coversieve_verdicts_total", "compare", "copy"): 1,
    }.items():
        assert after[key] - before.get(key, 0) == rise, key
    assert after["coversieve_catalog_size",] == len(song_catalog)
    assert after["coversieve_catalog_version",] == 1
    assert not any(word in str(after) for word in ("secret", "amber"))
