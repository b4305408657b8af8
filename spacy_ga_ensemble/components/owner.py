"""What the components of one pipeline share."""

import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple

from spacy.language import Language
from spacy.tokens import Doc

from spacy_ga_ensemble.core.batch import Batch
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.documents.doc_batch import DocBatch
from spacy_ga_ensemble.taggers.joint import JointModel, join
from spacy_ga_ensemble.taggers.model import MemberModel

# A batch is left behind when its last listener is skipped, or fails. These bound such
# batches while their Docs live, and leave room for those of many threads.
_MOST_BATCHES, _MOST_TOKENS = 64, 200_000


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

    def batch_for(
        self, docs: Sequence[Doc], listener: Any, *, untouched: bool = False
    ) -> DocBatch:
        """The batch that earlier listeners had, unless the Docs have changed since.

        `untouched` Docs come straight from a listener, so they need no checking.
        """
        key = id(docs[0])
        held = self._batches.pop(key, None)
        if (
            held is None
            or listener.split_lines
            or not held.batch.holds(docs, untouched)
        ):
            held = _OnItsWay(
                DocBatch(docs, listener.split_lines),
                [listener, *self._listeners()][-1],
                weakref.ref(docs[0], lambda _: self._batches.pop(key, None)),
            )
            if self._batches:
                self._drop_oldest()
        if listener is not held.last_listener:
            self._batches[key] = held
        return held.batch

    def predict(self, model: MemberModel, batch: Batch) -> Spans:
        """Members with mostly the same features are scored in one pass."""
        joints = self._joints
        if model not in joints:
            models = (getattr(each, "model", None) for each in self._listeners())
            enabled = [each for each in models if each is not None]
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
