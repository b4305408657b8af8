"""`ner_rules`: matches that always are entities, and matches that never are.

It comes after the vote, so training and the vote table know nothing of it.
"""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property, partial
from itertools import accumulate, groupby, pairwise
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

import regex
from spacy.attrs import IDX, SENT_START
from spacy.language import Language
from spacy.pipeline import Pipe
from spacy.tokens import Doc, Span, SpanGroup
from spacy.training import Example
from spacy.util import filter_spans

from spacy_ga_ensemble.core.errors import EnsembleError, warn
from spacy_ga_ensemble.core.files import hidden
from spacy_ga_ensemble.core.scoring import Entity
from spacy_ga_ensemble.core.storage import State
from spacy_ga_ensemble.pipeline.annotations import SETS_ENTS, scored_spans
from spacy_ga_ensemble.pipeline.batch_pipe import SavedInFile
from spacy_ga_ensemble.pipeline.postprocess import vote_groups
from spacy_ga_ensemble.pipeline.privacy import guard_saving
from spacy_ga_ensemble.pipeline.ready_rules import READY
from spacy_ga_ensemble.pipeline.rule_files import (
    RuleSources,
    as_sources,
    read_rules,
    split_source,
)
from spacy_ga_ensemble.pipeline.rule_sets import FILE, FORMAT, Match, RuleSet
from spacy_ga_ensemble.pipeline.token_map import KEEPS_TOKENS
from spacy_ga_ensemble.pipeline.tracked_groups import group_attrs, split_tokens
from spacy_ga_ensemble.voting.weights import Explanation

RULES = "ner_rules"

_NOTED = "decisions"  # in the attrs of the component's group
# An entity's words, without the punctuation and the possessive around them.
_WORDS = regex.compile(r"(?s)\W*+(.*?)(?:['’][sS])?\W*+\Z")
_FILLER = regex.compile(r"\W*|['’][sS]")
_FIELD_NAME = regex.compile(r"[\w-]+\s*[:=]\W*")  # as in `Mail:Bo@Acme.com`


class Place(NamedTuple):
    start: int  # in tokens
    end: int
    label: str
    rule: str = ""


def _keeps_tokens(doc: Doc) -> bool:
    return doc.has_unknown_spaces or KEEPS_TOKENS in doc.user_data


def spans_on_tokens(doc: Doc, matches: Sequence[Match]) -> list[Place]:
    """Tokens are split to fit, but a match takes a corpus's own tokens whole."""
    if matches and not _keeps_tokens(doc):
        split_tokens(doc, (at for match in matches for at in match[:2]))
    starts = doc.to_array(IDX).tolist() if matches else []
    return [
        Place(bisect_right(starts, m.start) - 1, bisect_left(starts, m.end), *m[2:4])
        for m in matches
    ]


class Decisions:
    """What the rules found in a Doc, in characters."""

    def __init__(self, doc: Doc, noted: State) -> None:
        self._doc = doc
        # The entities that rules made, their vetoes, and the entities that they undid.
        self.always, self._never, self._undone = (
            [Match(*each) for each in noted.get(key, ())]
            for key in ("always", "never", "undone")
        )

    @cached_property
    def _reaches(self) -> tuple[str, dict[str, list[tuple[int, Match]]]]:
        """By label: each start, and of the matches up to it the one that ends last."""
        by_label, reaches = defaultdict(list), {}
        for match in sorted(self._never):
            by_label[match.label.casefold()].append(match)
        for label, own in by_label.items():
            furthest = accumulate(own, partial(max, key=attrgetter("end")))
            reaches[label] = [(m.start, f) for m, f in zip(own, furthest, strict=True)]
        return self._doc.text, reaches

    def forbids(self, start: int, end: int, label: str) -> str | None:
        """The `never` rule whose match holds all the words of such an entity."""
        if not self._never:
            return None
        text, reaches = self._reaches
        if (words := _WORDS.match(text, start, end))[1]:
            start, end = words.span(1)
        for own in (reaches.get(label.casefold(), ()), reaches.get("", ())):
            place = bisect_right(own, start, key=lambda each: each[0])
            if place and own[place - 1][1].end >= end:
                return own[place - 1][1].rule
        return None

    def explain(self, voted: Iterable[Explanation]) -> list[Explanation]:
        """The vote's explanations, with the outcomes that rules changed."""
        made, undone = (
            {each[:3]: each.rule for each in spans_on_tokens(self._doc, matches)}
            for matches in (self.always, self._undone)
        )
        for (start, end, label), rule in list(undone.items()):  # for the token rule
            undone |= {
                (i, i + 1, f"{tag}-{label}"): rule
                for i in range(start, end)
                for tag in "BI"
            }
        result = []
        for each in voted:
            key = each.start, each.end, each.label
            if rule := made.pop(key, ""):
                each = replace(each, outcome="accepted", confidence=1.0, rule=rule)
            elif each.accepted and (rule := undone.get(key, "")):
                each = replace(each, outcome="overruled", rule=rule)
            result.append(each)
        for key, rule in made.items():
            result.append(Explanation(*key, 0.0, "accepted", 1.0, (), rule=rule))
        return sorted(result, key=lambda each: (each.start, each.end))


def decisions_of(doc: Doc) -> Decisions:
    noted = [attrs[_NOTED] for attrs in group_attrs(doc).values() if _NOTED in attrs]
    return Decisions(doc, noted[-1] if noted else {})


class Overruler(SavedInFile, Pipe):  # type: ignore[misc]
    """Corrects `doc.ents` and the vote's groups. Its entities are `doc.spans[name]`."""

    file = FILE

    def __init__(
        self, nlp: Language, name: str, always: Sequence[str], never: Sequence[str]
    ) -> None:
        self.nlp, self.name = nlp, name
        self._sources = {"always": always, "never": never}
        # Read on first use, since a saved pipeline has its own copy and needs no file.
        self._rules: dict[str, RuleSet] | None = None
        self._is_checked = False
        if self.saved_settings != self._sources:
            guard_saving(nlp)

    @property
    def rules(self) -> dict[str, RuleSet]:
        if self._rules is None:
            self.take(_read(self.nlp, **self._sources))
        assert self._rules is not None
        return self._rules

    def take(self, state: State) -> None:
        self._rules = {role: RuleSet(state[role], self.nlp) for role in self._sources}
        self._is_checked = False

    @property
    def saved_settings(self) -> State:
        return {
            role: [
                each if split_source(each)[1] in READY else hidden(each) for each in own
            ]
            for role, own in self._sources.items()
        }

    @property
    def needs_extra(self) -> str:
        return max(own.needs_extra for own in self.rules.values())

    @property
    def labels(self) -> tuple[str, ...]:
        # spaCy asks before `from_disk`, when the files may be long gone.
        with suppress(EnsembleError):
            return self.rules["always"].labels
        return ()

    def initialize(
        self,
        get_examples: Callable[[], Iterable[Example]],
        *,
        nlp: Language | None = None,
    ) -> None:
        assert self.rules  # now, as a bad file should not wait for the training
        guard_saving(nlp or self.nlp)

    def __call__(self, doc: Doc) -> Doc:
        self._check_labels()
        always, never = (own.find(doc) for own in self.rules.values())
        # A name that is spelled out is an exception to a pattern, but not to a name.
        exceptions = Decisions(doc, {"never": [m for m in never if m.is_name]})
        always = [m for m in always if m.is_name or not exceptions.forbids(*m[:3])]
        noted = {"never": list(map(list, never))}
        own = self._overrule(doc, always, noted) if always or never else []
        attrs = {SETS_ENTS: True, "scores": [1.0] * len(own), _NOTED: noted}
        doc.spans[self.name] = SpanGroup(doc, name=self.name, attrs=attrs, spans=own)
        return doc

    def _check_labels(self) -> None:
        if not self._is_checked:
            self._is_checked = True
            known = {label for own in self.nlp.pipe_labels.values() for label in own}
            folded = {label.casefold() for label in known}
            for label in self.rules["never"].labels if known else ():
                if label.casefold() not in folded:
                    warn(
                        f"A `never` rule is for {label}, so it removes nothing: the "
                        f"pipeline's labels are {', '.join(sorted(known))}."
                    )

    def _overrule(self, doc: Doc, always: list[Match], noted: State) -> list[Span]:
        """Returns the rules' own entities, and notes them and what they undid."""
        places = _in_sentences(doc, spans_on_tokens(doc, always))
        groups, is_nested = vote_groups(doc)
        own, owners = self._settled(doc, places, is_nested)
        scored = scored_spans(doc, groups[0].name, nan=math.nan) if groups else []
        scores = {_extent(span): score for span, score in scored}
        ents = {_extent(span): span for span in doc.ents}
        shown = [Span(doc, *place[:3]) for place in own]
        grouped: dict[Entity, float | None] = {place[:3]: 1.0 for place in own}
        undone, vetoes = [], Decisions(doc, noted)
        for key, span in ({_extent(span): span for span, _ in scored} | ents).items():
            veto = vetoes.forbids(span.start_char, span.end_char, span.label_)
            rivals = [owners[i] for i in range(span.start, span.end) if i in owners]
            parts = [] if veto else self._rest(span, owners)
            is_inner = any(rival.end - rival.start > len(span) for rival in rivals)
            if is_nested and not veto and (parts or is_inner):
                parts = [span]
            if key not in grouped and [key] != list(map(_extent, parts)):
                undone.append(_noted(span, veto or rivals[0].rule))
            # An inner entity shows once the one around it is gone.
            if key in ents or (is_nested and span[0].ent_type):
                shown += parts
            for part in parts if key in scores else ():
                grouped.setdefault(_extent(part), scores[key])
        doc.set_ents(filter_spans(shown))
        for group in groups:
            attrs = group.attrs | {"scores": [grouped[key] for key in sorted(grouped)]}
            spans = [Span(doc, *key) for key in sorted(grouped)]
            doc.spans[group.name] = SpanGroup(
                doc, name=group.name, attrs=attrs, spans=spans
            )
        noted["always"] = [_noted(s, p.rule) for p, s in zip(own, shown, strict=False)]
        noted["undone"] = undone
        return shown[: len(own)]

    def _settled(
        self, doc: Doc, places: list[Place], is_nested: bool
    ) -> tuple[list[Place], dict[int, Place]]:
        """The entities that the matches make, and the one that has each token.

        The longest goes first. Where entities nest, one with another label stays whole.
        """
        owners: dict[int, Place] = {}
        own: dict[tuple[int, int], Place] = {}
        for place in sorted(places, key=lambda place: place.start - place.end):
            span = Span(doc, *place[:3])
            stays = is_nested and any(
                token.i not in owners or owners[token.i].label != place.label
                for token in span
            )
            for part in [span] if stays else self._rest(span, owners):
                own.setdefault(
                    (part.start, part.end), Place(*_extent(part), place.rule)
                )
                owners |= {token.i: owners.get(token.i, place) for token in part}
        return sorted(own.values()), owners

    def _rest(self, span: Span, taken: dict[int, Place]) -> list[Span]:
        """What is left of an entity beside the tokens that rules have taken."""
        doc, tokens, parts = span.doc, range(span.start, span.end), []
        if taken.keys().isdisjoint(tokens):
            return [span]
        # In lower-case text or a script with no case, such a word may be a name.
        stop_words = (
            () if span.text == span.text.lower() else self.nlp.Defaults.stop_words
        )
        for is_taken, run in groupby(tokens, taken.__contains__):
            free = [] if is_taken else list(run)
            words = [
                i
                for i in free
                if not (_FILLER.fullmatch(doc[i].text) or doc[i].text in stop_words)
            ]
            if words and not _FIELD_NAME.fullmatch(doc[words[0] : free[-1] + 1].text):
                parts.append(Span(doc, words[0], words[-1] + 1, span.label))
        return parts

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        return FORMAT.dump({role: own.rules for role, own in self.rules.items()})

    def load(self, data: bytes, source: str | Path) -> None:
        FORMAT.load(data, source, self.take)


def _extent(span: Span) -> Entity:
    return span.start, span.end, span.label_


def _noted(span: Span, rule: str) -> list[Any]:
    return [span.start_char, span.end_char, span.label_, rule]


def _in_sentences(doc: Doc, places: list[Place]) -> list[Place]:
    """A match joins guessed sentences, and is cut at those of a corpus."""
    starts: Any = doc.to_array(SENT_START).view("int64")
    if _keeps_tokens(doc):
        firsts = (starts == 1).nonzero()[0].tolist()
        parts = []
        for start, end, *rest in places:
            inner = firsts[bisect_right(firsts, start) : bisect_left(firsts, end)]
            parts += [Place(*part, *rest) for part in pairwise([start, *inner, end])]
        return parts
    if doc.has_annotation("SENT_START") and not doc.has_annotation("DEP"):
        for place in places:
            starts[place.start + 1 : place.end] = -1
        doc.from_array([SENT_START], starts.view("uint64"))
    return places


def _read(nlp: Language, **sources: RuleSources) -> State:
    return {
        role: [
            rule
            for source in dict.fromkeys(as_sources(given))
            for rule in read_rules(source, nlp, role)
        ]
        for role, given in sources.items()
    }


@contextmanager
def added_rules(
    nlp: Language, always: RuleSources, never: RuleSources
) -> Iterator[None]:
    """Within the block, the pipeline has these rules too, ahead of its own."""
    if not (always or never):
        yield
        return
    state = _read(nlp, always=always, never=never)
    name = next((n for n, c in nlp.pipeline[::-1] if isinstance(c, Overruler)), None)
    component: Any = nlp.get_pipe(name) if name else nlp.add_pipe(RULES, "added_rules")
    own = component.rules
    try:
        component.take({role: state[role] + own[role].rules for role in own})
        yield
    finally:
        component._rules = own
        if name is None:
            nlp.remove_pipe(component.name)
