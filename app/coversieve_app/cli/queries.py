"""Puts one query, or a file of them, to a catalog."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import typer

from coversieve.errors import CoversieveError, UnknownTrackError
from coversieve_app.cli import flags
from coversieve_app.cli.output import FILES_LEFT_OUT, complain, inert

if TYPE_CHECKING:
    from coversieve import Catalog
    from coversieve.results import Result

Answer = TypeVar("Answer", bound="Result")


def answer_queries(
    parameters: Mapping[str, Any],
    ask: "Callable[..., Answer]",
    show: "Callable[[Answer, Catalog], None]",
) -> None:
    """`parameters` are those of `prune` or `match`; `ask` is the method of `Catalog`."""
    from coversieve import Catalog

    query, listing, as_json = parameters["query"], parameters["queries"], parameters["json"]
    if (query is None) == (listing is None):
        raise typer.BadParameter("Give either QUERY or --queries FILE.")
    reading = {name: parameters[name] for name in ("frame_rate", "first_pitch", "kind", "key")}
    flags.read_options(**reading)
    stated = {"duration": parameters["query_duration"], "tempo": parameters["query_tempo"]}
    about = flags.given(**reading, **stated)
    catalog = Catalog.open(parameters["catalog"])

    def answer(each: str) -> Answer:
        try:
            return ask(catalog, each, **about)
        except UnknownTrackError as error:
            raise UnknownTrackError(f"No file has that name. {error}") from None

    if listing is not None:
        _answer_many(Path(listing), answer, show, catalog, as_json)
    elif as_json:
        print(answer(query).model_dump_json(exclude_none=True))
    else:
        show(answer(query), catalog)


def _answer_many(
    listing: Path,
    ask: Callable[[str], Answer],
    show: "Callable[[Answer, Catalog], None]",
    catalog: "Catalog",
    as_json: bool,
) -> None:
    from coversieve.formats.table import read_text
    from coversieve.kernels.sharing import in_company
    from coversieve_app.cli.progress import ProgressBar

    def attempt(query: str) -> Answer | CoversieveError:
        try:
            return ask(query)
        except CoversieveError as error:
            return error

    queries, failed = [line.strip() for line in read_text(listing).split("\n") if line.strip()], 0
    with ProgressBar(beside_results=True) as progress:
        progress.stage("Querying", len(queries))
        for query, answer in zip(queries, in_company(attempt, queries), strict=True):
            if isinstance(answer, CoversieveError):
                failed += 1
                progress.warn(f"Left out {query}: {answer}")
                if as_json:
                    print(json.dumps({"query": query, "error": str(answer)}))
            elif as_json:
                print(
                    json.dumps({"query": query} | answer.model_dump(mode="json", exclude_none=True))
                )
            else:
                print(f"== {inert(query)}")
                show(answer, catalog)
            progress.advance()
    if failed:
        complain(f"{failed:,} of {len(queries):,} queries were left out.")
        raise typer.Exit(FILES_LEFT_OUT)
