"""Users' files to Docs, and back."""

from spacy_ga_ensemble.corpus.corpus import Corpus
from spacy_ga_ensemble.corpus.options import CorpusOptions, read_corpus

__all__ = ["Corpus", "CorpusOptions", "read_corpus"]
