"""Tagging a little of the training text as users will: raw, without its tokens."""

import re
from collections.abc import Sequence

from spacy.language import Language
from spacy.tokens import Doc

from spacy_ga_ensemble.core.errors import warn
from spacy_ga_ensemble.core.scoring import score
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.core.unspaced import HANGUL, is_unspaced
from spacy_ga_ensemble.documents.doc_batch import END_CHAR, START_CHAR, DocBatch
from spacy_ga_ensemble.fitting.running import pipeline_trial
from spacy_ga_ensemble.voting.trial import Trial

_TOKENS = 1000  # few, since a transformer may be among the members
_PLACES = 8  # in the corpus, to take them from
_FAR_LOWER = 0.75  # of the F1 on the corpus's own tokens
_ENOUGH_CORRECT = 5
_CLOSES = re.compile(r"[.,;:!?%)\]]+|'s|n't")
_KOREAN = re.compile(f"[{HANGUL}]")


def try_on_raw_text(nlp: Language, docs: Sequence[Doc]) -> None:
    """Raises if the pipeline cannot tag Docs, and warns if raw text goes far worse."""
    sample = _sample(docs)
    trial = pipeline_trial(nlp, sample)
    on_tokens = score(trial.entities, trial.gold.entities, trial.gold.unknown)
    try:
        found = _from_raw_text(nlp, sample, trial)
    # Features may need the corpus's columns, and a user's function may raise anything.
    except Exception as error:
        warn(f"The pipeline tags the corpus's own Docs, but not raw text. {error}")
        return
    raw = score(found, trial.gold.entities, trial.gold.unknown)
    if on_tokens.correct >= _ENOUGH_CORRECT and raw.f1 < _FAR_LOWER * on_tokens.f1:
        is_korean = nlp.lang != "ko" and _KOREAN.search(sample[0].text)
        warn(
            f"On {on_tokens.gold:,} of its training entities, the pipeline scores "
            f"{100 * on_tokens.f1:.1f} F1 with the corpus's own tokens, but "
            f"{100 * raw.f1:.1f} on raw text. So its tokenizer ({nlp.lang}) splits "
            "text unlike the corpus, and the held-out scores overstate what new text "
            f"will get. {'Use --lang ko' if is_korean else 'Check --lang'}, or give "
            "the pipeline Docs that are split as the corpus is."
        )


def _sample(docs: Sequence[Doc]) -> list[Doc]:
    step = max(1, len(docs) // _PLACES)
    sample: list[Doc] = []
    tokens = 0
    for first in range(step):
        for doc in docs[first::step]:
            if doc.ents:
                sample.append(doc)
                tokens += len(doc)
            if tokens >= _TOKENS:
                return sample
    return sample or list(docs[:1])


def _from_raw_text(nlp: Language, sample: Sequence[Doc], trial: Trial) -> Spans:
    """The entities on the corpus's tokens. One that cuts a token can match none."""
    batch, text = DocBatch(sample), trial.gold.text
    words, breaks = text.words.to_list(), set(text.sentence_bounds.tolist())
    found = []
    for doc, first, end in zip(
        sample, text.document_bounds[:-1], text.document_bounds[1:], strict=True
    ):
        if _has_own_spacing(doc):
            raw, places = doc.text, batch.places[first:end, [START_CHAR, END_CHAR]]
            extents = places.tolist()
        else:
            starts = [token in breaks for token in range(first, end)]
            raw, extents = _joined(words[first:end], starts)
        starting = {start: first + i for i, (start, _) in enumerate(extents)}
        ending = {stop: first + i + 1 for i, (_, stop) in enumerate(extents)}
        # Not through `make_doc`, whose limit on length is meant for a parser.
        for entity in nlp(nlp.tokenizer(raw)).ents:
            if entity.start_char in starting and entity.end_char in ending:
                place = starting[entity.start_char], ending[entity.end_char]
                found.append((*place, entity.label_))
    return Spans.from_triples(found)


def _has_own_spacing(doc: Doc) -> bool:
    """A corpus of tokens alone gives Docs with a space after each."""
    return not all(token.whitespace_ for token in doc)


def _joined(
    words: Sequence[str], starts: Sequence[bool]
) -> tuple[str, list[list[int]]]:
    """The words as people would write them, and where each starts and ends."""
    parts, extents, length, before = [], [], 0, ""
    for word, starts_sentence in zip(words, starts, strict=True):
        if not before:
            gap = ""
        elif starts_sentence:
            gap = "\n\n"  # as headlines and posts have no full stop
        else:
            gap = "" if _are_joined(before, word) else " "
        parts += [gap, word]
        length += len(gap) + len(word)
        extents.append([length - len(word), length])
        before = word
    return "".join(parts), extents


def _are_joined(left: str, right: str) -> bool:
    return bool(
        is_unspaced(left[-1])
        or is_unspaced(right[0])
        or (_KOREAN.fullmatch(left) and _KOREAN.fullmatch(right))
        or left in ("(", "[")
        or _CLOSES.fullmatch(right)
    )
