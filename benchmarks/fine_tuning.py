"""The peer of `--encoder` and `--tune`: the whole model, fine-tuned on the CPU.

    python -m benchmarks.fine_tuning TRAIN.spacy DEV.spacy OUTPUT MODEL LANG

It tries each learning rate, and keeps the rate and the epoch that score best on dev
data. It writes a spaCy pipeline, and needs the `transformers` extra.
"""

import json
import random
import sys
import time
from pathlib import Path

import spacy
import torch
from spacy.tokens import DocBin
from spacy.training import iob_to_biluo
from spacy.training.iob_utils import tags_to_entities
from transformers import (
    AutoModelForTokenClassification,
    AutoTokenizer,
    get_linear_schedule_with_warmup,
)

RATES = (1e-4, 5e-5)
BATCH_SENTENCES = 8
LEAST_EPOCHS, LEAST_STEPS = 4, 250
CHECKS = 3  # on dev data, spread over the second half of a run
DEV_SENTENCES = 450  # at most, evenly spaced
_IGNORED = -100
_HALVES = bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def fine_tune(train: Path, dev: Path, output: Path, name: str, lang: str) -> None:
    nlp = spacy.blank(lang)
    learned, held_out = _sentences(train, nlp), _sentences(dev, nlp)
    held_out = held_out[:: -(-len(held_out) // DEV_SENTENCES)]
    tags = sorted({_tag(token) for sentence in learned for token in sentence})
    tokenizer = AutoTokenizer.from_pretrained(name, add_prefix_space=True)
    searched = output.with_name(f"{output.name}.work")
    runs = {}
    for rate in RATES:
        folder = searched.resolve() / str(rate)
        record = folder / "chosen.json"
        if not record.exists():
            chosen = _run(name, tokenizer, tags, learned, held_out, rate, folder)
            record.write_text(json.dumps(chosen))
        runs[folder] = json.loads(record.read_text())
        print(runs[folder], flush=True)
    best = max(runs, key=lambda folder: runs[folder]["dev_f1"])
    nlp.add_pipe("external_ner", "model", config={"transformer": str(best)})
    alone = {"members": ["model"], "strategy": "majority", "folds": 0}
    nlp.add_pipe("weighted_vote_ner", config=alone)
    nlp.to_disk(output)


def _run(name, tokenizer, tags, learned, held_out, rate, folder) -> dict[str, float]:
    """Train at one rate, and save the epoch that is best on dev data."""
    started = time.process_time()
    random.seed(0)
    torch.manual_seed(0)
    model = AutoModelForTokenClassification.from_pretrained(
        name, id2label=dict(enumerate(tags))
    )
    batches = -(-len(learned) // BATCH_SENTENCES)
    epochs = max(LEAST_EPOCHS, -(-LEAST_STEPS // batches))
    checked = {epochs - check * epochs // (2 * CHECKS - 2) for check in range(CHECKS)}
    steps = epochs * batches
    optimizer = torch.optim.AdamW(model.parameters(), rate, fused=True)
    schedule = get_linear_schedule_with_warmup(optimizer, steps // 10, steps)
    best = {"rate": rate, "dev_f1": -1.0}
    for epoch in range(1, epochs + 1):
        model.train()
        for sentences in random.sample(_batched(learned), batches):
            with torch.autocast("cpu", torch.bfloat16, enabled=_HALVES):
                loss = model(**_encoded(tokenizer, sentences, tags)).loss
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
        if epoch in checked:
            f1 = _f1(model.eval(), tokenizer, tags, held_out)
            print(f"rate {rate}, epoch {epoch}: dev F1 {f1:.2f}", flush=True)
            if f1 > best["dev_f1"]:
                best |= {"epoch": epoch, "dev_f1": f1}
                model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return best | {"cpu_seconds": time.process_time() - started}


def _f1(model, tokenizer, tags, held_out) -> float:
    right = found = wanted = 0
    with torch.no_grad(), torch.autocast("cpu", torch.bfloat16, enabled=_HALVES):
        for sentences in _batched(held_out):
            batch = _encoded(tokenizer, sentences, tags)
            firsts = batch.pop("labels") != _IGNORED
            best = model(**batch).logits.argmax(-1)
            for sentence, row, first in zip(sentences, best, firsts, strict=True):
                guess = _entities([tags[number] for number in row[first]])
                gold = _entities([_tag(token) for token in sentence])
                right += len(guess & gold)
                found += len(guess)
                wanted += len(gold)
    return 200 * right / (found + wanted)


def _sentences(path: Path, nlp):
    return [
        s for doc in DocBin().from_disk(path).get_docs(nlp.vocab) for s in doc.sents
    ]


def _batched(sentences):
    """Of like lengths, so that little is padding, and other ones in each epoch."""
    ordered = sorted(sentences, key=lambda each: len(each) * random.uniform(0.9, 1.1))
    firsts = range(0, len(ordered), BATCH_SENTENCES)
    return [ordered[first : first + BATCH_SENTENCES] for first in firsts]


def _tag(token) -> str:
    return f"{token.ent_iob_}-{token.ent_type_}" if token.ent_type else "O"


def _entities(tags: list[str]) -> set[tuple[str, int, int]]:
    return set(tags_to_entities(iob_to_biluo(tags)))


def _encoded(tokenizer, sentences, tags):
    """Each word's first piece carries its tag, or `O` for one that training lacks."""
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
                tag = _tag(token) if _tag(token) in tags else "O"
                labels[row, pieces.start] = tags.index(tag)
    return {**batch, "labels": labels}


if __name__ == "__main__":
    fine_tune(*map(Path, sys.argv[1:4]), *sys.argv[4:])
