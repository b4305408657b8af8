"""The default features, which need only words."""

from spacy_ga_ensemble.features.recipe import TEMPLATES, FeatureRecipe, TemplateSpec
from spacy_ga_ensemble.features.source import Column

STANDARD: list[TemplateSpec] = [
    {"name": "words", "window": [0, 0]},
    "folded_words",
    "folded_pairs",
    "shapes",
    {
        "name": "folded_affixes",
        "prefixes": [1, 2, 3, 4, 5, 6],
        "suffixes": [1, 2, 3, 4, 5],
    },
    {"name": "folded_affixes", "prefixes": [4], "suffixes": [2], "window": [-1, 1]},
    "hyphen_parts",
    "sentence_case",
    "capitalised_runs",
    "document_case",
    "other_mentions",
    "document_opening",
    "training_case",
    "label_memory",
]


@TEMPLATES.register("standard")
def standard() -> list[Column]:
    """Words, shapes, affixes, capitalisation, other mentions and training labels."""
    return list(FeatureRecipe.from_specs(STANDARD).columns)
