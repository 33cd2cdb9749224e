"""`coversieve demo`."""

import json
from pathlib import Path

from coversieve_app.cli import flags
from coversieve_app.cli.index import run_indexer, worded
from coversieve_app.cli.output import complain
from coversieve_app.cli.prune import show_candidates
from coversieve_app.cli.serve import DEFAULT_HOST, DEFAULT_PORT

_WORKS = 144


def demo(port: flags.Port = DEFAULT_PORT) -> None:
    """Generate songs and covers of them, index them, show a query and serve them."""
    import signal
    import sys
    from tempfile import TemporaryDirectory

    from coversieve import Catalog
    from coversieve_app.api.access import Access
    from coversieve_app.api.server import listen, run, url_of
    from coversieve_indexer.build import IndexOptions
    from coversieve_indexer.demo_songs import write_songs

    listener = listen(DEFAULT_HOST, port)
    # By default SIGTERM would end the process before its folder is removed.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with TemporaryDirectory(prefix="coversieve-demo-") as folder:
        songs, catalog = Path(folder, "songs"), Path(folder, "catalog")
        complain(
            f"Composing {_WORKS} songs, with covers in other keys and tempos. All are generated; "
            "none is a real recording.\nThe first run also compiles the kernels."
        )
        listing = write_songs(songs, _WORKS)
        complain(worded(run_indexer([str(songs)], catalog, IndexOptions(metadata=listing))))
        opened = Catalog.open(catalog)
        query = opened.tracks("original", limit=1).tracks[0].id
        print(f"\n$ coversieve prune {query} --catalog {catalog} --limit 5", flush=True)
        show_candidates(opened.prune(query, limit=5), opened)
        body = json.dumps({"track_id": query, "limit": 5})
        print(
            f"\nTry it over HTTP:\n$ curl {url_of(listener)}/v1/prune "
            f"-H 'Content-Type: application/json' -d '{body}'\n",
            flush=True,
        )
        run(catalog, listener, Access(), "text")
