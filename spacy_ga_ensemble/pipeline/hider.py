"""What to hide in a text: a pipeline's entities, and whatever else its recall needs."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain, pairwise
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np
from spacy.language import Language
from spacy.tokens import Doc

from spacy_ga_ensemble.core.arrays import Floats, Ints
from spacy_ga_ensemble.core.compiled import compiled_if_worthwhile
from spacy_ga_ensemble.core.errors import (
    EnsembleError,
    InputError,
    check_choice,
    check_probability,
    option,
    warn,
)
from spacy_ga_ensemble.corpus.doc_batch import DocBatch, batches, text_chunks
from spacy_ga_ensemble.corpus.input_file import InputFile
from spacy_ga_ensemble.corpus.label_maps import namesake
from spacy_ga_ensemble.corpus.raw_text import InputText, pieces_of
from spacy_ga_ensemble.corpus.records import Passage
from spacy_ga_ensemble.corpus.tokenizing import tokenized
from spacy_ga_ensemble.corpus.writing.hiding import WORD
from spacy_ga_ensemble.pipeline.annotations import (
    entity_setters,
    read_groups,
    scored_spans,
)
from spacy_ga_ensemble.pipeline.batch_pipe import BatchPipe
from spacy_ga_ensemble.pipeline.external import Prunable
from spacy_ga_ensemble.pipeline.inputs import votes_in
from spacy_ga_ensemble.pipeline.member import Member, group_of
from spacy_ga_ensemble.pipeline.overruling import decisions_of
from spacy_ga_ensemble.pipeline.rule_files import RuleSources, as_sources, split_source
from spacy_ga_ensemble.pipeline.streaming import BoundedVocab
from spacy_ga_ensemble.pipeline.token_map import without_entities
from spacy_ga_ensemble.taggers.marginals import LEAST_MARGINAL, marginals_of
from spacy_ga_ensemble.voting.redaction import token_scores

# A mailbox, a host, a handle, or a part of a link.
_IN_ADDRESS = re.compile(
    r"(?<![\w.%+-])[\w.%+-]{1,64}+(?=@)|(?<=[/@_=#])(?<!</)[\w%+-]{1,200}+"
)
_LETTERS = re.compile(r"[^\W\d_]+")
_SHORTEST_PART = 4  # letters of a name that is run together with others
_CODE = re.compile(r"[@/\d]")  # the words of an address or a number are no names


class Found(NamedTuple):
    start: int
    end: int
    label: str
    name: str  # the words of its entity, or "" while only the scores ask for it


class Hider(ExitStack):
    """Finds the characters to hide, for one recall and some of a pipeline's labels.

    Until it is closed, pruned members run too: they may find what the others miss.
    """

    def __init__(
        self,
        nlp: Language,
        recall: float,
        labels: str | Collection[str] | None,
        key: str | None,
        always: RuleSources = (),
    ) -> None:
        super().__init__()
        # `email` and `PER=staff.txt` name their label, so `labels` need not repeat it.
        self._ruled = {(split_source(x)[0] or x).upper() for x in as_sources(always)}
        check_probability(option("recall"), recall)
        self._nlp, self._key, self.labels = nlp, key, _chosen(labels, nlp, key)
        self._vote = vote = next(reversed(votes_in(nlp)), None)
        self._members = members = {group_of(name, c): c for name, c in nlp.components}
        stored = vote.redaction if vote else None
        models = {
            n: c.model.fingerprint
            for n, c in members.items()
            if isinstance(c, Member) and c.model
        }
        # A saved pipeline has no copy of pruned outside members and rules.
        outside: dict[str, Any] = {
            n: c for n, c in members.items() if isinstance(c, Prunable)
        }
        lost = {name for name in outside if outside[name].is_left_out}
        self.expected = None
        is_current = stored and stored.models.items() <= models.items()
        if stored and is_current and lost.isdisjoint(stored.members):
            self.expected = stored.expected(recall, self.labels or stored.labels)
        self._stored = stored if self.expected else None
        if self.expected is None:
            warn(
                "The recall is unknown, since this pipeline has no held-out votes, or "
                "too few on these labels. All that any member finds is hidden."
            )
        elif not self.expected.are_new:
            warn("Few held-out names were new, so the recall on new ones may be lower.")
        idle = outside.keys() & nlp.disabled
        voters = [name for name in (vote.members if vote else ()) if name not in idle]
        self._voters = self._stored.members if self._stored else voters
        for name in nlp.disabled:
            if group_of(name, nlp.get_pipe(name)) in self._voters:
                nlp.enable_pipe(name)
                self.callback(nlp.disable_pipe, name)

    def in_texts(
        self, texts: Iterable[InputText]
    ) -> Iterator[tuple[InputText, str, list[Found]]]:
        """Each with its characters, and the spans to hide, which do not overlap."""
        vocab = BoundedVocab(self._nlp)
        whole = (
            (t, t.content.text if isinstance(t.content, Doc) else str(t.content))
            for t in texts
        )
        for chunk in text_chunks(whole, lambda pair: len(pair[1])):
            cuts = [self._cuts(*pair) for pair in chunk]
            docs = (
                self._doc(each, text[a:b])
                for (each, text), own in zip(chunk, cuts, strict=True)
                for a, b in own
            )
            try:
                with vocab.zone():
                    found = iter(list(self._in_docs(docs)))
            except (EnsembleError, MemoryError):
                raise
            except Exception as error:  # whose message may quote the text
                problem = f"the pipeline failed near here ({type(error).__name__})."
                raise InputError(problem, chunk[0][0].path, chunk[0][0].line) from None
            for (each, text), own in zip(chunk, cuts, strict=True):
                yield (
                    each,
                    text,
                    [
                        Found(at + a, at + b, *rest)
                        for at, _ in own
                        for a, b, *rest in next(found)
                    ],
                )

    def _cuts(self, each: InputText, text: str) -> list[tuple[int, int]]:
        if isinstance(each.content, Doc) or len(text) <= self._nlp.max_length:
            return [(0, len(text))]
        return [(start, start + len(piece)) for start, piece in pieces_of(text)]

    def _doc(self, each: InputText, text: str) -> Doc:
        nlp = self._nlp
        if isinstance(each.content, Doc):
            return without_entities(each.content, nlp.vocab)
        passage = Passage(text, (), each.line)
        return tokenized(passage, nlp.tokenizer, nlp.vocab, InputFile(each.path))[0]

    def _in_docs(self, docs: Iterable[Doc]) -> Iterator[list[Found]]:
        listener = BatchPipe(self._nlp, "redact")
        for some in batches(docs, self._nlp.batch_size):
            # The members then leave their features and dense vectors in this batch.
            batch = listener.owner.batch_for(some, listener)
            some = list(self._nlp.pipe(some))
            if not batch.holds(some):
                batch = listener.owner.new_batch(some)
            with compiled_if_worthwhile(len(batch.text)):
                labels, scores = self._scores(some, batch)
            least = self.expected.threshold if self.expected else LEAST_MARGINAL
            likely = np.flatnonzero(scores.sum(axis=1) >= least)
            cuts = pairwise(likely.searchsorted(batch.text.document_bounds).tolist())
            for doc, (a, b) in zip(some, cuts, strict=True):
                yield self._in_doc(
                    doc, batch.places[likely[a:b]], scores[likely[a:b]], labels
                )

    def _scores(self, docs: Sequence[Doc], batch: DocBatch) -> tuple[list[str], Floats]:
        """(tokens, labels). With no held-out scores, any member's span counts."""
        vote, stored = self._vote, self._stored
        known = stored.labels if stored else vote.labels if vote else ()
        chosen = [i for i, label in enumerate(known) if label in (self.labels or known)]
        labels, tokens = (
            [known[i] for i in chosen],
            np.arange(len(batch.text), dtype=np.int32),
        )
        scores = np.zeros((len(tokens), len(labels)), dtype=np.float32)
        if vote is None or not len(tokens):
            return labels, scores
        for i, name in enumerate(self._voters):
            member, spans = self._members.get(name), None
            if stored and name in stored.models and isinstance(member, Member):
                spans = marginals_of(member.trained_model, member.as_read(docs, batch))
            spans = read_groups(docs, name, batch) if spans is None else spans
            own = token_scores(
                spans.with_labels(labels, vote.all_label_maps.get(name)), tokens
            )
            scores += own * stored.weights[i, chosen] if stored else own
        return labels, scores

    def _in_doc(
        self, doc: Doc, places: Ints, scores: Floats, labels: list[str]
    ) -> list[Found]:
        """places, scores: those of the tokens that reach the threshold."""
        text, rules = doc.text, decisions_of(doc)
        spans = [span for span, _ in scored_spans(doc, self._key)]
        entities = [(s.start_char, s.end_char, s.label_) for s in spans]
        named = [
            Found(start, end, label, text[start:end])
            for own, also in ((rules.always, self._ruled), (entities, set()))
            for start, end, label, *_ in own
            if label in (self.labels or [label]) or label.upper() in also
        ]
        tops = scores.argmax(axis=1).tolist() if len(scores) else []
        likely = [
            Found(start, end, labels[top], "")
            for (_, start, end), top in zip(places.tolist(), tops, strict=True)
            if not rules.forbids(start, end, labels[top])
        ]
        others = _mentions(text, named + likely, self._nlp.Defaults.stop_words)
        allowed = [each for each in others if not rules.forbids(*each[:3])]
        return _merged(text, named + likely + allowed)


def _chosen(
    given: str | Collection[str] | None, nlp: Language, key: str | None
) -> set[str]:
    """The labels as the pipeline spells them. None stands for all."""
    setters = nlp.pipe_names if key else entity_setters(nlp)
    known = sorted({x for name in setters for x in nlp.pipe_labels.get(name, ())})
    parts = ",".join([given] if isinstance(given, str) else given or ()).split(",")
    chosen = {namesake(part.strip(), known) or part.strip() for part in parts} - {""}
    for label in sorted(chosen) if known else ():
        check_choice("label", label, known)
    return chosen


def _mentions(
    text: str, hidden: Sequence[Found], stop_words: Collection[str]
) -> Iterator[Found]:
    """Wherever else the text has a hidden name, or a hidden word with a capital.

    Markup and addresses are searched too, where a name may be in lower case.
    """
    names: dict[tuple[str, ...], Found] = {}
    for each in hidden:
        own = WORD.findall(text, each.start, each.end)
        if each.name[1:] and own:
            names.setdefault(tuple(map(str.lower, own)), each)
        for word in () if _CODE.search(text, each.start, each.end) else own:
            if word[0].isupper() and word[2:] and word.lower() not in stop_words:
                names.setdefault((word.lower(),), each)
    lengths = defaultdict(set)
    for key in names:
        lengths[key[0]].add(len(key))
    found = list(WORD.finditer(text)) if names else []
    words = [word[0].lower() for word in found]
    for i, word in enumerate(words):
        for length in lengths.get(word, ()):
            if len(key := tuple(words[i : i + length])) == length and key in names:
                start, end = found[i].start(), found[i + length - 1].end()
                label, name = names[key][2:]
                if length > 1 or found[i][0] == name or not found[i][0].islower():
                    yield Found(start, end, label, name)
    plain = {_plain(key[0]): each for key, each in names.items() if not key[1:]}
    for address in _IN_ADDRESS.finditer(text) if plain else ():
        runs = _LETTERS.findall(_plain(unquote(address[0])))
        cuts = ((run, n) for run in runs for n in range(_SHORTEST_PART, len(run)))
        parts = chain(runs, *((run[:n], run[-n:]) for run, n in cuts))
        if owner := next(filter(None, map(plain.get, parts)), None):
            yield Found(*address.span(), *owner[2:])


def _plain(word: str) -> str:
    """As an address spells it: in lower case, and with no accents."""
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", word).lower())


def _merged(text: str, spans: Sequence[Found]) -> list[Found]:
    """Spans that overlap become one, and so does a likely token with its neighbour."""
    merged: list[Found] = []
    for span in sorted(spans, key=lambda each: (each.start, not each.name, -each.end)):
        last = merged[-1] if merged else span
        is_apart = (last.name and span.name) or text[last.end : span.start].strip(" ")
        if merged and (span.start < last.end or not is_apart):
            lead = last if last.name or not span.name else span
            merged[-1] = Found(last.start, max(last.end, span.end), *lead[2:])
        else:
            merged.append(span)
    # Punctuation on its own gives nothing away.
    kept = (s for s in merged if s.name or WORD.search(text, s.start, s.end))
    return [
        span._replace(name=span.name or text[span.start : span.end]) for span in kept
    ]
