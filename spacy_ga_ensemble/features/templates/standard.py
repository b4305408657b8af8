"""The default features, which need only words."""

from spacy_ga_ensemble.features.recipe import TEMPLATES
from spacy_ga_ensemble.features.source import Column
from spacy_ga_ensemble.features.templates import context, spelling
from spacy_ga_ensemble.features.templates.training_case import training_case


@TEMPLATES.register("standard")
def standard() -> list[Column]:
    """Words, shapes, affixes, capitalisation and other mentions."""
    return [
        *spelling.words((0, 0)),
        *spelling.folded_words(),
        *spelling.folded_pairs(),
        *spelling.shapes(),
        *spelling.folded_affixes(),
        *spelling.folded_affixes((3,), (3,), (-1, 1)),
        *spelling.hyphen_parts(),
        *context.sentence_case(),
        *context.capitalised_runs(),
        *context.document_case(),
        *context.other_mentions(),
        *context.document_opening(),
        *training_case(),
    ]
