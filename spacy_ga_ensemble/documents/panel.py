"""Several people's answers, laid over one set of tokens."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from spacy_ga_ensemble.core.text import Text
from spacy_ga_ensemble.corpus.answers import Answers
from spacy_ga_ensemble.voting.crowd import Answer


@dataclass(frozen=True, eq=False)
class Panel:
    people: list[str]
    text: Text  # with a document for each text
    characters: list[tuple[int, int]]  # of each token, in its text's first answer
    answers: list[Answer]

    @classmethod
    def of(cls, texts: Sequence[Answers]) -> "Panel":
        """Tools tokenize in their own ways, so a text is cut wherever any cut it."""
        people = sorted({name for answers in texts for name in answers})
        numbers = {name: i for i, name in enumerate(people)}
        documents, found = [], []
        characters: list[tuple[int, int]] = []
        for document, answers in enumerate(texts):
            cuts = sorted(set().union(*(each.edges for each in answers.values())))
            token = {cut: i for i, cut in enumerate(cuts, len(characters))}
            for name, record in answers.items():
                said = [(token[a], token[b], x) for a, b, x in record.entities]
                unknown = frozenset(token[i] for i in record.unknown if i in token)
                found.append(Answer(document, numbers[name], said, unknown))
            first = next(iter(answers.values()))
            tokens = first.in_text([(a, b, "") for a, b in pairwise(cuts)])
            ranges = [(start, end) for start, end, _ in tokens]
            documents.append([[first.text[start:end] for start, end in ranges]])
            characters += ranges
        return cls(people, Text.from_documents(documents), characters, found)

    @property
    def unanswered(self) -> int:
        """How many tokens none of the people who saw their text gave an answer on."""
        left: dict[int, frozenset[int]] = {}
        for each in self.answers:
            left[each.document] = each.unknown & left.get(each.document, each.unknown)
        return sum(map(len, left.values()))
