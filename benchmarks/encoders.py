"""What a pretrained encoder adds on small corpora, and what a student keeps of it.

    python -m benchmarks.encoders RESULTS [ROW...] [--systems NAME...]

It shares its trained pipelines with `benchmarks.peers`.
"""

import argparse
from itertools import accumulate
from pathlib import Path

from benchmarks.peers import measure, print_accuracy, print_header
from benchmarks.speed import tokens_a_second
from benchmarks.systems import ENCODERS, SYSTEMS, Workspace, raw_text

ROWS = {
    "science": ("crossner-science", None),
    "wnut": ("wnut17", None),
    "english": ("conll2003-en", 1000),
    "spanish": ("conll2002-es-latin1", 1000),
    "hungarian": ("szeged-ner-hu", 1000),
    "hindi": ("ilner-hi", 1000),
    "all-english": ("conll2003-en", None),
}
RAW_TOKENS = 60_000


def students(results: Path) -> None:
    """The raw text is the training text that follows the labelled sentences."""
    space = Workspace(results, *ROWS["english"])
    rest = Workspace(results, space.corpus).docs("train")[len(space.docs("train")) :]
    totals = accumulate(map(len, rest))
    docs = [doc for doc, total in zip(rest, totals, strict=True) if total <= RAW_TOKENS]
    space.folder.mkdir(parents=True, exist_ok=True)
    raw = space.folder / "teacher.txt"
    raw.write_text("\n\n".join(raw_text(doc, "\n") for doc in docs), "utf8")
    for teacher in ("efficiency", "encoder-base"):
        space.trained(teacher)
        student = f"student-of-{teacher}"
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
    usual = ["efficiency", *ENCODERS]
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=usual)
    arguments = parser.parse_args()
    costs = ("training CPU s", "wall s", "peak MB", "saved MB")
    print_header("corpus", "system", "F1 (95% interval)", "over best member", *costs)
    for row in arguments.rows:
        if row == "students":
            students(arguments.results)
        for system in arguments.systems if row in ROWS else ():
            print_accuracy(measure(Workspace(arguments.results, *ROWS[row]), system))


if __name__ == "__main__":
    main()
