"""The tables that `evaluate` prints."""

from typing import TYPE_CHECKING

from spacy_ga_ensemble.cli.tables import percentages, print_table

if TYPE_CHECKING:
    from spacy_ga_ensemble.api.evaluation import Evaluation
    from spacy_ga_ensemble.core.partial_scores import PartialScore
    from spacy_ga_ensemble.core.scoring import Score

_RATES = ("Precision", "Recall", "F1")
_SCHEMES = {
    "exact": "exact: right boundaries, any label",
    "partial": "partial: as exact, and half for an overlap",
    "ent_type": "ent_type: right label, any overlap",
}


def print_evaluation(result: "Evaluation") -> None:
    _print_scores("Label", [*result.labels.items(), ("all labels", result.overall)])
    if result.inner is not None and result.outer is not None:
        _print_scores("Nesting", [("outer", result.outer), ("inner", result.inner)])
    if result.members:
        _print_scores("Member", [*result.members.items(), ("pipeline", result.overall)])
    if result.seen is not None and result.new is not None:
        parts = [("seen in training", result.seen), ("new", result.new)]
        _print_scores("Entity", parts)
    errors = [*result.errors_by_label.items(), ("all errors", result.errors)]
    print_table(
        ["Errors", *map(str.capitalize, result.errors)],
        [(label, *counts.values()) for label, counts in errors],
    )
    if not result.partial_match:
        print("Partial matches are left out, since some entities overlap.")
        return
    print_table(
        ["Partial match", *_RATES],
        [(row, *_rates(result.partial_match[name])) for name, row in _SCHEMES.items()],
    )


def _print_scores(heading: str, scores: list[tuple[str, "Score"]]) -> None:
    rows = [(name, *_rates(score), score.gold) for name, score in scores]
    print_table([heading, *_RATES, "Entities"], rows)


def _rates(score: "Score | PartialScore") -> list[str]:
    return percentages(score.precision, score.recall, score.f1)
