"""A study's files: a page with plots, its figures as JSON, and MIREX distance matrices."""

from functools import partial
from html import escape
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from coversieve.arrays import F64
from coversieve.evaluate.report import page, plot_html, table_html
from coversieve.formats import mirex
from coversieve_study.figures import Study
from coversieve_study.run import Outcome
from coversieve_study.tables import notes, tables

_NO_MATCH = 1e30
"""The distance of a pair that scores nothing: MIREX allows only finite ones."""


def write_report(outcome: Outcome, folder: Path) -> None:
    (folder / "mirex").mkdir(parents=True, exist_ok=True)
    files = {"report.json": outcome.study.model_dump_json(), "report.html": _html(outcome.study)}
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    for system, scores in outcome.scores.items():
        matrix = _mirex(system.name, outcome.ids, scores)
        (folder / "mirex" / f"{system.name}.txt").write_text(matrix, encoding="utf-8")


def _mirex(name: str, ids: list[str], scores: F64) -> str:
    distances = 1 / np.maximum(scores, 1 / _NO_MATCH)
    np.fill_diagonal(distances, 0)
    lines = (mirex.query_line(place, row) for place, row in enumerate(distances))
    return "".join([*mirex.heading_lines(name, ids, len(ids)), *lines])


def _html(study: Study) -> str:
    parts = [f"<p>{escape(note)}</p>" for note in notes(study)]
    parts += [
        plot_html(title, partial(_draw_systems, study, measure))
        for title, measure in [
            ("Mean average precision", "mean_average_precision"),
            ("Mean rank of the first cover", "mean_first_rank"),
        ]
    ]
    if study.effects:
        parts.append(plot_html("Gain in MAP from one change", partial(_draw_effects, study)))
    for table in tables(study):
        parts += [f"<h2>{escape(table.title)}</h2>", table_html(table)]
    parts += [f"<p>Left out {escape(p.path)}: {escape(p.cause)}</p>" for p in study.problems]
    return page("coversieve study", parts)


def _draw_systems(study: Study, measure: str, axes: Axes) -> None:
    features = [f"{system.front_end}\n{system.averaging}" for system in study.systems]
    for number, matcher in enumerate(dict.fromkeys(system.matcher for system in study.systems)):
        for normalisation, marker in {"none": "x", "unit": "o", "max": "^"}.items():
            points = [
                (name, getattr(system, measure).value)
                for name, system in zip(features, study.systems, strict=True)
                if (system.matcher, system.normalisation) == (matcher, normalisation)
            ]
            if points:
                style, label = f"C{number}{marker}", f"{matcher}, {normalisation}"
                axes.plot(*zip(*points, strict=True), style, fillstyle="none", label=label)
    axes.axhline(getattr(study.random, measure).value, color="k", linestyle=":", label="random")
    axes.set_ylim(bottom=0)


def _draw_effects(study: Study, axes: Axes) -> None:
    changes = [f"{effect.old} to {effect.new}" for effect in study.effects]
    gains = [effect.gain for effect in study.effects]
    axes.barh(changes, [gain.value for gain in gains], label="mean")
    lows, highs = [gain.low for gain in gains], [gain.high for gain in gains]
    axes.hlines(range(len(gains)), lows, highs, "k", label="95% interval")
    axes.invert_yaxis()
