"""Nothing is lost when a writer fails, and the service follows every commit. Real processes."""

import os
import resource
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from coversieve import Catalog
from coversieve.progress import Progress
from coversieve.store.manifest import publish_manifest, read_manifest
from coversieve_indexer.training.retrain import retrain
from coversieve_indexer.write import maintain
from coversieve_indexer.write.writer import SegmentWriter
from tests.support import (
    COVERSIEVE,
    all_ids,
    eventually,
    index,
    msd_song,
    run,
    run_json,
    running,
    samples,
    save,
    serving,
    thread_workers,
    write_msd,
)

ROOT = Path(__file__).parent.parent
QUERY = "amber-avenue/original"


@pytest.fixture
def folder(song_folder, tmp_path):
    return shutil.copytree(song_folder, tmp_path / "catalog")


@pytest.mark.parametrize(("mode", "fewest"), [("steps", 100), ("12", 12)])
def test_a_killed_writer_leaves_its_last_commit(mode, fewest):
    command = [sys.executable, "-m", "tests.crashing", mode]
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert int(done.stdout.split()[0]) >= fewest


def workers_of(process):
    children = psutil.Process(process.pid).children()
    return [child for child in children if "spawn_main" in " ".join(child.cmdline())]


def is_alive(process):
    return process.is_running() and process.status() != psutil.STATUS_ZOMBIE


@pytest.mark.parametrize("blow", ["Ctrl-C", "kill", "kill a worker"])
def test_a_run_that_is_struck_ends_cleanly_and_a_rerun_finishes(folder, tmp_path, blow):
    size = len(Catalog.open(folder))
    source = write_msd(tmp_path / "all.h5", [msd_song(f"TR{n}", n) for n in range(600)])
    command = [*COVERSIEVE, "index", source, "--catalog", folder]
    with running(*command, stderr=subprocess.PIPE, text=True, process_group=0) as process:
        workers = eventually(lambda: workers_of(process))
        if blow == "Ctrl-C":
            os.killpg(process.pid, signal.SIGINT)
        else:
            (process if blow == "kill" else workers[0]).kill()
        assert process.wait(120) == {"Ctrl-C": 130, "kill": -9, "kill a worker": 0}[blow]
        eventually(lambda: not any(map(is_alive, workers)))
        assert blow == "kill" or "Traceback" not in process.stderr.read()
    maintain.verify(folder)
    index(folder, source, read={})
    assert len(Catalog.open(folder)) == size + 600


def test_a_second_writer_waits_and_is_then_turned_away(folder):
    hurried = "import coversieve_indexer as i; i.WAIT_SECONDS = 0.2; import coversieve_app.cli as c"
    command = [sys.executable, "-c", f"{hurried}; c.main()", "compact", "--catalog", folder]
    with SegmentWriter.open(folder):
        done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "Another process" in done.stderr) == (1, True)


def test_a_file_size_limit_fails_the_run_and_leaves_no_debris(folder, tmp_path):
    before, source = sorted(folder.iterdir()), write_msd(tmp_path / "a.h5", [msd_song("TR1", 1)])
    run("index", source, "--catalog", tmp_path / "compiles the kernels")

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    assert (
        "last commit"
        in run("index", source, "--catalog", folder, status=1, preexec_fn=limit).stderr
    )
    assert sorted(folder.iterdir()) == before
    assert run_json("index", source, "--catalog", folder)["added"] == 1


def test_a_really_full_disk(folder, tmp_path):
    disk, size = tmp_path / "disk", sum(path.stat().st_size for path in folder.iterdir())
    disk.mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", f"-osize={size + 600_000}", "none", disk]
    ).returncode:
        pytest.skip("only root can mount a small disk")
    try:
        small, source = shutil.copytree(folder, disk / "c"), save(tmp_path / "new.npy", 1)
        indexing = ["index", source, "--catalog", small, "--frame-rate", 2]
        assert "No space left" in run(*indexing, status=1).stderr
        run("verify", "--catalog", small)
        subprocess.run(["mount", "-o", f"remount,size={3 * size}", disk], check=True)
        assert run_json(*indexing)["added"] == 1
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


def test_old_files_go_only_after_the_grace_period(folder):
    first = {path.name for path in folder.glob("segment-*")}
    maintain.remove(folder, [QUERY])
    maintain.compact(folder)
    maintain.remove(folder, ["amber-avenue/cover-1"])
    assert first < {path.name for path in folder.glob("segment-*")}
    maintain.remove(folder, all_ids(Catalog.open(folder))[:1], grace=0)
    assert not any((folder / name).exists() for name in first)


def test_the_documented_backup_is_whole_though_commits_come_between_its_steps(folder, tmp_path):
    (backup := tmp_path / "backup").mkdir()
    expected = Catalog.open(folder).prune(QUERY)
    shutil.copy(folder / "manifest.json", backup)
    index(folder, save(tmp_path / "new.npy", 1))
    for path in [*folder.glob("*.arrays"), *folder.glob("*.faiss")]:
        shutil.copy(path, backup)
    maintain.verify(backup)
    assert Catalog.open(backup).prune(QUERY) == expected


def test_steady_queries_never_fail_and_each_comes_from_one_version(folder, tmp_path):
    def train():
        with thread_workers() as workers:
            retrain(folder, workers, Progress(), None, grace=0)

    changes = [
        lambda: index(folder, save(tmp_path / "new.npy", 1), grace=0),
        lambda: index(folder, save(tmp_path / "new.npy", 2), grace=0),
        lambda: maintain.remove(folder, ["amber-avenue/cover-1"], grace=0),
        lambda: maintain.compact(folder, grace=0),
        train,
    ]
    options = {"rejectors": {"chroma": {"keep": 50}, "progression": {"keep": 50}}, "rule": "union"}
    expected, replies, stop = {}, [], threading.Event()
    with (
        serving(tmp_path / "log", "serve", "--catalog", folder) as client,
        ThreadPoolExecutor() as pool,
    ):

        def ask():
            while not stop.wait(0.01):
                replies.append(client.post("/v1/prune", json={"track_id": QUERY, **options}))

        askers = [pool.submit(ask) for _ in range(3)]
        try:
            for change in (lambda: None, *changes):
                change()
                result = Catalog.open(folder).prune(QUERY, **options)
                expected[result.catalog_version] = result.model_dump(mode="json", exclude_none=True)
                eventually(
                    lambda: replies and replies[-1].json()["catalog_version"] == max(expected)
                )
        finally:
            stop.set()
        for asker in askers:
            asker.result()
    assert len(expected) == 6
    assert all(reply.json() == expected[reply.json()["catalog_version"]] for reply in replies)


def test_an_empty_folder_is_live_and_a_bad_version_is_not_served(tmp_path):
    (folder := tmp_path / "catalog").mkdir()
    with serving(tmp_path / "log", "serve", "--catalog", folder, ready=False) as client:

        def size():
            return client.get("/v1/catalog").json().get("catalog_size")

        waiting = client.get("/readyz")
        assert (waiting.status_code, waiting.headers["Retry-After"]) == (503, "1")
        assert not list(folder.iterdir())
        index(folder, save(tmp_path / "a.npy", 1))
        eventually(lambda: size() == 1)

        staged = shutil.copytree(folder, tmp_path / "staged")
        index(staged, save(tmp_path / "b.npy", 2), grace=0)
        for path in staged.glob("segment-*"):
            shutil.copy(path, folder)
        whole = path.read_bytes()
        (folder / path.name).write_bytes(whole[:-1] + b"!")
        publish_manifest(folder, read_manifest(staged))
        eventually(lambda: samples(client)["coversieve_catalog_behind",] == 1)
        assert (size(), client.get("/readyz").status_code) == (1, 200)
        (folder / path.name).write_bytes(whole)
        eventually(lambda: size() == 2)
        assert samples(client)["coversieve_catalog_behind",] == 0
    assert path.name in (tmp_path / "log").read_text()
