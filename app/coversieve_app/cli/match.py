"""`coversieve match` and `coversieve compare`."""

import os
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Context, Option

from coversieve.options import ID_PREFIX, CompareOptions, MatchOptions
from coversieve_app.cli import asking, flags
from coversieve_app.cli.match_text import show_comparison, show_matches
from coversieve_app.cli.option_flags import Flags
from coversieve_indexer import TIMEOUT_SECONDS


def match(
    catalog: flags.CatalogFolder,
    *,
    names: asking.Queries = None,
    queries: asking.Listing = None,
    options: Annotated[MatchOptions, Flags()],
    stated: asking.Stated,
    read: flags.Reading,
    timeout: flags.Timeout = TIMEOUT_SECONDS,
    jobs: flags.Jobs = None,
    csv: Annotated[
        bool, Option("--csv", help="Print one row a query, with its best work.")
    ] = False,
    json: flags.Json = False,
) -> None:
    """Find the versions of a song, or of many, in a catalog.

    The rejectors' flags choose the candidates to align, as they do for prune.

    \b
    coversieve match song.mp3 --catalog mine
    coversieve match uploads --catalog mine --where publisher=Acme --csv > uploads.csv
    coversieve match --words "down by the water" --catalog mine
    coversieve match TRAAAAW128F429D538 --catalog msd --top 20 --matcher qmax
    """
    if csv and json:
        raise BadParameter("Give --csv or --json, not both.")
    if csv:
        options = options.model_copy(update={"group_by": "work"})
    opened = asking.opened(catalog, names, queries, stated)
    session = asking.Session(opened, opened.match, options, stated, read, jobs, timeout)
    if csv:
        from coversieve_app.cli.match_sheet import Sheet

        session.answer_each(names or [], queries, Sheet(opened).write)
    else:
        show = partial(show_matches, by_words=not (names or queries))
        session.answer(names or [], queries, show, json)


def compare(
    context: Context,
    query: Annotated[str, Argument(metavar="QUERY", help="A file or, with --catalog, a track ID.")],
    track: Annotated[str, Argument(metavar="TRACK", help="Likewise.")],
    options: Annotated[CompareOptions, Flags()],
    read: flags.Reading,
    catalog: flags.AnyCatalogFolder = None,
    json: flags.Json = False,
) -> None:
    """Say whether two recordings are versions of one song, and where they correspond.

    \b
    coversieve compare original.flac cover.mp3
    coversieve compare upload.mp3 live/help.flac --catalog mine
    """
    import coversieve
    from coversieve.extract.stored import model_of
    from coversieve.formats import read_track
    from coversieve.models.model import Model

    others = [name for name in (query, track) if not os.path.isfile(name)]  # noqa: PTH113
    # A catalog that only the environment names has no say in how two files compare.
    source = context.get_parameter_source("catalog")
    if catalog and (others or (source and source.name == "COMMANDLINE")):
        arguments = dict(options) | read.model_dump(exclude_unset=True)
        opened = coversieve.Catalog.open(catalog)
        with asking.explaining_unknown(*others):
            found, model = opened.compare(query, track, **arguments), model_of(opened.snapshot)
    elif any(name.startswith(ID_PREFIX) for name in others):
        raise BadParameter("A track ID needs its catalog. Add --catalog DIR.")
    elif others:
        raise coversieve.InputError(
            f"{others[0]}: There is no such file. Check the path or, for a track ID, add --catalog."
        )
    else:
        pair = (read_track(Path(name), read) for name in (query, track))
        found, model = coversieve.compare(*pair, **dict(options)), Model.bundled()
    if json:
        print(found.model_dump_json(exclude_none=True))
    else:
        show_comparison(found, model.scores[options.matcher].grounds("pair"))
