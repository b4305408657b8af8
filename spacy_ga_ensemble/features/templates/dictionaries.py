"""Word lists: the user's, and those that the training entities give."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spacy_ga_ensemble.core.batch import Batch
from spacy_ga_ensemble.core.errors import EnsembleError
from spacy_ga_ensemble.features.hashing import mixed
from spacy_ga_ensemble.features.recipe import TEMPLATES
from spacy_ga_ensemble.features.source import Column
from spacy_ga_ensemble.features.templates.evidence import (
    Cues,
    CueSource,
    capitals_about,
    may_be_name,
    neighbours,
)
from spacy_ga_ensemble.features.templates.group_settings import WINDOW, narrowed
from spacy_ga_ensemble.features.templates.spelling import (
    CASE,
    FOLDED,
    HEAD,
    NO_CASE,
    PREFIXES,
    WORD,
    spelling_of,
)
from spacy_ga_ensemble.features.templates.word_lists import WordList


@dataclass(frozen=True)
class EntityWords(CueSource, name="entity_words"):
    """The labels that a word has had: first names, company types and so on."""

    strength = 0.6

    def cues(self, batch: Batch) -> Cues:
        spelling = spelling_of(batch)
        return Cues.of(spelling[WORD], spelling[FOLDED])


@dataclass(frozen=True)
class EntityPairs(CueSource, name="entity_pairs"):
    """The labels that a word has had beside the same word, or among like capitals."""

    strength = 0.6

    def cues(self, batch: Batch) -> Cues:
        spelling, capitals = spelling_of(batch), capitals_about(batch)
        folded = spelling[FOLDED]
        own = mixed(folded, capitals & 2)
        pairs = [mixed(own, neighbours(batch, folded, offset)) for offset in (-1, 1)]
        # Pairs of lower-case words would fill the table, and the words say enough.
        wanted = (capitals > 0) | (spelling[CASE] == NO_CASE)
        return Cues.of(*(row * wanted for row in (*pairs, mixed(folded, capitals))))


@dataclass(frozen=True)
class EntityStems(CueSource, name="entity_stems"):
    """The labels that a name has had with other endings, as in Hungarian."""

    smoothing = 2.0
    strength = 0.5

    def cues(self, batch: Batch) -> Cues:
        spelling = spelling_of(batch)
        head = np.where(spelling[HEAD], spelling[HEAD], spelling[FOLDED])
        stems = spelling[PREFIXES + 4], spelling[PREFIXES + 5], head
        return Cues.of(*(stem * may_be_name(spelling[CASE]) for stem in stems))


@TEMPLATES.register("dictionaries")
def dictionaries(
    lists: Sequence[str] = (), window: Sequence[int] = WINDOW
) -> list[Column]:
    """The words of the training entities, and files with one phrase a line."""
    if not isinstance(lists, list | tuple) or not all(type(p) is str for p in lists):
        raise EnsembleError('`lists` is a list of paths, such as ["cities.txt"].')
    words, pairs = EntityWords(), EntityPairs()
    return [
        *(
            column
            for path in lists
            for column in WordList(path).across(["place"], window)
        ),
        *words.across(["label"], window),
        *words.across(["entity", "margin"], narrowed(window, 1), numeric=True),
        *words.verdicts("run", "document"),
        *pairs.across(["entity"], narrowed(window, 1), numeric=True),
        *pairs.verdicts("run"),
        *EntityStems().verdicts("run"),
    ]
