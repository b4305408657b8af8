"""The peer of `--encoder`: the same six layers, fine-tuned on the CPU.

    python -m benchmarks.fine_tuning TRAIN.spacy OUTPUT MODEL LANG

It writes a spaCy pipeline, and needs the `transformers` extra.
"""

import random
import sys
from pathlib import Path

import spacy
import torch
from spacy.tokens import DocBin
from transformers import (
    AutoModelForTokenClassification,
    AutoTokenizer,
    get_linear_schedule_with_warmup,
)

LAYERS, RATE, BATCH_SENTENCES = 6, 1e-4, 8
LEAST_EPOCHS, LEAST_STEPS = 3, 250
_IGNORED = -100


def fine_tune(train: Path, output: Path, name: str, lang: str) -> None:
    random.seed(0)
    torch.manual_seed(0)
    nlp = spacy.blank(lang)
    docs = DocBin().from_disk(train).get_docs(nlp.vocab)
    sentences = sorted((s for doc in docs for s in doc.sents), key=len)
    tags = sorted({_tag(token) for sentence in sentences for token in sentence})
    tokenizer = AutoTokenizer.from_pretrained(name, add_prefix_space=True)
    model = AutoModelForTokenClassification.from_pretrained(
        name, num_hidden_layers=LAYERS, id2label=dict(enumerate(tags))
    )
    # Updating every piece's embedding would take most of the time.
    model.get_input_embeddings().requires_grad_(False)
    batches = [
        _batch(tokenizer, sentences[first : first + BATCH_SENTENCES], tags)
        for first in range(0, len(sentences), BATCH_SENTENCES)
    ]
    epochs = max(LEAST_EPOCHS, -(-LEAST_STEPS // len(batches)))
    steps = epochs * len(batches)
    optimizer = torch.optim.AdamW(model.parameters(), RATE, fused=True)
    schedule = get_linear_schedule_with_warmup(optimizer, steps // 10, steps)
    model.train()
    for _ in range(epochs):
        for batch in random.sample(batches, len(batches)):
            model(**batch).loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
    folder = output.resolve() / "transformer"
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    nlp.add_pipe("external_ner", "model", config={"transformer": str(folder)})
    alone = {"members": ["model"], "strategy": "majority", "folds": 0}
    nlp.add_pipe("weighted_vote_ner", config=alone)
    nlp.to_disk(output)


def _tag(token) -> str:
    return f"{token.ent_iob_}-{token.ent_type_}" if token.ent_type else "O"


def _batch(tokenizer, sentences, tags):
    """Each word's first piece carries its tag."""
    batch = tokenizer(
        [[token.text for token in sentence] for sentence in sentences],
        is_split_into_words=True,
        padding=True,
        truncation=True,
        return_tensors="pt",
    )
    labels = torch.full(batch["input_ids"].shape, _IGNORED)
    for row, sentence in enumerate(sentences):
        for word, token in enumerate(sentence):
            if pieces := batch.word_to_tokens(row, word):
                labels[row, pieces.start] = tags.index(_tag(token))
    return {**batch, "labels": labels}


if __name__ == "__main__":
    fine_tune(Path(sys.argv[1]), Path(sys.argv[2]), *sys.argv[3:])
