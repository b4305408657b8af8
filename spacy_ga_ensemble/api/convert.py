"""From a user's file or folder to a DocBin."""

from pathlib import Path

from spacy.tokens import DocBin

from spacy_ga_ensemble.core.errors import InputError, warn
from spacy_ga_ensemble.core.files import write_whole
from spacy_ga_ensemble.corpus import Corpus, CorpusOptions


def convert(source: Path, output: Path, options: CorpusOptions) -> Corpus:
    # This also keeps swapped arguments from overwriting the user's labelled file.
    if output.suffix != ".spacy" or output.is_dir():
        raise InputError("the output must be a file whose name ends in .spacy.", output)
    if output.exists() and source.exists() and output.samefile(source):
        raise InputError("the output would overwrite the input.", output)
    corpus = options.read(source, quiet=True, exclude=[output])
    if not corpus.counts.entities:
        warn(f"{source} has no entities.")
    write_whole(output, DocBin(docs=corpus).to_bytes())
    return corpus
