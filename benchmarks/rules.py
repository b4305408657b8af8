"""What a list of names costs as it grows, and what the ready rules cost.

python -m benchmarks.rules FOLDER
"""

import random
import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import spacy
from spacy.language import Language

from benchmarks.measuring import cpu_seconds, megabytes_in
from spacy_ga_ensemble.corpus.tokenizing import tokenize

SAMPLE = Path(__file__).parents[1] / "assets" / "sample" / "train.conll"
_ROWS = SAMPLE.read_text("utf8").splitlines()
WORDS = [row.split()[0] for row in _ROWS if row.strip()] * 10
SIZES = (10_000, 100_000, 1_000_000)
READY = ["email", "url", "phone", "ip", "iban", "card"]
# Texts that are all candidates, or in which each match needs a token to be split.
HOSTILE = ("1 ", "a.", "a@", ":", "AB12 ", "4111 ", "0123 ", "to=bo@acme.com,")
_SYLLABLES = [c + v for c in "bdfgklmnprstvz" for v in "aeiou"]


def with_rules(always: list[str]) -> Language:
    nlp = spacy.blank("en")
    nlp.add_pipe("ner_rules", config={"always": always})
    return nlp


def tagging_cost(nlp: Language, text: str) -> float:
    """Microseconds a character at the best of three, without the tokenizer."""
    docs = [tokenize(nlp.tokenizer, text) for _ in range(3)]
    return 1e6 * min(cpu_seconds(partial(nlp, doc)) for doc in docs) / len(text)


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000


def read(names: Path, saved: Path) -> str:
    with_rules([f"PER={SAMPLE.parents[1] / 'rules' / 'places.jsonl'}"])("A b. " * 200)
    nlp = with_rules([f"PER={names}"])
    seconds = cpu_seconds(nlp.initialize)
    nlp.to_disk(saved)
    return f"{seconds:.2f} s | {peak_megabytes():.0f} MB | {megabytes_in(saved):.1f} MB"


def load(saved: Path, text: str) -> str:
    nlp = spacy.blank("en")
    rules = nlp.add_pipe("ner_rules")
    seconds = cpu_seconds(lambda: rules.from_disk(saved / "ner_rules")(nlp("A")))
    cost = tagging_cost(nlp, text)
    return f"{seconds:.2f} s | {peak_megabytes():.0f} MB | {cost:.2f} µs"


def measure_lists(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    rng = random.Random(0)

    def name() -> str:
        return " ".join("".join(rng.choices(_SYLLABLES, k=k)).title() for k in (3, 4))

    print("names | reading | its peak | saved | loading | its peak | a character")
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
        for size in SIZES:
            file, saved = folder / f"{size}.txt", folder / str(size)
            with file.open("w") as names:
                names.writelines(f"{name()}\n" for _ in range(size - 1000))
                named = [name() for _ in range(1000)]
                names.write("\n".join(named))
            text = " ".join(
                w if i % 50 else named[i % 999] for i, w in enumerate(WORDS)
            )
            first = fresh.submit(read, file, saved).result()
            print(f"{size:,} | {first} | {fresh.submit(load, saved, text).result()}")


def measure_ready_rules() -> None:
    nlp = with_rules(READY)
    print(f"ready rules on prose: {tagging_cost(nlp, ' '.join(WORDS)):.2f} µs")
    for unit in HOSTILE:
        costs = [tagging_cost(nlp, unit * (n // len(unit))) for n in (3000, 30_000)]
        print(
            f"on {unit!r}: {costs[0]:.1f} µs, and {costs[1]:.1f} on ten times as much"
        )


if __name__ == "__main__":
    measure_lists(Path(sys.argv[1]))
    measure_ready_rules()
