"""What `--no-gold` asks of its options, its pipeline and its text."""

from collections.abc import Callable, Collection
from os import PathLike
from pathlib import Path

from spacy.language import Language
from spacy.tokens import Doc

from spacy_ga_ensemble.api.inputs import CorpusArgument, docs_of
from spacy_ga_ensemble.components.member import enabled_members
from spacy_ga_ensemble.components.vote import WeightedVote
from spacy_ga_ensemble.core.errors import EnsembleError, InputError
from spacy_ga_ensemble.corpus import Corpus, CorpusOptions
from spacy_ga_ensemble.corpus.any_text import AnyTextReader, docs_in
from spacy_ga_ensemble.corpus.raw_text import RawReader
from spacy_ga_ensemble.documents.entities import entities_of
from spacy_ga_ensemble.documents.inputs import without_entities
from spacy_ga_ensemble.fitting.without_gold import first_docs

_FIRST_LINES = 10  # a file with no labels fails in these
_HINT = "If the text has no labels, add --no-gold."


def gold_docs(
    gold: CorpusArgument,
    options: CorpusOptions,
    nlp: Language,
    on_read: Callable[[Corpus], None] | None,
) -> list[Doc]:
    """As `docs_of`, but text with no labels gets an error that names the option."""
    try:
        docs = docs_of(gold, options, nlp, on_read)
    except InputError as error:
        is_gold_at_fault = isinstance(gold, str | PathLike) and Path(gold).exists()
        if not is_gold_at_fault or (error.line or 0) > _FIRST_LINES:
            raise
        raise InputError(f"{error.problem} {_HINT}", error.path, error.line) from None
    if not any(entities_of(doc, options.spans_key) for doc in docs):
        raise EnsembleError(f"The gold data has no entities to learn from. {_HINT}")
    return docs


def check_without_gold(
    options: CorpusOptions, *, has_members: bool, **needing_gold: object
) -> None:
    """needing_gold: the values of such options, by name."""
    for option, value in needing_gold.items():
        if value:
            raise EnsembleError(
                f"--{option} is for members that learn from gold. Leave out it or "
                "--no-gold."
            )
    if not has_members:
        raise EnsembleError(
            "--no-gold weighs members that need no training. Give each with --member: "
            "a spaCy pipeline, a Hugging Face NER model, or a ruler's patterns."
        )
    if options.label_map:
        raise EnsembleError(
            "--label-map renames the gold's labels, and --no-gold reads none. "
            "Rename a member's with --member-map NAME=MAP."
        )


def vote_of_outsiders(
    nlp: Language, vote: WeightedVote | None, sourced: Collection[str]
) -> WeightedVote:
    if learners := [m.name for m in enabled_members(nlp) if m.name not in sourced]:
        raise EnsembleError(
            f"--no-gold cannot train {', '.join(learners)}. Leave out --preset, or "
            "give a --config with only members that need no training."
        )
    if vote is None or vote.name in sourced:
        raise EnsembleError("--no-gold needs a weighted_vote_ner that is not sourced.")
    return vote


def models_among(nlp: Language, members: Collection[str]) -> list[str]:
    """Rules keep their labels. A model often gives a new label's names an old one."""
    return [
        name
        for name in members
        if name in nlp.component_names
        and nlp.get_pipe_meta(name).factory not in ("pattern_ner", "span_ruler")
    ]


def raw_docs(nlp: Language, text: CorpusArgument, options: CorpusOptions) -> list[Doc]:
    """As much of the text as the estimate needs. Any labels are passed over."""
    if isinstance(text, str | PathLike):
        reader = AnyTextReader(
            RawReader(encoding=options.encoding), options, nlp.tokenizer
        )
        docs = docs_in(reader.read(text), nlp.tokenizer)
    else:
        docs = iter(docs_of(text, options, nlp))
    if not (
        first := first_docs(without_entities(d, nlp.vocab) for d in docs if len(d))
    ):
        raise EnsembleError("There is no text to read.")
    return first
