"""`adjudicate` on the crowd's labels of CoNLL-2003 documents, beside other votes.

python -m benchmarks.adjudicate    # Dawid-Skene needs `pip install crowd-kit`

The settings were chosen on every third document, and on panels drawn from the shared
task's output on its dev set. So the other two thirds are also scored alone.
"""

import json
import random
import tempfile
import time
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from scipy.stats import spearmanr

from benchmarks.corpora import corpora_folder
from spacy_ga_ensemble import EnsembleWarning, adjudicate, read_corpus

Record = dict[str, Any]
Extent = tuple[str, int, int]
Entities = set[tuple[str, int, int, str]]  # each with its text


def entities_of(records: Iterable[Record]) -> Entities:
    return {
        (record["text"], span["start"], span["end"], span["label"])
        for record in records
        for span in record["spans"]
    }


def f1(found: Entities, gold: Entities, texts: Iterable[str]) -> float:
    wanted = set(texts)
    found, gold = ({e for e in side if e[0] in wanted} for side in (found, gold))
    return 200 * len(found & gold) / (len(found) + len(gold))


def ballots(answers: Sequence[Record]) -> list[tuple[Extent, str, str]]:
    """What each person said of each extent that anyone proposed in their texts."""
    extents = defaultdict(set)
    for text, start, end, _ in entities_of(answers):
        extents[text].add((start, end))
    rows = []
    for answer in answers:
        text, person = answer["text"], answer["_annotator_id"]
        given = {(s["start"], s["end"]): s["label"] for s in answer["spans"]}
        rows += [((text, *e), person, given.get(e, "O")) for e in sorted(extents[text])]
    return rows


def plurality(answers: Sequence[Record], *, ties_to_entity: bool) -> Entities:
    votes: dict[Extent, Counter[str]] = defaultdict(Counter)
    for extent, _, label in ballots(answers):
        votes[extent][label] += 1
    found = set()
    for extent, counts in votes.items():
        outside = counts.pop("O", 0)
        label, count = counts.most_common(1)[0]
        if count + ties_to_entity > outside:
            found.add((*extent, label))
    return found


def dawid_skene(answers: Sequence[Record]) -> Entities:
    """Crowd-Kit's, with each proposed extent as a task."""
    import pandas as pd
    from crowdkit.aggregation import DawidSkene

    rows = ballots(answers)
    extents = sorted({extent for extent, _, _ in rows})
    numbers = {extent: i for i, extent in enumerate(extents)}
    table = pd.DataFrame(
        [(numbers[extent], person, label) for extent, person, label in rows],
        columns=["task", "worker", "label"],
    )
    labels = DawidSkene(n_iter=20).fit_predict(table)
    return {(*extents[i], label) for i, label in labels.items() if label != "O"}


def at_most(answers: Sequence[Record], people: int) -> list[Record]:
    taken: Counter[str] = Counter()
    kept = []
    for answer in random.Random(0).sample(answers, len(answers)):
        taken[answer["text"]] += 1
        if taken[answer["text"]] <= people:
            kept.append(answer)
    return kept


def main(scratch: Path) -> None:
    folder = corpora_folder() / "conll2003-crowd"
    docs = read_corpus(folder / "gold.conll")
    texts = [doc[:].text for doc in docs]
    gold = {
        (text, entity.start_char, entity.end_char, entity.label_)
        for text, doc in zip(texts, docs, strict=True)
        for entity in doc.ents
    }
    held_apart = [text for i, text in enumerate(texts) if i % 3]
    lines = (folder / "workers.jsonl").read_text().splitlines()
    everyone = [json.loads(line) for line in lines]
    print("| people to a text | way | F1, all | F1, two thirds held apart |")
    print("| --- | --- | --- | --- |")
    panels = {"2": at_most(everyone, 2), "3": at_most(everyone, 3), "all": everyone}
    for name, answers in panels.items():
        file = scratch / "answers.jsonl"
        file.write_text("".join(json.dumps(answer) + "\n" for answer in answers))
        started = time.process_time()
        result = adjudicate(file)
        seconds = time.process_time() - started
        ways = {
            "plurality, ties to O": plurality(answers, ties_to_entity=False),
            "plurality, ties to the entity": plurality(answers, ties_to_entity=True),
            "adjudicate": entities_of(result.records),
        }
        if find_spec("crowdkit"):
            ways["Dawid-Skene"] = dawid_skene(answers)
        for way, found in ways.items():
            scores = (f"{f1(found, gold, part):.2f}" for part in (texts, held_apart))
            print(f"| {name} | {way} | {' | '.join(scores)} |")
    true, estimated = [], []
    for name, person in result.annotators.items():
        own = [answer for answer in everyone if answer["_annotator_id"] == name]
        true.append(f1(entities_of(own), gold, (answer["text"] for answer in own)))
        p, r = person.precision or 0, person.recall or 0
        estimated.append(200 * p * r / (p + r or 1))
    gap = sum(e - t for e, t in zip(estimated, true, strict=True)) / len(true)
    print(
        f"Each person's estimated F1 against the true one: rank correlation "
        f"{spearmanr(true, estimated).statistic:.2f}, {gap:+.1f} on average. "
        f"The last run took {seconds:.1f} CPU seconds."
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", EnsembleWarning)
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
