"""`pattern_ner`: rules as a member."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, Self

from spacy.language import Language
from spacy.pipeline import SpanRuler
from spacy.tokens import Doc, Span
from spacy.training import Example

from spacy_ga_ensemble.core.storage import State
from spacy_ga_ensemble.pipeline.batch_pipe import SavedInFile
from spacy_ga_ensemble.pipeline.overruling import spans_on_tokens
from spacy_ga_ensemble.pipeline.privacy import guard_saving
from spacy_ga_ensemble.pipeline.rule_files import read_rules
from spacy_ga_ensemble.pipeline.rule_sets import FILE, FORMAT, Match, RuleSet


class PatternMember(SavedInFile, SpanRuler):  # type: ignore[misc]
    """Writes its matches to `doc.spans[name]`. A saved pipeline holds the rules.

    Phrases, and all patterns that were stored with no format version, are spaCy's.
    """

    file = FILE

    def __init__(self, nlp: Language, name: str, source: str) -> None:
        super().__init__(nlp, name, spans_key=name, overwrite=True, scorer=None)
        self._source, self._rules = source, RuleSet([], nlp)

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(sorted({*super().labels, *self._rules.labels}))

    @property
    def needs_extra(self) -> str:
        return self._rules.needs_extra

    def initialize(  # type: ignore[override]
        self,
        get_examples: Callable[[], Iterable[Example]],
        *,
        nlp: Language | None = None,
    ) -> None:
        state: State = {"patterns": [], "rules": []}
        for rule in read_rules(self._source, self.nlp, "member"):
            if isinstance(phrase := rule.get("pattern"), str):
                state["patterns"].append({"label": rule["label"], "pattern": phrase})
            else:
                state["rules"].append(rule)
        self._take(state)
        guard_saving(nlp or self.nlp)

    def _take(self, state: State) -> None:
        self.clear()
        self.add_patterns(state["patterns"])
        self._rules = RuleSet(state["rules"], self.nlp)

    def add_patterns(self, patterns: Sequence[Any]) -> None:
        """spaCy's ruler would run the other members on each phrase, at every load."""
        with self.nlp.select_pipes(disable=self.nlp.pipe_names):
            super().add_patterns(list(patterns))

    def match(self, doc: Doc) -> list[Span]:
        if not self._rules.rules:
            return list(super().match(doc))
        phrases = super().match(doc) if self.patterns else ()
        found = [Match(s.start_char, s.end_char, s.label_, "") for s in phrases]
        places = spans_on_tokens(doc, found + self._rules.find(doc))
        return [Span(doc, *place) for place in sorted({each[:3] for each in places})]

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        return FORMAT.dump({"patterns": self.patterns, "rules": self._rules.rules})

    def load(self, data: bytes, source: str | Path) -> None:
        if source == self.name and not data.startswith(b"PK"):
            SpanRuler.from_bytes(self, data)
        else:
            FORMAT.load(data, source, self._take)

    def from_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> Self:
        if Path(path, "patterns").is_file() and not Path(path, FILE).exists():
            SpanRuler.from_disk(self, path)
            return self
        return super().from_disk(path)
