"""F1 against training cost, and against training size, with a panel for each corpus."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.corpora import OFFICIAL
from benchmarks.systems import SYSTEMS

Row = dict[str, Any]

_PANELS_ACROSS = 4
_MARKERS = "o^sDvXP*h"


def draw(rows: Sequence[Row], folder: Path) -> None:
    rows = [row for row in rows if not row["corpus"].endswith(OFFICIAL)]
    whole = [row for row in rows if not row["sentences"]]
    _panels(whole, _by_cost, "training CPU seconds", folder / "cost.png")
    curves = {(row["corpus"], row["system"]) for row in rows if row["sentences"]}
    on_curves = [row for row in rows if (row["corpus"], row["system"]) in curves]
    _panels(on_curves, _by_size, "training sentences", folder / "size.png")


def _panels(rows: Sequence[Row], plot: Callable[..., None], x: str, path: Path) -> None:
    corpora = list(dict.fromkeys(row["corpus"] for row in rows))
    if not corpora:
        return
    across = min(len(corpora), _PANELS_ACROSS)
    down = math.ceil(len(corpora) / across)
    figure = Figure(figsize=(max(3 * across, 7), 2.5 * down + 1), layout="constrained")
    legend = {}
    for number, corpus in enumerate(corpora, 1):
        first = figure.axes[0] if figure.axes else None
        axes = figure.add_subplot(down, across, number, sharex=first, title=corpus)
        for place, system in enumerate(SYSTEMS):
            own = [r for r in rows if (r["corpus"], r["system"]) == (corpus, system)]
            if own:
                plot(axes, own, color=f"C{place}", marker=_MARKERS[place], label=system)
        handles, labels = axes.get_legend_handles_labels()
        legend |= dict(zip(labels, handles, strict=True))
    figure.axes[0].set_xscale("log")
    figure.supxlabel(x)
    figure.supylabel("test F1")
    figure.legend(
        legend.values(), legend, loc="outside upper center", ncols=2 * across + 1
    )
    figure.savefig(path, dpi=80)


def _by_cost(axes: Axes, rows: Sequence[Row], **style: Any) -> None:
    (row,) = rows
    margins = [[abs(end - row["f1"])] for end in row["interval"]]
    axes.errorbar(row["cpu_seconds"], row["f1"], margins, linestyle="", **style)


def _by_size(axes: Axes, rows: Sequence[Row], **style: Any) -> None:
    sizes = [row["training_sentences"] for row in rows]
    axes.plot(sizes, [row["f1"] for row in rows], **style)
