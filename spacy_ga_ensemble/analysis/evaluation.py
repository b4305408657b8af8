"""`evaluate`: scores of a pipeline and its members, or of saved predictions."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import chain, starmap
from pathlib import Path
from typing import Any

import numpy as np
from spacy.language import Language
from spacy.tokens import Doc
from spacy.util import is_package

from spacy_ga_ensemble.core.errors import (
    EnsembleError,
    InputError,
    check_probability,
    option,
    warn,
)
from spacy_ga_ensemble.core.files import PathArgument
from spacy_ga_ensemble.core.outputs import check_outputs
from spacy_ga_ensemble.core.scoring import (
    PartialScore,
    Score,
    count_kinds,
    differences,
    inner_and_outer,
    partial_scores,
    score,
    score_by_label,
)
from spacy_ga_ensemble.core.spans import Spans, is_flat
from spacy_ga_ensemble.core.text import LabelledText, names_of
from spacy_ga_ensemble.corpus.corpus import Corpus
from spacy_ga_ensemble.corpus.doc_batch import DocBatch
from spacy_ga_ensemble.corpus.raw_text import GIVEN, InputText
from spacy_ga_ensemble.corpus.reading import CorpusOptions
from spacy_ga_ensemble.corpus.tokenizing import blank_pipeline
from spacy_ga_ensemble.corpus.writing.formats import format_for
from spacy_ga_ensemble.pipeline.annotations import entities_of, labelled_text
from spacy_ga_ensemble.pipeline.converting import predicted_texts
from spacy_ga_ensemble.pipeline.hider import Hider
from spacy_ga_ensemble.pipeline.inputs import (
    CorpusArgument,
    at_threshold,
    check_not_a_pipeline,
    docs_of,
    load_pipeline,
    votes_in,
    with_pipeline_key,
)
from spacy_ga_ensemble.pipeline.work_folder import ensemble_files, saved_table, work_of
from spacy_ga_ensemble.training.combining import read_system
from spacy_ga_ensemble.training.ensemble import check_gold_labels
from spacy_ga_ensemble.training.trials import pipeline_trial
from spacy_ga_ensemble.voting.electorate import Voter
from spacy_ga_ensemble.voting.table import Trial
from spacy_ga_ensemble.voting.weights_file import is_weights_file

_SIGNS_OF_A_PIPELINE = ("config.cfg", "meta.json", "vocab")


@dataclass(frozen=True)
class RedactionScore:
    """What was hidden, under any label. White space is not counted."""

    entities: int
    hidden_entities: int  # completely
    hidden_characters: int
    needless_characters: int  # those that lie in no entity

    @property
    def recall(self) -> float:
        return self.hidden_entities / max(self.entities, 1)

    @property
    def precision(self) -> float:
        """The share of the hidden characters that belong to entities."""
        return 1 - self.needless_characters / max(self.hidden_characters, 1)


@dataclass(frozen=True)
class Evaluation:
    """Entity-level scores on the corpus's own tokens: exact matches, unless partial."""

    overall: Score
    labels: dict[str, Score]
    members: dict[str, Score]
    errors: dict[str, int] = field(default_factory=dict)  # by kind
    # Under the gold's label, or the predicted one where the gold has no entity.
    errors_by_label: dict[str, dict[str, int]] = field(default_factory=dict)
    # By scheme. The schemes are for flat entities, so there are none if any overlap.
    partial_match: dict[str, PartialScore] = field(default_factory=dict)
    # Entities whose words were, or were not, an entity in training, if that is known.
    seen: Score | None = field(default=None, compare=False)
    new: Score | None = field(default=None, compare=False)
    # With a spans key: entities that lie inside a longer one, and the others.
    inner: Score | None = None
    outer: Score | None = None
    spans_key: str | None = None
    redaction: RedactionScore | None = None  # if a recall was given

    def to_json(self) -> dict[str, object]:
        """The keys that start with `ents_` or `spans_` are `spacy evaluate`'s."""
        parts = {n: getattr(self, n) for n in ("seen", "new", "inner", "outer")}
        kind = "ents" if self.spans_key is None else f"spans_{self.spans_key}"
        hidden = self.redaction
        rates = {"p": hidden.precision, "r": hidden.recall} if hidden else {}
        return {
            **{f"{kind}_{key}": value for key, value in _rates(self.overall).items()},
            f"{kind}_per_type": {name: _rates(s) for name, s in self.labels.items()},
            "members": {name: _rates(s) for name, s in self.members.items()},
            "errors": self.errors,
            "errors_by_label": self.errors_by_label,
            "partial_match": {
                name: _rates(s) | asdict(s) for name, s in self.partial_match.items()
            },
            **{name: _rates(s) | asdict(s) for name, s in parts.items() if s},
            **({"redaction": rates | asdict(hidden)} if hidden else {}),
        }


def evaluate(
    pipeline: PathArgument | Language,
    corpus: CorpusArgument,
    *,
    threshold: float | None = None,
    predictions: PathArgument | None = None,
    recall: float | None = None,
    labels: str | Collection[str] | None = None,
    work_dir: PathArgument | None = None,
    overwrite: bool = False,
    options: CorpusOptions | None = None,
    on_read: Callable[[Corpus], None] | None = None,
) -> Evaluation:
    """Score a saved or loaded pipeline, or a file of predictions, on a path or Docs.

    threshold: the least confidence of an entity, in place of the vote's own.
    predictions: where to write the entities that were scored. Its suffix chooses how.
    recall, labels: also score what `redact` hides with these.
    work_dir: the folder of the vote table, which knows the training entities.

    Returns the scores overall, by label and by member, and the errors by kind.
    """
    options = options or CorpusOptions()
    check_probability("threshold", threshold)
    saved = None if isinstance(pipeline, Language) else _predictions_at(pipeline)
    check_not_a_pipeline(corpus)
    if labels and recall is None:
        raise EnsembleError(f"{option('labels')} goes with {option('recall')}.")
    redaction = None
    if predictions is not None:
        format_for(Path(predictions))
        inputs = [ensemble_files(pipeline, work_dir), corpus, options.label_map]
        check_outputs([(predictions, None)], inputs, overwrite=overwrite)
    if saved is None:
        nlp = load_pipeline(pipeline)
        options = with_pipeline_key(options, nlp)
        key, scored = options.spans_key, predictions is not None
        training = _training_text(nlp, pipeline, work_dir)
        docs = docs_of(corpus, options, nlp, on_read)
        with at_threshold(nlp, threshold, key):
            trial = pipeline_trial(nlp, docs, scored=scored, spans_key=key)
        known = chain.from_iterable(nlp.pipe_labels.values())
        check_gold_labels(trial, known, "The pipeline does not know")
        if recall is not None:
            with Hider(nlp, recall, labels, key) as hider:
                texts = hider.in_texts(InputText(d, (), GIVEN, None) for d in docs)
                spans = (found for _, _, found in texts)
                redaction = score_redaction(docs, spans, hider.labels, key)
    else:
        for name, value in (("threshold", threshold), ("recall", recall)):
            if value is not None:
                raise EnsembleError(
                    f"{option(name)} needs a pipeline, not saved predictions."
                )
        nlp = blank_pipeline(options.lang)
        training = _training_text(nlp, saved, work_dir)
        docs = docs_of(corpus, options, nlp, on_read)
        batch, entities = DocBatch(docs), read_system(str(saved), saved, docs, options)
        gold = labelled_text(docs, batch, None, options.spans_key)
        trial = Trial(gold, batch.text, (), entities)
        check_gold_labels(trial, (), "The predictions never have")
    if predictions is not None:
        written = predicted_texts(docs, trial.entities, options.spans_key)
        format_for(Path(predictions)).write(Path(predictions), written)
    scores = _evaluation(trial, list(_voters(nlp)), training, options.spans_key)
    return replace(scores, redaction=redaction)


def score_redaction(
    docs: Sequence[Doc],
    hidden: Iterable[Iterable[Sequence[Any]]],
    labels: Collection[str] = (),
    spans_key: str | None = None,
) -> RedactionScore:
    """hidden: for each Doc, spans that start with their offsets in its text."""
    totals = np.zeros(4, dtype=int)
    for doc, spans in zip(docs, hidden, strict=True):
        is_filled = np.array([not each.isspace() for each in doc.text], dtype=bool)
        is_shown, is_ordinary = is_filled.copy(), is_filled.copy()
        for start, end, *_ in spans:
            is_shown[start:end] = False
        gold = [
            e for e in entities_of(doc, spans_key) if e.label_ in (labels or [e.label_])
        ]
        unknown = [doc[t.i : t.i + 1] for t in doc if not t.ent_iob]
        for span in gold + unknown * doc.has_annotation("ENT_IOB"):
            is_ordinary[span.start_char : span.end_char] = False
        whole = sum(not is_shown[e.start_char : e.end_char].any() for e in gold)
        is_hidden = is_filled & ~is_shown
        totals += len(gold), whole, is_hidden.sum(), (is_hidden & is_ordinary).sum()
    return RedactionScore(*totals.tolist())


def _predictions_at(source: PathArgument) -> Path | None:
    """A file, or a folder of files with nothing of a pipeline's among them."""
    path = Path(source)
    if path.is_dir() and not is_package(str(source)):
        is_pipeline = any(any(path.rglob(name)) for name in _SIGNS_OF_A_PIPELINE)
        return path if any(path.iterdir()) and not is_pipeline else None
    if path.suffix[1:].isalpha() and not path.exists():
        raise InputError("there is no such file or folder.", path)
    return path if path.is_file() and not is_weights_file(path) else None


def _training_text(
    nlp: Language, source: PathArgument | Language, work_dir: PathArgument | None
) -> LabelledText | None:
    """What the members were fitted on. Only a table that was asked for must open."""
    own = {v.weights.table for v in votes_in(nlp) if v.weights and v.weights.table}
    table = None
    if work_dir is not None:
        table = saved_table(Path(work_dir), own, needed=True)
    elif own and not isinstance(source, Language):
        try:
            table = saved_table(work_of(source, None), own, needed=False)
        except (InputError, OSError) as error:
            warn(f"Seen and new entities are not scored apart. {error}")
    return None if table is None else table.corpus.select(~table.dev_sentences)


def _voters(nlp: Language) -> Iterator[Voter]:
    for vote in votes_in(nlp):
        yield from (Voter(n, frozenset(), m) for n, m in vote.all_label_maps.items())


def _evaluation(
    trial: Trial, voters: list[Voter], training: LabelledText | None, key: str | None
) -> Evaluation:
    """A prediction that touches an unknown token is neither right nor wrong."""
    gold = trial.gold
    predicted = trial.entities.take(~trial.entities.touching(gold.unknown))
    labels = score_by_label(predicted, gold.entities)
    found = list(differences(predicted, gold.entities))
    by_label = defaultdict(list)
    for difference in found:
        by_label[(difference.gold or difference.predicted)[0][2]].append(difference)
    is_nested = not (is_flat(predicted) and is_flat(gold.entities))
    seen = new = inner = outer = None
    if training is not None:
        seen, new = seen_and_new(predicted, gold, training)
    if key is not None:
        inner, outer = starmap(score, inner_and_outer(predicted, gold.entities))
    return Evaluation(
        sum(labels.values(), Score()),
        labels,
        {
            # Each span counts once.
            name: score(Spans.from_triples(spans), gold.entities, gold.unknown)
            for name, spans in trial.mapped(voters).items()
        },
        count_kinds(found),
        {label: count_kinds(by_label[label]) for label in labels},
        {} if is_nested else partial_scores(list(predicted), list(gold.entities)),
        *(seen, new, inner, outer, key),
    )


def seen_and_new(
    predicted: Spans, gold: LabelledText, training: LabelledText
) -> tuple[Score, Score]:
    known = set(names_of(training.entities, training.text))
    ours, theirs = (
        np.array([name in known for name in names_of(spans, gold.text)], dtype=bool)
        for spans in (predicted, gold.entities)
    )
    return (
        score(predicted.take(ours), gold.entities.take(theirs)),
        score(predicted.take(~ours), gold.entities.take(~theirs)),
    )


def _rates(result: Score | PartialScore) -> dict[str, float]:
    return {"p": result.precision, "r": result.recall, "f": result.f1}
