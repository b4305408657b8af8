"""`suggest`: the sentences that are most worth labelling, by query by committee.

The text is a stream, so a shortlist keeps only the sentences that are worth most for
their cost so far, none of them much like another.
"""

import heapq
import math
import unicodedata
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np
from spacy.language import Language
from spacy.tokens import Doc, Span

from spacy_ga_ensemble.analysis.mistakes import confidences
from spacy_ga_ensemble.core.arrays import owners_of
from spacy_ga_ensemble.core.errors import EnsembleError, check_count
from spacy_ga_ensemble.core.files import PathArgument
from spacy_ga_ensemble.core.outputs import check_outputs
from spacy_ga_ensemble.core.spans import OUTERMOST, OUTSIDE, Spans
from spacy_ga_ensemble.core.text import Text
from spacy_ga_ensemble.corpus.doc_batch import DocBatch, batches, text_chunks
from spacy_ga_ensemble.corpus.raw_text import (
    GivenTexts,
    InputText,
    TextReader,
    docs_in,
    pieces_of,
)
from spacy_ga_ensemble.corpus.reading import CorpusOptions
from spacy_ga_ensemble.corpus.tokenizing import piped
from spacy_ga_ensemble.corpus.writing.tagged import TaggedText, text_spans
from spacy_ga_ensemble.corpus.writing.tools import (
    Record,
    tool_named,
    tool_record,
    with_meta,
    write_tool_file,
)
from spacy_ga_ensemble.features.spelling import CASE, FOLDED, SYMBOL, spelling_of
from spacy_ga_ensemble.pipeline.annotations import confidence_of, read_groups
from spacy_ga_ensemble.pipeline.inputs import check_texts, load_pipeline, votes_in
from spacy_ga_ensemble.pipeline.member import known_labels
from spacy_ga_ensemble.pipeline.streaming import BoundedVocab, skip_attributes
from spacy_ga_ensemble.pipeline.weighted_vote import WeightedVote
from spacy_ga_ensemble.pipeline.work_folder import ensemble_files

# Sentences in a row that may have been split otherwise on the other side.
_LONGEST_RUN = 4
# Members that agree on a name may all be wrong, so even that is worth this much.
_AGREED = 0.5

# Near-duplicates have this share of their words in common (the Jaccard index).
_ALIKE = 0.6
# Addresses and signatures would win by the token, yet teach little about running text.
# So a sentence costs at least this many tokens, and this many for each one in a name.
_LEAST_COST, _NAME_COST = 20, 4
# A chosen sentence leaves others this share of the worth of its names, and its frame.
_REPEAT = 0.25
# Runners-up are kept, since a later sentence can knock out several chosen ones.
_KEPT, _BUFFERED, _LEAST_BUFFER = 2, 4, 2_000

MAX_SUGGESTIONS = 100_000


class Dispute(NamedTuple):
    """An entity that some member proposed."""

    tokens: range  # in its sentence
    name: str  # case-folded
    split: float  # 1 if half the members proposed it, and 0 if all did
    doubt: float  # the same, of their mean confidence in it


def _disputes(members: Sequence[Spans], text: Text) -> list[list[Dispute]]:
    """For each sentence. A member abstains on a label that is not among its own."""
    proposals: dict[tuple[int, int, str], list[float]] = defaultdict(list)
    voters = Counter(label for spans in members for label in spans.labels)
    for spans in members:
        for span, confidence in confidences(spans).items():
            proposals[span].append(min(max(confidence, 0.0), 1.0))
    sentences, words = owners_of(text.sentence_bounds).tolist(), text.words.to_list()
    found: list[list[Dispute]] = [[] for _ in range(text.sentence_count)]
    for (start, end, label), scores in proposals.items():
        shares = len(scores) / voters[label], sum(scores) / voters[label]
        first = int(text.sentence_bounds[sentences[start]])
        tokens, name = range(start - first, end - first), " ".join(words[start:end])
        split, doubt = (4 * share * (1 - share) for share in shares)
        found[sentences[start]].append(Dispute(tokens, name.casefold(), split, doubt))
    return found


class _Entry(NamedTuple):
    words: frozenset[int]
    frame: int  # a key for the words outside its names, which a form's lines share
    cost: int
    disputes: Sequence[Dispute]
    record: Record

    def worth(self, settled: Counter[str | int]) -> float:
        total = sum(
            (_AGREED + each.split + each.doubt) * _REPEAT ** settled[each.name]
            for each in self.disputes
        )
        return total / self.cost * (_REPEAT if settled[self.frame] else 1)


class Shortlist:
    """Ranks by worth for the cost. Memory grows with `count` alone."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._entries: list[_Entry] = []
        self._least = -math.inf

    def offer(
        self, keys: list[int], disputes: list[Dispute], record: Callable[[], Record]
    ) -> None:
        """keys: the tokens, as near-duplicates are known. A symbol is 0."""
        named = {token for each in disputes for token in each.tokens}
        frame = frozenset(k for i, k in enumerate(keys) if k and i not in named)
        cost = max(len(keys), _LEAST_COST, _NAME_COST * len(named))
        entry = _Entry(frozenset(keys) - {0}, hash(frame), cost, disputes, {})
        if entry.words and entry.worth(Counter()) > self._least:
            self._entries.append(entry._replace(record=record()))
        if len(self._entries) >= max(_BUFFERED * self._count, _LEAST_BUFFER):
            ranked = self._ranked(_KEPT * self._count)
            self._entries = [self._entries[place] for place in sorted(ranked)]
            if len(ranked) == _KEPT * self._count:
                self._least = min(ranked.values())

    def best(self) -> list[Record]:
        return [self._entries[place].record for place in self._ranked(self._count)]

    def _ranked(self, count: int) -> dict[int, float]:
        """The places of a greedy choice, best first, with their worth when chosen."""
        settled: Counter[str | int] = Counter()
        distinct = _DistinctSets(entry.words for entry in self._entries)
        queue = [(-entry.worth(settled), i) for i, entry in enumerate(self._entries)]
        heapq.heapify(queue)
        chosen: dict[int, float] = {}
        while queue and len(chosen) < count:
            earlier, place = heapq.heappop(queue)
            entry = self._entries[place]
            if (worth := entry.worth(settled)) < -earlier:
                heapq.heappush(queue, (-worth, place))
            elif distinct.admit(entry.words):
                chosen[place] = worth
                settled.update({entry.frame, *(each.name for each in entry.disputes)})
        return chosen


class _DistinctSets:
    """Alike sets must share one of their rarest words, so only those are indexed."""

    def __init__(self, everything: Iterable[frozenset[int]]) -> None:
        self._counts = Counter(word for words in everything for word in words)
        self._by_word: dict[int, list[frozenset[int]]] = defaultdict(list)

    def admit(self, words: frozenset[int]) -> bool:
        ordered = sorted(words, key=lambda word: (self._counts[word], word))
        rarest = ordered[: len(words) - math.floor(_ALIKE * len(words)) + 1]
        for other in {other for word in rarest for other in self._by_word[word]}:
            if len(words & other) >= _ALIKE * len(words | other):
                return False
        for word in rarest:
            self._by_word[word].append(words)
        return True


@dataclass(frozen=True)
class Suggestions:
    records: list[Record]  # as written, the most useful first
    sentences: int  # that were read
    excluded: int = 0  # of those, for being labelled already

    @property
    def disputed(self) -> int:
        metas = (record.get("data", record)["meta"] for record in self.records)
        return sum(meta["disagreement"] > 0 for meta in metas)


def suggest(
    pipeline: PathArgument | Language,
    text: PathArgument | GivenTexts,
    output: PathArgument | None = None,
    *,
    overwrite: bool = False,
    count: int = 100,
    exclude: PathArgument | Iterable[PathArgument | Doc] = (),
    tool: str | None = None,
    text_column: str | int | None = None,
    id_column: str | None = None,
    split: str | None = None,
    encoding: str = "utf-8",
    progress: Callable[[int], None] = lambda sentences: None,
) -> Suggestions:
    """Choose the sentences whose names the pipeline's members are least sure of.

    text: a file or folder of raw text, or strings or records. It is read as a stream.
    output: where to write the records, if anywhere.
    overwrite: replace an output that exists, and so may have been labelled.
    exclude: corpora or Docs that are labelled already, whose sentences are passed over.
    tool: "prodigy", "doccano" or "label-studio", for records in its own format.
    split: what one text is in a text file: "file", "line" or by default "paragraph".

    Returns the records, the most useful first, and how many sentences were read.
    """
    check_count("count", count, 1, MAX_SUGGESTIONS)
    check_texts(text)
    tool = tool_named(tool)
    excluded = [exclude] if isinstance(exclude, str | PathLike | Doc) else list(exclude)
    file = text if isinstance(text, str | PathLike) else None
    if output is not None:
        read = [ensemble_files(pipeline), file, excluded]
        check_outputs([(output, None)], read, overwrite=overwrite)
    is_folder = file is not None and Path(file).is_dir()
    reader = TextReader(
        CorpusOptions(encoding=encoding),
        text_column=None if text_column is None else str(text_column),
        id_column=id_column,
        split=split or ("paragraph" if is_folder else None),
    )
    nlp = load_pipeline(pipeline)
    if nlp is not pipeline:
        skip_attributes(nlp)
    choice = _Choice(nlp, count, tool)
    choice.labelled = _labelled_keys(excluded, nlp, encoding)
    passages = (
        _Passage(piece, raw, number, offset)
        for number, raw in enumerate(reader.read(text))
        for offset, piece in pieces_of(str(raw.content))
    )
    # The caller's own pipeline outlives this call, so it keeps none of the words.
    zone = nlp.memory_zone if nlp is pipeline else BoundedVocab(nlp).zone
    for chunk in text_chunks(passages, lambda passage: len(passage.text)):
        with zone():
            choice.consider(list(piped(nlp, (each.text for each in chunk))), chunk)
        progress(choice.sentences)
    records = choice.shortlist.best()
    if output is not None:
        write_tool_file(Path(output), records, tool)
    return Suggestions(records, choice.sentences, choice.excluded)


def _committee(nlp: Language) -> tuple[WeightedVote, Sequence[str]]:
    for vote in reversed(votes_in(nlp)):
        members = vote.weights.electorate.names if vote.weights else vote.members
        # Members that learn different views of nested entities differ by design.
        views = [vote.views.get(name, OUTERMOST) for name in members]
        view = max(views, key=views.count, default=None)
        members = tuple(n for n, v in zip(members, views, strict=True) if v == view)
        if len(members) > 1:
            return vote, members
    raise EnsembleError(
        "`suggest` compares members, so it needs a pipeline whose weighted_vote_ner "
        "has at least two, with the same view. Any preset trains one."
    )


class _Passage(NamedTuple):
    text: str  # the whole of the input's text, unless that is very long
    raw: InputText
    number: int
    offset: int


class _Choice:
    def __init__(self, nlp: Language, count: int, tool: str | None) -> None:
        self._nlp, self._tool = nlp, tool
        self._vote, self._members = _committee(nlp)
        self.labelled: set[int] = set()  # the keys of sentences to pass over
        self.shortlist = Shortlist(count)
        self.sentences = self.excluded = 0

    def consider(self, docs: Sequence[Doc], passages: Sequence[_Passage]) -> None:
        """Offer the Docs' sentences to the shortlist."""
        batch = DocBatch(docs)
        text, spelling = batch.text, spelling_of(batch)
        disputes = _disputes([self._votes(docs, n, batch) for n in self._members], text)
        is_labelled = np.zeros(text.sentence_count, dtype=bool)
        for key, run in _runs(text) if self.labelled else ():
            is_labelled[run] |= key in self.labelled
        self.sentences += text.sentence_count
        self.excluded += int(is_labelled.sum())
        keys = spelling[FOLDED] * (spelling[CASE] != SYMBOL)

        def record(number: int) -> Record:
            start, end = text.sentence_bounds[number : number + 2]
            place = int(text.document_bounds.searchsorted(start, side="right")) - 1
            first, last = batch.positions[[start, end - 1]].tolist()
            split = sum((dispute.split for dispute in disputes[number]), 0.0)
            return self._record(docs[place][first : last + 1], passages[place], split)

        for i in np.flatnonzero(~is_labelled).tolist():
            own = keys[text.sentence_bounds[i] : text.sentence_bounds[i + 1]].tolist()
            self.shortlist.offer(own, disputes[i], partial(record, i))

    def _record(self, sentence: Span, passage: _Passage, split: float) -> Record:
        [(name, fields)] = passage.raw.headings
        meta = {
            "passage": passage.number,
            "start_char": passage.offset + sentence.start_char,
            "disagreement": round(split, 3),
        }
        # Beside the entities, a tool or a reader might take these for the answer.
        others = {
            key: value
            for key, value in fields.items()
            if key != "meta" and value != passage.raw.content
        }
        own = {"meta": fields.get("meta")}
        own = with_meta(own, meta | ({"fields": others} if others else {}))
        entities = list(sentence.ents)
        if (key := self._vote.spans_key) is not None:
            group, first, end = sentence.doc.spans[key], sentence.start, sentence.end
            places = (
                bisect_left(group, i, key=lambda s: s.start) for i in (first, end)
            )
            entities = [group[i] for i in range(*places) if group[i].end <= end]
        spans = text_spans(entities, map(confidence_of, entities), sentence.start_char)
        tagged = TaggedText(sentence.text, spans, name, own, sentence)
        return tool_record(tagged, self._tool)

    def _votes(self, docs: Sequence[Doc], name: str, batch: DocBatch) -> Spans:
        """A member's spans, with all the labels it knows, in the vote's spelling."""
        spans = read_groups(docs, name, batch)
        known = known_labels(self._nlp, name, docs[0])
        renamed = self._vote.label_maps.get(name, {})
        labels = {renamed.get(each, each) for each in (*spans.labels, *(known or ()))}
        labels.update(self._vote.labels if known is None else ())
        return spans.with_labels(sorted(labels - {OUTSIDE}), renamed)


def _labelled_keys(
    sources: Iterable[PathArgument | Doc], nlp: Language, encoding: str
) -> set[int]:
    """Read as text, so that what an annotator skipped is not offered again either."""
    reader = TextReader(CorpusOptions(encoding=encoding), nlp.tokenizer)
    docs = chain.from_iterable(
        [each] if isinstance(each, Doc) else docs_in(reader.read(each), nlp.tokenizer)
        for each in sources
    )
    return {key for some in batches(docs) for key, _ in _runs(DocBatch(some).text)}


def _runs(text: Text) -> Iterator[tuple[int, slice]]:
    """A key for each sentence, and for each few that follow one another.

    Spacing, case and punctuation do not count, as tokenizing may change them.
    """
    letters = [_letters(word) for word in text.words.distinct]
    words = [letters[i] for i in text.words.ids.tolist()]
    bounds = pairwise(text.sentence_bounds.tolist())
    sentences = ["".join(words[start:end]) for start, end in bounds]
    for first in range(len(sentences)):
        for end in range(first + 1, min(first + _LONGEST_RUN, len(sentences)) + 1):
            if joined := "".join(sentences[first:end]):
                yield hash(joined), slice(first, end)


def _letters(word: str) -> str:
    folded = unicodedata.normalize("NFKD", word).casefold()
    return "".join(c for c in folded if unicodedata.category(c)[0] in "LMN")
