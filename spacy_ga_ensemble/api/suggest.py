"""From unlabelled text to the sentences that are most worth labelling."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from os import PathLike
from pathlib import Path
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc

from spacy_ga_ensemble.api.inputs import load_pipeline
from spacy_ga_ensemble.components.member_labels import known_labels
from spacy_ga_ensemble.components.vote import WeightedVote
from spacy_ga_ensemble.core.errors import EnsembleError, InputError
from spacy_ga_ensemble.core.files import PathArgument
from spacy_ga_ensemble.core.spans import OUTSIDE, Spans
from spacy_ga_ensemble.corpus.raw_text import stream_texts
from spacy_ga_ensemble.documents.doc_batch import DocBatch
from spacy_ga_ensemble.documents.groups import read_groups
from spacy_ga_ensemble.evolution.settings import check_count
from spacy_ga_ensemble.features.templates.spelling import (
    CASE,
    FOLDED,
    SYMBOL,
    spelling_of,
)
from spacy_ga_ensemble.training.querying.disagreement import disputes
from spacy_ga_ensemble.training.querying.shortlist import Shortlist
from spacy_ga_ensemble.writing.tagged import TaggedText, text_spans
from spacy_ga_ensemble.writing.tools import tool_record, write_tool_file

MAX_SUGGESTIONS = 100_000
_CHUNK_CHARACTERS, _CHUNK_TEXTS = 100_000, 1_000

Record = dict[str, Any]


@dataclass(frozen=True)
class Suggestions:
    records: list[Record]  # as written, the most useful first
    sentences: int  # that were read

    @property
    def disputed(self) -> int:
        return sum(record["meta"]["disagreement"] > 0 for record in self.records)


def suggest(
    pipeline: PathArgument | Language,
    text: PathArgument | Iterable[str],
    output: PathArgument | None = None,
    *,
    count: int = 100,
    encoding: str = "utf-8",
    progress: Callable[[int], None] = lambda sentences: None,
) -> Suggestions:
    """Choose the sentences on which the pipeline's members disagree most.

    text: a file or folder of raw text, or strings. Either is read as a stream.
    output: where to write the records as JSONL, if anywhere.
    """
    check_count("count", count, 1, MAX_SUGGESTIONS)
    if isinstance(text, str | PathLike):
        if output is not None:
            _check_output(Path(output), Path(text))
        text = stream_texts(text, encoding)
    nlp = load_pipeline(pipeline)
    vote, members = _committee(nlp)
    shortlist: Shortlist[Record] = Shortlist(count)
    passages = sentences = 0
    for chunk in _chunks(text):
        # Or the vocab would keep every word of the stream.
        with nlp.memory_zone():
            docs = list(nlp.pipe(chunk))
            sentences += _consider(docs, vote, members, passages, shortlist)
        passages += len(chunk)
        progress(sentences)
    records = shortlist.best()
    if output is not None:
        write_tool_file(Path(output), records)
    return Suggestions(records, sentences)


def _check_output(output: Path, text: Path) -> None:
    if output.is_dir():
        raise InputError("--output is a JSONL file, and this is a folder.", output)
    if output.resolve().is_relative_to(text.resolve()):
        raise InputError("--output must lie outside the text that is read.", output)


def _committee(nlp: Language) -> tuple[WeightedVote, Sequence[str]]:
    for _, vote in reversed(nlp.pipeline):
        if isinstance(vote, WeightedVote):
            members = vote.weights.electorate.names if vote.weights else vote.members
            if len(members) > 1:
                return vote, members
    raise EnsembleError(
        "`suggest` compares members, so it needs a pipeline whose weighted_vote_ner "
        "has at least two. Any preset trains one."
    )


def _chunks(texts: Iterable[str]) -> Iterator[list[str]]:
    chunk: list[str] = []
    size = 0
    for text in texts:
        chunk.append(text)
        size += len(text)
        if size >= _CHUNK_CHARACTERS or len(chunk) >= _CHUNK_TEXTS:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def _consider(
    docs: Sequence[Doc],
    vote: WeightedVote,
    members: Sequence[str],
    passages_before: int,
    shortlist: Shortlist[Record],
) -> int:
    """Offer the Docs' sentences to the shortlist, and return their number."""
    batch = DocBatch(docs)
    text, spelling = batch.text, spelling_of(batch)
    found = disputes([_votes(docs, vote, name, batch) for name in members], text)
    for number, (start, end) in enumerate(pairwise(text.sentence_bounds.tolist())):
        if not shortlist.wants(end - start, found[number]):
            continue
        words = spelling[FOLDED, start:end][spelling[CASE, start:end] != SYMBOL]
        if len(words):
            place = int(text.document_bounds.searchsorted(start, side="right")) - 1
            first, last = batch.positions[[start, end - 1]].tolist()
            sentence = docs[place][first : last + 1]
            meta = {
                "passage": passages_before + place,
                "start_char": sentence.start_char,
                "disagreement": round(sum((d.split for d in found[number]), 0.0), 3),
            }
            spans = text_spans(sentence.ents, origin=sentence.start_char)
            record = tool_record(TaggedText(sentence.text, spans, None, {"meta": meta}))
            shortlist.add(words.tolist(), end - start, found[number], record)
    return text.sentence_count


def _votes(
    docs: Sequence[Doc], vote: WeightedVote, name: str, batch: DocBatch
) -> Spans:
    """A member's spans, with all the labels that it knows, in the vote's spelling."""
    spans, renamed = read_groups(docs, name, batch), vote.label_maps.get(name, {})
    known = known_labels(vote.nlp, name, docs[0])
    labels = {renamed.get(label, label) for label in (*spans.labels, *(known or ()))}
    labels.update(vote.labels if known is None else ())
    return spans.with_labels(sorted(labels - {OUTSIDE}), renamed)
