"""What members are trained on."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from spacy_ga_ensemble.core.arrays import Mask
from spacy_ga_ensemble.core.batch import Batch
from spacy_ga_ensemble.core.storage import digest_of
from spacy_ga_ensemble.core.text import LabelledText


@dataclass(frozen=True, eq=False)
class TrainingData:
    """A labelled text, and other spellings of it that learners see as well.

    A variant has the same sentences in the same documents, such as under another
    tokenization. Its sentences that teach nothing new are marked as unknown.
    """

    main: LabelledText
    variants: Mapping[str, LabelledText] = field(default_factory=dict)
    # The batch of each part, where it holds more than the text.
    given: Mapping[LabelledText, Batch] = field(default_factory=dict)

    @property
    def parts(self) -> list[LabelledText]:
        return [self.main, *self.variants.values()]

    @property
    def batches(self) -> list[Batch]:
        return [self.given.get(part) or Batch(part.text) for part in self.parts]

    def select(self, sentences: Mask) -> "TrainingData":
        """Its batches are views of these."""
        main, *others = parts = [part.select(sentences) for part in self.parts]
        views = (batch.view(sentences) for batch in self.batches)
        variants = dict(zip(self.variants, others, strict=True))
        return TrainingData(main, variants, dict(zip(parts, views, strict=True)))

    def with_variants(self, names: Iterable[str]) -> "TrainingData":
        """Only these variants, of those that there are."""
        kept = {name: self.variants[name] for name in names if name in self.variants}
        return TrainingData(self.main, kept, self.given)

    def digest(self, annotations: Iterable[str] = ()) -> str:
        """Changes with anything that a member using these annotations could see."""
        names = sorted(annotations)
        return digest_of([_digest(part, names) for part in self.parts])


def _digest(labelled: LabelledText, annotations: list[str]) -> str:
    text = labelled.text
    strings = [text.words, *(text.annotations[name] for name in annotations)]
    return digest_of(
        [
            [[list(each.distinct), each.ids] for each in strings],
            text.sentence_bounds,
            text.document_bounds,
            labelled.entities.labels,
            labelled.entities.rows,
            labelled.unknown,
        ]
    )
