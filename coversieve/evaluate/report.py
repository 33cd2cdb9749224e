"""An evaluation as one HTML file that needs nothing else."""

import io
from collections.abc import Callable, Iterable
from html import escape
from itertools import cycle
from typing import Any

from matplotlib import color_sequences, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from coversieve.evaluate.figures import Curve, Evaluation
from coversieve.evaluate.tables import Table, notes, point_table, summary_tables

_TITLE = "coversieve evaluation"
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 72rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; display: block; overflow-x: auto; white-space: nowrap }
th, td { padding: .2rem .6rem; border-bottom: 1px solid #ddd; text-align: left }
svg { width: 100%; height: auto } summary { cursor: pointer }
"""


def page(title: str, parts: Iterable[str]) -> str:
    """A whole document of parts that are HTML already."""
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(title)}</title><style>{_STYLE}</style><h1>{escape(title)}</h1>"
        + "\n".join(parts)
        + "</html>\n"
    )


def table_html(table: Table) -> str:
    def row(cells: list[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    rows = "".join(row(cells, "td") for cells in table.rows)
    return f"<table>{row(table.header, 'th')}{rows}</table>"


def plain_report(sentences: Iterable[str], table: Table) -> str:
    parts = [f"<p>{escape(sentence)}</p>" for sentence in sentences]
    return page(_TITLE, [*parts, f"<h2>{escape(table.title)}</h2>", table_html(table)])


def plot_html(title: str, draw: Callable[[Axes], None]) -> str:
    figure, image = Figure(figsize=(10, 4.6), layout="constrained"), io.StringIO()
    axes = figure.add_subplot()
    draw(axes)
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right upper", frameon=False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": title}):
        figure.savefig(
            image, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
        )
    return f"<h2>{escape(title)}</h2><svg{image.getvalue().partition('<svg')[2]}"


def report(evaluation: Evaluation) -> str:
    singles = [curve for curve in evaluation.curves if curve.mean_average_precision]
    rules = [curve for curve in evaluation.curves if not curve.mean_average_precision]
    parts = [f"<p>{escape(note)}</p>" for note in notes(evaluation)]
    parts.append(
        "<p>Pruning is the mean share of the catalog dropped. Loss is the share of queries that "
        "keep no other version of their work. A dash means that no setting fits that pruning.</p>"
    )
    for table in summary_tables(evaluation):
        parts += [f"<h2>{escape(table.title)}</h2>", table_html(table)]
    parts += [
        plot_html("Each rejector", lambda axes: _draw_losses(axes, evaluation, singles)),
        plot_html(
            "Rules, at their unbeaten settings", lambda axes: _draw_losses(axes, evaluation, rules)
        ),
        plot_html("Loss against query time", lambda axes: _draw_times(axes, evaluation)),
        plot_html(
            f"{singles[-1].name}, by the number of other versions",
            lambda axes: _draw_groups(axes, evaluation, singles[-1]),
        ),
        "<h2>Every setting</h2>",
    ]
    for curve in evaluation.curves:
        table = point_table(curve.name, evaluation, [("", point) for point in curve.points])
        parts.append(
            f"<details><summary>{escape(curve.name)}</summary>{table_html(table)}</details>"
        )
    return page(_TITLE, parts)


def _colour(evaluation: Evaluation, curve: Curve) -> Any:
    """The same in every plot: ten strong colours, and then their pale ones."""
    paired = color_sequences["tab20"]
    return [*paired[::2], *paired[1::2]][evaluation.curves.index(curve) % len(paired)]


def _against_pruning(axes: Axes, evaluation: Evaluation) -> None:
    axes.set(xscale="log", xlim=(1, max(1 / evaluation.catalog_size, 1e-5)), ylim=(0, 1))
    axes.set(xlabel="pruning", ylabel="loss")
    axes.xaxis.set_major_formatter(lambda kept, _: f"{100 * (1 - kept):.6g}%")


def _draw_losses(axes: Axes, evaluation: Evaluation, curves: list[Curve]) -> None:
    _against_pruning(axes, evaluation)
    naive = evaluation.naive
    axes.plot([1 - p.pruning for p in naive], [p.loss for p in naive], ":k", label="naive")
    for curve in curves:
        kept = [1 - point.pruning for point in curve.points]
        losses = [point.loss for point in curve.points]
        colour = _colour(evaluation, curve)
        axes.plot(kept, [loss.value for loss in losses], ".-", color=colour, label=curve.name)
        lows, highs = [loss.low for loss in losses], [loss.high for loss in losses]
        axes.fill_between(kept, lows, highs, color=colour, alpha=0.12, linewidth=0)


def _draw_times(axes: Axes, evaluation: Evaluation) -> None:
    axes.set(xscale="log", xlabel="query time, ms (longer replies take longer)", ylabel="loss")
    for curve in evaluation.curves:
        times, losses = zip(*((p.milliseconds, p.loss.value) for p in curve.points), strict=True)
        mark = "o" if curve.mean_average_precision else "x"
        axes.plot(
            times, losses, mark, markersize=3, color=_colour(evaluation, curve), label=curve.name
        )


def _draw_groups(axes: Axes, evaluation: Evaluation, curve: Curve) -> None:
    _against_pruning(axes, evaluation)
    kept = [1 - point.pruning for point in curve.points]
    groups, colour = evaluation.queries_by_versions.items(), _colour(evaluation, curve)
    for (group, count), dashes in zip(groups, cycle(["-", "-.", ":"]), strict=False):
        losses = [point.loss_by_versions[group] for point in curve.points]
        axes.plot(kept, losses, dashes, color=colour, label=f"{group} ({count:,} queries)")
    axes.plot(
        kept, [1 - p.versions_kept for p in curve.points], "--k", label="all versions dropped"
    )
