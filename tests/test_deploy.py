"""The files in deploy/, against real validators and a real Prometheus."""

import json
import os
import re
import shutil
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import pytest
import yaml

from tests.support import eventually, free_port, program, run, running, serving

ROOT = Path(__file__).parent.parent
DEPLOY = ROOT / "deploy"
KEY = "a-key-of-sufficient-length"
COMPOSE = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
MANIFESTS = {
    manifest["kind"]: manifest
    for path in sorted((DEPLOY / "kubernetes").glob("*.yml"))
    for manifest in yaml.safe_load_all(path.read_text())
}


@pytest.mark.parametrize(
    "command",
    [
        "promtool test rules deploy/prometheus/alerts.test.yml",
        "promtool check config --syntax-only deploy/prometheus/prometheus.yml",
        "hadolint Dockerfile",
        "docker-compose config --quiet",
        "docker-compose -f docker-compose.yml -f deploy/compose.writes.yml config --quiet",
        "kubernetes-validate --strict deploy/kubernetes/writes/writer.yml",
        "kubernetes-validate --strict deploy/kubernetes/lyrics/transcriber.yml",
        "kubernetes-validate --strict deploy/kubernetes/indexer.yml deploy/kubernetes/service.yml",
    ],
)
def test_the_validators_pass(command):
    name, *arguments = command.split()
    done = subprocess.run([program(name), *arguments], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_compose_publishes_on_loopback_only_and_fixes_no_secret():
    ports = [port for service in COMPOSE.values() for port in service.get("ports", ())]
    assert len(ports) == 3
    assert all(port.startswith("127.0.0.1:") for port in ports)
    names = [name for service in COMPOSE.values() for name in service.get("environment", ())]
    assert all(name.endswith("_FILE") for name in names if re.search("PASSWORD|KEY", name))


def test_the_jobs_commands_work(songs, tmp_path):
    job = MANIFESTS["CronJob"]["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"][0]
    arguments = [str(songs / "amber-avenue") if a == "/music" else a for a in job["args"]]
    assert "added" in run(*arguments, env={"COVERSIEVE_CATALOG": str(tmp_path / "job")}).stdout
    demo = [str(tmp_path / "demo") if a == "/catalog" else a for a in COMPOSE["indexer"]["command"]]
    assert "added" in run(*demo).stderr
    assert "left as it is" in run(*demo).stderr


def test_the_job_is_given_its_volume_without_fs_group(tmp_path):
    pod = MANIFESTS["CronJob"]["spec"]["jobTemplate"]["spec"]["template"]["spec"]
    (preparing,) = pod["initContainers"]
    (mount,) = preparing["volumeMounts"]
    assert mount in pod["containers"][0]["volumeMounts"]
    assert preparing["securityContext"]["capabilities"] == {"drop": ["ALL"], "add": ["CHOWN"]}
    if os.geteuid() != preparing["securityContext"]["runAsUser"]:
        pytest.skip("only root can give a folder away")
    command = [word.replace(mount["mountPath"], str(tmp_path)) for word in preparing["command"]]
    subprocess.run(command, check=True)
    assert tmp_path.stat().st_uid == pod["securityContext"]["runAsUser"]


def queries():
    """Every expression of the dashboard, and of each alert without its threshold."""
    dashboard = json.loads((DEPLOY / "grafana" / "dashboards" / "coversieve.json").read_text())
    for panel in dashboard["panels"]:
        yield from (each["expr"].replace("$__rate_interval", "1m") for each in panel["targets"])
    for rule in yaml.safe_load((DEPLOY / "prometheus" / "alerts.yml").read_text())["groups"][0][
        "rules"
    ]:
        yield re.sub(r" (==|>) [\d.]+$", "", rule["expr"])


def test_prometheus_scrapes_two_replicas_and_answers_every_query(
    song_folder, song_catalog, tmp_path
):
    (tmp_path / "api-key").write_text(KEY)
    container = MANIFESTS["Deployment"]["spec"]["template"]["spec"]["containers"][0]
    assert "COVERSIEVE_API_KEYS" in [variable["name"] for variable in container["env"]]
    writing = yaml.safe_load((DEPLOY / "compose.writes.yml").read_text())["services"]
    folder = shutil.copytree(song_folder, tmp_path / "catalog")
    environments = [
        dict.fromkeys(COMPOSE["coversieve"]["environment"], str(tmp_path / "api-key")),
        {"COVERSIEVE_API_KEYS": KEY}
        | dict.fromkeys(writing["coversieve"]["environment"], str(tmp_path / "api-key")),
    ]
    config = yaml.safe_load((DEPLOY / "prometheus" / "prometheus.yml").read_text())
    (job,) = config["scrape_configs"]
    (host,) = job["static_configs"][0]["targets"]
    with ExitStack() as stack:
        replicas = [
            stack.enter_context(serving(tmp_path / f"{n}", "serve", "--catalog", folder, env=env))
            for n, env in enumerate(environments)
        ]
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            path = container[probe]["httpGet"]["path"]
            assert replicas[1].get(path, headers={"Host": "10.244.1.7:8000"}).is_success
        job["static_configs"][0]["targets"] = [each.base_url.netloc.decode() for each in replicas]
        job["authorization"]["credentials_file"] = str(tmp_path / "api-key")
        config["global"] = {"scrape_interval": "500ms", "evaluation_interval": "500ms"}
        config["rule_files"] = [str(DEPLOY / "prometheus" / name) for name in config["rule_files"]]
        (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(config))
        address = f"127.0.0.1:{free_port()}"
        flags = [
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=data",
            f"--web.listen-address={address}",
        ]
        stack.enter_context(running(program("prometheus"), *flags, cwd=tmp_path))

        def ask(query):
            with suppress(httpx.TransportError, json.JSONDecodeError):
                reply = httpx.get(
                    f"http://{address}/api/v1/query", params={"query": query}, trust_env=False
                )
                return [float(series["value"][1]) for series in reply.json()["data"]["result"]]
            return []

        headers, sent = {"Authorization": f"Bearer {KEY}", "Host": host}, 0
        for _ in range(2):
            edit = {"params": {"id": "amber-avenue/cover-1"}, "json": {"title": f"{sent}"}}
            assert replicas[1].patch("/v1/track", headers=headers, **edit).is_success
            for replica, count in zip(replicas, (7, 4), strict=True):
                for track_id in ["amber-avenue/original"] * count + ["nope"]:
                    sent += replica.post(
                        "/v1/prune", json={"track_id": track_id}, headers=headers
                    ).is_success
            eventually(lambda sent=sent: ask("sum(coversieve_candidates_count)") == [sent])
        assert ask('sum(coversieve_requests_total{route="/v1/prune", status="200"})') == [22]
        assert ask("sum(coversieve_candidates_sum)") == [2200]
        assert ask("coversieve_catalog_size") == [len(song_catalog)] * 2
        for query in queries():
            assert any(value == value for value in ask(query)), query
