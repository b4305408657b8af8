"""Refusing a result that is far likelier a misreading than a corpus."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from spacy.attrs import ENT_IOB, ENT_TYPE, IS_SPACE, ORTH
from spacy.tokens import Doc

from spacy_ga_ensemble.core.errors import InputError, warn
from spacy_ga_ensemble.corpus.corpus import IOB_BEGIN, Corpus
from spacy_ga_ensemble.corpus.layouts.fields import is_sentence
from spacy_ga_ensemble.corpus.repairs import quoted
from spacy_ga_ensemble.corpus.source import Purpose, SourceFile
from spacy_ga_ensemble.corpus.tag_spelling import is_entity_tag

# Fewer than these can look like anything by chance.
_FEWEST_TOKENS = 12
_FEWEST_SPANS = 3
_SAMPLED_TOKENS = 200
_NEARLY_ALL = 0.95

_ID = re.compile(r"(?:[^\W\d]{0,8}[-_#.:])?\d[\w.:-]*")
_ADDRESS = re.compile(r"\w+://\S+|/\S+/\S+\.\w+")
_TAGS_IN_LABEL = re.compile(r"(?:^|[\s,;|+'\"\[])[BI][-_][^\W\d]\w|^O[\s,;|]+O\b")
_LONGEST_LABEL = 6  # in words
_CHOOSE_WORDS = "Name the column or field of the words with --word-column."
_CHOOSE_TAGS = "Name the column or field of the entities with --tag-column."


@dataclass
class _Tally:
    """What was read from one file, or from all."""

    words: list[str] = field(default_factory=list)  # a sample of the file's own tokens
    tokens: int = 0
    inside: int = 0  # tokens in an entity
    labels: Counter[str] = field(default_factory=Counter)
    unmapped: int = 0  # entities that the label map dropped
    lost: int = 0
    first_loss: InputError | None = None
    unread: InputError | None = None
    first_text: str = ""

    def add(self, other: "_Tally") -> None:
        self.words += other.words[: _SAMPLED_TOKENS - len(self.words)]
        self.tokens += other.tokens
        self.inside += other.inside
        self.labels.update(other.labels)
        self.unmapped += other.unmapped
        self.lost += other.lost
        self.first_loss = self.first_loss or other.first_loss
        self.unread = self.unread or other.unread
        self.first_text = self.first_text or other.first_text


class PlausibilityCheck:
    """Checks each file that is large enough to tell, and then the whole corpus."""

    def __init__(self, corpus: Corpus, purpose: Purpose, only_warns: bool) -> None:
        self._corpus = corpus
        self._purpose = purpose
        self._only_warns = only_warns
        self._has_warned = False
        self._total = _Tally()

    def after_file(self, source: SourceFile, docs: Sequence[Doc]) -> None:
        tally = _tally_of(docs)
        relabelled = self._corpus.relabelled.items()
        unmapped = sum(count for (_, new), count in relabelled if new == "O")
        tally.unmapped = unmapped - self._total.unmapped
        tally.lost, tally.first_loss = (
            source.reading.lost_spans,
            source.reading.first_loss,
        )
        tally.unread = source.reading.unread
        self._total.add(tally)
        # Where each file is one text, a short one may well be odd.
        if source.path == self._corpus.path or len(docs) > 1 or not tally.first_text:
            self._judge(tally, source.path, f" It was read as {source.reading}.")

    def after_all(self) -> None:
        if self._corpus.path.is_dir():
            self._judge(self._total, self._corpus.path, "")

    def _judge(self, tally: _Tally, path: Path, reading: str) -> None:
        fault = next(_faults(tally, path, self._purpose), None)
        if fault is None or self._has_warned:
            return
        if self._only_warns:
            self._has_warned = True
            warn(str(fault))
            return
        raise InputError(
            f"{fault.problem}{reading} If that is right, give --allow-implausible.",
            fault.path,
            fault.line,
        )


def _tally_of(docs: Sequence[Doc]) -> _Tally:
    if not docs:
        return _Tally()
    strings = docs[0].vocab.strings
    table = np.concatenate(
        [d.to_array([ORTH, IS_SPACE, ENT_IOB, ENT_TYPE]) for d in docs]
    )
    words, _, iob, labels = table[table[:, 1] == 0].T
    counts = Counter(labels[(iob == IOB_BEGIN) & (labels != 0)].tolist())
    tally = _Tally(
        tokens=len(words),
        inside=int(np.count_nonzero(labels)),
        labels=Counter({strings[label]: count for label, count in counts.items()}),
    )
    if docs[0].has_unknown_spaces:
        sample = words[:: len(words) // _SAMPLED_TOKENS + 1].tolist()
        tally.words = [strings[word] for word in sample]
    else:
        tally.first_text = docs[0][:20].text
    return tally


def _faults(tally: _Tally, path: Path, purpose: Purpose) -> Iterator[InputError]:
    # A system's tokens are compared with the text's, which is a stricter test.
    if purpose is not Purpose.PREDICTIONS:
        yield from (InputError(problem, path) for problem in _token_faults(tally.words))
    if purpose is Purpose.WORDS:
        return
    read = tally.labels.total() + tally.unmapped
    if tally.unread and not read:
        unread = tally.unread
        yield InputError(
            f"no entity was read: {unread.problem}", unread.path, unread.line
        )
    if tally.first_loss and tally.lost >= max(_FEWEST_SPANS, read + 1):
        first = tally.first_loss
        yield InputError(
            f"{tally.lost:,} of {tally.lost + read:,} spans could not be used. The "
            f"first is here: {first.problem}. {_cause_of_loss(tally)}",
            first.path,
            first.line,
        )
    yield from (InputError(problem, path) for problem in _label_faults(tally.labels))
    is_full = (
        tally.tokens >= _FEWEST_TOKENS and tally.inside > _NEARLY_ALL * tally.tokens
    )
    if is_full and purpose is not Purpose.PREDICTIONS:
        commonest = tally.labels.most_common(1)[0][0]
        yield InputError(
            "every token, or nearly, is in an entity, so the tags may be parts of "
            f"speech or classes of whole texts. {_CHOOSE_TAGS} If the commonest label "
            f"""means no entity, give --label-map '{{"{commonest}": "O"}}'.""",
            path,
        )


def _token_faults(words: Sequence[str]) -> Iterator[str]:
    kinds: list[tuple[str, Callable[[str], object], float, int]] = [
        ("whole sentences", is_sentence, 0.5, 2),
        ("ids or offsets", _ID.fullmatch, _NEARLY_ALL, _FEWEST_TOKENS),
        ("tags", lambda x: x == "O" or is_entity_tag(x), _NEARLY_ALL, _FEWEST_TOKENS),
    ]
    for kind, test, share, fewest in kinds:
        found = list(filter(test, words))
        if len(found) >= fewest and len(found) > share * len(words):
            advice = _CHOOSE_WORDS
            if test is is_sentence:
                advice = (
                    "A sentence needs a tag for each word, or a list of entities. A "
                    f"class for the whole sentence is neither. {_CHOOSE_TAGS}"
                )
            yield f"the tokens look like {kind}, such as {quoted(found[0])}. {advice}"


def _label_faults(labels: Counter[str]) -> Iterator[str]:
    for label in filter(_TAGS_IN_LABEL.search, labels):
        yield (
            f"the label {quoted(label)} looks like a tag, or several. Correct it, or "
            "give the label that it stands for with --label-map."
        )
    long = [label for label in labels if len(label.split()) > _LONGEST_LABEL]
    if 2 * sum(labels[label] for label in long) > labels.total():
        example = quoted(long[0])
        yield f"the labels look like sentences, such as {example}. {_CHOOSE_TAGS}"


def _cause_of_loss(tally: _Tally) -> str:
    if _ADDRESS.fullmatch(tally.first_text.strip()):
        return (
            f"The text {quoted(tally.first_text)} is only an address, so the export "
            "lacks the texts. Put them in, or name their field with --word-column."
        )
    return (
        "The spans may belong to another field, which --word-column can name, or to "
        "the text before it was edited. If words were split wrongly, give --lang."
    )
