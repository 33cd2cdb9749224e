"""The commands that look at a catalog or look after it."""

import json as json_text
from typing import Annotated

from typer import Argument

from coversieve.options import PageOptions
from coversieve_app.cli import flags
from coversieve_app.cli.option_flags import Flags, as_usage
from coversieve_app.cli.output import clock, complain, inert, print_table
from coversieve_indexer import GRACE_SECONDS


def tracks(
    catalog: flags.CatalogFolder,
    paging: Annotated[PageOptions, Flags("limit", "offset")],
    words: Annotated[
        list[str] | None, Argument(metavar="[WORDS]...", help="Of any of a track's fields.")
    ] = None,
    json: flags.Json = False,
) -> None:
    """List or search a catalog's tracks."""
    from coversieve import Catalog

    opened = Catalog.open(catalog)
    with as_usage():
        page = opened.tracks(" ".join(words or ()), limit=paging.limit, offset=paging.offset)
    if json:
        print(page.model_dump_json())
        return
    print_table(
        ("id", "title", "artist", "length", "bpm", "file"),
        (
            (
                t.id,
                t.title,
                t.artist,
                clock(t.duration),
                f"{t.tempo:.0f}" if t.tempo else "",
                opened.path(t.id) or "",
            )
            for t in page.tracks
        ),
    )
    complain(f"{len(page.tracks):,} of {page.total:,} tracks.")


def info(catalog: flags.CatalogFolder, json: flags.Json = False) -> None:
    """Show a catalog's size, version and sources, and how each is read."""
    from coversieve import Catalog
    from coversieve_indexer.ingest.places import spelled

    opened = Catalog.open(catalog)
    facts = opened.info().model_dump(mode="json")
    sources = opened.snapshot.manifest.sources
    facts["sources"] = [f"{s.name}={s.root}" if s.name else s.root for s in sources]
    facts["flags"] = {s.root: spelled(s.read) for s in sources if s.read} or None
    facts["transcriber"] = opened.snapshot.manifest.transcriber
    if json:
        print(json_text.dumps(facts))
        return
    if calibration := facts["calibration"]:
        for name in ("frontier", "alone", "kinds", "lengths"):
            del calibration[name]
    for name, fact in facts.items():
        if isinstance(fact, dict):
            fact = [f"{key} {value}" for key, value in fact.items()]
        text = ", ".join(fact) if isinstance(fact, list) else fact
        print(inert(f"{name.replace('_', ' '):18} {'none' if text is None else text}"))


def remove(
    ids: Annotated[list[str], Argument(metavar="ID...")],
    catalog: flags.CatalogFolder,
    grace: flags.Grace = GRACE_SECONDS,
    json: flags.Json = False,
) -> None:
    """Remove tracks. Indexing their files again brings them back."""
    from coversieve_indexer.write import maintain

    removed = maintain.remove(catalog, ids, grace)
    print(json_text.dumps({"removed": removed}) if json else f"{removed:,} removed.")


def verify(catalog: flags.CatalogFolder, json: flags.Json = False) -> None:
    """Check every byte of a catalog against its checksums."""
    from coversieve_app.cli.progress import ProgressBar
    from coversieve_indexer.write import maintain

    with ProgressBar() as progress:
        files = maintain.verify(catalog, progress)
    size = sum(file.size for file in files)
    worded = f"All {len(files):,} files ({size:,} bytes) are intact."
    print(json_text.dumps({"files": len(files), "bytes": size}) if json else worded)


def compact(
    catalog: flags.CatalogFolder, grace: flags.Grace = GRACE_SECONDS, json: flags.Json = False
) -> None:
    """Merge small segments and free the space of removed tracks."""
    from coversieve import Catalog
    from coversieve_app.cli.progress import ProgressBar
    from coversieve_indexer.write import maintain
    from coversieve_indexer.write.retired import RETIRED

    with ProgressBar() as progress:
        progress.stage("Compacting")
        maintain.compact(catalog, grace)
    facts = Catalog.open(catalog).info()
    if (catalog / RETIRED).exists():
        complain(
            f"Replaced files stay {grace:g} s for readers, and go with the next write after that. "
            "`coversieve compact --grace 0` deletes them now."
        )
    worded = (
        f"{facts.catalog_size:,} tracks in {facts.segments:,} segments, {facts.disk_bytes:,} bytes."
    )
    print(facts.model_dump_json() if json else worded)
