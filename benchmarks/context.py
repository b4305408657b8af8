"""What an encoder's context gives one head, on dev Docs and on their sentences alone.

python -m benchmarks.context RESULTS [CORPUS...]
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import spacy

from benchmarks.peers import print_header
from benchmarks.systems import Workspace
from spacy_ga_ensemble.core.scoring import score
from spacy_ga_ensemble.pipeline.dense import keeping_states
from spacy_ga_ensemble.training.cross_validation import Fitter
from spacy_ga_ensemble.training.gold import Gold, training_data, with_inputs

# The training sentences, one in how many dev Docs is scored, and the number of seeds.
ROWS = {
    "conll2003-en": (1000, 4, 2),
    "crossner-science": (None, 2, 3),
    "wnut17": (1000, 1, 2),
    "ilner-hi": (500, 4, 2),
}
HEAD = {
    "inputs": ["encoder:4", "encoder:8", "encoder:12"],
    "features": ["standard"],
    "augment": [],
}


def scores(results: Path, corpus: str, context: int, alone: bool) -> Iterator[float]:
    """alone: whether the head also learns from sentences that are encoded alone."""
    sentences, step, seeds = ROWS[corpus]
    space = Workspace(results, corpus, sentences)
    nlp = spacy.blank(space.lang)
    encoder = {"model": space.encoder("encoder-base"), "layers": 12, "context": context}
    nlp.add_pipe("ner_encoder", "encoder", config=encoder)
    head = nlp.add_pipe("dense_ner", config=HEAD)
    train = Gold(nlp, space.docs("train"), [head]).labelled
    dev = Gold(nlp, space.docs("dev")[::step], [head]).labelled
    apart = replace(dev.text, document_bounds=dev.text.sentence_bounds)
    with keeping_states(nlp, results / "context.work"):
        data = training_data(nlp, train, [head])
        data, batches = with_inputs(nlp, data, [head], dev.text, apart)
    if not alone:
        dense = data.batches[0].dense
        dense |= {name: replace(each, alone=None) for name, each in dense.items()}
    fitter = Fitter(data)
    models = [fitter.fit(head.features, head.learner, seed) for seed in range(seeds)]
    for batch in batches:
        found = (model.predict(batch) for model in models)
        yield float(np.mean([score(f, dev.entities, dev.unknown).f1 for f in found]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("corpora", nargs="*", default=list(ROWS))
    arguments = parser.parse_args()
    ways = {
        "no context": (0, False),
        "context": (300, True),
        "context only": (300, False),
    }
    print_header("corpus", *(column for way in ways for column in (way, "alone")))
    for corpus in arguments.corpora:
        row = (f for w in ways.values() for f in scores(arguments.results, corpus, *w))
        print(f"| {corpus} | {' | '.join(f'{100 * f1:.1f}' for f1 in row)} |")


if __name__ == "__main__":
    main()
