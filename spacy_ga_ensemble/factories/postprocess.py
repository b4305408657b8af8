"""The `ner_postprocess` factory."""

from spacy.language import Language
from spacy.pipeline import Pipe

from spacy_ga_ensemble.core.errors import EnsembleError


@Language.factory(
    "ner_postprocess",
    assigns=["doc.ents", "token.ent_iob", "token.ent_type"],
    requires=["doc.ents"],
    default_config={
        "family_names": True,
        "rare_sequences": True,
        "acronyms": True,
        "person_labels": ["PER", "PERSON"],
        "family_name": "last",
        "head": "first",
        "acronym_labels": None,
    },
)
def make_ner_postprocess(
    nlp: Language,
    name: str,
    family_names: bool,
    rare_sequences: bool | list[list[str]],
    acronyms: bool,
    person_labels: list[str],
    family_name: str,
    head: str,
    acronym_labels: list[str] | None,
) -> Pipe:
    from spacy_ga_ensemble.components.postprocess.component import Postprocess
    from spacy_ga_ensemble.components.postprocess.rules import Rules

    switches = {"family_names": family_names, "acronyms": acronyms}
    for setting, value in switches.items():
        # spaCy would let "false" through, as a string that counts as true.
        if not isinstance(value, bool):
            raise EnsembleError(f"`{setting}` is true or false, not {value!r}.")
    pairs = [] if isinstance(rare_sequences, bool) else rare_sequences
    if any(len(pair) != 2 for pair in pairs):
        raise EnsembleError(
            "`rare_sequences` is true, false, or pairs of labels such as "
            f'[["LOC", "ORG"]], not {rare_sequences!r}.'
        )
    rules = Rules(
        family_names,
        frozenset((first, second) for first, second in pairs),
        acronyms,
        frozenset(person_labels),
        None if acronym_labels is None else frozenset(acronym_labels),
        family_name,
        head,
    )
    return Postprocess(nlp, name, rules, learns=rare_sequences is True)
