"""`external_ner`: an outside system as a member.

Docs are cut into passages, and the character spans that the system finds in them are
aligned with the Docs' tokens. The pipeline's meta notes which model the system was.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from spacy.attrs import IDX, LENGTH
from spacy.language import Language
from spacy.tokens import Doc, Span, SpanGroup

from spacy_ga_ensemble.core.arrays import Ints
from spacy_ga_ensemble.core.errors import EnsembleError, warn
from spacy_ga_ensemble.core.scoring import Entity
from spacy_ga_ensemble.core.spans import OUTSIDE
from spacy_ga_ensemble.corpus.doc_batch import DocBatch
from spacy_ga_ensemble.corpus.records import quoted
from spacy_ga_ensemble.corpus.writing.tagged import TextSpan
from spacy_ga_ensemble.pipeline.batch_pipe import BatchPipe
from spacy_ga_ensemble.pipeline.systems import (
    FunctionSystem,
    Passage,
    SpacySystem,
    System,
)
from spacy_ga_ensemble.pipeline.tracked_groups import TrackedGroups

_ALIGNMENT_MODES = ("expand", "contract", "strict")
# spaCy reads meta.json before it calls a factory, and a component's own files after.
_META_KEY = "external_models"
_KINDS = {"pipeline": "spaCy pipeline", "transformer": "Hugging Face model"}


class OutsideModel(NamedTuple):
    setting: str  # the factory's setting that names `source`
    source: str
    revision: str | None


class ExternalMember(BatchPipe):
    """Writes an outside system's entities to `doc.spans[name]`.

    It is only ever run, so it has nothing to fit and nothing to save but its config.
    """

    labels: tuple[str, ...] = ()  # as mapped; empty if the system does not say

    def __init__(
        self,
        nlp: Language,
        name: str,
        model: OutsideModel | Callable[..., Any],
        label_map: Mapping[str, str],
        labels: Sequence[str] | None,
        by_sentence: bool,
        alignment_mode: str,
    ) -> None:
        if alignment_mode not in _ALIGNMENT_MODES:
            raise EnsembleError(
                f"{name}: `alignment_mode` is one of {', '.join(_ALIGNMENT_MODES)}, "
                f"not {alignment_mode!r}."
            )
        super().__init__(nlp, name)
        self.by_sentence, self.alignment_mode = by_sentence, alignment_mode
        self._model, self._given_map = model, label_map
        self._only = None if labels is None else frozenset(labels)
        self._warned = False
        self._system: System | None = None
        self._own_labels: tuple[Sequence[str], Sequence[str]] | None = None
        self._note = note = nlp.meta.get(_META_KEY, {}).get(name, {})
        # A factory cannot tell whether a member that is being loaded will be disabled,
        # so the model of a saved one waits until it is known to be needed.
        is_saved = (
            isinstance(model, OutsideModel) and note.get("source") == model.source
        )
        if is_saved and nlp.path is None:
            self._map_labels(tuple(note["labels"]), tuple(note.get("mapped_tags", ())))
        else:
            self._loaded()

    def from_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> Self:
        """It has no files, but by now spaCy has disabled what it will."""
        if self.name not in self.nlp.disabled:
            self._loaded()
        return self

    def memory_zone(self, mem: object = None) -> AbstractContextManager[None]:
        """`nlp.memory_zone` enters this. A spaCy system has a vocab of its own."""
        return self._system.memory_zone() if self._system else nullcontext()

    def annotate(self, docs: Sequence[Doc], batch: DocBatch) -> None:
        for doc, found in zip(docs, self._find(docs, batch), strict=True):
            scores, unaligned = _aligned(doc, found, self.alignment_mode)
            attrs: dict[str, Any] = {"unaligned": len(unaligned)}
            if self.labels:
                attrs["labels"] = list(self.labels)
            if None not in scores.values():
                attrs["scores"] = list(scores.values())
            spans = [Span(doc, *place) for place in scores]
            TrackedGroups.of(doc)[self.name] = SpanGroup(
                doc, name=self.name, attrs=attrs, spans=spans
            )
            if unaligned and not self._warned:
                self._warned = True
                warn(
                    f"{self.name!r} found {quoted(unaligned[0])}, which does "
                    f"not align with this pipeline's tokens (alignment_mode = "
                    f"{self.alignment_mode!r}). Such spans are counted in "
                    f"doc.spans[{self.name!r}].attrs['unaligned']."
                )

    def _find(self, docs: Sequence[Doc], batch: DocBatch) -> list[list[TextSpan]]:
        """Each Doc's spans, under their mapped labels."""
        found: list[list[TextSpan]] = [[] for _ in docs]
        system = self._loaded()
        placed = list(_passages(docs, batch, self.by_sentence, system.longest_passage))
        if not placed:
            return found
        answers = system.find([passage for _, _, passage in placed])
        for (i, offset, _), spans in zip(placed, answers, strict=True):
            for start, end, own_label, score in spans:
                label = self.label_map.get(own_label, own_label)
                if label != OUTSIDE and (self._only is None or label in self._only):
                    span = TextSpan(offset + start, offset + end, label, score)
                    found[i].append(span)
        return found

    def _loaded(self) -> System:
        if self._system is None:
            if isinstance(self._model, OutsideModel):
                system = self._load(self._model)
            else:
                system = FunctionSystem(self.name, self._model)
            if (system.labels, system.mapped_tags) != self._own_labels:
                self._map_labels(system.labels, system.mapped_tags)
            self._system = system
        return self._system

    def _map_labels(self, own: Sequence[str], applied: Sequence[str]) -> None:
        """applied: the entries for whole tags, which a transformer maps itself."""
        self._own_labels = own, applied
        self.label_map = {k: v for k, v in self._given_map.items() if k not in applied}
        self.labels = _known_labels(self.name, own, self.label_map, self._only)
        # Now, since a string first added inside `memory_zone` would be evicted.
        for label in self.labels:
            self.nlp.vocab.strings.add(label)

    def _load(self, model: OutsideModel) -> System:
        """Warn if it is not the model that was noted, and note the one that it is."""
        member, earlier = self.name, self._note
        source, kind = model.source, _KINDS[model.setting]
        # A relative path also works from elsewhere, while the model stays in place.
        places = [Path(source).expanduser()]
        if earlier.get("source") == source and "folder" in earlier:
            places.append(Path(earlier["folder"]))
        folder = next((place for place in places if place.is_dir()), None)
        try:
            system = self._system_at(model, str(folder or source))
        except EnsembleError as error:
            problem = str(error).rstrip(".")
            raise EnsembleError(
                f"The member {member!r} cannot use {source!r}: {problem}."
            ) from error
        # A failure in another's files or code can be of any type.
        except Exception as error:
            version = f" (version {saved})" if (saved := earlier.get("version")) else ""
            raise EnsembleError(
                f"The member {member!r} needs the {kind} {source!r}{version}, which "
                f"could not be loaded: {str(error).strip().rstrip('.')}. Install it, "
                f"or give its name or folder as `{model.setting}` under "
                f"[components.{member}] in the config."
            ) from error
        note = {"source": source, "version": system.version, "labels": [*system.labels]}
        for key in ("version", "labels"):
            if earlier.get(key) not in (None, note[key]):
                commit = earlier.get("commit")
                warn(
                    f"The member {member!r} was saved with a {kind} of {key} "
                    f"{earlier[key]}, and {source!r} now has {note[key]}. The vote's "
                    "weights may no longer suit it."
                    + (f' To go back, set revision = "{commit}".' if commit else "")
                )
        for key in ("commit", "mapped_tags"):
            if value := getattr(system, key):
                note[key] = value
        if folder and not places[0].is_absolute():
            note["folder"] = str(folder.resolve())
        self.nlp.meta[_META_KEY] = self.nlp.meta.get(_META_KEY, {}) | {member: note}
        return system

    def _system_at(self, model: OutsideModel, place: str) -> System:
        if model.setting == "pipeline":
            return SpacySystem(place)
        try:
            from spacy_ga_ensemble.pipeline.transformer import TransformerSystem
        except ImportError as error:
            raise ImportError(
                f"{error}; install spacy_ga_ensemble with its `transformers` extra"
            ) from error
        saved_labels = self._note.get("labels", ())
        return TransformerSystem(place, model.revision, self._given_map, saved_labels)


def _known_labels(
    name: str,
    own: Sequence[str],
    label_map: Mapping[str, str],
    chosen: frozenset[str] | None,
) -> tuple[str, ...]:
    if not all(label.strip() for label in label_map.values()):
        raise EnsembleError(
            f'{name}: `label_map` has an empty label. Map to "{OUTSIDE}" to drop one.'
        )
    mapped = {label_map.get(label, label) for label in own} - {OUTSIDE}
    known = mapped if chosen is None else set(chosen) - {OUTSIDE}
    if not known and (own or chosen is not None):
        raise EnsembleError(f"{name}: `label_map` and `labels` leave it no label.")
    if own and (strange := sorted(set(label_map) - set(own))):
        warn(
            f"{name}: `label_map` names {', '.join(strange)}, but the model's labels "
            f"are {', '.join(own)}."
        )
    if own and (strange := sorted(known - mapped)):
        warn(
            f"{name}: `labels` names {', '.join(strange)}, but after `label_map` the "
            f"model's labels are {', '.join(sorted(mapped))}."
        )
    return tuple(sorted(known))


def _passages(
    docs: Sequence[Doc], batch: DocBatch, by_sentence: bool, longest: int | None
) -> Iterator[tuple[int, int, Passage]]:
    """Each passage, after its Doc's index and its character offset in that Doc.

    A Doc without words has no passage.
    """
    sentence_bounds = batch.text.sentence_bounds
    for i, (first, last) in enumerate(pairwise(batch.text.document_bounds.tolist())):
        if first == last:
            continue
        text = docs[i].text
        places = docs[i].to_array([IDX, LENGTH])[batch.positions[first:last]]
        words = places.astype(np.int32).cumsum(axis=1, dtype=np.int32)
        longest_here = longest or len(text)
        if not by_sentence and len(text) <= longest_here:
            yield i, 0, Passage(text, words)
            continue
        low, high = sentence_bounds.searchsorted([first, last])
        bounds = sentence_bounds[low : high + 1] - first
        for start, end in _ranges(words, bounds, by_sentence, longest_here):
            offset = int(words[start, 0])
            part = text[offset : words[end - 1, 1]]
            yield i, offset, Passage(part, words[start:end] - offset)


def _ranges(
    words: Ints, sentence_bounds: Ints, by_sentence: bool, longest: int
) -> Iterator[tuple[int, int]]:
    """Ranges of words, which end inside a sentence only if it is too long."""
    starts, ends = words.T.astype(np.int64, order="C")
    bounds = sentence_bounds.astype(np.int64)
    start = 0
    while start < len(words):
        end = max(start + 1, int(ends.searchsorted(starts[start] + longest, "right")))
        low, high = bounds.searchsorted([start, end], "right")
        if low < high:
            end = int(bounds[low if by_sentence else high - 1])
        yield start, end
        start = end


def _aligned(
    doc: Doc, found: Iterable[TextSpan], mode: str
) -> tuple[dict[Entity, float | None], list[str]]:
    """Each span's score, and the text of those that start or end inside a token.

    Spans that land on the same tokens become one, with their highest score.
    """
    text = doc.text
    scores: dict[Entity, float | None] = {}
    unaligned = []
    for start, end, label, score in sorted(found, key=lambda span: span.score or 0):
        covered = text[start:end]
        words = covered.strip()
        start += len(covered) - len(covered.lstrip())
        end = start + len(words)
        span = doc.char_span(start, end) if words else None
        if span is None:
            unaligned.append(covered)
            if words:
                span = doc.char_span(start, end, alignment_mode=mode)
        if span is not None and span.text.strip():
            scores[span.start, span.end, label] = score
    return dict(sorted(scores.items())), unaligned
