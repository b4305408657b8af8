"""Dev F1 of `train small --member base`, where `base` has learned that gold too."""

import argparse
import random
import shutil
from pathlib import Path

import spacy
from spacy.tokens import Doc
from spacy.training import Example

from benchmarks.corpora import load
from spacy_ga_ensemble import evaluate, train

CORPORA = "conll2003-en", "conll2002-es-latin1"
SMALL, LARGE, DEV = 200, 2000, 800  # sentences, rounded up to whole documents
EPOCHS = 14


def first(docs, sentences):
    for count, doc in enumerate(docs, 1):
        if (sentences := sentences - len(list(doc.sents))) <= 0:
            return docs[:count]
    return docs


def name_list(docs, lang):
    nlp = spacy.blank(lang)
    names = {tuple(t.text for t in e): e.label_ for doc in docs for e in doc.ents}
    nlp.add_pipe("entity_ruler").add_patterns(
        [{"label": v, "pattern": [{"ORTH": w} for w in k]} for k, v in names.items()]
    )
    return nlp


def spacy_ner(docs, lang):
    spacy.util.fix_random_seed(0)
    nlp = spacy.blank(lang)
    nlp.add_pipe("ner")
    examples = [
        Example(Doc(nlp.vocab, words=[t.text for t in each]), each.as_doc())
        for doc in docs
        for each in doc.sents
    ]
    optimizer = nlp.initialize(lambda: examples)
    for _ in range(EPOCHS):
        random.shuffle(examples)
        for batch in spacy.util.minibatch(examples, 8):
            nlp.update(batch, sgd=optimizer, drop=0.1)
    return nlp


def measure(corpus, folder):
    split = load(corpus)
    small, dev = first(split.train, SMALL), first(split.dev, DEV)
    options = {"lang": split.lang, "jobs": 1}
    for name, docs in {"strong": first(split.train, LARGE), "same": small}.items():
        if not (folder / f"{name}_bare").exists():  # which has no work folder
            train(docs, folder / name, **options)
            shutil.copytree(folder / name, folder / f"{name}_bare")
    for name, make in {"memory": name_list, "ner": spacy_ner}.items():
        if not (folder / name).exists():
            make(small, split.lang).to_disk(folder / name)
    for name in ("strong", "strong_bare", "same", "same_bare", "memory", "ner"):
        result = train(small, folder / "out", members=folder / name, **options)
        scores = evaluate(result.nlp, dev)
        alone = scores.members.get(name) or evaluate(folder / name, dev).overall
        row = result.search.summary.outcome
        printed = f"{100 * row.score.f1:.1f}" if row else "none"
        figures = (f"{100 * each.f1:.1f}" for each in (alone, scores.overall))
        print(corpus, name, *figures, printed, sep=" | ", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="a folder outside the checkout")
    work = parser.parse_args().work
    print("corpus | member | alone | ensemble | printed")
    for corpus in CORPORA:
        measure(corpus, work / corpus)
