"""`suggest` against random selection, with CoNLL-2003's labels as the annotator.

`python -m benchmarks.suggest FOLDER`. FOLDER keeps each step, so a rerun resumes.
"""

import json
import random
import shutil
import statistics
import sys
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate
from pathlib import Path

from benchmarks.corpora import joined, load
from spacy_ga_ensemble import evaluate, suggest, train

# In tokens. The first is drawn at random, and each later one is filled by `suggest`.
BUDGETS = (2_000, 4_000, 6_000, 9_000, 12_000, 16_000, 22_000)
RANDOM_BUDGET = 20_000
RANDOM_SEEDS = (0, 1, 2)
SUGGESTIONS = 3_000  # more than any step has room for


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

    def step(self, name: str, labelled: list[int], more: Iterable[int], budget: int):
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
        return json.loads(kept.read_text())


def main(folder: Path) -> None:
    simulation = Simulation(folder)
    print("| selection | tokens | sentences | test F1 |\n| --- | --- | --- | --- |")
    labelled, more = [], simulation.shuffled(0)
    for budget in BUDGETS:
        name = f"suggest-{budget}"
        labelled, tokens, f1 = simulation.step(name, labelled, more, budget)
        print(f"| `suggest` | {tokens:,} | {len(labelled):,} | {f1:.2f} |", flush=True)
        more = simulation.suggested(name)
    budget = RANDOM_BUDGET
    runs = [
        simulation.step(f"random-{budget}-{s}", [], simulation.shuffled(s), budget)
        for s in RANDOM_SEEDS
    ]
    scores = [f1 for _, _, f1 in runs]
    sentences = statistics.mean(len(chosen) for chosen, _, _ in runs)
    spread = f"{statistics.mean(scores):.2f} ({min(scores):.2f} to {max(scores):.2f})"
    print(f"| random | {budget:,} | {sentences:,.0f} | {spread} |", flush=True)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        raise SystemExit(__doc__)
    main(Path(sys.argv[1]))
