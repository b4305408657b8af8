"""The component behind every base tagger's factory, and the labels members know."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from spacy.language import Language
from spacy.scorer import get_ner_prf
from spacy.tokens import Doc
from spacy.training import Example

from spacy_ga_ensemble.core.batch import Batch
from spacy_ga_ensemble.core.errors import EnsembleError
from spacy_ga_ensemble.core.storage import digest_of
from spacy_ga_ensemble.corpus.doc_batch import DocBatch
from spacy_ga_ensemble.features.source import FeatureRecipe, TemplateSpec
from spacy_ga_ensemble.pipeline.annotations import (
    annotated_text,
    groups_of,
    write_entities,
    write_groups,
)
from spacy_ga_ensemble.pipeline.batch_pipe import BatchPipe, SavedInFile, place_in
from spacy_ga_ensemble.pipeline.dense import dense_inputs
from spacy_ga_ensemble.pipeline.privacy import guard_saving
from spacy_ga_ensemble.taggers.learner import Learner
from spacy_ga_ensemble.taggers.model import MemberModel
from spacy_ga_ensemble.taggers.recasing import CaseModel

_UNTRAINED = b"untrained"  # an empty file would look like a truncated one
AUGMENTATIONS = ("tokenizer", "lowercase", "names")

KnownLabels = tuple[str, ...] | None  # None if nothing says


class Member(SavedInFile, BatchPipe):
    """Fits a tagger on examples, and writes its entities to `doc.spans[name]`.

    The group's `attrs` hold its `labels`, its `scores`, and the fingerprint of its
    `model`, by which a vote knows whether its weights were learned for that model.
    """

    file = "model.zip"
    model_class: type[MemberModel] = MemberModel

    def __init__(
        self,
        nlp: Language,
        name: str,
        learner: Learner,
        features: Sequence[TemplateSpec],
        augment: Sequence[str],
        set_ents: bool,
        initializer: Callable[[Language, "Member", Iterable[Example]], None],
    ) -> None:
        for kind in augment:
            if kind not in AUGMENTATIONS:
                raise EnsembleError(
                    f"{name}: `augment` takes {list(AUGMENTATIONS)}, not {kind!r}."
                )
        super().__init__(nlp, name)
        self.vocab = nlp.vocab
        self.learner = learner
        self.features = FeatureRecipe.from_specs(features)
        self.augment = tuple(sorted(set(augment)))
        self.set_ents = set_ents
        self.model: MemberModel | None = None
        self._initializer = initializer

    @property
    def labels(self) -> tuple[str, ...]:
        return self.model.tagger.labels if self.model else ()

    @property
    def trained_model(self) -> MemberModel:
        if self.model is None:
            raise EnsembleError(
                f"The member {self.name!r} is not trained. Call `nlp.initialize` with "
                "labelled examples, or run `python -m spacy ga-ensemble train`."
            )
        return self.model

    def set_model(self, model: MemberModel | None) -> None:
        self.model = model
        # Now, since a string first added inside `memory_zone` would be evicted.
        for label in self.labels:
            self.nlp.vocab.strings.add(label)

    def initialize(  # type: ignore[override]
        self, get_examples: Callable[[], Iterable[Example]], *, nlp: Language
    ) -> None:
        """Fit on the examples' reference Docs."""
        place_in(nlp)
        guard_saving(nlp)
        self._initializer(nlp, self, get_examples())

    def annotate(self, docs: Sequence[Doc], batch: DocBatch) -> None:
        model = self.trained_model
        spans = self.owner.predict(model, self.as_read(docs, batch))
        write = write_entities if self.set_ents else write_groups
        write(docs, self.name, spans, batch, model=model.fingerprint)

    def as_read(self, docs: Sequence[Doc], batch: DocBatch) -> Batch:
        """What its model tags: the batch recased, and with all of its inputs."""
        recaser = batch.shared(self.nlp, lambda: recaser_in(self.nlp))
        read = recaser.read(docs, batch) if recaser else batch
        self.supply(read)
        return self._annotated(self.trained_model, docs, batch, read)

    def supply(self, batch: Batch) -> None:
        """Give the batch the inputs that it lacks, with other members' in one pass."""
        own = self.trained_model.inputs
        if not own or set(own) <= batch.dense.keys():
            return
        names = {each.partition(":")[0] for each in own}
        models = [member.model for member in self._fellows() if member.model]
        others = (i for m in models for i in m.inputs if i.partition(":")[0] in names)
        wanted = sorted({*own, *others} - batch.dense.keys())
        everything = batch.text, np.ones(batch.text.sentence_count, dtype=bool)
        batch.dense |= dense_inputs(self.nlp, wanted, [everything])[0]

    def _fellows(self) -> list["Member"]:
        """The members that read the same words."""
        return enabled_members(self.nlp)

    def _annotated(
        self, model: MemberModel, docs: Sequence[Doc], batch: DocBatch, read: Batch
    ) -> Batch:
        """The batch as it is `read`, with the POS tags and the like for the model."""
        if not model.features.annotations:
            return read
        text = annotated_text(docs, batch, model.features.annotations, repr(self.name))
        key = digest_of({k: [v.distinct, v.ids] for k, v in text.annotations.items()})
        annotated = read.shared(
            key, lambda: Batch(replace(text, words=read.text.words))
        )
        annotated.dense = read.dense
        return annotated

    def score(self, examples: Iterable[Example], **kwargs: Any) -> dict[str, Any]:
        return get_ner_prf(examples) if self.set_ents else {}

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        return self.model.to_bytes() if self.model else _UNTRAINED

    def load(self, data: bytes, source: str | Path) -> None:
        # In a pipeline's bytes, 0.1.0 stored an untrained member as nothing.
        is_untrained = data == _UNTRAINED or (not data and source == self.name)
        read = self.model_class.from_bytes
        self.set_model(None if is_untrained else read(data, source))


class Recaser(Member):
    """`ner_recaser`: has members read text in the letter case that they learned from.

    It is fitted as a member is, but has no vote and changes no Doc. It has no model,
    and does nothing, where the training text makes no use of case.
    """

    model_class = CaseModel

    def annotate(self, docs: Sequence[Doc], batch: DocBatch) -> None:
        self.read(docs, batch)

    def _fellows(self) -> list[Member]:
        return []

    def read(self, docs: Sequence[Doc], batch: DocBatch) -> Batch:
        """What members tag in place of the batch, which has the same tokens."""

        def recased() -> Batch | None:
            if not isinstance(model := self.model, CaseModel):
                return None
            annotated = self._annotated(model, docs, batch, batch)
            words = model.recased(annotated, self.supply)
            return None if words is None else Batch(replace(batch.text, words=words))

        # Not the batch itself, which would then be freed only as a cycle.
        return batch.shared(self, recased) or batch


def recaser_in(nlp: Language) -> Recaser | None:
    return next((c for _, c in nlp.pipeline if isinstance(c, Recaser)), None)


def enabled_members(nlp: Language) -> list[Member]:
    """During training, frozen and sourced members are not among them."""
    ours = (each for _, each in nlp.pipeline if isinstance(each, Member))
    return [each for each in ours if not isinstance(each, Recaser)]


def known_labels(nlp: Language, member: str, doc: Doc) -> KnownLabels:
    """The labels that a member votes on. It abstains on the rest."""
    return listed_labels(doc, member) or component_labels(nlp, member)


def listed_labels(doc: Doc, member: str) -> KnownLabels:
    return tuple(groups_of([doc], member)[0].attrs.get("labels") or ()) or None


def component_labels(nlp: Language, member: str) -> KnownLabels:
    """The labels of the components that write the member's span group."""
    labels: set[str] = set()
    for name, component in nlp.components:
        if group_of(name, component) == member:
            labels.update(getattr(component, "labels", ()))
    return tuple(sorted(labels)) or None


def group_of(name: str, component: object) -> str:
    """The span group that a component writes, if it writes one."""
    return getattr(component, "key", name)
