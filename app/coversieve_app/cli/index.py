"""`coversieve index`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from coversieve_app.cli import flags
from coversieve_app.cli.output import FAILED, FILES_LEFT_OUT, complain
from coversieve_indexer import GRACE_SECONDS

if TYPE_CHECKING:
    from coversieve_indexer.build import IndexOptions
    from coversieve_indexer.summary import Summary


def index(
    sources: Annotated[
        list[str],
        Argument(metavar="SOURCE...", help="Files and folders. NAME=PATH prefixes a source's IDs."),
    ],
    catalog: flags.CatalogFolder,
    read: flags.Reading,
    metadata: Annotated[
        Path | None,
        Option(metavar="CSV", help="A list of track_id with duration, tempo, title or artist."),
    ] = None,
    sync: Annotated[bool, Option("--sync", help="Remove tracks whose files are gone.")] = False,
    replace: Annotated[
        bool, Option("--replace", help="Let a different file take an ID that is in use.")
    ] = False,
    jobs: flags.Jobs = None,
    scheduler: Annotated[
        str | None,
        Option(metavar="ADDRESS", envvar="COVERSIEVE_SCHEDULER", help="Extract on a Dask cluster."),
    ] = None,
    grace: flags.Grace = GRACE_SECONDS,
    json: flags.Json = False,
) -> None:
    """Build a catalog, or bring one up to date. A stopped run resumes.

    \b
    coversieve index MillionSongSubset --catalog msd
    coversieve index hpcp --catalog mine --frame-rate 21.5 --first-pitch A
    """
    from coversieve_indexer.build import IndexOptions

    options = IndexOptions(read, metadata, sync, replace, grace)
    summary = run_indexer(sources, catalog, options, jobs, scheduler)
    print(summary.model_dump_json() if json else worded(summary))
    if summary.failed:
        raise typer.Exit(FILES_LEFT_OUT)
    if summary.catalog_version == 0:
        complain("Error: the sources hold no file with music or chroma. Check their paths.")
        raise typer.Exit(FAILED)


def run_indexer(
    sources: list[str],
    catalog: Path,
    options: "IndexOptions",
    jobs: int | None = None,
    scheduler: str | None = None,
) -> "Summary":
    from coversieve_app.cli.progress import ProgressBar
    from coversieve_indexer import build
    from coversieve_indexer.cluster import cluster_workers
    from coversieve_indexer.sources import parse
    from coversieve_indexer.workers import Workers

    shared = [catalog.absolute().parent, *(parse(source)[0] for source in sources)]
    pool = cluster_workers(scheduler, shared) if scheduler else Workers(jobs)
    with pool as workers, ProgressBar() as progress:
        return build.index(sources, catalog, workers, options, progress)


def worded(summary: "Summary") -> str:
    counts = {
        "added": summary.added,
        "updated": summary.updated,
        "moved": summary.moved,
        "unchanged": summary.unchanged,
        "removed": summary.removed,
        "identical copies": summary.copies,
        "skipped (no chroma)": summary.skipped,
        "left out (failed)": summary.failed,
        "metadata IDs not in the catalog": summary.unmatched_metadata,
    }
    done = ", ".join(
        f"{count:,} {what}" for what, count in counts.items() if count or what == "added"
    )
    return (
        f"{done}. The catalog has {summary.catalog_size:,} tracks, "
        f"at version {summary.catalog_version}."
    )
