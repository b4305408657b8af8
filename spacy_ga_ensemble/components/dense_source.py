"""Components that give members a vector for each token, and store their model once."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, Generic, Protocol, Self, TypeVar

from spacy.language import Language
from spacy.pipeline import Pipe
from spacy.tokens import Doc

from spacy_ga_ensemble.core.arrays import Mask
from spacy_ga_ensemble.core.dense import Dense
from spacy_ga_ensemble.core.errors import EnsembleError, InputError
from spacy_ga_ensemble.core.files import write_whole
from spacy_ga_ensemble.core.text import Text

# Texts, each with the sentences whose vectors are wanted.
Texts = Sequence[tuple[Text, Mask]]
_NOT_FETCHED = b"not fetched"  # an empty file would look like a truncated one


class Stored(Protocol):
    def to_bytes(self) -> bytes: ...


Model = TypeVar("Model", bound=Stored)


# `Generic` comes first, since older spaCy's `Pipe` ends the `__init_subclass__` calls.
class DenseSource(Generic[Model], Pipe):
    """Members ask it for what they need, so it does nothing to a Doc itself.

    An input is the component's name, with any part of it after a colon.
    """

    file: str

    def __init__(self, name: str) -> None:
        self.name = name
        self._model: Model | None = None

    def fetch(self) -> Model:
        raise NotImplementedError

    def parse(self, data: bytes, source: str | Path) -> Model:
        raise NotImplementedError

    def dense(
        self, texts: Texts, parts: Sequence[str], *, training: bool = False
    ) -> list[dict[str, Dense]]:
        """For each text, each of these parts."""
        raise NotImplementedError

    @property
    def pretrained(self) -> Model:
        """Fetched on first use, since a saved pipeline has its own copy."""
        if self._model is None:
            self._model = self.fetch()
        return self._model

    def initialize(  # type: ignore[override]
        self, get_examples: Callable[[], Any], *, nlp: Language | None = None
    ) -> None:
        assert self.pretrained

    def __call__(self, doc: Doc) -> Doc:
        return doc

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        return _NOT_FETCHED if self._model is None else self._model.to_bytes()

    def from_bytes(self, data: bytes, *, exclude: Iterable[str] = ()) -> Self:
        self._model = None if data == _NOT_FETCHED else self.parse(data, self.name)
        return self

    def to_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> None:
        write_whole(Path(path, self.file), self.to_bytes())

    def from_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> Self:
        file = Path(path, self.file)
        if not file.is_file():
            raise InputError("this component's file is missing.", file)
        data = file.read_bytes()
        self._model = None if data == _NOT_FETCHED else self.parse(data, file)
        return self


def dense_sources(nlp: Language) -> dict[str, DenseSource[Any]]:
    return {name: c for name, c in nlp.components if isinstance(c, DenseSource)}


def dense_inputs(
    nlp: Language, inputs: Iterable[str], texts: Texts, *, training: bool = False
) -> list[dict[str, Dense]]:
    """For each text, these inputs, with one pass of each component."""
    sources = dense_sources(nlp)
    wanted: dict[str, dict[str, str]] = {}
    for each in inputs:
        name, _, part = each.partition(":")
        if name not in sources:
            raise EnsembleError(
                f"A member has the input {each!r}, but the pipeline has no ner_encoder "
                f"or ner_vectors of that name. It has: {', '.join(sources) or 'none'}."
            )
        wanted.setdefault(name, {})[each] = part
    found: list[dict[str, Dense]] = [{} for _ in texts]
    for name, parts in wanted.items():
        made = sources[name].dense(texts, list(parts.values()), training=training)
        for own, by_part in zip(found, made, strict=True):
            own |= {each: by_part[part] for each, part in parts.items()}
    return found
