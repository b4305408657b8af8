"""Components that annotate many Docs in one call, and the batch that they share.

spaCy does not tell a component when another pipeline sources it. So a component's `nlp`
is the pipeline that made it, or that last initialized it, and need not be the one that
runs it. What it must know of the components before it, it reads from the Doc.
"""

import re
import weakref
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

from spacy.language import Language
from spacy.pipeline import Pipe
from spacy.tokens import Doc

from spacy_ga_ensemble.core.batch import Batch
from spacy_ga_ensemble.core.compiled import compiled_if_worthwhile
from spacy_ga_ensemble.core.errors import InputError, warn
from spacy_ga_ensemble.core.files import write_whole
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.corpus.doc_batch import DocBatch, batches
from spacy_ga_ensemble.corpus.token_rules import DANDAS, split_at_dandas
from spacy_ga_ensemble.taggers.model import JointModel, MemberModel, join

# A batch is left behind when its last listener is skipped, or fails. These bound such
# batches while their Docs live, and leave room for those of many threads.
_MOST_BATCHES, _MOST_TOKENS = 64, 200_000

_SPLITS = "splits_at_dandas"  # in the meta, which spaCy reads before it calls a factory
_UNSPLIT_DANDA = re.compile(f"[{DANDAS}]\\w|[^{DANDAS}][{DANDAS}]")


class _OnItsWay(NamedTuple):
    batch: DocBatch
    last_listener: Any
    first_doc: weakref.ref[Doc]  # its callback drops the batch when the Doc goes


class BatchOwner:
    """Makes each batch once, and hands it to the components that listen to it.

    It is not a component itself, so no config names it and nothing of it is saved.
    """

    def __init__(self, nlp: Language) -> None:
        self._nlp = nlp
        self._batches: dict[int, _OnItsWay] = {}  # by the `id` of the first Doc
        self._joints: dict[MemberModel, JointModel | None] = {}

    @classmethod
    def of(cls, nlp: Language) -> "BatchOwner":
        """The one that the pipeline's components have, or else its first.

        A sourced component keeps that of the pipeline that made it.
        """
        for _, component in nlp.components:
            owner = getattr(component, "owner", None)
            if isinstance(owner, cls) and owner._nlp is nlp:
                return owner
        return cls(nlp)

    def batch_for(self, docs: Sequence[Doc], listener: Any) -> DocBatch:
        """The batch that earlier listeners had, unless the Docs have changed since."""
        key = id(docs[0])
        held = self._batches.pop(key, None)
        if held is None or listener.split_lines or not held.batch.holds(docs):
            held = _OnItsWay(
                self.new_batch(docs, listener.split_lines),
                [listener, *self._listeners()][-1],
                weakref.ref(docs[0], lambda _: self._batches.pop(key, None)),
            )
            if self._batches:
                self._drop_oldest()
        if listener is not held.last_listener:
            self._batches[key] = held
        return held.batch

    def new_batch(self, docs: Sequence[Doc], split_lines: bool = False) -> DocBatch:
        """With the marks that the pipeline's members were trained to see."""
        splitter = splitter_in(self._nlp)
        return DocBatch(docs, split_lines, splitter.kept_marks if splitter else None)

    def predict(self, model: MemberModel, batch: Batch) -> Spans:
        """Members with mostly the same features are scored in one pass."""
        joints = self._joints
        if model not in joints:
            models = (getattr(each, "model", None) for each in self._listeners())
            # A recaser's model, which is a subclass, reads other words.
            enabled = [each for each in models if type(each) is MemberModel]
            if model in enabled:
                joints = self._joints = dict.fromkeys(enabled) | join(enabled)
        joint = joints.get(model)
        return joint.predict(model, batch) if joint else model.predict(batch)

    def _listeners(self) -> list[Any]:
        return [c for _, c in self._nlp.pipeline if getattr(c, "owner", None) is self]

    def _drop_oldest(self) -> None:
        tokens = 0
        newest_first = reversed(self._batches.copy().items())
        for count, (key, held) in enumerate(newest_first):
            tokens += len(held.batch.text)
            if count >= _MOST_BATCHES or tokens > _MOST_TOKENS:
                self._batches.pop(key, None)

    def __getstate__(self) -> dict[str, Any]:
        return {"_nlp": self._nlp, "_batches": {}, "_joints": {}}


class BatchPipe(Pipe):
    """A component that annotates a batch of Docs, which its `BatchOwner` makes."""

    split_lines = False  # whether it needs a batch with a sentence for each line

    def __init__(self, nlp: Language, name: str) -> None:
        self.nlp, self.name, self.owner = nlp, name, BatchOwner.of(nlp)

    def annotate(self, docs: Sequence[Doc], batch: DocBatch) -> None:
        raise NotImplementedError

    def _run(self, docs: Sequence[Doc]) -> None:
        with compiled_if_worthwhile(sum(map(len, docs))):
            self.annotate(docs, self.owner.batch_for(docs, self))

    def __call__(self, doc: Doc) -> Doc:
        self._run([doc])
        return doc

    def pipe(self, stream: Iterable[Doc], *, batch_size: int = 1000) -> Iterator[Doc]:
        for docs in batches(stream, batch_size):
            try:
                self._run(docs)
            except Exception as error:
                self.get_error_handler()(self.name, self, docs, error)
            else:
                yield from docs


class SentenceSplitter(BatchPipe):
    """`ner_sentencizer`: writes sentence boundaries where a Doc has none."""

    def __init__(
        self,
        nlp: Language,
        name: str,
        *,
        split_lines: bool,
        kept_marks: frozenset[str] | None,  # None if no mark is skipped
    ) -> None:
        super().__init__(nlp, name)
        self.split_lines, self.kept_marks = split_lines, kept_marks
        # A danda can end a sentence only if it is a token. Changing a tokenizer is
        # slow, and that of a pipeline which is being loaded is about to be replaced.
        if nlp.path is not None or not nlp.meta.get(_SPLITS):
            split_at_dandas(nlp.tokenizer)
        nlp.meta[_SPLITS] = True

    def from_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> Self:
        split_at_dandas(self.nlp.tokenizer)
        return self

    def annotate(self, docs: Sequence[Doc], batch: DocBatch) -> None:
        batch.write_sentences(docs)
        if (
            docs[0].vocab is not self.nlp.vocab
            and not docs[0].has_unknown_spaces  # or no tokenizer made these tokens
            and any(map(_UNSPLIT_DANDA.search, batch.text.words.distinct))
        ):
            warn(
                f"{self.name} cannot end a sentence at a danda inside a token. If it "
                'was sourced, use nlp.add_pipe("ner_sentencizer") in its place, '
                "which makes the tokenizer split there."
            )


def splitter_in(nlp: Language) -> SentenceSplitter | None:
    """The first, enabled or not."""
    return next((c for _, c in nlp.components if isinstance(c, SentenceSplitter)), None)


def place_in(nlp: Language) -> None:
    """Make the components that the pipeline sourced its own, before it is trained."""
    for _, component in nlp.components:
        if isinstance(component, BatchPipe) and component.nlp is not nlp:
            component.nlp = nlp
            if isinstance(component, SentenceSplitter):
                split_at_dandas(nlp.tokenizer)


class SavedInFile:
    """spaCy's four methods of saving, for a component that keeps one file."""

    name: str
    file: str

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        raise NotImplementedError

    def load(self, data: bytes, source: str | Path) -> None:
        """source: the file, or else the component's name, for an error to give."""
        raise NotImplementedError

    def from_bytes(self, data: bytes, *, exclude: Iterable[str] = ()) -> Self:
        self.load(data, self.name)
        return self

    def to_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> None:
        write_whole(Path(path, self.file), self.to_bytes())

    def from_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> Self:
        file = Path(path, self.file)
        if not file.is_file():
            raise InputError("this component's file is missing.", file)
        self.load(file.read_bytes(), file)
        return self
