"""A saved ensemble: its weights, their vote table, and its trial on labelled text.

It has two forms. A weights file from `combine` votes on other systems' output, and a
pipeline runs members of its own.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from spacy.language import Language

from spacy_ga_ensemble.core.errors import (
    EnsembleError,
    InputError,
    corpus_option,
    either,
    warn,
)
from spacy_ga_ensemble.core.files import PathArgument
from spacy_ga_ensemble.core.spans import is_flat
from spacy_ga_ensemble.core.text import Text
from spacy_ga_ensemble.corpus.corpus import Corpus
from spacy_ga_ensemble.corpus.doc_batch import DocBatch
from spacy_ga_ensemble.corpus.reading import CorpusOptions
from spacy_ga_ensemble.corpus.tokenizing import blank_pipeline
from spacy_ga_ensemble.pipeline.external import Prunable
from spacy_ga_ensemble.pipeline.inputs import (
    PIPELINE_FIRST,
    CorpusArgument,
    docs_of,
    load_pipeline,
    refuse_nested,
    votes_in,
    with_pipeline_key,
)
from spacy_ga_ensemble.pipeline.weighted_vote import WeightedVote
from spacy_ga_ensemble.pipeline.work_folder import (
    missing_table,
    pruned_in,
    saved_table,
    work_of,
)
from spacy_ga_ensemble.training.combining import Systems, read_table, voting_systems
from spacy_ga_ensemble.training.trials import pipeline_trial
from spacy_ga_ensemble.voting.search import SearchResult
from spacy_ga_ensemble.voting.settings import VOTE_FACTORY, SearchSettings
from spacy_ga_ensemble.voting.table import Trial, VoteTable
from spacy_ga_ensemble.voting.weights import Weights, majority_weights
from spacy_ga_ensemble.voting.weights_file import is_weights_file, load_weights

_USUAL_KEY = "sc"  # a weights file has no spans key of its own


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Saved weights, and the pipeline whose one vote has them, if that is loaded."""

    path: Path
    work_dir: PathArgument | None
    weights: Weights | None  # None for a majority vote that never learned
    nlp: Language | None = None

    @staticmethod
    def open(source: PathArgument, work_dir: PathArgument | None) -> "Ensemble":
        """Load a weights file, or a pipeline with one vote."""
        work_of(source, work_dir)  # which refuses anything but a path
        path = Path(source)
        if path.is_file() or (path.suffix == ".json" and not path.exists()):
            try:
                return Ensemble(path, work_dir, load_weights(path))
            except InputError:
                if path.suffix == ".json" or is_weights_file(path):
                    raise
                problem = f"this is not a weights file from `combine`. {PIPELINE_FIRST}"
                raise InputError(problem, path) from None
        nlp = load_pipeline(source)
        if len(votes := votes_in(nlp)) != 1:
            raise InputError(
                f"expected a pipeline with one {VOTE_FACTORY}, and found {len(votes)}. "
                "`evaluate` scores any pipeline.",
                path,
            )
        return Ensemble(path, work_dir, votes[0].weights, nlp)

    @property
    def vote(self) -> WeightedVote | None:
        return None if self.nlp is None else votes_in(self.nlp)[0]

    @property
    def work(self) -> Path:
        return work_of(self.path, self.work_dir)

    @cached_property
    def table(self) -> VoteTable | None:
        """The one that the weights were learned from, if it is in the work folder."""
        if self.weights is None or self.weights.table is None:
            return None
        needed = self.work_dir is not None
        return saved_table(self.work, [self.weights.table], needed=needed)

    @cached_property
    def settings(self) -> SearchSettings:
        """The weights have the last word, since `evolve` keeps the config's."""
        vote, weights = self.vote, self.weights
        settings = vote.settings if vote else SearchSettings(other_labels="drop")
        if weights is None:
            return settings
        own_maps = {each.name: each.label_map for each in weights.electorate.members}
        settings = replace(
            settings,
            rule=weights.electorate.rule,
            label_maps={**settings.label_maps, **own_maps},
            other_labels="keep" if weights.majority_labels else settings.other_labels,
        )
        search = SearchResult.of(weights)
        if search is None or search.strategy == settings.strategy:
            return settings
        return replace(settings, strategy=search.strategy, parameters={})

    @property
    def is_nested(self) -> bool:
        """Whether its entities, or those that it learned from, may overlap."""
        if self.weights is None:
            return self.settings.spans_key is not None
        table_is_flat = self.table is None or is_flat(self.table.corpus.entities)
        return bool(self.weights.electorate.overlaps) or not table_is_flat

    def check_flat(self, command: str, options: CorpusOptions) -> None:
        refuse_nested(command, options, "this ensemble" if self.is_nested else None)

    def missing_table(self, advice: str) -> InputError:
        """The error for a job that needs the table. advice: what the user can do."""
        return missing_table(self.weights, self.path, self.work, advice)

    def held_out_trial(self, advice: str) -> Trial:
        """The vote on its own table. advice: as for `missing_table`."""
        if self.table is None or self.weights is None:
            raise self.missing_table(advice)
        return _trial_of(self.weights, self.table, self.table.corpus.text)

    def weights_in(self, trial: Trial) -> Weights:
        """Its own, or those of the majority vote that it held in this trial."""
        if self.weights is not None:
            return self.weights
        known = {member.name: member.labels for member in trial.members}
        majority = majority_weights(trial.spans, known, self.settings)
        return majority.with_threshold(self.vote.threshold if self.vote else None)

    def try_on(
        self,
        test: CorpusArgument,
        systems: Systems,
        options: CorpusOptions,
        on_read: Callable[[Corpus], None] | None,
    ) -> Trial:
        """What it finds in a labelled corpus. systems: their output on that corpus."""
        nlp, weights = self.nlp, self.weights
        if nlp is None:
            assert weights is not None
            if self.is_nested and options.spans_key is None:
                options = replace(options, spans_key=_USUAL_KEY)
            pruned = self.table.names if self.table else ()
            systems = voting_systems(weights, self.path, systems, also=pruned)
            docs = docs_of(test, options, blank_pipeline(options.lang), on_read)
            table = read_table(docs, systems, options)
            trial = _trial_of(weights, table, DocBatch(docs).text)
        elif systems:
            given = either(command="NAME=PREDICTIONS", python="`systems=`")
            raise EnsembleError(
                f"A pipeline runs its own members. {given} goes with a weights file "
                "from `combine`."
            )
        else:
            if self.is_nested or options.spans_key is not None:
                options = with_pipeline_key(options, nlp)
            docs = docs_of(test, options, nlp, on_read)
            for name, member in nlp.components:
                if isinstance(member, Prunable) and member.is_left_out and self.table:
                    member.load_copy(pruned_in(self.work, self.table) / name)
            trial = pipeline_trial(nlp, docs, self.vote, spans_key=options.spans_key)
        known = [label for member in trial.members for label in member.labels]
        known += weights.labels if weights else ()
        check_gold_labels(trial, known, "The ensemble does not know")
        return trial


def _trial_of(weights: Weights, table: VoteTable, text: Text) -> Trial:
    return Trial(table.corpus, text, table.members, weights.vote(table.spans, text))


def check_gold_labels(trial: Trial, known: Iterable[str], subject: str) -> None:
    """subject: how the warning starts, such as "The pipeline does not know"."""
    gold = trial.gold.entities
    if not len(gold):
        raise EnsembleError("The test corpus has no entities to score against.")
    if unknown := sorted(set(gold.labels) - {*known, *trial.entities.labels}):
        warn(
            f"{subject} the labels {', '.join(unknown)}, so all their entities count "
            f"as missed. {corpus_option('label_map')} renames or drops labels."
        )
