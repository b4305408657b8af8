"""`pattern_ner`: rules as a member."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, Self

from spacy.language import Language
from spacy.pipeline import SpanRuler
from spacy.tokens import Doc, Span
from spacy.training import Example

from spacy_ga_ensemble.core.errors import EnsembleError
from spacy_ga_ensemble.core.files import write_whole
from spacy_ga_ensemble.core.storage import State
from spacy_ga_ensemble.pipeline.batch_pipe import SavedInFile
from spacy_ga_ensemble.pipeline.external import Prunable
from spacy_ga_ensemble.pipeline.overruling import spans_on_tokens
from spacy_ga_ensemble.pipeline.privacy import guard_saving
from spacy_ga_ensemble.pipeline.rule_files import read_rules
from spacy_ga_ensemble.pipeline.rule_sets import FILE, FORMAT, Match, RuleSet


class PatternMember(Prunable, SavedInFile, SpanRuler):  # type: ignore[misc]
    """Writes its matches to `doc.spans[name]`. The rules are saved, unless pruned.

    Phrases, and all patterns that were stored with no format version, are spaCy's.
    """

    file = FILE

    def __init__(self, nlp: Language, name: str, source: str) -> None:
        super().__init__(nlp, name, spans_key=name, overwrite=True, scorer=None)
        self._source, self._rules = source, RuleSet([], nlp)
        self._is_stored = False  # what was stored with its rules keeps them

    @property
    def is_left_out(self) -> bool:
        return self._is_stored and not (self.patterns or self._rules.rules)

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
        self._is_stored = False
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
        if self.is_left_out:
            raise EnsembleError(
                f"The rules {self.name!r} were pruned, so the pipeline lacks them. "
                "`evolve --no-prune` brings them back."
            )
        if not self._rules.rules:
            return list(super().match(doc))
        phrases = super().match(doc) if self.patterns else ()
        found = [Match(s.start_char, s.end_char, s.label_, "") for s in phrases]
        places = spans_on_tokens(doc, found + self._rules.find(doc))
        return [Span(doc, *place) for place in sorted({each[:3] for each in places})]

    def _dumped(self) -> bytes:
        return FORMAT.dump({"patterns": self.patterns, "rules": self._rules.rules})

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        is_kept = not (self.is_left_out if self._is_stored else self.is_pruned)
        return self._dumped() if is_kept else b""

    def to_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> None:
        if data := self.to_bytes():
            write_whole(Path(path, FILE), data)
        else:  # an earlier save may have left them here
            Path(path, FILE).unlink(missing_ok=True)

    def save_copy(self, folder: Path) -> None:
        write_whole(folder / FILE, self._dumped())

    def load_copy(self, folder: Path) -> None:
        self._is_stored = True
        if (folder / FILE).exists():
            super().from_disk(folder)
        elif (folder / "patterns").is_file():
            SpanRuler.from_disk(self, folder)

    def load(self, data: bytes, source: str | Path) -> None:
        self._is_stored = True
        if source != self.name or data.startswith(b"PK"):
            FORMAT.load(data, source, self._take)
        elif data:
            SpanRuler.from_bytes(self, data)

    def from_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> Self:
        self.load_copy(Path(path))
        if self.is_left_out and self.name not in self.nlp.disabled:
            super().from_disk(path)  # which names a missing file
        return self
