"""Warnings that a vote's weights were not learned for what now votes."""

from collections.abc import Mapping

from spacy.language import Language

from spacy_ga_ensemble.components.member import Member
from spacy_ga_ensemble.core.errors import warn
from spacy_ga_ensemble.core.spans import Spans
from spacy_ga_ensemble.voting.weights import Weights


class Mismatches:
    """Checks one set of weights, and warns of each thing once."""

    def __init__(self) -> None:
        self._seen: set[tuple[str, object]] = set()

    def check_models(self, vote: str, weights: Weights, nlp: Language) -> None:
        if not weights.models:
            return
        for name, member in nlp.components:
            if name in weights.models and isinstance(member, Member) and member.model:
                found = member.model.fingerprint
                if found != weights.models[name] and self._is_new(name, found):
                    warn(
                        f"The weights of {vote} were learned for another model than "
                        f"the member {name!r} now has, so they may not suit it. Train "
                        f"the pipeline again, or restore the {name}/model.zip that "
                        "was trained with them."
                    )

    def check_labels(
        self, vote: str, weights: Weights, spans: Mapping[str, Spans]
    ) -> None:
        for name, found in spans.items():
            if self._is_new(name, found.labels) and (
                labels := weights.uncounted(name, found.labels)
            ):
                warn(
                    f"{vote} has no weights for {', '.join(labels)} from {name}, and "
                    "ignores those spans. Train again to count them."
                )

    def _is_new(self, member: str, finding: object) -> bool:
        is_new = (member, finding) not in self._seen
        self._seen.add((member, finding))
        return is_new
