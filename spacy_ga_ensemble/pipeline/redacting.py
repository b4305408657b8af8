"""`redact`: a file or folder written again with its entities hidden, as a stream."""

import sys
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass, field
from itertools import groupby
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO

from spacy.language import Language
from spacy.tokens import Doc

from spacy_ga_ensemble.core.errors import EnsembleError, InputError, option
from spacy_ga_ensemble.core.files import (
    PathArgument,
    replacing,
    unpacked_path,
    writing_whole,
)
from spacy_ga_ensemble.core.outputs import check_outputs
from spacy_ga_ensemble.corpus.detection import CORPUS_SUFFIXES, FORMATS
from spacy_ga_ensemble.corpus.doc_batch import text_chunks
from spacy_ga_ensemble.corpus.input_file import Purpose, files_under
from spacy_ga_ensemble.corpus.raw_text import (
    GivenTexts,
    InputText,
    RecordIds,
    TextReader,
    root_of,
)
from spacy_ga_ensemble.corpus.reading import CorpusOptions
from spacy_ga_ensemble.corpus.records import Repairs, confidential
from spacy_ga_ensemble.corpus.tables.rows import TITLE
from spacy_ga_ensemble.corpus.writing.formats import stamp, stamped_by
from spacy_ga_ensemble.corpus.writing.hiding import Hidden, Records, Redacted, key_of
from spacy_ga_ensemble.corpus.writing.rewriting import Pair, Rewriter
from spacy_ga_ensemble.pipeline.hider import Hider
from spacy_ga_ensemble.pipeline.inputs import (
    check_texts,
    load_pipeline,
    with_pipeline_key,
)
from spacy_ga_ensemble.pipeline.overruling import added_rules
from spacy_ga_ensemble.pipeline.rule_files import RuleSources
from spacy_ga_ensemble.pipeline.streaming import skip_attributes
from spacy_ga_ensemble.pipeline.work_folder import ensemble_files
from spacy_ga_ensemble.voting.redaction import ExpectedRecall

# These would end a cell, a token or a string in some files.
_SEPARATORS = str.maketrans(dict.fromkeys("\"'\\,;|<> ", "_"))
_KINDS = {".csv", ".tsv", *CORPUS_SUFFIXES}.union(
    *(f.suffixes for f in FORMATS.values())
)


@dataclass
class Redaction:
    """What was hidden, and what was not."""

    expected: ExpectedRecall | None  # None if the recall is unknown
    texts: int = 0
    hidden: Counter[str] = field(default_factory=Counter)  # spans, by label
    unchanged: list[str] = field(default_factory=list)  # columns, fields and sheets
    left_out: list[Path] = field(default_factory=list)  # a folder's files with no text
    records: list[Any] = field(default_factory=list)  # those that were given in Python


def redact(
    pipeline: PathArgument | Language,
    text: PathArgument | GivenTexts,
    output: PathArgument | None = None,
    *,
    recall: float = 0.95,
    labels: str | Collection[str] | None = None,
    always: RuleSources = (),
    never: RuleSources = (),
    mask: str | None = None,
    numbered: bool = False,
    text_column: str | int | None = None,
    split: str | None = None,
    overwrite: bool = False,
    options: CorpusOptions | None = None,
    progress: Callable[[int], None] = lambda texts: None,
) -> Redaction:
    """Hide the entities in each text, and leave all else as it was.

    text: as for `tag`. Strings or records need no `output`, and come back as `records`.
    output: a file or folder of the same kind, or "-" for standard output.
    recall: the share of entities to hide completely. One out of reach is an error.
    labels: those to hide. By default, all.
    always, never: rules whose matches are, or are not, hidden, beside the pipeline's.
    mask: a character to put for each hidden one, in place of a label such as [PER].
    numbered: write [PER_1], with the same number for the same name within a text.
    split: what one text is in a text file: "file", the default, "paragraph" or "line".

    Returns the expected recall, what was hidden, and what was left as it was.
    """
    options = options or CorpusOptions()
    check_texts(text)
    _check_mask(mask, numbered)
    root = root_of(text) if isinstance(text, str | PathLike) else None
    if (root is None) != (output is None):
        raise EnsembleError(
            f"A file or folder needs an {option('output')}. A list of strings or "
            "records takes none, and comes back as `records`."
        )
    if root and output is not None:
        _check_kind(root, Path(output))
        inputs = [ensemble_files(pipeline), text, always, never]
        check_outputs(
            [(output, stamped_by("redact"))],
            inputs,
            overwrite=overwrite,
            folder=root.is_dir(),
        )
    nlp = load_pipeline(pipeline)
    column = None if text_column is None else str(text_column)
    unit = "paragraph" if split in (None, "file") else split
    reader = TextReader(options, nlp.tokenizer, column, None, unit)
    with ExitStack() as stack:
        key = with_pipeline_key(options, nlp, must_write=True).spans_key
        stack.enter_context(added_rules(nlp, always, never))
        if nlp is not pipeline:
            skip_attributes(nlp)
        hider = stack.enter_context(Hider(nlp, recall, labels, key, always))
        stack.enter_context(confidential())
        result, changed = Redaction(hider.expected), dict[str, bool]()

        def redacted(texts: Iterable[InputText]) -> Iterator[Pair]:
            numbers = dict[str, dict[str, int]]()
            texts = _joined(texts) if unit != split else texts
            for each, whole, found in hider.in_texts(texts):
                if is_new := each.starts_document or isinstance(each.content, Doc):
                    numbers.clear()
                parts = []
                for start, end, label, name in found:
                    own = numbers.setdefault(label, {})
                    number = own.setdefault(key_of(name).casefold(), len(own) + 1)
                    shown = label.translate(_SEPARATORS) + f"_{number}" * numbered
                    parts.append(Hidden(start, end, f"[{shown}]"))
                result.hidden.update(span.label for span in found)
                result.texts += len(each.headings) * is_new
                progress(result.texts)
                yield each, Redacted(whole, parts, mask)

        if root and output is not None:
            result.left_out = _rewrite(root, Path(output), reader, redacted, changed)
        else:
            given = list[Any](text)  # type: ignore[arg-type]
            for record, (_, own) in zip(
                given, redacted(reader.read(given)), strict=True
            ):
                record = dict(record) if isinstance(record, Mapping) else record
                result.records.append(Records([own], changed, True).hidden(record))
    result.unchanged = [str(name) for name in changed if not changed[name]]
    return result


def _joined(texts: Iterable[InputText]) -> Iterator[InputText]:
    """A text file's paragraphs in a few long parts, so that they share their names."""
    kinds = groupby(texts, lambda each: isinstance(each.content, str) and not each.row)
    for is_plain, own in kinds:
        if not is_plain:
            yield from own
            continue
        for i, some in enumerate(text_chunks(own, lambda each: len(each.content))):
            text = "\n\n".join(str(each.content) for each in some)
            yield some[0]._replace(content=text, starts_document=not i)


def _rewrite(
    root: Path,
    output: Path,
    reader: TextReader,
    redacted: Callable[[Iterable[InputText]], Iterator[Pair]],
    changed: dict[str, bool],
) -> list[Path]:
    """Returns a folder's files that were not read, and so are not in the output."""
    repairs, ids = Repairs(reader.options.strict), RecordIds(root)
    if not (files := files_under(root, Repairs(), with_spans=False)):
        raise InputError("there is no text to read.", root)

    def rewrite(
        file: Path, name: Path, opened: AbstractContextManager[BinaryIO]
    ) -> None:
        rewriter = Rewriter(
            reader.options.source(file, repairs, Purpose.WORDS), changed
        )
        with opened as out:
            rewriter.write(redacted(reader.texts_in(rewriter.source, ids)), out, name)
            out.flush()

    if root.is_dir():
        with replacing(output) as new:
            for file in files:
                target = new / file.relative_to(root)
                target.parent.mkdir(parents=True, exist_ok=True)
                rewrite(file, target, target.open("wb"))
    elif str(output) == "-":
        rewrite(root, output, nullcontext(sys.stdout.buffer))
    else:
        rewrite(root, output, writing_whole(output))
        stamp(output, "redact")
    repairs.warn()
    if any(repair.kind is TITLE for repair in repairs):
        changed["the title above the header"] = False
    return sorted(set(filter(Path.is_file, root.rglob("*"))) - set(files))


def _check_mask(mask: str | None, numbered: bool) -> None:
    if mask is None:
        return
    if numbered:
        raise EnsembleError(
            f"Give {option('mask')} or {option('numbered', True)}, not both."
        )
    if len(mask) != 1 or not mask.isprintable() or ord(mask) in _SEPARATORS:
        raise EnsembleError(
            f"{option('mask')} takes one character that is no space, quote or "
            f"separator, such as *, and not {mask!r}."
        )


def _check_kind(root: Path, output: Path) -> None:
    given, wanted = (unpacked_path(each).suffix.lower() for each in (root, output))
    if root.is_file() and given != wanted and wanted in _KINDS:
        raise InputError(
            "the output is the same kind of file as the input, so end its name "
            f"as that of {root.name} does.",
            output,
        )
