"""Learning weights for other systems' output."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from spacy_ga_ensemble.api.inputs import CorpusArgument, docs_of
from spacy_ga_ensemble.api.systems import (
    Systems,
    check_not_an_input,
    check_systems,
    read_system,
    table_of,
)
from spacy_ga_ensemble.core.files import PathArgument
from spacy_ga_ensemble.corpus import Corpus, CorpusOptions
from spacy_ga_ensemble.corpus.label_map import LabelMap, load_label_map
from spacy_ga_ensemble.corpus.language import blank_pipeline
from spacy_ga_ensemble.documents.annotations import labelled_text
from spacy_ga_ensemble.documents.doc_batch import DocBatch
from spacy_ga_ensemble.evolution.result import SearchResult
from spacy_ga_ensemble.evolution.search import search
from spacy_ga_ensemble.evolution.settings import SearchSettings, check_probability
from spacy_ga_ensemble.evolution.strategy import make_strategy
from spacy_ga_ensemble.training.parallel import workers
from spacy_ga_ensemble.voting.label_meanings import OnMapped, worked_out_map
from spacy_ga_ensemble.voting.leakage import warn_if_trained_on
from spacy_ga_ensemble.voting.table import TABLE_FILE, work_folder
from spacy_ga_ensemble.voting.weights_file import save_weights


def combine(
    gold: CorpusArgument,
    systems: Systems,
    output: PathArgument | None = None,
    *,
    strategy: str = SearchSettings.strategy,
    parameters: Mapping[str, Any] | None = None,
    rule: str = SearchSettings.rule,
    beta: float = SearchSettings.beta,
    min_votes: int | None = None,
    threshold: float | None = None,
    fallback: bool = SearchSettings.fallback,
    prune: bool = False,
    label_maps: Mapping[str, LabelMap] | None = None,
    map_labels: bool = False,
    other_labels: str = "drop",
    seed: int = 0,
    jobs: int = 1,
    work_dir: PathArgument | None = None,
    options: CorpusOptions | None = None,
    progress: Callable[[int, int], None] | None = None,
    on_read: Callable[[Corpus], None] | None = None,
    on_mapped: OnMapped | None = None,
) -> SearchResult:
    """Learn how to weigh the systems, and write the weights to `output` if given.

    gold: a path, or Docs such as `read_corpus` gives.
    systems: by name, each one's output on the gold text: a path, or Docs with `ents`.
    The other arguments are the options of the `combine` command.
    """
    options = options or CorpusOptions()
    check_systems(systems)
    own_maps = {name: load_label_map(each) for name, each in (label_maps or {}).items()}
    settings = SearchSettings(
        rule=rule,
        strategy=strategy,
        parameters=parameters or {},
        fallback=fallback,
        beta=beta,
        min_votes=min_votes,
        prune=prune,
        label_maps=own_maps,
        other_labels=other_labels,
    )
    check_probability("threshold", threshold)
    settings.check_members(tuple(systems))
    make_strategy(settings.strategy, settings.parameters)  # before the slow reading
    if output is not None:
        check_not_an_input(output, gold, *systems.values())

    docs = docs_of(gold, options, blank_pipeline(options.lang), on_read)
    spans = {name: read_system(name, systems[name], docs, options) for name in systems}
    table = table_of(labelled_text(docs, DocBatch(docs)), spans)
    shared = load_label_map(options.label_map)
    maps = {}
    for member in table.members:
        own = own_maps.get(member.name, {})
        if map_labels:
            own = worked_out_map(member, table.corpus, own, other_labels, on_mapped)
        warn_if_trained_on(table.corpus, member, own)
        # Reading has applied the shared map. The weights keep it for later files.
        later = {k: own.get(v, v) for k, v in shared.items() if k not in member.labels}
        maps[member.name] = {**later, **own}
    with workers(jobs):
        result = search(table, replace(settings, label_maps=maps), seed, progress)
    result = result.with_threshold(threshold)
    if output is not None:
        work = work_folder(Path(output), None if work_dir is None else Path(work_dir))
        table.save(work / TABLE_FILE)
        save_weights(result.weights, Path(output))
    return result
