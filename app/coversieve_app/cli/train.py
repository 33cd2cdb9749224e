"""`coversieve train`."""

from functools import partial
from typing import Annotated

from typer import BadParameter, Option

from coversieve_app.cli import flags
from coversieve_indexer import GRACE_SECONDS


def train(
    catalog: flags.CatalogFolder,
    labels: flags.LabelFiles = None,
    more_labels: flags.MoreLabelFiles = None,
    labels_from_folders: flags.LabelsFromFolders = False,
    steps: Annotated[int | None, Option(min=1, metavar="N", help="How long to train.")] = None,
    codebook_only: Annotated[
        bool,
        Option("--codebook-only", help="Leave the descriptor as it is, whatever the work IDs."),
    ] = False,
    jobs: flags.Jobs = None,
    grace: flags.Grace = GRACE_SECONDS,
    json: flags.Json = False,
) -> None:
    """Refit the codebook, and with labels or work IDs the descriptor, in one commit.

    \b
    coversieve train --catalog mine
    coversieve train --catalog mine --labels labels.csv
    """
    from coversieve_app.cli.progress import ProgressBar
    from coversieve_indexer.training.retrain import Tuning, retrain
    from coversieve_indexer.workers.local import Workers

    files = (labels or []) + (more_labels or [])
    works = partial(flags.labelled_works, files=files, from_folders=labels_from_folders)
    are_given = bool(files) or labels_from_folders
    if codebook_only and (are_given or steps):
        raise BadParameter("--codebook-only takes neither labels nor --steps.")
    tuning = None if codebook_only else Tuning(works if are_given else None, steps)
    with ProgressBar() as progress, Workers(jobs) as workers:
        outcome = retrain(catalog, workers, progress, tuning, grace)
    if json:
        print(outcome.model_dump_json())
        return
    if outcome.codebook_only_because:
        print(f"Only the codebook was refitted. {outcome.codebook_only_because}")
    if compared := outcome.descriptor:
        measure = "agreement with dedupe (MAP)" if compared.labels_from_dedupe else "MAP"
        print(
            f"On {compared.works_set_aside:,} works set aside, {measure} is "
            f"{compared.old_mean_average_precision:.3f} with the old descriptor and "
            f"{compared.new_mean_average_precision:.3f} with the new. "
            f"The {compared.kept} one is kept."
        )
    print(f"The catalog has {outcome.catalog_size:,} tracks, at version {outcome.catalog_version}.")
