"""`coversieve transcribe`."""

from typing import Annotated

from typer import Exit, Option

from coversieve_app.cli import flags
from coversieve_app.cli.output import FILES_LEFT_OUT, inert
from coversieve_indexer import GRACE_SECONDS


def transcribe(
    catalog: flags.CatalogFolder,
    model: Annotated[
        str | None,
        Option(
            metavar="NAME_OR_FOLDER",
            envvar="COVERSIEVE_MODEL",
            help="A Whisper model. [default: the catalog's own, or openai/whisper-base]",
        ),
    ] = None,
    jobs: flags.Jobs = None,
    scheduler: flags.Scheduler = None,
    grace: flags.Grace = GRACE_SECONDS,
    json: flags.Json = False,
) -> None:
    """Find the words of the tracks that have audio and no lyrics. A stopped run resumes.

    This is the only command that downloads anything: the model, by name from huggingface.co.

    \b
    coversieve transcribe --catalog mine
    coversieve transcribe --catalog mine --model models/whisper-small
    """
    from coversieve_app.cli.progress import ProgressBar
    from coversieve_indexer import transcribe as engine
    from coversieve_indexer.workers.cluster import cluster_workers
    from coversieve_indexer.workers.local import Workers

    pool = cluster_workers(scheduler, []) if scheduler else Workers(jobs)
    with pool as workers, ProgressBar() as progress:
        done = engine.transcribe(catalog, model, workers, progress, grace)
    languages = ", ".join(f"{name} {count:,}" for name, count in done.languages.most_common(5))
    counts = {"instrumental": done.instrumental, "from tags": done.tagged, "left out": done.failed}
    worded = f"{done.transcribed:,} transcribed by {done.model}" + f" ({languages})" * bool(
        languages
    )
    worded += "".join(f", {count:,} {what}" for what, count in counts.items() if count)
    print(done.model_dump_json() if json else inert(f"{worded}."))
    if done.failed:
        raise Exit(FILES_LEFT_OUT)
