"""Mistakes, with the words around them and what each member said."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from spacy_ga_ensemble.core.differences import KINDS, Entity
from spacy_ga_ensemble.reports.findings import Findings
from spacy_ga_ensemble.reports.mistakes import Mistake

_FIRST = 25
_MORE_OF_A_KIND = 25
_CONFUSIONS = 6
_CONTEXT_TOKENS = 14
_MOST_ENTITIES = 4
_MOST_OPINIONS = 4
_LONGEST_TEXT = 240

Named = tuple[tuple[str, str], ...]  # entities, as their words and their label


@dataclass(frozen=True)
class Excerpt:
    mistake: Mistake
    document: int  # from 1
    sentence: int  # from 1, within its document
    before: str
    words: str
    after: str
    direction: str
    gold: Named
    predicted: Named
    opinions: list[
        tuple[Named, list[str]]
    ]  # the commonest first, each with its members


@dataclass(frozen=True)
class Errors:
    counts: dict[str, int]  # by kind
    confusions: list[tuple[tuple[str, str], int]]  # gold label, predicted label
    first: list[Excerpt]
    more: dict[str, list[Excerpt]]  # by kind, the most repeated first

    @classmethod
    def of(cls, findings: Findings) -> "Errors":
        mistakes = findings.mistakes
        counts, confusions = dict.fromkeys(KINDS, 0), Counter[tuple[str, str]]()
        for mistake in mistakes:
            counts[mistake.kind] += mistake.count
            if mistake.kind == "wrong label":
                confusions[mistake.gold[0][2], mistake.predicted[0][2]] += mistake.count
        rest = sorted(mistakes[_FIRST:], key=lambda mistake: -mistake.count)
        more = {k: [m for m in rest if m.kind == k][:_MORE_OF_A_KIND] for k in KINDS}
        return cls(
            counts,
            confusions.most_common(_CONFUSIONS),
            [_excerpt(findings, mistake) for mistake in mistakes[:_FIRST]],
            {
                k: [_excerpt(findings, m) for m in some]
                for k, some in more.items()
                if some
            },
        )


def _excerpt(findings: Findings, mistake: Mistake) -> Excerpt:
    text = findings.trial.gold.text
    start, end, bounds = mistake.start, mistake.end, text.sentence_bounds

    def words(first: int, last: int) -> str:
        return " ".join(text.words.distinct[i] for i in text.words.ids[first:last])

    def named(entities: Iterable[Entity]) -> Named:
        shown = sorted(entities)[:_MOST_ENTITIES]
        return tuple((_shortened(words(s, e)), label) for s, e, label in shown)

    sentence = int(np.searchsorted(bounds, start, side="right")) - 1
    document = int(np.searchsorted(text.document_bounds, start, side="right")) - 1
    opens, closes = bounds[sentence], bounds[np.searchsorted(bounds, end)]
    first, last = (
        max(opens, start - _CONTEXT_TOKENS),
        min(closes, end + _CONTEXT_TOKENS),
    )
    opinions = defaultdict(list)
    for member in findings.members:
        spans = findings.member_spans[member.name]
        near = spans.take((spans.starts < end) & (spans.ends > start))
        opinions[named(near)].append(member.name)
    return Excerpt(
        mistake,
        document + 1,
        sentence - int(np.searchsorted(bounds, text.document_bounds[document])) + 1,
        _shortened(("… " * bool(first > opens) + words(first, start))[::-1])[::-1],
        _shortened(words(start, end)),
        _shortened(words(end, last) + " …" * bool(last < closes)),
        _direction(words(first, last)),
        named(mistake.gold),
        named(mistake.predicted),
        sorted(opinions.items(), key=lambda pair: -len(pair[1]))[:_MOST_OPINIONS],
    )


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"


def _direction(text: str) -> str:
    """By most of its letters. `dir="auto"` goes by the first, often a foreign name."""
    kinds = Counter(map(unicodedata.bidirectional, text))
    return "rtl" if kinds["R"] + kinds["AL"] > kinds["L"] else "ltr"
