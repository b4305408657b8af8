"""Word lists: the user's, and those that the training entities give."""

from collections.abc import Sequence
from dataclasses import dataclass

from spacy_ga_ensemble.core.errors import EnsembleError
from spacy_ga_ensemble.features.batch import Batch
from spacy_ga_ensemble.features.recipe import TEMPLATES
from spacy_ga_ensemble.features.source import Column
from spacy_ga_ensemble.features.templates.evidence import Cues, Evidence
from spacy_ga_ensemble.features.templates.group_settings import WINDOW, narrowed
from spacy_ga_ensemble.features.templates.spelling import FOLDED, WORD, spelling_of
from spacy_ga_ensemble.features.templates.word_lists import WordList


@dataclass(frozen=True)
class EntityWords(Evidence, name="entity_words"):
    """The labels that a word has had: first names, company types and so on."""

    strength = 0.6

    def cues(self, batch: Batch) -> Cues:
        spelling = spelling_of(batch)
        return Cues.of(spelling[WORD], spelling[FOLDED])


@TEMPLATES.register("dictionaries")
def dictionaries(
    lists: Sequence[str] = (), window: Sequence[int] = WINDOW
) -> list[Column]:
    """The words of the training entities, and files with one phrase a line."""
    if not isinstance(lists, list | tuple) or not all(type(p) is str for p in lists):
        raise EnsembleError('`lists` is a list of paths, such as ["cities.txt"].')
    words = EntityWords()
    return [
        *(
            column
            for path in lists
            for column in WordList(path).across(["place"], window)
        ),
        *words.across(["label"], window),
        *words.across(["entity", "margin"], narrowed(window, 1), numeric=True),
        *words.verdicts("run", "document"),
    ]
