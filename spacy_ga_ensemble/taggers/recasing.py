"""Truecasing: text whose letter case says nothing gets that of the training text.

One set of weights cannot both trust capitals and ignore them. So members go on trusting
them, and a tagger that reads only lower case decides where the names are in such text.
A table then says how the training text writes each word inside a name and outside one.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from spacy_ga_ensemble.core.arrays import Doubles, Ints, Keys, Mask, filled, owners_of
from spacy_ga_ensemble.core.batch import Batch
from spacy_ga_ensemble.core.compiled import compiled
from spacy_ga_ensemble.core.spans import Spans, in_view
from spacy_ga_ensemble.core.storage import State, checked_array
from spacy_ga_ensemble.core.tags import TagSet
from spacy_ga_ensemble.core.text import LabelledText, Strings, Text
from spacy_ga_ensemble.features.context import (
    FIRST,
    RUNNING,
    document_words,
    settings_of,
)
from spacy_ga_ensemble.features.feature_set import FeatureSet
from spacy_ga_ensemble.features.lexicons import Lexicon
from spacy_ga_ensemble.features.spelling import (
    CASE,
    FOLDED,
    LENGTH,
    LOWER_CASE,
    MIXED_CASE,
    NO_CASE,
    TITLE_CASE,
    UPPER_CASE,
    spell,
    spelling_of,
)
from spacy_ga_ensemble.taggers.model import MemberModel
from spacy_ga_ensemble.taggers.tagger import Tagger

# A word's form has a bit for each capital. The last bit stands for all later letters.
_LAST_BIT = 13
_UNSEEN, _SMALL, _CAPITALISED, _CAPITALS = -1, 0, 1, 2 ** (_LAST_BIT + 1) - 1
_ORDINARY, _IN_CAPITALS, _IN_LOWER_CASE, _IN_TITLE_CASE = _KINDS = range(4)
_OUTSIDE, _INSIDE, _OFTEN = range(3)  # the rows of `_Forms`
# What is counted of a sentence's words. A raised one is usually in lower case, and a
# lowered one is usually a name.
_SIZE, _CASELESS, _UPPER, _LOWER, _LONG, _RAISED, _TELLING, _LOWERED = range(8)
_SHORT_WORD, _LONG_WORD = 3, 7  # in letters
_FEW_WORDS = 3
# Members know a kind of sentence if the training text has this share and number of it.
_FAMILIAR_SHARE, _FAMILIAR_COUNT = 0.002, 10
_SELDOM = 0.05
# Of a document's words: more than a list of names has, and prose with no names.
_RAISED_SHARE, _LOWERED_SHARE = 0.1, 0.01


class _Forms(NamedTuple):
    """The commonest form of each token's word in the training text's running prose."""

    outside: Keys
    inside: Keys  # of an entity
    often_inside: Keys  # unseen, unless it has that form several times


class _Sentences(NamedTuple):
    kinds: Keys
    # In words that have a case. A document with no ordinary prose counts as a whole.
    sizes: Doubles
    in_prose: Mask


class CaseModel(MemberModel):
    """A tagger of `caseless` text, with the `habits_of` the text as it was written."""

    def __init__(self, features: FeatureSet, tagger: Tagger, habits: State) -> None:
        super().__init__(features, tagger)
        self._habits = habits
        self._forms = Lexicon(habits, len(_Forms._fields))
        self._familiar = checked_array(habits, "familiar", np.int64, (len(_KINDS),))
        rows = len(tagger.labels) + 1  # the last is for words outside a name
        self._unseen = checked_array(habits, "unseen", np.int64, (rows, _LONG_WORD + 1))
        self._no_acronyms = checked_array(habits, "no_acronyms", bool, (rows,))
        self._dotless = bool(habits["dotless"])

    def to_state(self) -> State:
        return super().to_state() | {"habits": self._habits}

    @classmethod
    def from_state(cls, state: State) -> "CaseModel":
        model = MemberModel.from_state(state)
        return cls(model.features, model.tagger, state["habits"])

    def recased(self, batch: Batch, supply: Callable[[Batch], None]) -> Strings | None:
        """The words, or None if they can stay. `supply` gives a batch its inputs."""
        text, spelling = batch.text, spelling_of(batch)
        if not len(text):
            return None
        table = self._forms.look_up(spelling[FOLDED], plus=-1)
        kinds, sizes, in_prose = _sentences(batch, table)
        shouted = np.empty(len(text), dtype=bool)
        strange, chosen = np.empty((2, len(kinds)), dtype=bool)
        bounds = text.sentence_bounds, text.document_bounds
        given = spelling, table, _brackets(), *bounds, kinds, sizes, self._familiar
        if not _choose(*given, shouted, strange, chosen):
            return None
        forms = _Forms(*table)
        sentences = owners_of(text.sentence_bounds)
        part = Batch(caseless(text.select(chosen)))
        supply(part)
        labels = filled(len(text), -1)
        spans = self.predict(part).with_labels(self.tagger.labels)
        labels[chosen[sentences]] = _labels_of(spans, len(part.text))

        cases, kinds, in_name = spelling[CASE], kinds[sentences], labels >= 0
        known = np.where(in_name, forms.inside, forms.outside)
        # Each kind of sentence hides one case. A word in another still means it.
        hidden = np.array([0, UPPER_CASE, LOWER_CASE, TITLE_CASE])[kinds]
        lost = strange[sentences] & (cases == hidden)
        lost |= strange[sentences] & (cases == UPPER_CASE) & (spelling[LENGTH] == 1)
        lost |= shouted & (self._no_acronyms[labels] | in_name & (known != _UNSEEN))
        guessed = self._unseen[labels, spelling[LENGTH].clip(max=_LONG_WORD)]
        wanted = np.where(known == _UNSEEN, guessed, known)
        wanted = _as_elsewhere(batch, wanted, lost, (kinds == _ORDINARY) & ~lost)
        words = np.flatnonzero(cases <= MIXED_CASE)
        firsts = words[np.diff(sentences[words], prepend=-1) > 0]
        # Amid prose, a sentence that starts in lower case is a part of another.
        is_part = in_prose[sentences] & (cases == LOWER_CASE)
        wanted[firsts[~is_part[firsts]]] |= _CAPITALISED
        return _respelled(text.words, lost, wanted, self._dotless)


def has_case(text: Text) -> bool:
    """Whether most words have a case, and stand in sentences that use both."""
    cases = spelling_of(Batch(text))[CASE]
    mixed = (settings_of(cases, text.sentence_bounds) <= FIRST) & (cases <= MIXED_CASE)
    return bool(2 * mixed.sum() > (cases <= NO_CASE).sum())


def caseless(text: Text) -> Text:
    """By way of capitals, which have neither `ß` nor the difference of `i` and `ı`."""
    words = Strings.from_list(_lowered(word.upper()) for word in text.words.distinct)
    return replace(text, words=Strings(words.distinct, words.ids[text.words.ids]))


def habits_of(labelled: LabelledText, labels: tuple[str, ...]) -> State:
    """How a text uses capitals. Words are kept as hashes. `labels` are the tagger's."""
    text, batch = labelled.text, Batch(labelled.text)
    spelling, forms = spelling_of(batch), _forms_of(text.words)
    cases, lengths = spelling[CASE], spelling[LENGTH].clip(max=_LONG_WORD)
    outermost = labelled.entities.take(in_view(labelled.entities))
    label_ids = _labels_of(outermost.with_labels(labels), len(text))
    used = _running(batch) & (cases <= MIXED_CASE) & ~labelled.unknown
    inside = used & (label_ids >= 0)
    keys, ids = np.unique(spelling[FOLDED], return_inverse=True)
    table = np.full((len(_Forms._fields), len(keys)), _UNSEEN)
    rules = (used & ~inside, 1), (inside, 1), (inside, _FEW_WORDS)
    for row, (tokens, least) in zip(table, rules, strict=True):
        pairs = np.stack([ids[tokens], forms[tokens]])
        pairs, counts = np.unique(pairs, axis=1, return_counts=True)
        order = counts.argsort(kind="stable")
        words, own = pairs[:, order[counts[order] >= least]]
        row[words] = own  # of repeated indexes, the last stands
    seen = (table != _UNSEEN).any(axis=0)

    # Each word of a name counts once, since unseen words are like rare ones.
    once = np.flatnonzero(inside)[np.unique(ids[inside], return_index=True)[1]]
    by_case = np.zeros((len(labels) + 1, _LONG_WORD + 1, MIXED_CASE + 1))
    by_case[:-1, :, TITLE_CASE] = 0.5  # with no evidence, a name is capitalised
    np.add.at(by_case, (label_ids[once], lengths[once], cases[once]), 1)
    likeliest = by_case[..., LOWER_CASE:MIXED_CASE].argmax(axis=2)

    # For each kind of sentence, the size up to which many have a name in them.
    kinds, sizes, _ = _sentences(batch, table.take(ids, axis=1))
    named = (kinds == _ORDINARY)[owners_of(text.sentence_bounds)] & (label_ids >= 0)
    named &= (cases <= MIXED_CASE) & (lengths >= _SHORT_WORD)
    upper, total = (
        np.bincount(label_ids[tokens], minlength=len(labels) + 1)
        for tokens in (named & (cases == UPPER_CASE), named)
    )
    sizes = sizes * np.logical_or.reduceat(label_ids >= 0, text.sentence_bounds[:-1])
    many = max(_FAMILIAR_COUNT, int(_FAMILIAR_SHARE * len(kinds)))
    familiar = [np.sort(sizes * (kinds == kind))[-many:][0] for kind in _KINDS]
    return Lexicon.state(keys[seen], table[:, seen] + 1) | {
        "unseen": np.array([_SMALL, _CAPITALISED, _CAPITALS], np.int64)[likeliest],
        "no_acronyms": upper + 1 < _SELDOM * total,
        "familiar": np.array(familiar, dtype=np.int64),
        "dotless": bool(np.mean(["ı" in w for w in text.words.distinct]) > _SELDOM),
    }


def _sentences(batch: Batch, forms: Keys) -> _Sentences:
    text, count = batch.text, batch.text.sentence_count
    found = _Sentences(
        np.empty(count, np.int64), np.empty(count), np.empty(count, bool)
    )
    counts = np.zeros((count, _LOWERED + 1), dtype=np.int64)
    _count_traits(spelling_of(batch), forms, text.sentence_bounds, counts)
    _sort_sentences(counts, text.sentence_bounds, text.document_bounds, *found)
    return found


@compiled
def _count_traits(spelling: Keys, forms: Keys, bounds: Ints, counts: Keys) -> None:
    for sentence in range(len(counts)):
        own, start, end = counts[sentence], bounds[sentence], bounds[sentence + 1]
        has_lower = False
        for token in range(start, end):
            case = spelling[CASE, token]
            has_lower |= case <= MIXED_CASE and case != UPPER_CASE
        for token in range(start, end):
            case, outside = spelling[CASE, token], forms[_OUTSIDE, token]
            if case == LOWER_CASE:
                own[_LOWER] += 1
                own[_LONG] += spelling[LENGTH, token] > _SHORT_WORD
                own[_LOWERED] += forms[_OFTEN, token] > _SMALL and outside == _UNSEEN
            # A capital says little on the first word, or on one such as `I`.
            elif case <= MIXED_CASE and has_lower and own[_SIZE] and outside <= _SMALL:
                own[_TELLING] += 1
                is_small = outside == _SMALL and forms[_INSIDE, token] <= _SMALL
                own[_RAISED] += case == TITLE_CASE and is_small
            own[_SIZE] += case <= MIXED_CASE
            own[_CASELESS] += case == NO_CASE
            own[_UPPER] += case == UPPER_CASE


@compiled
def _sort_sentences(
    counts: Keys,
    sentence_bounds: Ints,
    document_bounds: Ints,
    kinds: Keys,
    sizes: Doubles,
    in_prose: Mask,
) -> None:
    end = 0
    for document in range(len(document_bounds) - 1):
        first, names, titles, telling, words = end, 0.0, 0.0, 0.0, 0.0
        while sentence_bounds[end] < document_bounds[document + 1]:
            own, end = counts[end], end + 1
            names += own[_LOWERED] - _LOWERED_SHARE * own[_SIZE]
            titles += own[_RAISED] - 2 * own[_LONG] - _RAISED_SHARE * own[_SIZE]
            telling, words = telling + own[_TELLING], words + own[_SIZE]
        has_prose = False
        for i in range(first, end):
            size, upper, lower = counts[i, _SIZE], counts[i, _UPPER], counts[i, _LOWER]
            long = counts[i, _LONG]
            if size <= counts[i, _CASELESS]:
                kinds[i] = _ORDINARY
            # Many styles of title leave short words in lower case.
            elif counts[i, _RAISED] > 1 + min(lower, 1) + 2 * long:
                kinds[i] = _IN_TITLE_CASE
            elif upper == size or (upper > _FEW_WORDS and upper > 2 * (size - upper)):
                kinds[i] = _IN_CAPITALS
            # As typed on a phone: well-known names lack capitals, as all else does.
            elif lower == size or (names > 0 and not telling):
                kinds[i] = _IN_LOWER_CASE
            else:
                kinds[i] = _IN_TITLE_CASE if titles > 1 and not long else _ORDINARY
            has_prose |= long > 0 and kinds[i] == _ORDINARY
        for i in range(first, end):
            sizes[i], in_prose[i] = counts[i, _SIZE] if has_prose else words, has_prose


@compiled
def _choose(
    spelling: Keys,
    forms: Keys,
    brackets: Keys,
    sentence_bounds: Ints,
    document_bounds: Ints,
    kinds: Keys,
    sizes: Doubles,
    familiar: Keys,
    shouted: Mask,
    strange: Mask,
    chosen: Mask,
) -> bool:
    """Mark the words in capitals that are no acronyms, and the sentences to recase."""
    cases, folded, document, is_any = spelling[CASE], spelling[FOLDED], 0, False
    for i in range(len(kinds)):
        while document_bounds[document + 1] <= sentence_bounds[i]:
            document += 1
        # Headlines and the like are left to members that have seen many.
        strange[i] = chosen[i] = kinds[i] != _ORDINARY and sizes[i] > familiar[kinds[i]]
        for token in range(sentence_bounds[i], sentence_bounds[i + 1]):
            inside, length = forms[_INSIDE, token], spelling[LENGTH, token]
            shouted[token] = False
            if cases[token] != UPPER_CASE or length < 2 or kinds[i] == _IN_CAPITALS:
                continue
            before = max(token - 1, document_bounds[document])
            after = min(token + 1, document_bounds[document + 1] - 1)
            is_likely = length > _SHORT_WORD or inside != _UNSEEN
            is_likely |= before < token and cases[before] == UPPER_CASE
            is_likely |= after > token and cases[after] == UPPER_CASE
            is_acronym = inside == _CAPITALS or forms[_OUTSIDE, token] == _CAPITALS
            # Alone in brackets, it most often stands for the words before.
            is_acronym |= folded[before] == brackets[0] and folded[after] == brackets[1]
            shouted[token] = is_likely and not is_acronym
            chosen[i] |= shouted[token]
        is_any |= chosen[i]
    return is_any


@cache
def _brackets() -> Keys:
    return spell(["(", ")"])[FOLDED]


def _running(batch: Batch) -> Mask:
    cases, bounds = spelling_of(batch)[CASE], batch.text.sentence_bounds
    return batch.shared("running", lambda: settings_of(cases, bounds) == RUNNING)


def _labels_of(spans: Spans, token_count: int) -> Ints:
    tags = TagSet(spans.labels)
    return tags.label_ids[tags.encode(spans, token_count)]


def _forms_of(words: Strings) -> Keys:
    forms = [
        _CAPITALS
        if word.isupper()
        else sum(c.isupper() << i for i, c in enumerate(word[:_LAST_BIT]))
        for word in words.distinct
    ]
    return np.array(forms, dtype=np.int64)[words.ids]


def _as_elsewhere(batch: Batch, forms: Keys, lost: Mask, trusted: Mask) -> Keys:
    """A `lost` word takes the capitals that its document's `trusted` ones all have."""
    ids, count = document_words(batch)
    cases, trusted = spelling_of(batch)[CASE], trusted & _running(batch)
    named = trusted & (cases > LOWER_CASE) & (cases <= MIXED_CASE)
    named &= np.bincount(ids[lost], minlength=count)[ids] > 0
    written = np.full(count, _UNSEEN)
    written[ids[named]] = _forms_of(batch.text.words.take(named))
    written[ids[trusted & (cases == LOWER_CASE)]] = _UNSEEN
    return np.where(written[ids] == _UNSEEN, forms, written[ids])


def _respelled(words: Strings, tokens: Mask, forms: Keys, dotless: bool) -> Strings:
    """dotless: whether `I` is the capital of `ı`, and `İ` of `i`, as in Turkish."""
    wanted = np.stack([words.ids[tokens], forms[tokens]])
    pairs, places = np.unique(wanted, axis=1, return_inverse=True)
    distinct = list(words.distinct)
    for word, form in pairs.T.tolist():
        small = _lowered(distinct[word].replace("I", "ı" if dotless else "i"))
        distinct.append(
            "".join(
                ("İ" if dotless and c == "i" else c.upper())
                if form >> min(i, _LAST_BIT) & 1
                else c
                for i, c in enumerate(small)
            )
        )
    ids = words.ids.copy()
    ids[tokens] = len(words.distinct) + places.ravel()
    merged = Strings.from_list(distinct)
    return Strings(merged.distinct, merged.ids[ids])


def _lowered(word: str) -> str:
    return word.lower().replace("i\u0307", "i")  # what Python makes of `İ`
