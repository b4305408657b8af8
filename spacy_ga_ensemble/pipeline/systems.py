"""What `external_ner` asks of an outside system, and two kinds of system.

These are a user's function and a spaCy pipeline. `transformer` has the third.
"""

import math
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from numbers import Integral, Real
from pathlib import Path
from typing import Any, NamedTuple

import spacy
from spacy.language import Language
from spacy.tokens import Doc
from spacy.util import get_package_version

from spacy_ga_ensemble.core.arrays import Ints
from spacy_ga_ensemble.core.errors import EnsembleError
from spacy_ga_ensemble.corpus.records import quoted
from spacy_ga_ensemble.corpus.tokenizing import piped
from spacy_ga_ensemble.corpus.writing.tagged import TextSpan
from spacy_ga_ensemble.pipeline.annotations import entity_setters, scored_spans
from spacy_ga_ensemble.pipeline.privacy import DISTRIBUTION, guard_saving
from spacy_ga_ensemble.pipeline.weighted_vote import WeightedVote


class Passage(NamedTuple):
    """A Doc, or some of its sentences, as a system reads it."""

    text: str
    words: Ints  # (tokens, 2): where the host's tokens start and end in `text`


class System:
    labels: tuple[str, ...] = ()  # empty if the system does not say
    version: str | None = None
    commit: str | None = None  # on a model hub
    mapped_tags: tuple[str, ...] = ()  # entries of the label map that it applies itself
    longest_passage: int | None = None  # in characters

    def find(self, passages: Sequence[Passage]) -> Iterable[Sequence[TextSpan]]:
        """The spans of each passage, in order."""
        raise NotImplementedError

    def memory_zone(self) -> AbstractContextManager[None]:
        return nullcontext()

    def save(self, folder: Path) -> None:
        """The model that is in memory, whatever has become of its files."""
        raise NotImplementedError

    def requirements(self) -> list[str]:
        """What must be installed to load it again."""
        return []


class FunctionSystem(System):
    """A user's function from a list of texts to the character spans of each."""

    def __init__(self, member: str, function: Callable[[list[str]], Any]) -> None:
        self._member = member
        self._function = function

    def find(self, passages: Sequence[Passage]) -> list[list[TextSpan]]:
        texts = [passage.text for passage in passages]
        answers = self._listed(self._function(texts.copy()), "for its texts")
        if len(answers) != len(texts):
            raise self._error(
                f"gave {len(answers):,} lists of spans for {len(texts):,} texts"
            )
        return [
            [self._checked(span, text) for span in self._listed(spans, "for a text")]
            for text, spans in zip(texts, answers, strict=True)
        ]

    def _listed(self, answer: Any, place: str) -> list[Any]:
        if not isinstance(answer, Iterable) or isinstance(answer, str):
            raise self._error(f"gave {quoted(answer)} {place}")
        return list(answer)

    def _checked(self, span: Any, text: str) -> TextSpan:
        match span:
            case (Integral(), Integral(), str(), *rest) if len(rest) <= 1:
                start, end, label, score = TextSpan(*span)
            case _:
                raise self._error(f"gave {quoted(span)} as a span")
        if not 0 <= start < end <= len(text):
            raise self._error(
                f"gave the range {start} to {end} for the text {quoted(text)}, "
                f"which has {len(text):,} characters"
            )
        if not label.strip():
            raise self._error("gave an empty label")
        if score is None:
            return TextSpan(int(start), int(end), str(label))
        if not isinstance(score, Real) or not 0 <= float(score) <= 1:
            raise self._error(f"gave the score {score!r}")
        return TextSpan(int(start), int(end), str(label), float(score))

    def _error(self, problem: str) -> EnsembleError:
        return EnsembleError(
            f"The function of the member {self._member!r} {problem}. It must give, for "
            "each text, a list of (start, end, label) or (start, end, label, score), "
            "with character offsets and a score from 0 to 1."
        )


class _SharedZone:
    """spaCy's zones cannot nest, and ending one frees what running calls still use.

    So the pipeline has one zone at most, which starts and ends only between calls.
    """

    def __init__(self, nlp: Language) -> None:
        self._nlp = nlp
        self._zone = ExitStack()
        self._entered = self._calls = 0
        self._calls_changed = threading.Condition()
        self._gate = threading.Lock()  # holds new calls back while the zone changes

    @contextmanager
    def entered(self) -> Iterator[None]:
        self._renew(+1)
        try:
            yield
        finally:
            self._renew(-1)

    @contextmanager
    def call(self) -> Iterator[None]:
        """None of the pipeline's Docs may outlive this block."""
        with self._gate, self._calls_changed:
            self._calls += 1
        try:
            yield
        finally:
            with self._calls_changed:
                self._calls -= 1
                self._calls_changed.notify_all()

    def _renew(self, change: int) -> None:
        """Memory is freed each time, or zones that overlap would keep it for ever."""
        with self._gate, self._calls_changed:
            self._calls_changed.wait_for(lambda: not self._calls)
            self._zone.close()
            self._entered += change
            if self._entered:
                self._zone.enter_context(self._nlp.memory_zone())

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._nlp,)


class SpacySystem(System):
    """Another spaCy pipeline, which runs on its own Docs and vocab."""

    # spaCy's parser and `ner` need about 1 GB for each 100,000 characters.
    longest_passage = 100_000

    def __init__(self, source: str | Path) -> None:
        """source: a package's name, or a folder."""
        self._nlp = spacy.load(source)
        self._package = source if isinstance(source, str) else None
        if not self._nlp.pipe_names:
            raise ValueError("it has no components")
        self._nlp.max_length = sys.maxsize  # the host has accepted the text
        self._setters = entity_setters(self._nlp)
        self._key, writers = _group_of(self._nlp, self._setters)
        known = [getattr(self._nlp.get_pipe(n), "labels", ()) for n in writers]
        self.labels = tuple(sorted({label for labels in known for label in labels}))
        self.version = self._nlp.meta["version"]
        self._zone = _SharedZone(self._nlp)

    def memory_zone(self) -> AbstractContextManager[None]:
        return self._zone.entered()

    def save(self, folder: Path) -> None:
        guard_saving(self._nlp)  # its vocab has every word that it has read
        self._nlp.to_disk(folder)

    def requirements(self) -> list[str]:
        from spacy.cli.package import get_third_party_dependencies

        if self._package:
            return [f"{self._package}=={get_package_version(self._package)}"]
        own = self._nlp.meta.get("requirements", [])
        return [*own, *get_third_party_dependencies(self._nlp.config, [DISTRIBUTION])]

    def find(self, passages: Sequence[Passage]) -> list[list[TextSpan]]:
        with self._zone.call():
            docs = piped(self._nlp, (passage.text for passage in passages))
            return [self._entities(doc) for doc in docs]

    def _entities(self, doc: Doc) -> list[TextSpan]:
        scored = scored_spans(doc, self._key, self._setters, math.nan)
        return [TextSpan(e.start_char, e.end_char, e.label_, s) for e, s in scored]


def _group_of(nlp: Language, setters: list[str]) -> tuple[str | None, list[str]]:
    """The span group to read, or None for `doc.ents`, and the components behind it."""
    keys = {name: nlp.get_pipe_config(name).get("spans_key") for name in nlp.pipe_names}
    # A nested vote's group holds its entities. Other groups count only without any.
    votes = [n for n in setters if isinstance(nlp.get_pipe(n), WeightedVote)]
    key = next(filter(None, map(keys.get, reversed(votes if setters else keys))), None)
    return key, [name for name in keys if keys[name] == key] if key else setters
