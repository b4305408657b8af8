"""`tag`: from raw text, or a corpus's words, to a file of entities.

Texts are tagged and encoded a chunk at a time, here or in other processes, so memory
does not grow with the input.
"""

import sys
import warnings
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain, islice, pairwise
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import joblib
import srsly
from spacy.language import Language
from spacy.tokens import Doc
from spacy.tokens.underscore import Underscore

from spacy_ga_ensemble.core.errors import (
    EnsembleError,
    InputError,
    check_probability,
    corpus_option,
    warn,
)
from spacy_ga_ensemble.core.files import PathArgument, writing_whole
from spacy_ga_ensemble.core.outputs import check_outputs
from spacy_ga_ensemble.core.parallel import local_cores, workers
from spacy_ga_ensemble.corpus.doc_batch import text_chunks
from spacy_ga_ensemble.corpus.input_file import InputFile
from spacy_ga_ensemble.corpus.raw_text import (
    GivenTexts,
    InputText,
    TextReader,
    pieces_of,
    root_of,
)
from spacy_ga_ensemble.corpus.reading import CorpusOptions
from spacy_ga_ensemble.corpus.records import Passage
from spacy_ga_ensemble.corpus.tokenizing import tokenized
from spacy_ga_ensemble.corpus.writing.formats import (
    OutputFormat,
    format_for,
    stamp,
    stamped_by,
)
from spacy_ga_ensemble.corpus.writing.tagged import TaggedText, TextSpan
from spacy_ga_ensemble.pipeline.annotations import (
    entity_setters,
    joined_docs,
    scored_spans,
)
from spacy_ga_ensemble.pipeline.converting import doc_texts
from spacy_ga_ensemble.pipeline.dense import encoder_threads, encoders_in
from spacy_ga_ensemble.pipeline.inputs import (
    at_threshold,
    check_texts,
    load_pipeline,
    with_pipeline_key,
)
from spacy_ga_ensemble.pipeline.overruling import added_rules
from spacy_ga_ensemble.pipeline.rule_files import RuleSources
from spacy_ga_ensemble.pipeline.streaming import BoundedVocab, skip_attributes
from spacy_ga_ensemble.pipeline.token_map import without_entities
from spacy_ga_ensemble.pipeline.weighted_vote import spans_key_of
from spacy_ga_ensemble.pipeline.work_folder import ensemble_files

_CHUNKS_FOR_A_WORKER = 8  # that are read ahead


class _Part(NamedTuple):
    data: bytes
    texts: int
    entities: Counter[str]


class _ChunkTagger:
    def __init__(self, nlp: Language, written: OutputFormat, key: str | None) -> None:
        self.nlp, self._encode, self._key = nlp, written.encode, key
        self._writes_tokens = written.is_corpus
        self._vocab, self._setters = BoundedVocab(nlp), entity_setters(nlp)

    def __call__(self, chunk: Sequence[InputText]) -> _Part:
        with self._vocab.zone():
            texts = self._tagged(chunk)
            labels = Counter(span.label for text in texts for span in text.spans)
            return _Part(self._encode(texts), len(texts), labels)

    def _tagged(self, chunk: Sequence[InputText]) -> list[TaggedText]:
        try:
            if not any(map(self._is_long, chunk)):
                docs = self.nlp.pipe([self._doc_of(each) for each in chunk])
                return [
                    text
                    for doc, each in zip(docs, chunk, strict=True)
                    for text in self._texts_of(doc, each)
                ]
            if len(chunk) == 1:
                return [self._in_pieces(chunk[0])]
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
        middle = len(chunk) // 2  # halving finds the text that is long or at fault
        return self._tagged(chunk[:middle]) + self._tagged(chunk[middle:])

    def _is_long(self, each: InputText) -> bool:
        return isinstance(each.content, str) and len(each.content) > self.nlp.max_length

    def _in_pieces(self, each: InputText) -> TaggedText:
        """Each piece is a Doc, which is kept only if the output needs its tokens."""
        text, docs, spans = str(each.content), [], []
        cuts = sorted({0, *(start for start, _ in pieces_of(text)), len(text)})
        for start, end in pairwise(cuts):
            doc = self.nlp(self._doc_of(each._replace(content=text[start:end])))
            spans += self._spans_of(doc, start)
            if self._writes_tokens:
                docs.append(doc)
        tokens = joined_docs(docs)[:] if docs else None
        return TaggedText(text, spans, *each.headings[0], tokens, each.starts_document)

    def _doc_of(self, each: InputText) -> Doc:
        nlp, content = self.nlp, each.content
        if isinstance(content, bytes):
            content = Doc(nlp.vocab).from_bytes(content)
        if isinstance(content, Doc):
            doc = without_entities(content, nlp.vocab)
            doc.has_unknown_spaces = content.has_unknown_spaces
            return doc
        passage = Passage(content, (), each.line)
        return tokenized(passage, nlp.tokenizer, nlp.vocab, InputFile(each.path))[0]

    def _spans_of(self, doc: Doc, offset: int = 0) -> list[TextSpan]:
        return [
            TextSpan(offset + span.start_char, offset + span.end_char, span.label_, p)
            for span, p in scored_spans(doc, self._key, self._setters)
        ]

    def _texts_of(self, doc: Doc, each: InputText) -> Iterator[TaggedText]:
        return doc_texts(
            doc,
            self._spans_of(doc),
            each.headings,
            starts_document=each.starts_document,
            text=each.content if isinstance(each.content, str) else None,
        )


def _tagged_parts(
    tagger: _ChunkTagger, texts: Iterable[InputText], jobs: int
) -> Generator[_Part, None, None]:
    """In the order of the texts, whatever the number of processes."""
    waiting = text_chunks(texts, _size_of)
    with workers(jobs):
        count = joblib.effective_n_jobs(None)
        waves = iter(lambda: list(islice(waiting, count * _CHUNKS_FOR_A_WORKER)), [])
        first = next(waves, []) if count > 1 else []
        # A few chunks would not keep workers busy, but an encoder can share out each.
        is_short = len(first) < count * _CHUNKS_FOR_A_WORKER
        if not first or (is_short and encoders_in(tagger.nlp)):
            with encoder_threads(tagger.nlp, local_cores()):
                yield from map(tagger, chain(first, waiting))
            return
        with TemporaryDirectory() as folder, joblib.Parallel() as parallel:
            # It carries the threshold, and any functions and extensions of `--code`.
            file = Path(folder, "tagger")
            file.write_bytes(srsly.pickle_dumps((tagger, Underscore.get_state())))
            for wave in chain([first], waves):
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


def _in_worker(file: Path, chunk: Sequence[InputText]) -> tuple[_Part, list[Warning]]:
    with warnings.catch_warnings(record=True) as caught:
        part = _tagger_in(file)(chunk)
    return part, [each.category(str(each.message)) for each in caught]


@lru_cache(maxsize=1)
def _tagger_in(file: Path) -> _ChunkTagger:
    tagger, extensions = srsly.pickle_loads(file.read_bytes())
    Underscore.load_state(extensions)
    assert isinstance(tagger, _ChunkTagger)
    return tagger


@dataclass(frozen=True)
class Tagging:
    """How much was written."""

    texts: int
    entities: dict[str, int]  # by label


def tag(
    pipeline: PathArgument | Language,
    text: PathArgument | GivenTexts,
    output: PathArgument,
    *,
    threshold: float | None = None,
    always: RuleSources = (),
    never: RuleSources = (),
    text_column: str | int | None = None,
    id_column: str | None = None,
    split: str | None = None,
    jobs: int = 1,
    overwrite: bool = False,
    options: CorpusOptions | None = None,
    progress: Callable[[int], None] = lambda texts: None,
) -> Tagging:
    """Find the entities in each text, and write them in the texts' order.

    text: a file, a folder, "-" for standard input, or strings or records.
    output: a file whose suffix chooses the format, or "-" for JSONL on standard output.
    threshold: the least confidence of an entity, in place of the vote's own.
    always, never: rules whose matches are, or are not, entities, beside the pipeline's.
    text_column, id_column: in a table or JSON, if they are not "text" and "id".
    split: what one text is in a text file: "file", "paragraph" or "line". By default
        a file of a folder, and else a paragraph.
    overwrite: replace any file, not only an unedited JSONL, CSV or page from `tag`.

    Returns how many texts were written, and how many entities of each label.
    """
    options = options or CorpusOptions()
    check_probability("threshold", threshold)
    check_texts(text)
    if options.label_map:
        warn(
            f"{corpus_option('label_map')} is ignored: it renames a corpus's labels, "
            "and none are read."
        )
    is_piped = str(output) == "-"
    written = format_for(Path(output), otherwise=".jsonl" if is_piped else None)
    root = root_of(text) if isinstance(text, str | PathLike) else None
    check_outputs(
        [(output, None if written.is_corpus else stamped_by("tag"))],
        [ensemble_files(pipeline), root and text, options.label_map, always, never],
        overwrite=overwrite,
    )
    reader = TextReader(
        options,
        text_column=None if text_column is None else str(text_column),
        id_column=id_column,
        split=split or ("file" if root and root.is_dir() else None),
    )
    nlp = load_pipeline(pipeline)
    key = with_pipeline_key(options, nlp, must_write=True).spans_key
    if (always or never) and key not in (None, spans_key_of(nlp)):
        raise EnsembleError(
            f"Rules change a pipeline's entities, and not doc.spans[{key!r}]. Leave "
            f"out {corpus_option('spans_key')}."
        )
    texts = replace(reader, tokenizer=nlp.tokenizer).read(text)
    count, entities = 0, Counter[str]()

    def counted(parts: Iterable[_Part]) -> Iterator[bytes]:
        nonlocal count
        for part in parts:
            count += part.texts
            entities.update(part.entities)
            progress(count)
            yield part.data
        if not count and root is not None:
            raise InputError("there is no text to read.", root)

    with (
        at_threshold(nlp, threshold, key),
        added_rules(nlp, always, never),
        closing(_tagged_parts(_ChunkTagger(nlp, written, key), texts, jobs)) as parts,
        nullcontext(sys.stdout.buffer)
        if is_piped
        else writing_whole(Path(output)) as file,
    ):
        if nlp is not pipeline and not written.is_corpus:
            skip_attributes(nlp)
        written.join(counted(parts), file)
        file.flush()
    if not is_piped:
        stamp(Path(output), "tag")
    return Tagging(count, dict(sorted(entities.items())))
