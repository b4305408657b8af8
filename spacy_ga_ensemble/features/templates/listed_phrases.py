"""A user's word list as a feature of any member."""

from spacy_ga_ensemble.features.recipe import TEMPLATES
from spacy_ga_ensemble.features.source import Column
from spacy_ga_ensemble.features.templates.spelling import SPELLING
from spacy_ga_ensemble.features.templates.word_lists import WordList


@TEMPLATES.register("word_list")
def word_list(path: str) -> list[Column]:
    """The token's place in a phrase of this file, which has one phrase a line."""
    listed = WordList(str(path))
    return [
        *listed.across(["place"], (-1, 1)),
        listed.at("place") & SPELLING.at("case"),
    ]
