"""What HTTP and the command line add to a library call, and the service's start and memory."""

import http.client
import json
import re
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

import numpy as np

from benchmarks.big_catalog import catalog_of, sizes_asked_for
from benchmarks.common import COVERSIEVE, machine, median_ms, print_table
from coversieve import Catalog
from coversieve.options import Rejectors

QUERIES = 100
REPLY_IDS = 10_000


@contextmanager
def serving(folder):
    """A ready server: a way to call it, its process, and the seconds it took to be ready."""
    start = time.perf_counter()
    command = [*COVERSIEVE, "serve", "--catalog", folder, "--port", "0"]
    with (
        NamedTemporaryFile("w+") as log,
        subprocess.Popen(command, stderr=log) as process,
    ):
        try:
            while not (found := re.search(r":(\d+) \(Ctrl-C", Path(log.name).read_text())):
                assert process.poll() is None, Path(log.name).read_text()
                time.sleep(0.01)
            process.port = port = int(found[1])
            connection = http.client.HTTPConnection("127.0.0.1", port)
            last_used = 0

            def call(path, body=None):
                nonlocal last_used
                if time.monotonic() - last_used > 2:  # the server drops idle connections
                    connection.close()
                last_used = time.monotonic()
                content = body and json.dumps(body).encode()
                headers = {"Content-Type": "application/json"}
                connection.request("POST" if body else "GET", path, content, headers)
                reply = connection.getresponse()
                content = reply.read()
                if reply.status != 200:
                    raise ConnectionError(content)
                return content

            for _ in range(12_000):
                with suppress(ConnectionError):
                    call("/readyz")
                    break
                time.sleep(0.01)
            yield call, process, time.perf_counter() - start
        finally:
            process.terminate()


def private_bytes(process):
    return 1024 * int(
        Path(f"/proc/{process.pid}/status").read_text().split("RssAnon:")[1].split()[0]
    )


def measure(tracks):
    folder = catalog_of(tracks)
    catalog = Catalog.open(folder)
    places = np.random.default_rng(2).choice(len(catalog), QUERIES + 1, replace=False)
    ids = [catalog.tracks(limit=1, offset=int(place)).tracks[0].id for place in places]
    with serving(folder):
        pass  # fills the kernel cache
    rows = []
    with serving(folder) as (call, process, ready):

        def compare(work, in_library, over_http, queries=ids):
            # The first pass maps the pages that each process will touch.
            times = [median_ms(way, queries) for way in (in_library, over_http) * 2][2:]
            rows.append([work, *(f"{ms:.2f}" for ms in (*times, times[1] - times[0]))])

        for name in list(Rejectors.model_fields)[2:]:
            options = {"rejectors": {name: {"keep": REPLY_IDS}}}
            compare(
                f"prune by `{name}`, {REPLY_IDS:,} IDs",
                lambda query, options=options: catalog.prune(query, **options),
                lambda query, options=options: call("/v1/prune", {"track_id": query, **options}),
            )
        compare("match", catalog.match, lambda query: call("/v1/match", {"track_id": query}))
        compare(
            "track search",
            lambda query: catalog.tracks(query[3:9]),
            lambda query: call(f"/v1/tracks?q={query[3:9]}"),
        )
        compare(
            "chroma of a default prune",
            catalog.chroma,
            lambda wanted: call("/v1/chroma", {"ids": wanted}),
            [catalog.prune(query).ids for query in ids[:6]],
        )
        memory = private_bytes(process)

    def by_command(query):
        command = [*COVERSIEVE, "prune", query, "--catalog", folder, "--json"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    print(f"{tracks:,} tracks; {machine()}")
    print_table(["work", "library, ms", "HTTP, ms", "added, ms"], rows)
    print(f"Ready in {ready:.2f} s, with {memory / 1e6:.0f} MB of private memory after all that.")
    print(f"`coversieve prune`, start to finish: {median_ms(by_command, ids[:4]):.0f} ms.\n")


if __name__ == "__main__":
    for size in sizes_asked_for(__doc__):
        measure(size)
