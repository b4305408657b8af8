"""`external_ner`: an outside system as a member.

Docs are cut into passages, and the character spans that the system finds in them are
aligned with the Docs' tokens. A model from a folder is copied into the saved pipeline,
and the pipeline's meta notes which model any other was.
"""

import io
import re
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import srsly
from spacy.attrs import IDX, LENGTH
from spacy.language import Language
from spacy.tokens import Doc, Span, SpanGroup
from spacy.util import load_config

from spacy_ga_ensemble.core.arrays import Ints
from spacy_ga_ensemble.core.errors import EnsembleError, InputError, warn
from spacy_ga_ensemble.core.files import hidden, is_hidden, replacing, write_whole
from spacy_ga_ensemble.core.scoring import Entity
from spacy_ga_ensemble.core.spans import OUTSIDE
from spacy_ga_ensemble.corpus.doc_batch import DocBatch
from spacy_ga_ensemble.corpus.records import quoted
from spacy_ga_ensemble.corpus.writing.tagged import TextSpan
from spacy_ga_ensemble.pipeline.batch_pipe import BatchPipe
from spacy_ga_ensemble.pipeline.privacy import DISTRIBUTION, guard_saving
from spacy_ga_ensemble.pipeline.systems import (
    FunctionSystem,
    Passage,
    SpacySystem,
    System,
)
from spacy_ga_ensemble.pipeline.tracked_groups import TrackedGroups
from spacy_ga_ensemble.pipeline.weighted_vote import WeightedVote

_ALIGNMENT_MODES = ("expand", "contract", "strict")
# spaCy reads meta.json before it calls a factory, and a component's own files after.
_META_KEY = "external_models"
COPY = "copy"  # in the component's folder
_LICENCE = re.compile(r"licen[cs]e|copying|notice", re.I)  # how a file's name starts
_KINDS = {"pipeline": "spaCy pipeline", "transformer": "Hugging Face model"}


class OutsideModel(NamedTuple):
    setting: str  # the factory's setting that names `source`
    source: str
    revision: str | None


class Prunable:
    """A member whose model, once it is pruned, waits in the work folder."""

    nlp: Language
    name: str

    def save_copy(self, folder: Path) -> None:
        raise NotImplementedError

    def load_copy(self, folder: Path) -> None:
        raise NotImplementedError

    @property
    def is_left_out(self) -> bool:
        """Whether it has no model, as it was saved without its copy."""
        raise NotImplementedError

    @property
    def is_pruned(self) -> bool:
        votes = (c for _, c in self.nlp.components if isinstance(c, WeightedVote))
        return self.name in self.nlp.disabled and any(
            self.name in {*vote.members} - {*vote.weights.electorate.names}
            for vote in votes
            if vote.weights
        )


class ExternalMember(Prunable, BatchPipe):
    """Writes an outside system's entities to `doc.spans[name]`.

    It is only ever run, so it has nothing to fit.
    """

    labels: tuple[str, ...] = ()  # as mapped; empty if the system does not say
    folder: Path | None = None  # that the model was loaded from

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
        self._licences: dict[str, bytes] = {}
        self._system: System | None = None
        self._own_labels: tuple[Sequence[str], Sequence[str]] | None = None
        self._note: dict[str, Any]
        self._note = note = nlp.meta.get(_META_KEY, {}).get(name, {})
        # A factory cannot tell whether a member that is being loaded will be disabled,
        # so the model of a saved one waits until it is known to be needed.
        source = model.source if isinstance(model, OutsideModel) else ""
        self._is_named = bool(note) and not is_hidden(source)  # so any copy is not it
        if note.get("source") == source and nlp.path is None:
            self._map_labels(tuple(note["labels"]), tuple(note.get("mapped_tags", ())))
        elif not is_hidden(source):
            self._loaded()

    @property
    def is_left_out(self) -> bool:
        return not self._system and is_hidden(getattr(self._model, "source", ""))

    @property
    def saved_settings(self) -> dict[str, Any]:
        """Those that differ in a saved config: no private path, and a fixed commit."""
        if not (isinstance(self._model, OutsideModel) and self._system):
            return {}
        if self.folder:
            return {self._model.setting: self._note["source"]}
        return {"revision": self._system.commit} if self._system.commit else {}

    def save_copy(self, folder: Path) -> None:
        """If the model is from a folder."""
        if self.folder and self._system:
            with replacing(folder) as new:
                self._system.save(new)
                for name, terms in self._licences.items():
                    (new / name).write_bytes(terms)

    def load_copy(self, folder: Path) -> None:
        """Now, even if it is disabled, since the folder may change or go."""
        if folder.is_dir() and not self._is_named:
            self._system = None
            self._loaded(folder)

    def to_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> None:
        """A pipeline that sourced this is out of reach, but its files are beside it."""
        path = Path(path)
        config_file, meta_file = path.parent / "config.cfg", path.parent / "meta.json"
        meta: Any = srsly.read_json(meta_file) if meta_file.is_file() else {}
        if not (self.is_pruned and path.name in meta.get("disabled", ())):
            self.save_copy(path / COPY)
        if self.saved_settings and config_file.is_file():
            config = load_config(config_file)
            config["components"].get(path.name, {}).update(self.saved_settings)
            write_whole(config_file, config.to_bytes(interpolate=False))
        if self._note and path.name in meta.get("components", ()):
            needs = (
                {"requirements": self._system.requirements()} if self._system else {}
            )
            list_requirements(meta, {path.name: self._note | needs})
            write_whole(meta_file, srsly.json_dumps(meta, indent=2).encode())

    def from_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> Self:
        """By now spaCy has disabled what it will."""
        self.load_copy(Path(path, COPY))
        if self.name not in self.nlp.disabled:
            self._loaded()
        return self

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        packed = io.BytesIO()
        with (
            tempfile.TemporaryDirectory() as root,
            zipfile.ZipFile(packed, "w") as zipped,
        ):
            if not self.is_pruned:
                self.save_copy(Path(root, COPY))
            for file in sorted(filter(Path.is_file, Path(root).rglob("*"))):
                entry = zipfile.ZipInfo(file.relative_to(root).as_posix())
                zipped.writestr(entry, file.read_bytes())
        return packed.getvalue()

    def from_bytes(self, data: bytes, *, exclude: Iterable[str] = ()) -> Self:
        with tempfile.TemporaryDirectory() as root:
            try:
                zipfile.ZipFile(io.BytesIO(data)).extractall(root)
            except zipfile.BadZipFile as error:
                raise InputError(
                    "its copy of the model is damaged.", self.name
                ) from error
            self.load_copy(Path(root, COPY))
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

    def _loaded(self, copy: Path | None = None) -> System:
        if self._system is None:
            if isinstance(self._model, OutsideModel):
                system = self._load(self._model, copy)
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

    def _load(self, model: OutsideModel, copy: Path | None) -> System:
        """Warn if it is not the model that was noted, and note the one that it is."""
        member, earlier = self.name, self._note
        source, kind = model.source, _KINDS[model.setting]
        if is_hidden(source) and not copy:
            raise EnsembleError(
                f"The member {member!r} has no copy of its {kind}: it was pruned, or "
                f"{member}/{COPY} is missing. Give the model's name or folder as "
                f"`{model.setting}` under [components.{member}] in the config."
            )
        places = [copy or Path(source).expanduser()]
        if earlier.get("source") == source and not copy:
            model = model._replace(revision=model.revision or earlier.get("commit"))
            if "folder" in earlier:  # where an earlier release found a relative path
                places.append(Path(earlier["folder"]))
            elif not places[0].is_absolute():  # a name, whatever folder has it too
                places = []
        folder = next((place for place in places if place.is_dir()), None)
        source = str(copy or source)
        try:
            system = self._system_at(model, folder or source)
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
        note: dict[str, Any] = {
            "source": hidden(model.source) if folder else source,
            "version": system.version,
            "labels": [*system.labels],
        }
        for key in ("version", "labels"):
            if earlier.get(key) not in (None, note[key]):
                warn(
                    f"The member {member!r} was saved with a {kind} of {key} "
                    f"{earlier[key]}, and {source!r} now has {note[key]}. The vote's "
                    "weights may no longer suit it."
                )
        for key in ("commit", "mapped_tags"):
            if value := getattr(system, key):
                note[key] = value
        if "requirements" in earlier:  # so that saving can take them off the list
            note["requirements"] = earlier["requirements"]
        self._note, self.folder = note, folder
        if folder:
            files = (f for f in folder.iterdir() if _LICENCE.match(f.name))
            self._licences = {f.name: f.read_bytes() for f in files if f.is_file()}
            guard_saving(self.nlp)
        self.nlp.meta[_META_KEY] = self.nlp.meta.get(_META_KEY, {}) | {member: note}
        return system

    def _system_at(self, model: OutsideModel, place: str | Path) -> System:
        if model.setting == "pipeline":
            return SpacySystem(place)
        try:
            from spacy_ga_ensemble.pipeline.transformer import TransformerSystem
        except ImportError as error:
            raise ImportError(
                f"{error}; install spacy_ga_ensemble with its `transformers` extra"
            ) from error
        saved_labels = self._note.get("labels", ())
        return TransformerSystem(
            str(place), model.revision, self._given_map, saved_labels
        )


def list_requirements(meta: dict[str, Any], notes: Mapping[str, Any]) -> None:
    """Add these notes to the meta, and have it require what enabled members need."""
    earlier = meta.get(_META_KEY, {})
    if not (notes := earlier | notes):
        return
    ours = {each for own in earlier.values() for each in own.get("requirements", ())}
    # This package, or an extra, may be for another component too, so it stays.
    ours = {each for each in ours if "[" not in each and DISTRIBUTION not in each}
    needed = {*meta.get("requirements", ())} - ours
    for name in notes.keys() & meta["pipeline"]:
        needed.update(notes[name].get("requirements", ()))
    meta |= {_META_KEY: notes, "requirements": sorted(needed)}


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
