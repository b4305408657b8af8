"""Signs that a corpus will mislead, to show before training on it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from spacy.attrs import ENT_IOB, IS_SPACE, ORTH, SENT_START
from spacy.tokens import Doc

from spacy_ga_ensemble.core.tags import IOB_BEGIN
from spacy_ga_ensemble.corpus.corpus import count

# With fewer, a fold of the training set may have next to none to learn from.
FEW_EXAMPLES = 10


def check_corpora(
    corpora: Mapping[str, Sequence[Doc] | None], spans_key: str | None = None
) -> list[str]:
    """Messages about corpora by name. The first is the one to train on."""
    given = {name: docs for name, docs in corpora.items() if docs}
    if not given:
        return []
    train, *others = given
    labels = {name: count(docs, spans_key).entities for name, docs in given.items()}
    seen = {words for words, _ in _sentences(given[train])} if others else set()
    messages = []
    for other in others:
        messages += _shared_sentences(seen, given[other], train, other)
        for has, lacks in ((other, train), (train, other)):
            if only := {k: n for k, n in labels[has].items() if k not in labels[lacks]}:
                messages.append(f"Labels in {has} but not in {lacks}: {_listed(only)}.")
    if rare := {k: n for k, n in labels[train].items() if n < FEW_EXAMPLES}:
        messages.append(
            f"Labels with few examples in {train}, under {FEW_EXAMPLES}: "
            f"{_listed(rare)}. Label more, or merge or drop them with --label-map."
        )
    spellings = defaultdict(set)
    for label in (label for counts in labels.values() for label in counts):
        spellings[label.casefold()].add(label)
    return messages + [
        f"Labels that differ only by case: {', '.join(sorted(alike))}. "
        "Merge them with --label-map."
        for alike in spellings.values()
        if len(alike) > 1
    ]


def _listed(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{label} ({number:,})" for label, number in counts.items())


def _shared_sentences(
    seen: set[bytes], docs: Sequence[Doc], train: str, other: str
) -> list[str]:
    sentences = list(_sentences(docs))
    shared = [entities for words, entities in sentences if words in seen]
    if not shared:
        return []
    share = sum(shared) / max(sum(entities for _, entities in sentences), 1)
    return [
        f"Shared sentences: {len(shared):,} of the {len(sentences):,} in {other} also "
        f"occur in {train}. They hold {share:.1%} of the entities in {other}, so its "
        "scores may be too high."
    ]


def _sentences(docs: Sequence[Doc]) -> Iterator[tuple[bytes, int]]:
    """Each sentence's words and entity count. An unsplit Doc counts as one."""
    for doc in docs:
        table = doc.to_array([ORTH, SENT_START, IS_SPACE, ENT_IOB])
        for rows in np.split(table, np.flatnonzero(table[:, 1] == 1)):
            if words := rows[rows[:, 2] == 0, 0].tobytes():
                yield words, int(np.count_nonzero(rows[:, 3] == IOB_BEGIN))
