"""Does `train --member en_core_web_sm` beat `train` alone, with no other option?

WikiGold has no split, so its documents are dealt into parts, and each part is scored
by pipelines that were trained on the others.
"""

import argparse
from pathlib import Path

from benchmarks.corpora import corpora_folder
from spacy_ga_ensemble import evaluate, read_corpus, train
from spacy_ga_ensemble.core.scoring import Score

MEMBER = "en_core_web_sm"
PARTS = 3


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="a folder outside the checkout")
    work = parser.parse_args().work
    docs = read_corpus(corpora_folder() / "wikigold", lang="en")

    totals = dict.fromkeys(["train", f"{MEMBER}, mapped", "train --member"], Score())
    for part in range(PARTS):
        test = docs[part::PARTS]
        rest = [doc for i, doc in enumerate(docs) if i % PARTS != part]
        shared = {"work_dir": work / f"{part}.work", "jobs": 1}
        alone = evaluate(train(rest, work / f"{part}-alone", **shared).nlp, test)
        trained = train(rest, work / f"{part}-member", members=[MEMBER], **shared)
        joined = evaluate(trained.nlp, test)
        scores = alone.overall, joined.members[MEMBER], joined.overall
        print(f"part {part + 1}:", *(f"{100 * each.f1:.2f}" for each in scores))
        for name, score in zip(totals, scores, strict=True):
            totals[name] += score
    for name, score in totals.items():
        print(f"{name:24} F1 {100 * score.f1:.2f}")


if __name__ == "__main__":
    main()
