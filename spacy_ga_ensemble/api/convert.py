"""From a user's file or folder to one file in another format."""

import io
from pathlib import Path

from spacy_ga_ensemble.api.overwriting import check_not_an_input
from spacy_ga_ensemble.core.errors import InputError, warn
from spacy_ga_ensemble.core.files import write_whole
from spacy_ga_ensemble.corpus import Corpus, CorpusOptions
from spacy_ga_ensemble.writing.docs import gold_texts
from spacy_ga_ensemble.writing.formats import format_for


def convert(
    source: Path, output: Path, options: CorpusOptions, *, overwrite: bool = False
) -> Corpus:
    written = format_for(output)
    check_not_an_input(output, source)
    corpus = options.read(source, quiet=True, exclude=[output])
    counts = corpus.counts
    if not counts.entities:
        warn(f"{source} has no entities.")
    buffer = io.BytesIO()
    written.join([written.encode(gold_texts(corpus, options.spans_key))], buffer)
    # Swapped arguments would otherwise overwrite the user's labelled file.
    is_guarded = not overwrite and output.suffix != ".spacy" and output.exists()
    if is_guarded and output.read_bytes() not in (b"", buffer.getvalue()):
        raise InputError(
            "this file exists and may hold labels, so it is left as it is. Give "
            "--overwrite to replace it.",
            output,
        )
    if counts.unknown_tokens and not written.marks_unknown:
        warn(
            f"{counts.unknown_tokens:,} unknown tokens will count as outside any "
            f"entity, since {output.suffix} cannot mark them. .spacy and .conll can."
        )
    write_whole(output, buffer.getvalue())
    return corpus
