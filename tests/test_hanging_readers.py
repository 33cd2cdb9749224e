"""A reader that never returns, in real processes, here and on a Dask cluster."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

from tests.support import COVERSIEVE, ENVIRONMENT, eventually, run, running, save

# Like a loop in HDF5, `sum` keeps the interpreter's lock and heeds no Python signal handler.
SITECUSTOMIZE = """
import itertools, os, sys, time

def on_event(event, arguments):
    if event == "open" and str(arguments[0]).endswith("hangs.npy"):
        os.mkdir(f"{arguments[0]}.by-{os.getpid()}")
        sum(itertools.repeat(0))
    if event == "open" and str(arguments[0]).endswith("kills.npy"):
        os._exit(1)
    if event == "open" and str(arguments[0]).endswith("large.npy"):
        time.sleep(0.6)

sys.addaudithook(on_event)
"""


@pytest.fixture
def env(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(SITECUSTOMIZE)
    paths = [str(tmp_path), *filter(None, [os.environ.get("PYTHONPATH")])]
    return ENVIRONMENT | {"PYTHONPATH": os.pathsep.join(paths)}


@pytest.fixture
def indexing(tmp_path):
    save(tmp_path / "music" / "hangs.npy", 1)
    os.truncate(save(tmp_path / "music" / "large.npy", 2), 600_000_000)
    return ["index", tmp_path / "music", "--catalog", tmp_path / "catalog", "--frame-rate", 2]


def hung_readers(tmp_path):
    return {int(path.name.split("-")[-1]) for path in tmp_path.glob("music/*.by-*")}


def check_the_time_limit(indexing, env):
    summary = json.loads(run(*indexing, "--timeout", 1, "--json", env=env, status=3).stdout)
    (problem,) = summary["problems"]
    assert (summary["added"], Path(problem["path"]).name) == (1, "hangs.npy")
    assert "more than 1 s" in problem["cause"]


def check_one_ctrl_c(indexing, env, tmp_path):
    earlier = hung_readers(tmp_path)
    options = {"stderr": subprocess.PIPE, "text": True, "process_group": 0, "env": env}
    with running(*COVERSIEVE, *indexing, "--timeout", 1000, **options) as process:
        (reader,) = eventually(lambda: hung_readers(tmp_path) - earlier)
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(120) == 130
        assert not process.stderr.read().strip()
    eventually(lambda: not psutil.pid_exists(reader))


def test_a_hanging_file_is_named_and_a_large_one_gets_longer(indexing, env):
    check_the_time_limit(indexing, env)


def test_one_ctrl_c_stops_a_run_with_a_hanging_reader(indexing, env, tmp_path):
    check_one_ctrl_c(indexing, env, tmp_path)


def test_both_hold_on_a_cluster_that_is_started_as_the_manual_says(indexing, env, tmp_path):
    from tests.test_cluster import cluster

    manual = (Path(__file__).parent.parent / "docs" / "operating.md").read_text()
    flags = re.search(r"dask worker \S+ (.*?) +#", manual)[1].split()
    assert flags == ["--nworkers", "-1"]
    # One process stands for the one a core that this would start.
    with cluster(tmp_path, ["--nthreads", 1], 1, env) as (address, client, _, workers):
        pids = client.run(os.getpid)
        check_the_time_limit([*indexing, "--scheduler", address], env)
        check_one_ctrl_c([*indexing, "--scheduler", address], env, tmp_path)
        assert client.run(os.getpid) == pids
        workers[0].terminate()
        workers[0].wait(120)


def test_a_query_that_hangs_or_kills_its_reader_costs_one_row(song_folder, env, tmp_path):
    names = ["a.npy", "hangs.npy", "i.npy", "kills.npy", "z.npy"]
    for seed, name in enumerate(names):
        save(tmp_path / "music" / name, seed)
    flags = ["--catalog", song_folder, "--frame-rate", 2, "--timeout", 1, "--json"]
    done = run("prune", tmp_path / "music", *flags, env=env, status=3)
    lines = list(map(json.loads, done.stdout.splitlines()))
    assert [Path(line["query"]).name for line in lines] == names
    assert ["ids" in line for line in lines] == [True, False, True, False, True]
    assert "more than 1 s" in lines[1]["error"]
    assert "killed its worker" in lines[3]["error"]
