"""`coversieve timeline`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, BadParameter, Option

from coversieve.options import TimelineOptions
from coversieve_app.cli import asking, flags
from coversieve_app.cli.match_text import show_timeline
from coversieve_app.cli.option_flags import Flags


def timeline(
    query: Annotated[
        str, Argument(metavar="QUERY", help="A file or a track ID, of up to 6 hours.")
    ],
    catalog: flags.CatalogFolder,
    *,
    options: Annotated[TimelineOptions, Flags()],
    stated: asking.StatedOfOne,
    read: flags.Reading,
    format: Annotated[
        Literal["table", "csv", "cue", "vtt", "audacity"],
        Option(help="A table, a spreadsheet, a cue sheet, WebVTT chapters or Audacity labels."),
    ] = "table",
    json: flags.Json = False,
) -> None:
    """List which work plays when in a concert, a mix or an album.

    \b
    coversieve timeline concert.flac --catalog mine
    coversieve timeline mix.mp3 --catalog mine --format cue > mix.cue
    """
    from coversieve import export
    from coversieve_app.cli.progress import ProgressBar

    if json and format != "table":
        raise BadParameter("Give --format or --json, not both.")
    opened = asking.opened(catalog, [query], None, stated)
    with ProgressBar() as progress, asking.explaining_unknown(query):
        arguments = dict(options) | asking.about(stated, read)
        found = opened.timeline(query, progress=progress, **arguments)
    if json:
        print(found.model_dump_json(exclude_none=True))
    elif format == "table":
        show_timeline(found)
    else:
        sys.stdout.buffer.write(export(found, format, Path(query).name).encode())
