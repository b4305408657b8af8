"""The `weighted_vote_ner` component, and disabling the members that it pruned."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from spacy.language import Language
from spacy.scorer import Scorer
from spacy.tokens import Doc
from spacy.training import Example
from spacy.util import load_config

from spacy_ga_ensemble.core.errors import (
    MAX_MEMBERS,
    EnsembleError,
    InputError,
    check_count,
    check_member_names,
    check_probability,
    warn,
)
from spacy_ga_ensemble.core.files import write_whole
from spacy_ga_ensemble.core.spans import OUTSIDE, Spans, View
from spacy_ga_ensemble.corpus.doc_batch import DocBatch
from spacy_ga_ensemble.corpus.label_maps import MemberMaps, for_config
from spacy_ga_ensemble.pipeline.annotations import (
    entities_of,
    read_groups,
    write_entities,
    write_groups,
)
from spacy_ga_ensemble.pipeline.batch_pipe import BatchPipe, SavedInFile, place_in
from spacy_ga_ensemble.pipeline.member import (
    Member,
    component_labels,
    known_labels,
    listed_labels,
)
from spacy_ga_ensemble.pipeline.overruling import decisions_of
from spacy_ga_ensemble.pipeline.privacy import guard_saving
from spacy_ga_ensemble.pipeline.tracked_groups import group_attrs
from spacy_ga_ensemble.voting.electorate import check_takes_overlaps
from spacy_ga_ensemble.voting.redaction import REDACTION_FILE, RedactionScores
from spacy_ga_ensemble.voting.settings import SearchSettings
from spacy_ga_ensemble.voting.table import VoteTable
from spacy_ga_ensemble.voting.weights import Explanation, Weights, majority_weights
from spacy_ga_ensemble.voting.weights_file import (
    UNTRAINED,
    WEIGHTS_FILE,
    dump_weights,
    load_weights,
    parse_weights,
)

if TYPE_CHECKING:
    from spacy_ga_ensemble.voting.label_maps import LabelMapping
    from spacy_ga_ensemble.voting.search import SearchResult


_NO_ROWS, _NO_SCORES = np.empty((0, 3), np.int32), np.empty(0, np.float32)


class WeightedVote(SavedInFile, BatchPipe):
    """Reads the members' span groups, and sets `doc.ents` and `doc.spans[name]`.

    With a `spans_key`, its entities may overlap, and go to that group too. Its own
    group's `attrs` give the key, or None, to the components after it.
    """

    file = WEIGHTS_FILE

    def __init__(
        self,
        nlp: Language,
        name: str,
        *,
        members: Sequence[str],
        settings: SearchSettings,
        views: Mapping[str, Any],
        threshold: float | None,
        folds: int,
        seed: int | None,
        overwrite: bool,
        weights_file: Path | None,
        scorer: Callable[..., dict[str, Any]] | None,
        initializer: Callable[[Language, "WeightedVote", Iterable[Example]], None],
    ) -> None:
        check_probability("threshold", threshold)
        _check_nesting(name, members, settings.spans_key, views)
        if weights_file is None:
            _check_members(name, members)
            settings.check_members(tuple(members))
            _check_strategy(settings, folds)
        super().__init__(nlp, name)
        self._initializer = initializer
        self.settings = settings
        self.views: Mapping[str, View] = {
            k: v if isinstance(v, str) else tuple(v) for k, v in views.items()
        }
        self.folds = folds
        self.seed = seed
        self.overwrite = overwrite
        self.scorer = scorer
        self._members = tuple(members)
        self._threshold_setting = threshold  # the config's, for any weights to come
        self._threshold_was_set = False
        self._weights: Weights | None = None
        # Read on first use, since a saved pipeline has its own copy and needs no file.
        self._weights_file = weights_file
        self.redaction: RedactionScores | None = None
        self._checked: set[tuple[str, object]] = set()  # members' models and labels

    @property
    def weights(self) -> Weights | None:
        """None while this is an untrained majority vote."""
        if self._weights is None and self._weights_file is not None:
            if not self._weights_file.is_file():
                raise InputError("there is no such weights file.", self._weights_file)
            self.set_weights(load_weights(self._weights_file))
        return self._weights

    def set_weights(self, weights: Weights | None) -> None:
        if weights is not None:
            names = weights.electorate.names
            if self._members and not set(names) <= set(self._members):
                raise EnsembleError(
                    f"The weights are for the members {', '.join(names)}, but "
                    f"{self.name} has {', '.join(self._members)}."
                )
            weights = weights.with_threshold(self._threshold_setting)
            # Now, since a string first added inside `memory_zone` would be evicted.
            for label in weights.labels:
                self.nlp.vocab.strings.add(label)
        self._weights, self._checked = weights, set()

    @property
    def threshold(self) -> float | None:
        return self.weights.threshold if self.weights else self._threshold_setting

    @threshold.setter
    def threshold(self, threshold: float | None) -> None:
        """As if the config had said so, except that None clears the weights' too."""
        check_probability("threshold", threshold)
        self._threshold_setting, self._threshold_was_set = threshold, True
        for name, component in self.nlp.components:
            if component is self:
                self.nlp.get_pipe_config(name)["threshold"] = threshold
        if self.weights is not None:
            self._weights = replace(self.weights, threshold=threshold)

    @contextmanager
    def at_threshold(self, threshold: float) -> Iterator[None]:
        """Use this threshold within the block, and leave the config as it is."""
        weights, setting = self.weights, self._threshold_setting
        self._threshold_setting = threshold
        self._weights = weights and weights.with_threshold(threshold)
        try:
            yield
        finally:
            self._weights, self._threshold_setting = weights, setting

    @property
    def members(self) -> tuple[str, ...]:
        return self._members or (self.weights.electorate.names if self.weights else ())

    @property
    def spans_key(self) -> str | None:
        return self.settings.spans_key

    def add_member(self, name: str, view: View) -> None:
        """In the config that is saved, too."""
        self._members, self.views = (*self._members, name), {**self.views, name: view}
        config = self.nlp.get_pipe_config(self.name)
        config["members"] = list(self._members)
        config["views"] = {
            k: v if isinstance(v, str) else list(v) for k, v in self.views.items()
        }

    @property
    def label_maps(self) -> Mapping[str, Mapping[str, str]]:
        return self.settings.label_maps

    @property
    def all_label_maps(self) -> Mapping[str, Mapping[str, str]]:
        """With those that only the weights have."""
        voters = self.weights.electorate.members if self.weights else ()
        return {**self.label_maps, **{each.name: each.label_map for each in voters}}

    @property
    def labels(self) -> tuple[str, ...]:
        # spaCy asks before `from_disk`, when the weights file may be long gone.
        with suppress(EnsembleError):
            if self.weights is not None:
                return self.weights.labels
        labels = {
            self.label_maps.get(member, {}).get(label, label)
            for member in self._members
            for label in component_labels(self.nlp, member) or ()
        }
        return tuple(sorted(labels - {OUTSIDE}))

    @property
    def needs_table(self) -> bool:
        """Whether training should cross-validate the members and call `fit`."""
        return self.folds > 0 and self._weights_file is None

    def initialize(
        self,
        get_examples: Callable[[], Iterable[Example]],
        *,
        nlp: Language | None = None,
    ) -> None:
        """Learn weights from the examples. With no annotated ones, nothing changes."""
        self._check_has_members()
        nlp = nlp or self.nlp
        place_in(nlp)
        guard_saving(nlp)
        if self.needs_table:
            self._initializer(nlp, self, get_examples())
        else:
            self.set_weights(self.weights)

    def fit(
        self,
        table: VoteTable,
        seed: int | None = None,
        progress: Callable[[int, int], None] | None = None,
        mapping: "LabelMapping | None" = None,
    ) -> "SearchResult":
        """Learn weights from the table, use them, and disable the pruned members."""
        from spacy_ga_ensemble.voting.search import learn_vote

        result = learn_vote(
            table,
            self.settings,
            (seed or 0) if self.seed is None else self.seed,
            progress,
            mapping=mapping,
            threshold=self._threshold_setting,
        )
        self.set_label_maps(result.label_maps)
        self.set_weights(result.weights)
        disable_pruned(self.nlp, self.name, result.pruned)
        return result

    def set_label_maps(self, maps: MemberMaps) -> None:
        """In the config that is saved, too."""
        if maps != self.label_maps:
            self.settings = replace(self.settings, label_maps=maps)
            config = self.nlp.get_pipe_config(self.name)
            config["label_maps"] = {k: for_config(v) for k, v in maps.items()}

    def annotate(self, docs: Sequence[Doc], batch: DocBatch) -> None:
        if self.weights is not None:
            self._annotate(docs, batch)
            return
        # Docs from different sources may list different labels for a member.
        for _, alike in groupby(
            docs, lambda doc: [listed_labels(doc, name) for name in self._members]
        ):
            some = list(alike)
            own = batch if len(some) == len(docs) else self.owner.new_batch(some)
            self._annotate(some, own)

    def explain(self, doc: Doc) -> list[Explanation]:
        """The vote on each candidate in a Doc that was tagged, and what rules did."""
        batch = self.owner.new_batch([doc])
        weights, spans = self._read([doc], batch)
        at = batch.positions.tolist()
        voted = [
            replace(each, start=at[each.start], end=at[each.end - 1] + 1)
            for each in weights.explain(spans, batch.text)
        ]
        return decisions_of(doc).explain(voted)

    def score(self, examples: Iterable[Example], **kwargs: Any) -> dict[str, Any]:
        examples = list(examples)
        scores = dict(super().score(examples, **kwargs))
        if (key := self.spans_key) is not None:
            scores |= Scorer.score_spans(
                examples,
                f"spans_{key}",
                getter=lambda doc, _: entities_of(doc, key),
                allow_overlap=True,
            )
        return scores

    def _annotate(self, docs: Sequence[Doc], batch: DocBatch) -> None:
        weights, spans = self._read(docs, batch)
        if any(map(len, spans.values())):
            entities = weights.vote(spans, batch.text)
        else:
            entities = Spans(weights.labels, _NO_ROWS, _NO_SCORES)
        key = self.spans_key
        write_entities(docs, self.name, entities, batch, self.overwrite, spans_key=key)
        if key is not None and key != self.name:
            write_groups(docs, key, entities, batch)

    def _read(
        self, docs: Sequence[Doc], batch: DocBatch
    ) -> tuple[Weights, dict[str, Spans]]:
        self._check_has_members()
        weights = self.weights
        names = weights.electorate.names if weights else self._members
        spans = {name: read_groups(docs, name, batch) for name in names}
        if weights is None:
            known = {name: known_labels(self.nlp, name, docs[0]) for name in names}
            majority = majority_weights(spans, known, self.settings)
            return majority.with_threshold(self._threshold_setting), spans
        # A member may be refitted at any time. It cannot warn then, since the weights
        # are often about to follow.
        attrs = group_attrs(docs[0])
        for name, found in spans.items():
            self._check_model(weights, name, attrs[name].get("model"))
            if self._is_new(name, found.labels) and (
                labels := weights.uncounted(name, found.labels)
            ):
                warn(
                    f"{self.name} has no weights for {', '.join(labels)} from {name}, "
                    "and ignores those spans. Train again to count them."
                )
        return weights, spans

    def _check_model(self, weights: Weights, member: str, found: object) -> None:
        own = weights.models.get(member)
        if own and found and found != own and self._is_new(member, str(found)):
            warn(
                f"The weights of {self.name} were learned for another model than the "
                f"member {member!r} now has, so they may not suit it. Train the "
                f"pipeline again, or restore the {member}/model.zip that was trained "
                "with them."
            )

    def _is_new(self, member: str, finding: object) -> bool:
        """So that each thing is warned of once for one set of weights."""
        is_new = (member, finding) not in self._checked
        self._checked.add((member, finding))
        return is_new

    def _check_has_members(self) -> None:
        """Not in the factory, since `from_disk` and `from_bytes` can supply them."""
        if not self.members:
            raise EnsembleError(
                f"{self.name} has no members. Name the span groups that vote, as in "
                'members = ["crf", "ruler"], or set weights = "weights.json".'
            )

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        return self._weights_bytes() + (
            self.redaction.to_bytes() if self.redaction else b""
        )

    def _weights_bytes(self) -> bytes:
        return dump_weights(self.weights) if self.weights else UNTRAINED

    def load(self, data: bytes, source: str | Path) -> None:
        data, start, rest = data.partition(b"PK\3\4")  # a zip file, and never JSON
        is_untrained = data.strip() == UNTRAINED.strip()
        weights = None if is_untrained else parse_weights(data, source)
        self.set_weights(weights)
        self.redaction = (
            RedactionScores.from_bytes(start + rest, source) if start else None
        )
        for name, member in self.nlp.components:
            model = member.model if isinstance(member, Member) else None
            if model and weights and name in weights.models:
                self._check_model(weights, name, model.fingerprint)

    def from_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> Self:
        super().from_disk(path)
        if (file := Path(path, REDACTION_FILE)).is_file():
            self.redaction = RedactionScores.from_bytes(file.read_bytes(), file)
        return self

    def to_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> None:
        write_whole(Path(path, self.file), self._weights_bytes())
        Path(path, REDACTION_FILE).unlink(missing_ok=True)
        if self.redaction is not None:
            write_whole(Path(path, REDACTION_FILE), self.redaction.to_bytes())
        # A pipeline that sourced this vote has a copy of its config, which setting the
        # threshold could not reach. spaCy has just written that beside this folder.
        file = Path(path).parent / "config.cfg"
        if self._threshold_was_set and file.is_file():
            config, threshold = load_config(file), self._threshold_setting
            saved = config.get("components", {}).get(Path(path).name, {})
            if saved.get("threshold", threshold) != threshold:
                saved["threshold"] = threshold
                write_whole(file, config.to_bytes(interpolate=False))


def spans_key_of(nlp: Language) -> str | None:
    """The span group that the pipeline's vote writes nested entities to, if any."""
    votes = (pipe for _, pipe in nlp.components if isinstance(pipe, WeightedVote))
    return next(filter(None, (vote.spans_key for vote in votes)), None)


def disable_pruned(nlp: Language, vote: str, pruned: Sequence[str]) -> None:
    configs = {name: nlp.get_pipe_config(name) for name in nlp.component_names}
    for name in idle_components(configs, vote, pruned):
        nlp.disable_pipe(name)


def idle_components(
    configs: Mapping[str, Mapping[str, Any]], vote: str, pruned: Sequence[str]
) -> list[str]:
    """The components that do nothing but write a pruned member's span group.

    `configs` is in the pipeline's order.
    """
    shared = {
        member
        for name, config in configs.items()
        if name != vote
        for member in config.get("members", ())
    }
    idle: list[str] = []
    unloaded_later = False
    for place, (name, config) in enumerate(reversed(list(configs.items()))):
        is_ruler = config.get("factory") == "span_ruler"
        # While it loads, a disabled ruler sends its patterns through every enabled
        # component but the last, and those after it are not loaded yet.
        if (
            config.get("spans_key", name) in set(pruned) - shared
            and not (config.get("set_ents") or config.get("annotate_ents"))
            and not (is_ruler and unloaded_later)
        ):
            idle.insert(0, name)
        elif place and not is_ruler:
            unloaded_later = True
    return idle


def _check_members(name: str, members: Sequence[str]) -> None:
    if len(members) > MAX_MEMBERS:
        raise EnsembleError(f"{name} has over {MAX_MEMBERS:,} members, the limit.")
    check_member_names(members)
    if repeated := [member for member, count in Counter(members).items() if count > 1]:
        raise EnsembleError(f"{name} lists {', '.join(repeated)} more than once.")
    if name in members:
        raise EnsembleError(f"{name} cannot be one of its own members.")


def _check_nesting(
    name: str, members: Sequence[str], spans_key: str | None, views: Mapping[str, Any]
) -> None:
    if spans_key in members:
        raise EnsembleError(
            f"{name} writes doc.spans[{spans_key!r}], so no member can have that name. "
            "Give the member, or the vote, another spans key."
        )
    for member, view in views.items():
        if member not in members:
            raise EnsembleError(
                f"`views` names {member}, which is no member of {name}."
            )
        is_labels = isinstance(view, list) and all(isinstance(v, str) for v in view)
        if view not in ("outermost", "innermost", "shortest") and not (
            is_labels and view
        ):
            raise EnsembleError(
                f'The view of {member} must be "outermost", "innermost", "shortest" or '
                f"a list of labels, not {view!r}."
            )


def _check_strategy(settings: SearchSettings, folds: int) -> None:
    """Now, and not after the members have been fitted."""
    if (settings.strategy, settings.parameters) != (SearchSettings.strategy, {}):
        from spacy_ga_ensemble.voting.strategies import make_strategy

        make_strategy(settings.strategy, settings.parameters)
    if folds != 0:
        check_count("folds", folds, 2)
    elif settings.spans_key and settings.rule == "token":
        check_takes_overlaps(settings.rule)
    elif settings.strategy != "majority":
        raise EnsembleError(
            f"With folds = 0 there is no vote table for {settings.strategy!r} to learn "
            'from. Set strategy = "majority", or use at least 2 folds.'
        )
