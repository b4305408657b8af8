"""What `tag` costs beside `nlp.pipe`, and how its memory grows with the texts.

`python -m benchmarks.tagging RESULTS`. It shares its pipeline with `benchmarks.peers`.
"""

import csv
import json
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import spacy

from benchmarks.measuring import Cost, cost_of
from benchmarks.systems import Workspace

_TEXTS, _SENTENCES_A_TEXT, _ROUNDS = 20_000, 3, 3
# The least that a script can do: it keeps and writes nothing.
_PIPE = """
import csv, sys, spacy
rows = csv.DictReader(open(sys.argv[2], encoding="utf-8", newline=""))
for doc in spacy.load(sys.argv[1]).pipe(row["text"] for row in rows):
    doc.ents
"""


def paragraphs(sentences: Sequence[str], count: int) -> Iterator[str]:
    """Each has a word of its own, so that a vocabulary would keep growing."""
    for i in range(count):
        first = i * _SENTENCES_A_TEXT % len(sentences)
        yield " ".join([*sentences[first : first + _SENTENCES_A_TEXT], f"ref{i:x}"])


def _table(path: Path, sentences: Sequence[str], count: int) -> Path:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerow(["id", "text"])
        csv.writer(file).writerows(enumerate(paragraphs(sentences, count)))
    return path


def _differing(model: Path, output: Path) -> int:
    records = list(map(json.loads, output.read_bytes().splitlines()))
    docs = spacy.load(model).pipe(record["text"] for record in records)
    return sum(
        [(s["start"], s["end"], s["label"]) for s in record["spans"]]
        != [(e.start_char, e.end_char, e.label_) for e in doc.ents]
        for record, doc in zip(records, docs, strict=True)
    )


def main(results: Path) -> None:
    space = Workspace(results, "conll2003-en")
    space.trained("efficiency")
    model, folder = space.model("efficiency"), space.folder / "tagging"
    folder.mkdir(exist_ok=True)
    log = folder / "log"
    sentences = [
        sentence.text
        for part in ("train", "dev", "test")
        for doc in space.docs(part)
        for sentence in doc.sents
    ]
    table = _table(folder / "texts.csv", sentences, _TEXTS)

    def tag(table: Path) -> Cost:
        command = ["-m", "spacy", "ga-ensemble", "tag", model, table]
        return cost_of([*command, "--output", table.with_suffix(".jsonl")], log)

    cost_of(["-m", "spacy", "ga-ensemble", "warm-up", model], log)
    rounds = [
        (tag(table), cost_of(["-c", _PIPE, model, table], log)) for _ in range(_ROUNDS)
    ]
    ours, theirs = (
        min(costs, key=lambda cost: cost.cpu_seconds)
        for costs in zip(*rounds, strict=True)
    )
    print(
        f"CPU time: tag {ours.cpu_seconds:.1f} s, nlp.pipe {theirs.cpu_seconds:.1f} s, "
        f"{ours.cpu_seconds / theirs.cpu_seconds:.2f} times as long"
    )
    more = tag(_table(folder / "more.csv", sentences, 10 * _TEXTS))
    print(
        f"Memory: {ours.peak_megabytes:.0f} MB, and {more.peak_megabytes:.0f} MB for "
        f"ten times the texts, {more.peak_megabytes / ours.peak_megabytes:.2f} times"
    )
    differing = _differing(model, table.with_suffix(".jsonl"))
    print(f"Texts whose entities differ from nlp.pipe's: {differing} of {_TEXTS:,}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
