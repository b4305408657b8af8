"""Beside "World Health Organization", "WHO" has the same label."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import cache

from spacy_ga_ensemble.components.postprocess.mentions import Document, Entity


def relabel_acronyms(
    document: Document, entities: Sequence[Entity], has_acronyms: Callable[[str], bool]
) -> list[Entity]:
    """An acronym takes the label and score of its long form, before or after it.

    It stays as it is if long forms with different labels fit it.
    """
    long_forms: dict[str, Entity] = {}
    disputed = set()
    for entity in entities:
        if entity.end - entity.start > 1 and has_acronyms(entity.label):
            for acronym in _acronyms(document.words_of(entity)):
                if long_forms.setdefault(acronym, entity).label != entity.label:
                    disputed.add(acronym)

    @cache
    def is_running_text(line: int) -> bool:
        """In a headline in capitals, "WHO" is as likely a pronoun."""
        words = document.words[document.breaks[line - 1] : document.breaks[line]]
        return any(word != word.upper() for word in words)

    missed = [
        Entity(i, i + 1, "")
        for i in document.outside(entities, long_forms)
        if is_running_text(bisect_right(document.breaks, i))
    ]
    result = []
    for mention in sorted([*entities, *missed]):
        word = "".join(document.words_of(mention))
        long_form = None if word in disputed else long_forms.get(word)
        if long_form and long_form.label != mention.label:
            result.append(
                mention._replace(label=long_form.label, score=long_form.score)
            )
        elif mention.label:
            result.append(mention)
    return result


def _acronyms(words: Sequence[str]) -> set[str]:
    """The initials of all words, or of the capitalised ones, stops or no stops."""
    initials = [word[0] for word in words if word[:1].isalpha()]
    spellings = set()
    for letters in ("".join(initials).upper(), "".join(filter(str.isupper, initials))):
        if len(letters) > 1 and letters.isupper():
            spellings |= {letters, ".".join(letters), ".".join(letters) + "."}
    return spellings
