"""`coversieve demo`."""

import json
import signal
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Option

from coversieve_app.cli import flags
from coversieve_app.cli.index import run_indexer, worded
from coversieve_app.cli.output import complain
from coversieve_app.cli.prune import show_candidates
from coversieve_app.cli.serve import DEFAULT_HOST, DEFAULT_PORT

_WORKS = 144


def demo(
    port: flags.Port = DEFAULT_PORT,
    write: Annotated[
        Path | None, Option(metavar="DIR", help="Only write the demo catalog, to a new folder.")
    ] = None,
) -> None:
    """Generate songs and covers of them, index them, show a query and serve them.

    \b
    coversieve demo
    coversieve demo --write demo-catalog
    """
    from coversieve import Catalog
    from coversieve.store.manifest import MANIFEST, is_uncommitted
    from coversieve_app.api.access import Access
    from coversieve_app.api.server import listen, run, url_of

    if write:
        if (write / MANIFEST).exists() and not is_uncommitted(write):
            complain(f"{write} already holds a catalog, which is left as it is.")
        else:
            build_demo_catalog(write)
        return
    listener = listen(DEFAULT_HOST, port)
    # By default SIGTERM would end the process before its folder is removed.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with TemporaryDirectory(prefix="coversieve-demo-") as folder:
        build_demo_catalog(Path(folder))
        catalog = Catalog.open(folder)
        query = catalog.tracks("original", limit=1).tracks[0].id
        print(f"\n$ coversieve prune {query} --catalog {folder} --limit 5", flush=True)
        show_candidates(catalog.prune(query, limit=5), catalog)
        body = json.dumps({"track_id": query, "limit": 5})
        print(
            f"\nTry it over HTTP:\n$ curl {url_of(listener)}/v1/prune "
            f"-H 'Content-Type: application/json' -d '{body}'\n",
            flush=True,
        )
        run(Path(folder), listener, Access(), "text")


def build_demo_catalog(catalog: Path) -> None:
    from coversieve_indexer.build import IndexOptions
    from coversieve_indexer.demo_songs import write_songs

    complain(
        f"Composing {_WORKS} songs, with covers in other keys and tempos. All are generated; "
        "none is a real recording.\nThe first run also compiles the kernels."
    )
    with TemporaryDirectory(prefix="coversieve-songs-") as songs:
        listing = write_songs(Path(songs), _WORKS)
        complain(worded(run_indexer([songs], catalog, IndexOptions(metadata=listing))))
