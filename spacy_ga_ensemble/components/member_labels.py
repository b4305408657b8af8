"""Which labels a member knows. It abstains on the rest."""

from spacy.language import Language
from spacy.tokens import Doc

from spacy_ga_ensemble.documents.groups import groups_of

KnownLabels = tuple[str, ...] | None  # None if nothing says


def known_labels(nlp: Language, member: str, doc: Doc) -> KnownLabels:
    return listed_labels(doc, member) or component_labels(nlp, member)


def listed_labels(doc: Doc, member: str) -> KnownLabels:
    return tuple(groups_of([doc], member)[0].attrs.get("labels") or ()) or None


def component_labels(nlp: Language, member: str) -> KnownLabels:
    """The labels of the components that write the member's span group."""
    labels: set[str] = set()
    for name, component in nlp.components:
        if group_of(name, component) == member:
            labels.update(getattr(component, "labels", ()))
    return tuple(sorted(labels)) or None


def group_of(name: str, component: object) -> str:
    """The span group that a component writes, if it writes one."""
    return getattr(component, "key", name)
