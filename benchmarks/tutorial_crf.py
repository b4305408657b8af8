"""The CRF that tutorials teach, as a peer: sklearn-crfsuite on a few word features.

`python -m benchmarks.tutorial_crf TRAIN.spacy MODEL_FILE` trains it.
"""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from sklearn_crfsuite import CRF
from spacy.tokens import Doc, DocBin, Span
from spacy.training import biluo_tags_to_spans, iob_to_biluo
from spacy.vocab import Vocab


def features_of(sentence: Span) -> list[dict[str, object]]:
    words = [token.text for token in sentence]
    rows = []
    for i, word in enumerate(words):
        row: dict[str, object] = {"bias": 1.0, "last2": word[-2:], "last3": word[-3:]}
        row["digits"] = word.isdigit()
        for offset in (-1, 0, 1):
            if 0 <= i + offset < len(words):
                near = words[i + offset]
                row[f"{offset} lower"] = near.lower()
                row[f"{offset} upper"] = near.isupper()
                row[f"{offset} title"] = near.istitle()
            else:
                row[f"{offset} edge"] = True
        rows.append(row)
    return rows


def train(corpus: Path, model: Path) -> None:
    docs = DocBin().from_disk(corpus).get_docs(Vocab())
    sentences = [sentence for doc in docs for sentence in doc.sents]
    tags = [
        [f"{t.ent_iob_}-{t.ent_type_}" if t.ent_type else "O" for t in sentence]
        for sentence in sentences
    ]
    model.parent.mkdir(parents=True, exist_ok=True)
    crf = CRF(
        c1=0.1,
        c2=0.1,
        max_iterations=100,
        all_possible_transitions=True,
        model_filename=str(model),
    )
    crf.fit(map(features_of, sentences), tags)


def tag(model: Path, docs: Iterable[Doc]) -> Iterator[Doc]:
    crf = CRF(model_filename=str(model))
    for doc in docs:
        tags = [
            tag
            for sentence in doc.sents
            for tag in iob_to_biluo(crf.predict_single(features_of(sentence)))
        ]
        doc.set_ents(biluo_tags_to_spans(doc, tags))
        yield doc


if __name__ == "__main__":
    train(*map(Path, sys.argv[1:]))
