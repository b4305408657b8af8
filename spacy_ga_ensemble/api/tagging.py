"""From a chunk of texts to its part of the output, here or in other processes."""

import warnings
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import nullcontext
from functools import lru_cache
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import joblib
import srsly
from spacy.language import Language
from spacy.tokens import Doc
from spacy.tokens.underscore import Underscore

from spacy_ga_ensemble.components.batch_pipe import BatchPipe
from spacy_ga_ensemble.core.errors import InputError
from spacy_ga_ensemble.corpus.any_text import InputText
from spacy_ga_ensemble.corpus.records import Passage
from spacy_ga_ensemble.corpus.source import SourceFile
from spacy_ga_ensemble.corpus.tokenizing import tokenized
from spacy_ga_ensemble.documents.batching import text_chunks
from spacy_ga_ensemble.documents.entities import (
    entity_setters,
    scored_entities,
    scored_group,
)
from spacy_ga_ensemble.documents.inputs import without_entities
from spacy_ga_ensemble.training.parallel import workers
from spacy_ga_ensemble.writing.docs import doc_texts
from spacy_ga_ensemble.writing.formats import Encoder
from spacy_ga_ensemble.writing.tagged import TaggedText, TextSpan

# The vocab keeps the words that it meets until it has gained this many strings. The
# common words are then known, which makes tokenizing several times as fast.
_KEPT_STRINGS = 30_000
_CHUNKS_FOR_A_WORKER = 8  # that are read ahead


class Part(NamedTuple):
    data: bytes
    texts: int
    entities: Counter[str]


class ChunkTagger:
    def __init__(self, nlp: Language, encode: Encoder, spans_key: str | None) -> None:
        self.nlp, self._encode, self._key = nlp, encode, spans_key
        self._most_strings = len(nlp.vocab.strings) + _KEPT_STRINGS
        self._setters = entity_setters(nlp)
        # spaCy's limit guards the memory of its own models. Ours take a text in pieces.
        self._is_limited = not all(isinstance(c, BatchPipe) for _, c in nlp.pipeline)

    def __call__(self, chunk: Sequence[InputText]) -> Part:
        is_full = len(self.nlp.vocab.strings) > self._most_strings
        with self.nlp.memory_zone() if is_full else nullcontext():
            texts = self._tagged(chunk)
            labels = Counter(span.label for text in texts for span in text.spans)
            return Part(self._encode(texts), len(texts), labels)

    def _tagged(self, chunk: Sequence[InputText]) -> list[TaggedText]:
        try:
            docs = self.nlp.pipe([self._doc_of(each) for each in chunk])
            return [
                text
                for doc, each in zip(docs, chunk, strict=True)
                for text in self._texts_of(doc, each)
            ]
        except InputError:
            raise
        except Exception as error:
            if len(chunk) == 1:
                name = chunk[0].headings[0].id
                raise InputError(
                    f"the pipeline failed on the text with the id {name!r}. "
                    f"{type(error).__name__}: {error}",
                    chunk[0].path,
                    chunk[0].line,
                ) from error
        middle = len(chunk) // 2  # halving finds the text at fault
        return self._tagged(chunk[:middle]) + self._tagged(chunk[middle:])

    def _doc_of(self, each: InputText) -> Doc:
        nlp, content = self.nlp, each.content
        if isinstance(content, bytes):
            content = Doc(nlp.vocab).from_bytes(content)
        if isinstance(content, Doc):
            doc = without_entities(content, nlp.vocab)
            doc.has_unknown_spaces = content.has_unknown_spaces
            return doc
        if self._is_limited and len(content) > nlp.max_length:
            raise InputError(
                f"this text is past the pipeline's limit of {nlp.max_length:,} "
                "characters. For a text file, give --split paragraph.",
                each.path,
                each.line,
            )
        passage = Passage(content, (), each.line)
        return tokenized(passage, nlp.tokenizer, nlp.vocab, SourceFile(each.path))[0]

    def _texts_of(self, doc: Doc, each: InputText) -> Iterator[TaggedText]:
        key = self._key
        found = scored_group(doc, key) if key else scored_entities(doc, self._setters)
        spans = [
            TextSpan(entity.start_char, entity.end_char, entity.label_, score)
            for entity, score in found
        ]
        return doc_texts(
            doc,
            spans,
            each.headings,
            starts_document=each.starts_document,
            text=each.content if isinstance(each.content, str) else None,
        )


def tagged_parts(
    tagger: ChunkTagger, texts: Iterable[InputText], jobs: int
) -> Generator[Part, None, None]:
    """In the order of the texts, whatever the number of processes."""
    waiting = text_chunks(texts, _size_of)
    with workers(jobs):
        count = joblib.effective_n_jobs(None)
        if count == 1:
            yield from map(tagger, waiting)
            return
        with TemporaryDirectory() as folder, joblib.Parallel() as parallel:
            # It carries the threshold, and any functions and extensions of `--code`.
            file = Path(folder, "tagger")
            file.write_bytes(srsly.pickle_dumps((tagger, Underscore.get_state())))
            while wave := list(islice(waiting, count * _CHUNKS_FOR_A_WORKER)):
                for part, caught in parallel(
                    joblib.delayed(_in_worker)(file, list(map(_sendable, chunk)))
                    for chunk in wave
                ):
                    for warning in caught:
                        warnings.warn(warning, stacklevel=1)
                    yield part


def _size_of(each: InputText) -> int:
    """In characters, of which a token has about five."""
    return len(each.content) * (5 if isinstance(each.content, Doc) else 1)


def _sendable(each: InputText) -> InputText:
    """A pickled Doc would take its whole vocab along."""
    if isinstance(each.content, Doc):
        return each._replace(content=each.content.to_bytes())
    return each


def _in_worker(file: Path, chunk: Sequence[InputText]) -> tuple[Part, list[Warning]]:
    with warnings.catch_warnings(record=True) as caught:
        part = _tagger_in(file)(chunk)
    return part, [each.category(str(each.message)) for each in caught]


@lru_cache(maxsize=1)
def _tagger_in(file: Path) -> ChunkTagger:
    tagger, extensions = srsly.pickle_loads(file.read_bytes())
    Underscore.load_state(extensions)
    assert isinstance(tagger, ChunkTagger)
    return tagger
