"""Running text, or a table of it, as a corpus with no labels."""

from itertools import groupby
from operator import attrgetter
from os import PathLike
from pathlib import Path
from typing import Any

from spacy_ga_ensemble.corpus.builder import CorpusBuilder
from spacy_ga_ensemble.corpus.corpus import Corpus
from spacy_ga_ensemble.corpus.language import blank_pipeline
from spacy_ga_ensemble.corpus.options import CorpusOptions
from spacy_ga_ensemble.corpus.raw_text import RawReader, RawText
from spacy_ga_ensemble.corpus.records import Passage
from spacy_ga_ensemble.corpus.repairs import Repairs
from spacy_ga_ensemble.corpus.source import Purpose


def read_prose(path: str | PathLike[str], options: CorpusOptions) -> Corpus:
    """Its texts are those that `tag` would read."""
    tokenizer = blank_pipeline(options.lang).tokenizer
    corpus = Corpus(Path(path), Repairs(options.strict), tokenizer)
    builder = CorpusBuilder(corpus, {}, options.sentences_per_doc)
    split = "file" if Path(path).is_dir() else "paragraph"
    texts = RawReader(encoding=options.encoding, split=split).read(path)
    for file, own in groupby(texts, attrgetter("path")):
        builder.add(
            (Passage(raw.text, [], raw.line, kept=_kept(raw)) for raw in own),
            options.source(file, corpus.repairs, Purpose.WORDS),
        )
    return corpus


def _kept(raw: RawText) -> dict[str, Any]:
    return {**raw.heading.fields, "id": raw.heading.id}
