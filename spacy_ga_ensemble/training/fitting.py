"""Fits a pipeline's members, and its vote on their held-out predictions.

Both `train` and spaCy's own `nlp.initialize` come here. Members are flat, so where
entities overlap each learns one view of them, which the vote's `views` names.
"""

import time
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example

from spacy_ga_ensemble.core.arrays import Ints, owners_of
from spacy_ga_ensemble.core.batch import Batch
from spacy_ga_ensemble.core.errors import EnsembleError, warn
from spacy_ga_ensemble.core.folds import assign_folds
from spacy_ga_ensemble.core.parallel import workers
from spacy_ga_ensemble.core.spans import (
    INNERMOST,
    OUTERMOST,
    SHORTEST,
    Spans,
    View,
    in_view,
    is_flat,
)
from spacy_ga_ensemble.core.text import LabelledText, Text
from spacy_ga_ensemble.pipeline.annotations import entities_of
from spacy_ga_ensemble.pipeline.dense import dense_sources
from spacy_ga_ensemble.pipeline.external import Prunable
from spacy_ga_ensemble.pipeline.member import Member, Recaser, enabled_members
from spacy_ga_ensemble.pipeline.weighted_vote import WeightedVote, spans_key_of
from spacy_ga_ensemble.taggers.marginals import marginals_of
from spacy_ga_ensemble.taggers.model import MemberModel
from spacy_ga_ensemble.taggers.recasing import (
    CaseModel,
    caseless,
    habits_of,
    has_case,
)
from spacy_ga_ensemble.training.cross_validation import (
    NEVER_HELD_OUT,
    MemberRecipe,
    Resources,
    fit_members,
)
from spacy_ga_ensemble.training.data import TrainingData
from spacy_ga_ensemble.training.gold import (
    Gold,
    check_labels,
    first_docs,
    keep_marks_of,
    training_data,
    with_inputs,
)
from spacy_ga_ensemble.training.learned import fair_votes
from spacy_ga_ensemble.training.run import Fit, Run
from spacy_ga_ensemble.training.trials import outside_votes
from spacy_ga_ensemble.voting.electorate import check_takes_overlaps
from spacy_ga_ensemble.voting.label_maps import LabelMapping
from spacy_ga_ensemble.voting.redaction import RedactionScores, learn_redaction
from spacy_ga_ensemble.voting.search import SearchResult
from spacy_ga_ensemble.voting.settings import NO_GOLD
from spacy_ga_ensemble.voting.strategies import make_strategy
from spacy_ga_ensemble.voting.table import MemberVotes, VoteTable

_DUMMY_TOKENS = 3  # in the Doc that a bare `nlp.initialize()` makes up
# With a smaller share of the entities in overlaps, more members only cost time.
_LEAST_HIDDEN = 0.01


def seed_of(nlp: Language) -> int:
    return nlp.config.interpolate()["training"]["seed"] or 0


def recipe_of(member: Member) -> MemberRecipe:
    votes = (c for _, c in member.nlp.components if isinstance(c, WeightedVote))
    view = next(filter(None, (v.views.get(member.name) for v in votes)), OUTERMOST)
    return MemberRecipe(
        member.name, member.features, member.learner, member.augment, view
    )


@dataclass(frozen=True)
class Fitting:
    """The fitting of these members of a pipeline."""

    nlp: Language
    members: Sequence[Member]
    run: Run
    refit: bool = True  # or else the members keep the models that they have
    resources: Resources | None = None
    # Docs that a teacher labelled: members learn from them, but are not scored there.
    silver: Sequence[Doc] = ()
    is_untaught: bool = False  # the folds go without it, as the teacher knows the gold
    # By member, on the text of the latest vote table, which is saved without them.
    marginals: dict[str, Spans] = field(default_factory=dict)

    def gold(self, docs: Sequence[Doc]) -> Gold:
        return Gold(self.nlp, docs, self.members, spans_key_of(self.nlp))

    def _as_read(self, docs: Sequence[Doc]) -> Gold:
        """What members see. A vote table has the marks too, as the user's text does."""
        key = spans_key_of(self.nlp)
        return Gold(self.nlp, docs, self.members, key, skip_marks=True)

    def fit(
        self,
        vote: WeightedVote | None,
        gold: Gold,
        dev: Gold | None = None,
        mapping: LabelMapping | None = None,
    ) -> tuple[VoteTable, SearchResult] | None:
        """Fit the members and the vote. Returns what a vote that learns has found."""
        if self.refit and self.members:
            keep_marks_of(self.nlp, gold)
        if vote is not None and vote.needs_table:
            table = self.vote_table(vote, vote.folds, gold, dev)
            evolving = partial(self.run.progress, "Evolving")
            # Heads were fitted in threads, and starting workers now would set the peak.
            with workers(1) if dense_sources(self.nlp) else nullcontext():
                result = vote.fit(table, self.run.seed, evolving, mapping)
            vote.redaction = self._redaction(vote, table, result.pruned)
            self.marginals.clear()
            return table, result
        if vote is not None:
            _check_vote(vote, gold)
            if mapping and mapping.inferred:
                names = [name for name in vote.members if name in mapping.inferred]
                table = _one_fold(gold, outside_votes(self.nlp, vote, names, gold))
                vote.set_label_maps(mapping.maps(table, vote.settings))
        labelled = self._with_silver(self._as_read(gold.docs))
        self._fit_members(self._data(labelled)[0], None)
        return None

    def _redaction(
        self, vote: WeightedVote, table: VoteTable, pruned: Sequence[str]
    ) -> RedactionScores | None:
        """Pruned members count too, but a saved pipeline drops the outside ones."""
        outside = {n for n, c in self.nlp.components if isinstance(c, Prunable)}
        kept = [m for m in table.members if m.name not in outside & set(pruned)]
        return learn_redaction(
            replace(table, members=tuple(kept)),
            self.marginals,
            replace(vote.settings, label_maps=vote.all_label_maps),
            sorted({*vote.labels, *table.corpus.entities.labels}),
        )

    def vote_table(
        self, vote: WeightedVote, fold_count: int, gold: Gold, dev: Gold | None = None
    ) -> VoteTable:
        """Cross-validate the members, and run the vote's other ones."""
        _check_vote(vote, gold)
        folds = assign_folds(gold.labelled, fold_count)
        ours = {m.name: m for m in self.members if m.name in vote.members}
        others = [name for name in vote.members if name not in ours]
        # First, since a mistake among these should not wait for training to end.
        votes = fair_votes(self.nlp, vote, others, gold, folds)
        read, *dev_read = (self._as_read(each.docs) for each in (gold, dev) if each)
        places = _places(read, gold)
        firsts = places[read.labelled.text.sentence_bounds[:-1]]
        own = folds[owners_of(gold.labelled.text.sentence_bounds)[firsts]]
        dev_texts = [each.labelled.text for each in dev_read]
        labelled = self._with_silver(read, *dev_texts)
        silver = labelled.text.sentence_count - len(own)
        padded = np.pad(own, (0, silver), constant_values=NEVER_HELD_OUT)
        data, on_dev = self._data(labelled, padded, *dev_texts)
        fitted = self._cross_validate(data, padded)
        for name, member in ours.items():
            result = fitted[name]
            assert result.held_out is not None
            seconds = result.fitting_seconds, result.tagging_seconds
            model = member.model.fingerprint if member.model else None
            spans = result.held_out.moved(places)
            votes.append(MemberVotes(name, member.labels, spans, *seconds, model))
            if result.marginals is not None:
                self.marginals[name] = result.marginals.moved(places)
        votes.sort(key=lambda each: list(vote.members).index(each.name))
        table = VoteTable(gold.labelled, folds, tuple(votes), None, self.is_untaught)
        if dev is None:
            return table
        votes = fair_votes(self.nlp, vote, others, dev)
        places = _places(dev_read[0], dev)
        votes += [_timed_votes(member, on_dev[0], places) for member in ours.values()]
        for name, own_text in self.marginals.items():
            if more := marginals_of(ours[name].trained_model, on_dev[0]):
                more = more.moved(places).shifted(len(gold.labelled.text))
                self.marginals[name] = Spans.concatenate([own_text, more])
        return table.with_dev(_one_fold(dev, votes))

    def fit_recaser(self, recaser: Recaser, gold: Gold) -> None:
        """Its tagger learns the entities of the text without its capitals."""
        own = replace(self, members=[recaser])
        labelled = own._as_read([*gold.docs, *self.silver]).labelled
        if not has_case(labelled.text):
            recaser.set_model(None)
            return
        lowered = replace(labelled, text=caseless(labelled.text))
        own._fit_members(own._data(lowered)[0], None, "Learning letter case")
        model = recaser.trained_model
        habits = habits_of(labelled, model.tagger.labels)
        recaser.set_model(CaseModel(model.features, model.tagger, habits))

    def _with_silver(self, gold: Gold, *others: Text) -> LabelledText:
        labelled = gold.labelled
        if self.silver:
            both = self._as_read([*gold.docs, *self.silver]).labelled
            # Raw text often holds the labelled sentences too, which are to be scored.
            scored = {s for text in (labelled.text, *others) for s in text.sentences()}
            kept = np.array([each not in scored for each in both.text.sentences()])
            kept[: labelled.text.sentence_count] = True
            labelled = both.select(kept)
        return labelled

    def _data(
        self, labelled: LabelledText, folds: Ints | None = None, *others: Text
    ) -> tuple[TrainingData, list[Batch]]:
        data = training_data(self.nlp, labelled, self.members, folds)
        return with_inputs(self.nlp, data, self.members, *others)

    def _cross_validate(self, data: TrainingData, folds: Ints) -> dict[str, Fit]:
        if not self.is_untaught:
            return self._fit_members(data, folds)
        self._fit_members(data, None)
        is_gold, folds_only = folds != NEVER_HELD_OUT, replace(self, refit=False)
        return folds_only._fit_members(data.select(is_gold), folds[is_gold])

    def _fit_members(
        self, data: TrainingData, folds: Ints | None, stage: str = "Fitting members"
    ) -> dict[str, Fit]:
        fitted = fit_members(
            [recipe_of(member) for member in self.members],
            data,
            self.run,
            folds=folds,
            final=self.refit,
            resources=self.resources,
            stage=stage,
        )
        for member in self.members if self.refit else ():
            model = MemberModel.from_bytes(fitted[member.name].model, member.name)
            member.set_model(model)
        return fitted


def _check_vote(vote: WeightedVote, gold: Gold) -> None:
    """The vote would refuse too, but only after every member has been fitted."""
    check_labels(gold.labelled)
    if not is_flat(gold.labelled.entities):
        strategy = make_strategy(vote.settings.strategy, vote.settings.parameters)
        check_takes_overlaps(strategy.rule or vote.settings.rule)


def _places(read: Gold, gold: Gold) -> Ints:
    """Where each word that members read is among the gold's, which has marks too."""
    return np.flatnonzero(read.batch.kept[gold.batch.kept]).astype(np.int32)


def _timed_votes(member: Member, batch: Batch, places: Ints) -> MemberVotes:
    started = time.process_time()
    # In a batch of its own, so that it is timed with all of its features.
    spans = member.trained_model.predict(Batch(batch.text, batch.dense))
    seconds = time.process_time() - started
    return MemberVotes(member.name, member.labels, spans.moved(places), 0.0, seconds)


def _one_fold(gold: Gold, votes: Sequence[MemberVotes]) -> VoteTable:
    folds = np.zeros(gold.labelled.text.sentence_count, dtype=np.int32)
    return VoteTable(gold.labelled, folds, tuple(votes))


def estimate_vote(
    nlp: Language,
    vote: WeightedVote,
    docs: list[Doc],
    mapping: LabelMapping | None = None,
) -> SearchResult:
    """Give the vote its weights from raw text, on which its members are only run."""
    text = Gold(nlp, docs, [])
    table = _one_fold(text, outside_votes(nlp, vote, vote.members, text))
    return vote.fit(table, mapping=mapping)


def add_inner_members(nlp: Language, vote: WeightedVote, gold: Spans) -> None:
    """Unless views are set, add a twin of each member and a lookup, for inner entities.

    The twins know an inner entity by its context, and the lookup by its name.
    """
    members = [each.name for each in enabled_members(nlp) if each.name in vote.members]
    if not members or not _needs_inner_views(vote, gold):
        return

    def add(name: str, view: View, factory: str, **config: Any) -> None:
        while name in (*nlp.component_names, vote.spans_key):
            name += "_"
        nlp.add_pipe(factory, name, before=vote.name, config=config)
        vote.add_member(name, view)

    configs = nlp.config.interpolate()["components"]
    for name, view in zip(members, cycle([INNERMOST, SHORTEST, INNERMOST])):
        add(f"{name}_inner", view, **configs[name] | {"set_ents": False})
    add("known_names", INNERMOST, "lookup_ner")


def _needs_inner_views(vote: WeightedVote, gold: Spans) -> bool:
    if vote.views or not vote.needs_table:
        return False
    return bool((~in_view(gold)).sum() > _LEAST_HIDDEN * len(gold))


def initialize_member(
    nlp: Language, member: Member, examples: Iterable[Example]
) -> None:
    """What `nlp.initialize` and `spacy train` do for a member."""
    if docs := _labelled_docs(nlp, examples):
        fitting = Fitting(nlp, [member], Run(seed_of(nlp)))
        gold = fitting.gold(docs)
        if isinstance(member, Recaser):
            keep_marks_of(nlp, gold)
            fitting.fit_recaser(member, gold)
        else:
            fitting.fit(None, gold)
    elif member.model is None and not isinstance(member, Recaser):
        warn(f"{member.name} got no labelled examples, so it is still untrained.")


def initialize_vote(
    nlp: Language, vote: WeightedVote, examples: Iterable[Example]
) -> None:
    """The same for a vote, whose members have been fitted on everything by now."""
    examples = list(examples)
    if vote.settings.strategy == NO_GOLD and not any(
        entities_of(e.reference, vote.spans_key) for e in examples
    ):
        raw = first_docs(example.reference for example in examples)
        if sum(map(len, raw)) > _DUMMY_TOKENS:
            estimate_vote(nlp, vote, raw)
    elif vote.needs_table and (docs := _labelled_docs(nlp, examples)):
        members = [m for m in enabled_members(nlp) if m.name in vote.members]
        fitting = Fitting(nlp, members, Run(seed_of(nlp)), refit=False)
        gold = fitting.gold(docs)
        # The pipeline is spaCy's to build, so no twin can be added.
        if members and _needs_inner_views(vote, gold.labelled.entities):
            warn(
                f"The members of {vote.name} learn only the outermost entities. Set "
                'its `views`, as in {"inner": "innermost"}, or use `ga-ensemble '
                "train`, which adds members for the others."
            )
        fitting.fit(vote, gold)


def _labelled_docs(nlp: Language, examples: Iterable[Example]) -> list[Doc]:
    """Nothing for the dummy Doc of `spacy assemble` and a bare `nlp.initialize()`."""
    docs = [example.reference for example in examples]
    key = spans_key_of(nlp)
    if not any(
        len(d) and (d.has_annotation("ENT_IOB") or key in d.spans) for d in docs
    ):
        return []
    if nlp.config["training"]["max_epochs"] == -1:
        raise EnsembleError(
            "With `max_epochs = -1`, spaCy passes on only the first 100 examples. "
            "Set `max_epochs = 1` under [training]."
        )
    return docs
