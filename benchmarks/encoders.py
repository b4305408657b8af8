"""What a pretrained encoder adds on small corpora, and what a student keeps of it.

    python -m benchmarks.encoders RESULTS [ROW...] [--systems NAME...] [--seeds N]

It shares its trained pipelines with `benchmarks.peers`. `tuned` takes the states and
the frozen heads from the work folder of `encoder-base`, and its cost is that of both.
"""

import argparse
from bisect import bisect
from itertools import accumulate, product
from pathlib import Path
from statistics import mean
from typing import Any

from benchmarks.peers import measure, print_accuracy, print_header, print_row
from benchmarks.speed import tokens_a_second
from benchmarks.systems import ENCODERS, FINE_TUNED, SYSTEMS, TUNED, Workspace, raw_text

ROWS = {
    "science": ("crossner-science", None),
    "wnut": ("wnut17", None),
    "english-200": ("conll2003-en", 200),
    "english": ("conll2003-en", 1000),
    "spanish": ("conll2002-es-latin1", 1000),
    "hungarian": ("szeged-ner-hu", 1000),
    "hindi": ("ilner-hi", 1000),
    "all-english": ("conll2003-en", None),
}
RAW_TOKENS = 60_000, 180_000


def seeded(space: Workspace, system: str, seed: int) -> dict[str, Any]:
    """Only the first seed's costs count, since the others find their states made."""
    name = f"{system}-{seed}" if seed else system
    frozen = "encoder-base" if system == TUNED else system
    if system in (*ENCODERS, TUNED):
        work = space.folder / f"{frozen}.work"
        space.trained(frozen)
        space.trained(name, *space.options(system), "--seed", seed, "--work-dir", work)
    elif seed:
        space.trained(name, *space.options(system), "--seed", seed)
    row = measure(space, name)
    if system == TUNED:
        before = space.trained(frozen)
        row["cpu_seconds"] += before.cpu_seconds
        row["peak_megabytes"] = max(row["peak_megabytes"], before.peak_megabytes)
    return row


def print_seeds(space: Workspace, system: str, seeds: int) -> None:
    rows = [seeded(space, system, seed) for seed in range(seeds)]
    gains = [row["f1"] - row["best_member"] for row in rows if row["best_member"]]
    print_row(
        space.corpus + (f", {space.sentences}" if space.sentences else ""),
        system,
        f"{mean(row['f1'] for row in rows):.2f}",
        ", ".join(f"{row['f1']:.2f}" for row in rows),
        f"{mean(gains):+.2f}" if gains else "",
        *(f"{rows[0][k]:.0f}" for k in ("cpu_seconds", "peak_megabytes", "megabytes")),
    )


def students(results: Path, teachers: list[str]) -> None:
    """The raw text is the training text that follows the labelled sentences."""
    space = Workspace(results, *ROWS["english"])
    rest = Workspace(results, space.corpus).docs("train")[len(space.docs("train")) :]
    totals = list(accumulate(map(len, rest)))
    space.folder.mkdir(parents=True, exist_ok=True)
    for teacher, tokens in product(teachers, RAW_TOKENS):
        docs, raw = rest[: bisect(totals, tokens)], space.folder / "teacher.txt"
        raw.write_text("\n\n".join(raw_text(doc, "\n") for doc in docs), "utf8")
        seeded(space, teacher, 0)
        student = f"student-of-{teacher}-{tokens}"
        space.trained(student, "--teacher", space.model(teacher), "--unlabelled", raw)
        print_accuracy(measure(space, student))
    speeds = tokens_a_second(space, ["efficiency", student])
    print(f"\nThe speed of {student}, over that of efficiency:")
    for condition, speed in speeds[student].items():
        print(f"{condition}: {speed / speeds['efficiency'][condition]:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("rows", nargs="*", default=[*ROWS, "students"])
    usual = ["efficiency", *ENCODERS, TUNED]
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=usual)
    parser.add_argument("--seeds", type=int, default=1, help="for our own systems")
    arguments = parser.parse_args()
    scores = ("mean F1", "each seed", "over best member")
    print_header("corpus", "system", *scores, "training CPU s", "peak MB", "saved MB")
    for row in arguments.rows:
        if row == "students":
            students(arguments.results, arguments.systems)
        for system in arguments.systems if row in ROWS else ():
            seeds = 1 if system == FINE_TUNED else arguments.seeds
            print_seeds(Workspace(arguments.results, *ROWS[row]), system, seeds)


if __name__ == "__main__":
    main()
