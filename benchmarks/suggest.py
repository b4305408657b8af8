"""`suggest` against random selection, with CoNLL-2003's labels as the annotator.

`python -m benchmarks.suggest FOLDER`. FOLDER keeps each step, so a rerun resumes.
"""

import json
import random
import shutil
import statistics
import sys
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from benchmarks.corpora import joined, load
from spacy_ga_ensemble import evaluate, suggest, train

# In tokens. The first is drawn at random, and each later one is filled by `suggest`.
BUDGETS = (2_000, 4_000, 6_000, 9_000, 12_000)
RANDOM_BUDGET = 20_000
SEEDS = (0, 1, 2)
SUGGESTIONS = 3_000  # more than any step has room for


class Step(NamedTuple):
    sentences: list[int]
    tokens: int
    f1: float


class Simulation:
    """Sentences are known by their number in the training set."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.split = load("conll2003-en")
        documents = [list(doc.sents) for doc in self.split.train]
        self.sentences = [sentence for each in documents for sentence in each]
        self.firsts = [0, *accumulate(map(len, documents))]
        self.texts = ["\n\n".join(s.text for s in each) for each in documents]
        self.ends = [list(accumulate(len(s.text) + 2 for s in d)) for d in documents]

    def shuffled(self, seed: int) -> list[int]:
        count = len(self.sentences)
        return random.Random(seed).sample(range(count), count)

    def suggested(self, step: str) -> Iterator[int]:
        model = self.folder / step / "model"
        for record in suggest(model, self.texts, count=SUGGESTIONS).records:
            passage, start = record["meta"]["passage"], record["meta"]["start_char"]
            yield self.firsts[passage] + bisect_right(self.ends[passage], start)

    def rounds(self, seed: int) -> Iterator[Step]:
        labelled: list[int] = []
        more: Iterable[int] = self.shuffled(seed)
        for budget in BUDGETS:
            name = f"suggest-{budget}-{seed}"
            step = self.step(name, labelled, more, budget)
            yield step
            labelled, more = step.sentences, self.suggested(name)

    def at_random(self, seed: int) -> Step:
        name = f"random-{RANDOM_BUDGET}-{seed}"
        return self.step(name, [], self.shuffled(seed), RANDOM_BUDGET)

    def step(
        self, name: str, labelled: list[int], more: Iterable[int], budget: int
    ) -> Step:
        """Label more sentences up to the budget, train the default preset and score."""
        kept = self.folder / name / "result.json"
        if not kept.exists():
            chosen = dict.fromkeys(labelled)
            tokens = sum(len(self.sentences[number]) for number in chosen)
            for number in more:
                if number not in chosen:
                    if tokens + len(self.sentences[number]) > budget:
                        break
                    chosen[number] = None
                    tokens += len(self.sentences[number])
            # Each is a Doc of its own, as in a corrected file of suggestions.
            docs = [joined([self.sentences[number]]) for number in sorted(chosen)]
            nlp = train(docs, kept.parent / "model", lang="en", jobs=1).nlp
            shutil.rmtree(kept.parent / "model.work")
            f1 = 100 * evaluate(nlp, self.split.test).overall.f1
            kept.write_text(json.dumps([list(chosen), tokens, f1]))
        return Step(*json.loads(kept.read_text()))


def print_mean(selection: str, steps: Sequence[Step]) -> None:
    tokens = statistics.mean(step.tokens for step in steps)
    sentences = statistics.mean(len(step.sentences) for step in steps)
    scores = [step.f1 for step in steps]
    spread = f"{statistics.mean(scores):.2f} ({min(scores):.2f} to {max(scores):.2f})"
    print(f"| {selection} | {tokens:,.0f} | {sentences:,.0f} | {spread} |", flush=True)


def main(folder: Path) -> None:
    simulation = Simulation(folder)
    print("| selection | tokens | sentences | test F1 |\n| --- | --- | --- | --- |")
    for number, steps in enumerate(zip(*map(simulation.rounds, SEEDS), strict=True)):
        print_mean(f"`suggest`, round {number}" if number else "random start", steps)
    print_mean("random", [simulation.at_random(seed) for seed in SEEDS])


if __name__ == "__main__":
    if len(sys.argv) != 2:
        raise SystemExit(__doc__)
    main(Path(sys.argv[1]))
