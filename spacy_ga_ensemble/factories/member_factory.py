"""What the base taggers' factories share. It imports nothing heavy."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from spacy.language import Language
from spacy.pipeline import Pipe

if TYPE_CHECKING:
    from spacy_ga_ensemble.learners.learner import Learner

Features = list[str | dict[str, Any]]


def member_factory(name: str, **defaults: Any) -> Callable[..., Any]:
    """Register a factory that takes `features`, `augment`, `set_ents` and these."""
    shared = {"features": ["standard"], "augment": ["tokenizer"], "set_ents": False}
    return Language.factory(
        name, default_config=shared | defaults, assigns=["doc.spans"]
    )


def make_member(
    nlp: Language,
    name: str,
    learner: "Learner",
    features: Features,
    augment: list[str],
    set_ents: bool,
) -> Pipe:
    """The component for such a factory to return."""
    from spacy_ga_ensemble.components.member import Member

    return Member(
        nlp,
        name,
        learner,
        features=features,
        augment=augment,
        set_ents=set_ents,
        initializer=_initialize,
    )


def _initialize(*arguments: Any) -> None:
    """Only now, since tagging needs nothing that training imports."""
    from spacy_ga_ensemble.fitting.pipeline import initialize_member

    initialize_member(*arguments)
