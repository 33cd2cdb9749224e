"""A study as sentences and tables, for the terminal and the report alike."""

from coversieve.evaluate.tables import Table, worded, worded_difference
from coversieve_study.figures import Retrieval, Study
from coversieve_study.judging import RANDOM_MATRICES
from coversieve_study.systems import COMPONENTS


def notes(study: Study) -> list[str]:
    sentences = [
        f"{study.queries:,} queries of {study.works:,} works, each against the other "
        f"{study.tracks - 1:,} files. Brackets hold 95% intervals from resampling works."
    ]
    if missing := study.missing_tracks:
        sentences.append(f"Labelled, but not found (such as {missing[0]}): {len(missing):,}.")
    if study.problems:
        sentences.append(f"Left out as unreadable: {len(study.problems):,}.")
    return sentences


def tables(study: Study) -> list[Table]:
    def figures(result: Retrieval) -> list[str]:
        return [worded(result.mean_average_precision), worded(result.mean_first_rank, 1)]

    systems = [
        [*(getattr(system, component) for component in COMPONENTS), *figures(system)]
        for system in sorted(study.systems, key=lambda s: -s.mean_average_precision.value)
    ]
    random = ["", "", "", f"random ({RANDOM_MATRICES} matrices)", *figures(study.random)]
    effects = [
        [
            f"{effect.old} to {effect.new}",
            worded_difference(effect.gain),
            f"{effect.wins} of {effect.pairs}",
        ]
        for effect in study.effects
    ]
    gaps = [
        [
            gap.system,
            f"{gap.rankings:,} {gap.queries}",
            f"{gap.neighbours:.0%}",
            *(f"{places:.0f}" for places in (gap.median, gap.ninetieth_percentile, gap.largest)),
        ]
        for gap in study.microphones
    ]
    components = [component.replace("_", " ") for component in COMPONENTS]
    every = [
        Table(
            "Systems, best first", [*components, "MAP", "first cover's rank"], [*systems, random]
        ),
        Table("The effect of each component", ["change", "gain in MAP", "better in"], effects),
        Table(
            "Places between two microphones on one performance, in other queries' rankings",
            ["system", "queries", "neighbours", "median", "90th percentile", "largest"],
            gaps,
        ),
    ]
    return [table for table in every if table.rows]
