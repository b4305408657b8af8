"""Sources give each token some integers, and columns pick, shift and combine them.

A template is a function from its settings to columns. A member's `features` setting
names templates, whose columns together are its recipe.
"""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple

import numpy as np

from spacy_ga_ensemble.core.arrays import Keys
from spacy_ga_ensemble.core.batch import Batch
from spacy_ga_ensemble.core.errors import EnsembleError
from spacy_ga_ensemble.core.hashing import key_of, normalise
from spacy_ga_ensemble.core.registry import SOURCES, TEMPLATES, look_up
from spacy_ga_ensemble.core.storage import State
from spacy_ga_ensemble.core.text import LabelledText

MAX_OFFSET = 20

_CACHED_WORDS = 100_000

# A template's name, or a dict of its "name" and its settings.
TemplateSpec = str | Mapping[str, Any]

WINDOW = (-4, 4)  # the default of the six feature groups of Szarvas et al. (2006)


@dataclass(frozen=True)
class Source:
    """Gives each token some integers, its `fields`, which are computed together.

    A subclass is a frozen dataclass of JSON settings (tuples for lists), declared
    as `class Mine(Source, name="mine")`. Saved models name their sources, so a
    released source must keep giving the same values; an improved one takes a new
    name.
    """

    name: ClassVar[str]
    # Whether a training token's values must come from a fit on other documents.
    # A source that counts labels needs this, or learners trust it too much.
    held_out_blocks: ClassVar[int] = 0

    def __init_subclass__(cls, name: str | None = None) -> None:
        if name is not None:
            cls.name = name
            SOURCES.register(name)(cls)

    @property
    def fields(self) -> Sequence[str]:
        raise NotImplementedError

    @property
    def annotations(self) -> Sequence[str]:
        """The entries of `Text.annotations` that `values` reads."""
        return ()

    def saved_settings(self) -> State:
        """What a saved model holds of them, which is no path."""
        return asdict(self)

    def read(self) -> State:
        """Load the files that the settings name. Runs once, before any training."""
        return {}

    def fit(self, data: LabelledText, resources: State) -> State:
        """What to store, given the training text and what `read` returned."""
        return resources

    def load(self, state: State) -> Any:
        """Validate what `fit` returned, and turn it into what `values` takes."""
        return state

    def values(self, batch: Batch, fitted: Any) -> Keys:
        """(fields, tokens). Zero stands for "absent"."""
        raise NotImplementedError

    def by_field(self, batch: Batch) -> dict[str, Keys]:
        """The values of a source that needs no fitting, for another to build on."""
        return batch.shared(
            (self, "by field"),
            lambda: dict(zip(self.fields, self.values(batch, None), strict=True)),
        )

    def at(self, field: str, offset: int = 0, *, numeric: bool = False) -> "Column":
        """The field of the token at `offset`. Numeric ones are small counts or bins."""
        if field not in self.fields:
            raise EnsembleError(
                f"{self.name} has no {field!r}. Choose from: {', '.join(self.fields)}."
            )
        if not isinstance(offset, int) or abs(offset) > MAX_OFFSET:
            raise EnsembleError(
                f"An offset is a whole number within {MAX_OFFSET} tokens, not {offset}."
            )
        return Column((Atom(self, field, offset),), numeric)

    def across(
        self, fields: Sequence[str], window: Sequence[int], *, numeric: bool = False
    ) -> list["Column"]:
        """Each field at each offset of the window."""
        return [
            self.at(field, offset, numeric=numeric)
            for offset in offsets_in(window)
            for field in fields
        ]


class WordSource(Source):
    """A source made from a function of one word: a subclass defines `describe`."""

    def describe(self, word: str) -> Sequence[str | int]:
        """One value for each field of a normalised word; 0 or False for absent."""
        raise NotImplementedError

    def values(self, batch: Batch, fitted: Any) -> Keys:
        words = batch.text.words
        described = bytearray().join(_described(self, w) for w in words.distinct)
        table = np.frombuffer(described, np.int64).reshape(-1, len(self.fields))
        return table.T.take(words.ids, axis=1)


@lru_cache(maxsize=_CACHED_WORDS)
def _described(source: WordSource, word: str) -> bytes:
    values = source.describe(normalise(word))
    keys = [key_of(value) if isinstance(value, str) else value for value in values]
    return np.array(keys, dtype=np.int64).tobytes()


class Atom(NamedTuple):
    source: Source
    field: str
    offset: int


@dataclass(frozen=True)
class Column:
    """One value for each token. `a & b` is the column of their pairs."""

    atoms: tuple[Atom, ...]
    numeric: bool = False

    def __and__(self, other: "Column") -> "Column":
        return Column(self.atoms + other.atoms)


@dataclass(frozen=True)
class PreviousTags:
    """Asks the learner to see its own tags for this many preceding tokens."""

    count: int


@dataclass(frozen=True)
class FeatureRecipe:
    """The columns that a member wants, before any source is fitted."""

    columns: tuple[Column, ...]
    previous_tags: int = 0

    @classmethod
    def from_specs(cls, specs: Sequence[TemplateSpec]) -> "FeatureRecipe":
        parts = [part for spec in specs for part in expand(spec)]
        columns = tuple(dict.fromkeys(p for p in parts if isinstance(p, Column)))
        if not columns:
            raise EnsembleError('A member needs a feature template, such as "words".')
        counts = [part.count for part in parts if isinstance(part, PreviousTags)]
        return cls(columns, max(counts, default=0))

    @property
    def sources(self) -> list[Source]:
        """In a fixed order, so that members with the same ones share their fields."""
        atoms = (atom for column in self.columns for atom in column.atoms)
        return sorted({atom.source for atom in atoms}, key=lambda s: (s.name, repr(s)))

    @property
    def annotations(self) -> frozenset[str]:
        return frozenset(name for s in self.sources for name in s.annotations)


def expand(spec: TemplateSpec) -> Sequence[Column | PreviousTags]:
    """What one entry of a member's `features` setting stands for."""
    if isinstance(spec, str):
        spec = {"name": spec}
    if not isinstance(spec, Mapping) or not isinstance(spec.get("name"), str):
        raise EnsembleError(
            'A feature is a template\'s name, or a dict such as {"name": "words", '
            f'"window": [-1, 1]}}, not {spec!r}.'
        )
    settings = dict(spec)
    template = look_up(TEMPLATES, settings.pop("name"))
    try:
        return template(**settings)
    except (TypeError, EnsembleError) as error:
        known = ", ".join(inspect.signature(template).parameters) or "none"
        raise EnsembleError(
            f"Cannot use the feature {dict(spec)}: {error} (its settings: {known})"
        ) from error


def offsets_in(window: Sequence[int]) -> range:
    """`[-2, 1]` runs from two tokens before to one after."""
    whole = isinstance(window, list | tuple) and all(type(i) is int for i in window)
    if not whole or len(window) != 2 or window[0] > window[1]:
        raise EnsembleError(
            f"A window is the first and last offset, such as [-2, 2], not {window!r}."
        )
    return range(window[0], window[1] + 1)


def narrowed(window: Sequence[int], reach: int) -> tuple[int, int]:
    """The window, cut to `reach` tokens each way, for details that tell only nearby."""
    offsets = offsets_in(window)
    return min(max(offsets[0], -reach), 0), max(min(offsets[-1], reach), 0)
