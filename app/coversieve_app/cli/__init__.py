"""The `coversieve` command. Each command imports the engine only when it runs."""

import atexit
import gc
import os
import resource
import sys
import warnings
from contextlib import suppress

import typer

from coversieve.errors import CoversieveError
from coversieve_app.cli import (
    dedupe,
    demo,
    evaluate,
    index,
    maintain,
    match,
    prune,
    serve,
    study,
    timeline,
    train,
    transcribe,
    upgrade,
)
from coversieve_app.cli.option_flags import with_flags
from coversieve_app.cli.output import FAILED, complain

app = typer.Typer(
    help="Find other versions of a song in a catalog of millions.",
    epilog="Exit status: 0 done, 1 failed, 2 wrong usage, 3 done with files left out.",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (
    demo.demo,
    index.index,
    transcribe.transcribe,
    match.match,
    match.compare,
    timeline.timeline,
    prune.prune,
    serve.serve,
    evaluate.evaluate,
    dedupe.dedupe,
    study.study,
    train.train,
    maintain.tracks,
    maintain.info,
    maintain.remove,
    maintain.verify,
    maintain.compact,
    upgrade.upgrade,
):
    app.command()(with_flags(command))


def main() -> None:
    # The engine has its own threads. BLAS's would only spin beside them, and slow the start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Each mapped file holds a descriptor, and a large catalog has thousands.
    with suppress(ValueError, OSError):
        resource.setrlimit(
            resource.RLIMIT_NOFILE, resource.getrlimit(resource.RLIMIT_NOFILE)[1:] * 2
        )
    # Imports make some 200,000 lasting objects, which the collector need not visit again and again.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    warnings.showwarning = lambda message, *_: complain(f"Warning: {message}")
    try:
        app(prog_name="coversieve")
    except (CoversieveError, OSError) as error:
        complain(f"Error: {error}")
        sys.exit(FAILED)
