"""F1 against training cost, and against training size, for each corpus."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure


def draw(rows: list[dict[str, Any]], path: Path) -> None:
    corpora = list(dict.fromkeys(row["corpus"] for row in rows))
    systems = list(dict.fromkeys(row["system"] for row in rows))
    figure = Figure(figsize=(10, 3.6 * len(corpora)), layout="constrained")
    panels = figure.subplots(len(corpora), 2, squeeze=False)
    for corpus, (by_cost, by_size) in zip(corpora, panels, strict=True):
        for system in systems:
            own = [r for r in rows if (r["corpus"], r["system"]) == (corpus, system)]
            whole = own[-1]
            margins = [[abs(end - whole["f1"])] for end in whole["interval"]]
            by_cost.errorbar(
                whole["cpu_seconds"], whole["f1"], margins, fmt="o", label=system
            )
            sizes = [str(row["sentences"] or "all") for row in own]
            by_size.plot(sizes, [row["f1"] for row in own], marker="o")
        by_cost.set(
            title=corpus, xscale="log", xlabel="training CPU seconds", ylabel="F1"
        )
        by_size.set(title=corpus, xlabel="training sentences")
        by_cost.legend()
    figure.savefig(path, dpi=90)
