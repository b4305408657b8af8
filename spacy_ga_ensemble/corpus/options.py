"""How to read a corpus, and the reading itself."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

from spacy_ga_ensemble.core.errors import EnsembleError, InputError, warn
from spacy_ga_ensemble.corpus.builder import CorpusBuilder
from spacy_ga_ensemble.corpus.corpus import Corpus, Tokenizer
from spacy_ga_ensemble.corpus.docs import CHUNKS
from spacy_ga_ensemble.corpus.files import NOT_DATA, files_under
from spacy_ga_ensemble.corpus.formats import format_of
from spacy_ga_ensemble.corpus.label_map import LabelMap, load_label_map
from spacy_ga_ensemble.corpus.language import MULTILINGUAL, blank_pipeline
from spacy_ga_ensemble.corpus.plausibility import PlausibilityCheck
from spacy_ga_ensemble.corpus.repairs import Repairs
from spacy_ga_ensemble.corpus.source import Column, Purpose, SourceFile, Texts


@dataclass(frozen=True, kw_only=True)
class CorpusOptions:
    """The settings that every command shares. `read_corpus` describes them."""

    lang: str | None = None  # None if not given: a pipeline's own, or else `xx`
    encoding: str = "utf-8"
    format: str | None = None
    label_map: LabelMap | None = None
    strict: bool = False
    allow_implausible: bool = False
    word_column: Column | None = None
    tag_column: Column | None = None
    pos_column: Column | None = None
    chunk_column: Column | None = None
    sentence_column: Column | None = None
    sentences_per_doc: int = 10
    spans_key: str | None = None

    def __post_init__(self) -> None:
        if self.sentences_per_doc < 1:
            raise EnsembleError("--sentences-per-doc must be at least 1.")
        key = self.spans_key
        if key is not None and key.strip() in ("", CHUNKS, "zones"):
            raise EnsembleError(
                f"--spans-key cannot be {self.spans_key!r}, since a group of entities "
                'needs a name of its own. spaCy\'s usual one is "sc".'
            )

    def read(
        self,
        path: str | PathLike[str],
        tokenizer: Tokenizer | None = None,
        *,
        quiet: bool = False,
        purpose: Purpose = Purpose.GOLD,
        exclude: Collection[Path] = (),
        texts: Texts = tuple,
    ) -> Corpus:
        """Read a file or a folder.

        tokenizer: splits texts and lends its vocab, in place of `lang`'s.
        quiet: leave it to the caller to show the repairs, rather than warn.
        exclude: files of the folder to pass over.
        texts: what was tagged, for predictions that leave it out.
        """
        repairs = Repairs(self.strict)
        files = files_under(Path(path), repairs)
        tokenizer = tokenizer or blank_pipeline(self.lang).tokenizer
        corpus = Corpus(Path(path), repairs, tokenizer, self.spans_key)
        label_map = load_label_map(self.label_map)
        builder = CorpusBuilder(corpus, label_map, self.sentences_per_doc)
        check = PlausibilityCheck(corpus, purpose, self.allow_implausible)
        for file in files:
            if any(file.samefile(other) for other in exclude if other.exists()):
                continue
            source = replace(self.source(file, corpus.repairs, purpose), texts=texts)
            before = len(corpus)
            found = format_of(source, self.format)
            source.reading.format = found.name
            builder.add(found.read(source), source)
            if len(corpus) > before:
                corpus.readings[file] = str(source.reading)
            elif file != corpus.path:
                source.repair(NOT_DATA, None)
            check.after_file(source, corpus[before:])
        check.after_all()
        if all(token.is_space for doc in corpus for token in doc):
            reasons = "".join(f"\n{repair}" for repair in corpus.repairs)
            raise InputError(f"there is no text to read.{reasons}", path)
        if purpose is Purpose.GOLD:
            builder.warn_of_idle_map()
        for repair in () if quiet else corpus.repairs:
            warn(str(repair))
        return corpus

    def source(self, file: Path, repairs: Repairs, purpose: Purpose) -> SourceFile:
        roles = ("word", "tag", "pos", "chunk", "sentence")
        given = {role: getattr(self, f"{role}_column") for role in roles}
        chosen = {role: column for role, column in given.items() if column is not None}
        is_nested = self.spans_key is not None and purpose is not Purpose.WORDS
        return SourceFile(
            file, self.encoding, repairs, chosen, purpose, keeps_overlaps=is_nested
        )


def read_corpus(
    path: str | PathLike[str],
    *,
    lang: str = MULTILINGUAL,
    encoding: str = "utf-8",
    format: str | None = None,
    label_map: LabelMap | None = None,
    strict: bool = False,
    allow_implausible: bool = False,
    word_column: Column | None = None,
    tag_column: Column | None = None,
    pos_column: Column | None = None,
    chunk_column: Column | None = None,
    sentence_column: Column | None = None,
    sentences_per_doc: int = 10,
    spans_key: str | None = None,
) -> Corpus:
    """Read a labelled file or folder as Docs, with a warning for each kind of repair.

    lang: the language whose tokenizer splits texts that come without tokens.
    format: the format's name, where the file does not show it.
    label_map: new labels by old, where "O" drops one; a JSON file; or a map's name.
    strict: raise an error in place of making a repair.
    allow_implausible: only warn of a result that looks like a misreading.
    *_column: a number from 1, or a name in the header, where the guess is wrong.
    sentences_per_doc: the size of a Doc in a file with no document marks.
    spans_key: keep every span in `doc.spans[spans_key]`, the outermost in `doc.ents`.
    """
    options = dict(locals())  # all but the path are fields of the same names
    del options["path"]
    return CorpusOptions(**options).read(path)
