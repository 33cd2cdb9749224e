"""`python -m coversieve_indexer.training DATA_DIR` trains the descriptor that ships."""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from rich.console import Console
from rich.progress import Progress

from coversieve.models.descriptor import Descriptor
from coversieve.models.fingerprint import Fitting
from coversieve.models.model import BUNDLED_MODEL, Model
from coversieve_indexer.training import matcher
from coversieve_indexer.training.fit import fit_descriptor
from coversieve_indexer.training.train_split import train_chroma, train_labels

STEPS = 40_000
HELD_OUT_WORKS = 70
"""Left unseen, so that match probabilities can be fitted on them."""


def main(
    data: Annotated[Path, typer.Argument(help="Holds shs100k/train.csv and shs100k/train/.")],
    out: Annotated[Path, typer.Option(help="The bundle to write.")] = BUNDLED_MODEL,
    steps: Annotated[int, typer.Option(min=1)] = STEPS,
    matcher_steps: Annotated[int, typer.Option(min=1)] = matcher.STEPS,
    seed: int = 0,
    keep_network: Annotated[
        bool, typer.Option(help="Keep the bundled networks, and fit only what follows them.")
    ] = False,
) -> None:
    """Train the progression descriptor from nothing."""
    works = train_labels(data)
    held_out = np.random.default_rng(0).choice(sorted(set(works.values())), HELD_OUT_WORKS, False)
    works = {track: work for track, work in works.items() if work not in held_out}
    chromas = [train_chroma(data, track) for track in works]
    with Progress(console=Console(stderr=True)) as progress:
        task = progress.add_task("Training", total=steps)
        descriptor = fit_descriptor(
            chromas,
            list(works.values()),
            start=None,
            network=Model.bundled().descriptor if keep_network else None,
            steps=steps,
            matcher_steps=matcher_steps,
            seed=seed,
            on_step=lambda: progress.advance(task),
        )
    arrays = descriptor.arrays() | {"held_out_works": np.sort(held_out)}
    model, seen = Model.bundled(), descriptor.fitted_tracks.tolist()
    settings = {"steps": steps, "matcher_steps": matcher_steps, "seed": seed}
    fitting = model.fittings["descriptor"] if keep_network else Fitting.on(seen, **settings)
    model.refitted(fitting, descriptor=Descriptor(arrays)).save(out)


if __name__ == "__main__":
    typer.run(main)
