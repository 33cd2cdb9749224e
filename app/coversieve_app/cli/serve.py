"""`coversieve serve`."""

import os
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

from coversieve_app.cli import flags
from coversieve_app.cli.option_flags import as_usage
from coversieve_indexer import GRACE_SECONDS

DEFAULT_HOST = "127.0.0.1"
DEFAULT_PORT = 8000


def serve(
    catalog: flags.CatalogFolder,
    host: flags.Host = DEFAULT_HOST,
    port: flags.Port = DEFAULT_PORT,
    api_key_file: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            envvar="COVERSIEVE_API_KEY_FILE",
            help="API keys, one a line. COVERSIEVE_API_KEYS gives them with commas between.",
        ),
    ] = None,
    write_key_file: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            envvar="COVERSIEVE_WRITE_KEY_FILE",
            help="Keys that may also add, edit and remove tracks. Or give COVERSIEVE_WRITE_KEYS.",
        ),
    ] = None,
    allow_anonymous: Annotated[
        bool,
        Option(
            "--allow-anonymous",
            envvar="COVERSIEVE_ALLOW_ANONYMOUS",
            help="Let anyone who can connect read, with no key.",
        ),
    ] = False,
    allow_host: Annotated[
        list[str] | None,
        Option(metavar="NAME", envvar="COVERSIEVE_ALLOW_HOST", help="A proxy's host name."),
    ] = None,
    audio: Annotated[
        bool,
        Option(
            "--audio",
            envvar="COVERSIEVE_AUDIO",
            help="Let readers hear the indexed audio files, in excerpts.",
        ),
    ] = False,
    log_format: Annotated[
        Literal["text", "json"],
        Option(envvar="COVERSIEVE_LOG_FORMAT", help="Of the log on stderr."),
    ] = "text",
    grace: flags.Grace = GRACE_SECONDS,
) -> None:
    """Answer queries over HTTP, following the catalog's commits.

    \b
    coversieve serve --catalog msd
    coversieve serve --catalog mine --audio
    coversieve serve --catalog msd --host 0.0.0.0 --api-key-file keys.txt
    """
    from coversieve_app.api.access import Access, is_loopback
    from coversieve_app.api.server import listen, run

    with as_usage():
        keys = _keys("COVERSIEVE_API_KEYS", api_key_file)
        write_keys = _keys("COVERSIEVE_WRITE_KEYS", write_key_file)
        access = Access(keys, allow_host or (), allow_anonymous, write_keys)
    if not (is_loopback(host) or access.may_leave_loopback):
        raise typer.BadParameter(
            f"Listening on {host} opens the catalog to other machines. Give --api-key-file or "
            "COVERSIEVE_API_KEYS, or else --allow-anonymous."
        )
    run(catalog, listen(host, port), access, log_format, grace, audio)


def _keys(variable: str, file: Path | None) -> list[str]:
    """A place for keys that turns out to hold none must not leave the service open."""
    places = {
        variable: os.environ.get(variable),
        str(file): file.read_text(encoding="utf-8-sig", errors="replace") if file else None,
    }
    keys: list[str] = []
    for place, text in places.items():
        if text is not None:
            if not (found := text.replace(",", " ").split()):
                raise typer.BadParameter(f"{place} holds no API key. Add one, or leave it out.")
            keys += found
    return keys
