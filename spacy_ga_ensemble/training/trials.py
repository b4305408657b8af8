"""Runs a pipeline on labelled Docs, and keeps what it and each member find.

It runs on the corpus's own tokens. A new pipeline is also tried on a little of the
same text as users will give it: raw, without its tokens.
"""

import re
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from spacy.language import Language
from spacy.tokens import Doc

from spacy_ga_ensemble.core.batch import Batch
from spacy_ga_ensemble.core.errors import EnsembleError, option, warn
from spacy_ga_ensemble.core.scoring import score
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.corpus.doc_batch import END_CHAR, START_CHAR, DocBatch, batches
from spacy_ga_ensemble.corpus.token_rules import HANGUL, is_unspaced
from spacy_ga_ensemble.corpus.tokenizing import tokenize
from spacy_ga_ensemble.pipeline.annotations import (
    annotated_text,
    entity_setters,
    read_groups,
    scored_spans,
)
from spacy_ga_ensemble.pipeline.dense import keeping_states
from spacy_ga_ensemble.pipeline.member import Member, group_of, known_labels
from spacy_ga_ensemble.pipeline.token_map import TokenMap, without_entities
from spacy_ga_ensemble.pipeline.weighted_vote import WeightedVote
from spacy_ga_ensemble.training.gold import Gold
from spacy_ga_ensemble.voting.table import MemberVotes, Trial

Components = Sequence[tuple[str, Any]]

_ENCODED_SAMPLE = 300  # tokens: enough to time an encoder
# For the try on raw text.
_TOKENS = 1000  # few, since a transformer may be among the members
_PLACES = 8  # in the corpus, to take them from
_FAR_LOWER = 0.75  # of the F1 on the corpus's own tokens
_ENOUGH_CORRECT = 5
_CLOSES = re.compile(r"[.,;:!?%)\]]+|'s|n't")
_KOREAN = re.compile(f"[{HANGUL}]")


def pipeline_trial(
    nlp: Language,
    docs: Sequence[Doc],
    examined: WeightedVote | None = None,
    *,
    scored: bool = False,
    spans_key: str | None = None,
) -> Trial:
    """What any pipeline, and each member in it, finds in the Docs.

    With a vote to examine, the members are that vote's. Pruned ones run too, and each
    of ours is timed alone. If `scored`, entities have their confidence, or else NaN.
    With a `spans_key`, both the gold and the entities are in that group, if it exists.
    """
    names, enabled = examined.members if examined else (), set(nlp.pipe_names)
    components = [
        (name, component)
        for name, component in nlp.components
        if name in enabled or group_of(name, component) in names
        if not getattr(component, "is_left_out", False)
    ]
    due = _due_members(components)
    due = {name: due[name] for name in names or due}
    copies = _Copies(nlp, Gold(nlp, docs, [], spans_key), list(due))
    done = 0
    for place in sorted(set(due.values())):
        copies.apply(components[done:place])
        copies.read([name for name in due if due[name] == place])
        done = place
    copies.apply(components[done:])
    if examined:
        copies.time_alone()
    return copies.trial(scored)


def outside_votes(
    nlp: Language, vote: WeightedVote, names: Sequence[str], gold: Gold
) -> list[MemberVotes]:
    """The votes of members that are only run: rulers, pretrained models, saved output.

    Everything before the vote runs, apart from the members that are being fitted.
    """
    if not names:
        return []
    earlier = nlp.components[: [each for _, each in nlp.components].index(vote)]
    copies = _Copies(nlp, gold, names)
    copies.apply(
        [(n, c) for n, c in earlier if n in names or not isinstance(c, Member)]
    )
    copies.read(names)
    for name in names:
        if name not in copies.votes:
            raise EnsembleError(
                f"{vote.name} has the member {name!r}, but nothing before it writes "
                f"doc.spans[{name!r}]. The components are: "
                f"{', '.join(nlp.component_names)}."
            )
        if lost := sum(
            doc.spans[name].attrs.get("unaligned", 0) for doc in copies.docs
        ):
            warn(f"{lost:,} spans of the member {name!r} do not align with the tokens.")
    return list(copies.votes.values())


def _due_members(components: Components) -> Mapping[str, int]:
    """How many components run before each member's group is read.

    It is read as its vote gets it, since a later merge of tokens widens its spans.
    """
    written, voted = {}, dict[str, int]()
    for place, (name, component) in enumerate(components):
        if isinstance(component, Member):
            written[name] = place + 1
        elif isinstance(component, WeightedVote):
            voted |= {m: place for m in component.members if m not in voted}
    return written | voted


class _Copies:
    """Copies of the gold Docs on their way through a pipeline."""

    def __init__(self, nlp: Language, gold: Gold, members: Sequence[str]) -> None:
        self.docs = [without_entities(doc, nlp.vocab, members) for doc in gold.docs]
        self.votes: dict[str, MemberVotes] = {}
        self._nlp, self._gold, self._names = nlp, gold, members
        self._ours = {n: c for n, c in nlp.components if isinstance(c, Member)}
        self._text = gold.batch.text
        self._seconds: dict[str, float] = defaultdict(float)

    def apply(self, components: Components) -> None:
        tagged: list[Doc] = []
        for docs in batches(self.docs, self._nlp.batch_size):
            for name, component in components:
                started = time.process_time()
                has_pipe = hasattr(component, "pipe")
                docs = list(component.pipe(docs) if has_pipe else map(component, docs))
                seconds = time.process_time() - started
                self._seconds[group_of(name, component)] += seconds
            tagged += docs
        self.docs = tagged

    def read(self, names: Sequence[str]) -> None:
        """Keep the votes of those of these members that have written a group."""
        batch = DocBatch(self.docs)
        to_gold = TokenMap(batch, self._gold.batch)
        for name in names:
            if all(name in doc.spans for doc in self.docs):
                spans = to_gold.spans(read_groups(self.docs, name, batch))
                labels = known_labels(self._nlp, name, self.docs[0]) or tuple(
                    sorted({*spans.labels, *self._gold.labelled.entities.labels})
                )
                seconds = self._seconds[name]
                self.votes[name] = MemberVotes(name, labels, spans, 0.0, seconds)
        ours = [self._ours[name] for name in self.votes if name in self._ours]
        needed = {name for member in ours for name in member.features.annotations}
        text = annotated_text(self.docs, batch, needed, "the members")
        self._text = to_gold.annotated(text)

    def time_alone(self) -> None:
        """In a pipeline, the first member pays for the features that others share."""
        if not len(self._text):
            return
        _, piece = next(Batch(self._text).pieces())
        few = piece.view(piece.text.sentence_bounds[:-1] < _ENCODED_SAMPLE)
        for name in self.votes.keys() & self._ours.keys():
            member, started = self._ours[name], time.process_time()
            sample = Batch((few if member.trained_model.inputs else piece).text)
            with keeping_states(self._nlp, None):
                member.supply(sample)
            member.trained_model.predict(sample)
            rate = (time.process_time() - started) / len(sample.text)
            seconds = rate * len(self._text)
            self.votes[name] = replace(self.votes[name], tag_seconds=seconds)

    def trial(self, scored: bool) -> Trial:
        batch = DocBatch(self.docs)
        key = self._gold.spans_key
        if key is not None and all(key in doc.spans for doc in self.docs):
            found = Spans.concatenate([read_groups(self.docs, key, batch)])
            if scored and found.scores is None:
                found = replace(found, scores=np.full(len(found), np.nan, np.float32))
        else:
            found = batch.from_docs(doc.ents for doc in self.docs)
            if scored:
                found = replace(found, scores=np.array(self._scores(), np.float32))
        found = TokenMap(batch, self._gold.batch).spans(found)
        # Entities on the parts of one gold token are now the same.
        _, firsts = np.unique(found.rows, axis=0, return_index=True)
        entities = found.take(firsts.astype(np.int32))
        members = tuple(self.votes[name] for name in self._names if name in self.votes)
        return Trial(self._gold.labelled, self._text, members, entities)

    def _scores(self) -> list[float | None]:
        return [
            score
            for doc in self.docs
            for ent, score in scored_spans(doc, None, entity_setters(self._nlp))
            if not all(token.is_space for token in ent)
        ]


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
        advice = f"Check {option('lang')}"
        if nlp.lang != "ko" and _KOREAN.search(sample[0].text):
            advice = f"Use {option('lang', 'ko')}"
        warn(
            f"On {on_tokens.gold:,} of its training entities, the pipeline scores "
            f"{100 * on_tokens.f1:.1f} F1 with the corpus's own tokens, but "
            f"{100 * raw.f1:.1f} on raw text. So its tokenizer ({nlp.lang}) splits "
            "text unlike the corpus, and the held-out scores overstate what new text "
            f"will get. {advice}, or give the pipeline Docs that are split as the "
            "corpus is."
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
        for entity in nlp(tokenize(nlp.tokenizer, raw)).ents:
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
