"""A user's function from texts to character spans, as a system."""

import reprlib
from collections.abc import Callable, Iterable, Sequence
from numbers import Integral, Real
from typing import Any

from spacy_ga_ensemble.components.external.system import CharacterSpan, Excerpt
from spacy_ga_ensemble.core.errors import EnsembleError


class FunctionSystem:
    labels: tuple[str, ...] = ()
    version: str | None = None
    by_sentence = False
    longest_passage: int | None = None

    def __init__(self, member: str, function: Callable[[list[str]], Any]) -> None:
        self._member = member
        self._function = function

    def find(self, passages: Sequence[Excerpt]) -> list[list[CharacterSpan]]:
        texts = [passage.text for passage in passages]
        answers = self._listed(self._function(texts.copy()), "for its texts")
        if len(answers) != len(texts):
            raise self._error(
                f"gave {len(answers):,} lists of spans for {len(texts):,} texts"
            )
        return [
            [self._checked(span, text) for span in self._listed(spans, "for a text")]
            for text, spans in zip(texts, answers, strict=True)
        ]

    def _listed(self, answer: Any, place: str) -> list[Any]:
        if not isinstance(answer, Iterable) or isinstance(answer, str):
            raise self._error(f"gave {reprlib.repr(answer)} {place}")
        return list(answer)

    def _checked(self, span: Any, text: str) -> CharacterSpan:
        match span:
            case (Integral(), Integral(), str(), *rest) if len(rest) <= 1:
                start, end, label, score = CharacterSpan(*span)
            case _:
                raise self._error(f"gave {reprlib.repr(span)} as a span")
        if not 0 <= start < end <= len(text):
            raise self._error(
                f"gave the range {start} to {end} for the text {reprlib.repr(text)}, "
                f"which has {len(text):,} characters"
            )
        if not label.strip():
            raise self._error("gave an empty label")
        if score is None:
            return CharacterSpan(int(start), int(end), str(label))
        if not isinstance(score, Real) or not 0 <= float(score) <= 1:
            raise self._error(f"gave the score {score!r}")
        return CharacterSpan(int(start), int(end), str(label), float(score))

    def _error(self, problem: str) -> EnsembleError:
        return EnsembleError(
            f"The function of the member {self._member!r} {problem}. It must give, for "
            "each text, a list of (start, end, label) or (start, end, label, score), "
            "with character offsets and a score from 0 to 1."
        )
