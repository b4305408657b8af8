"""Registers everything that a config or a saved Doc can name.

Every `spacy.blank()` imports this module, so it imports nothing heavy: a component's
module is imported when its factory is called, and training when it is initialized.
"""

from collections.abc import Callable
from dataclasses import fields
from inspect import Parameter, Signature, signature
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from spacy import registry
from spacy.language import Language
from spacy.pipeline import Pipe
from spacy.tokens import Span

from spacy_ga_ensemble.core.errors import EnsembleError, check_count
from spacy_ga_ensemble.corpus.token_rules import MARK_TOKENIZER, OWN_TOKENIZER
from spacy_ga_ensemble.taggers import settings
from spacy_ga_ensemble.voting.settings import VOTE_FACTORY, SearchSettings

if TYPE_CHECKING:
    from spacy_ga_ensemble.taggers.learner import Learner


Features = list[str | dict[str, Any]]
Factory = Callable[..., Pipe]

_MEMBER_DEFAULTS = {
    "features": ["standard"],
    "augment": ["tokenizer"],
    "set_ents": False,
}
_SETS_ENTS = ["doc.ents", "token.ent_iob", "token.ent_type"]


def member_factory(name: str, **defaults: Any) -> Callable[..., Any]:
    """Return a decorator that registers a function as the factory `name` of a member.

    The function takes `nlp`, `name`, `features`, `augment`, `set_ents` and the settings
    that have `defaults`, and returns what `make_member` does.
    """
    config = _MEMBER_DEFAULTS | defaults
    return Language.factory(name, default_config=config, assigns=["doc.spans"])


def make_member(
    nlp: Language,
    name: str,
    learner: "Learner",
    features: Features,
    augment: list[str],
    set_ents: bool,
) -> Pipe:
    """Return the component that fits `learner`, and tags with what it learned.

    The other arguments are those that the member's factory was given.
    """
    from spacy_ga_ensemble.pipeline.member import Member

    return Member(nlp, name, learner, features, augment, set_ents, _initialize)


def _initialize(*arguments: Any) -> None:
    from spacy_ga_ensemble.training.fitting import initialize_member

    initialize_member(*arguments)


def _initialize_vote(*arguments: Any) -> None:
    from spacy_ga_ensemble.training.fitting import initialize_vote

    initialize_vote(*arguments)


def _factory(
    name: str, shared: type | None = None, defaults: Any = (), **meta: Any
) -> Callable[[Factory], Factory]:
    """As `Language.factory`, with each setting declared once: in the signature.

    shared: a dataclass whose fields are settings too, which arrive as `**keywords`.
    defaults: any that the signature does not give.
    """

    def register(make: Factory) -> Factory:
        own = signature(make).parameters.values()
        named = [each for each in own if each.kind is not each.VAR_KEYWORD]
        types = {each.name: each.annotation for each in named}
        config = {e.name: e.default for e in named if e.default is not e.empty}
        for field in fields(shared) if shared else ():
            kind, value = field.type, field.default
            # A config has only lists and dicts.
            if isinstance(value, tuple):
                kind, value = list[str], list(value)
            elif field.default_factory is dict:
                kind, value = dict[str, Any], {}
            types[field.name], config[field.name] = kind, value
        # spaCy checks a config against the factory's signature.
        make.__annotations__ = types
        make.__signature__ = Signature(  # type: ignore[attr-defined]
            [
                Parameter(n, Parameter.KEYWORD_ONLY, annotation=t)
                for n, t in types.items()
            ]
        )
        Language.factory(name, default_config=config | dict(defaults), **meta)(make)
        return make

    return register


def _register(factory: str, learner: str, own: type, **defaults: Any) -> None:
    """A member with `own`'s fields for settings. `learner` locates its subclass."""

    @_factory(factory, own, _MEMBER_DEFAULTS | defaults, assigns=["doc.spans"])
    def make(
        nlp: Language,
        name: str,
        features: Features,
        augment: list[str],
        set_ents: bool,
        **given: Any,
    ) -> Pipe:
        frozen = {k: tuple(v) if isinstance(v, list) else v for k, v in given.items()}
        made = resolve_name(f"spacy_ga_ensemble.taggers.{learner}")(**frozen)
        return make_member(nlp, name, made, features, augment, set_ents)


_register("crf_ner", "classifiers:Crf", settings.CrfSettings)
_register("dense_ner", "networks:HeadCrf", settings.HeadCrfSettings)
_register("maxent_ner", "classifiers:MaxEnt", settings.MaxEntSettings)
_register("neural_ner", "neural:NeuralCrf", settings.NeuralCrfSettings)
_register("perceptron_ner", "perceptron:Perceptron", settings.PerceptronSettings)
_register("recurrent_ner", "recurrent:RecurrentCrf", settings.RecurrentCrfSettings)
_register("span_ner", "span_classifier:SpanClassifier", settings.SpanClassifierSettings)
_register("svm_ner", "classifiers:Svm", settings.SvmSettings)
_register(
    "boosted_c45_ner",
    "boosted:BoostedC45",
    settings.BoostedC45Settings,
    features=[
        *("gazetteers", "dictionaries", "orthography"),
        *("frequency", "phrasal", "contextual"),
    ],
)
_register(
    "lookup_ner",
    "lookup:Lookup",
    settings.LookupSettings,
    features=[{"name": "folded_words", "window": [0, 0]}],
)


@_factory(
    "tuned_ner", settings.TunedCrfSettings, _MEMBER_DEFAULTS, assigns=["doc.spans"]
)
def _tuned_ner(
    nlp: Language,
    name: str,
    features: Features,
    augment: list[str],
    set_ents: bool,
    **given: Any,
) -> Pipe:
    from spacy_ga_ensemble.pipeline.tuned_member import TunedMember

    own: Any = settings.TunedCrfSettings(**given)
    return TunedMember(nlp, name, own, features, augment, set_ents, _initialize)


@_factory(
    "ner_recaser",
    defaults={"features": ["standard"], "augment": ["tokenizer"], "inputs": []},
)
def _ner_recaser(
    nlp: Language, name: str, features: Features, augment: list[str], inputs: list[str]
) -> Pipe:
    from spacy_ga_ensemble.pipeline.member import Recaser
    from spacy_ga_ensemble.taggers.networks import HeadCrf
    from spacy_ga_ensemble.taggers.neural import NeuralCrf

    plain = NeuralCrf(margin=4.0, miss_margin=4.0)
    learner = HeadCrf(inputs=tuple(inputs)) if inputs else plain
    return Recaser(nlp, name, learner, features, augment, False, _initialize)


@_factory("external_ner", defaults={"label_map": {}}, assigns=["doc.spans"])
def _external_ner(
    nlp: Language,
    name: str,
    label_map: dict[str, str],
    pipeline: str | None = None,
    transformer: str | None = None,
    revision: str | None = None,
    function: Callable[..., Any] | None = None,
    labels: list[str] | None = None,
    by_sentence: bool | None = None,
    alignment_mode: str = "expand",
) -> Pipe:
    from spacy_ga_ensemble.pipeline.external import ExternalMember, OutsideModel

    if sum(map(bool, (pipeline, transformer, function))) != 1:
        raise EnsembleError(
            f"{name}: set exactly one of `pipeline`, `transformer` and `function`, "
            'such as pipeline = "en_core_web_sm".'
        )
    if revision and not transformer:
        raise EnsembleError(f"{name}: `revision` is for a `transformer` only.")
    setting = "pipeline" if pipeline else "transformer"
    model = function or OutsideModel(setting, str(pipeline or transformer), revision)
    # Most transformers were trained on single sentences.
    by_sentence = bool(transformer) if by_sentence is None else by_sentence
    return ExternalMember(
        nlp, name, model, label_map, labels, by_sentence, alignment_mode
    )


@_factory("pattern_ner", assigns=["doc.spans"])
def _pattern_ner(nlp: Language, name: str, path: str) -> Pipe:
    from spacy_ga_ensemble.pipeline.patterns import PatternMember

    return PatternMember(nlp, name, path)


@_factory("ner_rules", defaults={"always": [], "never": []}, assigns=_SETS_ENTS)
def _ner_rules(nlp: Language, name: str, always: list[str], never: list[str]) -> Pipe:
    from spacy_ga_ensemble.pipeline.overruling import Overruler

    return Overruler(nlp, name, always, never)


@_factory(
    VOTE_FACTORY,
    SearchSettings,
    {"members": [], "views": {}, "scorer": {"@scorers": "spacy.ner_scorer.v1"}},
    requires=["doc.spans"],
    assigns=[*_SETS_ENTS, "doc.spans"],
    default_score_weights={
        "ents_f": 1.0,
        "ents_p": 0.0,
        "ents_r": 0.0,
        "ents_per_type": None,
    },
)
def _weighted_vote_ner(
    nlp: Language,
    name: str,
    members: list[str],
    views: dict[str, Any],
    scorer: Callable | None,
    threshold: float | None = None,
    folds: int = 3,
    seed: int | None = None,
    overwrite: bool = False,
    weights: str | None = None,
    **search: Any,
) -> Pipe:
    from spacy_ga_ensemble.pipeline.weighted_vote import WeightedVote

    return WeightedVote(
        nlp,
        name,
        members=members,
        settings=SearchSettings(**search),
        views=views,
        threshold=threshold,
        folds=folds,
        seed=seed,
        overwrite=overwrite,
        weights_file=None if weights is None else Path(weights),
        scorer=scorer,
        initializer=_initialize_vote,
    )


@_factory(
    "ner_postprocess",
    defaults={"person_labels": ["PER", "PERSON"]},
    assigns=_SETS_ENTS,
    requires=["doc.ents"],
)
def _ner_postprocess(
    nlp: Language,
    name: str,
    person_labels: list[str],
    family_names: bool = True,
    rare_sequences: bool | list[list[str]] = True,
    acronyms: bool = True,
    family_name: str = "last",
    head: str = "first",
    acronym_labels: list[str] | None = None,
) -> Pipe:
    from spacy_ga_ensemble.pipeline.postprocess import Postprocess, Rules

    pairs = [] if isinstance(rare_sequences, bool) else rare_sequences
    if any(len(pair) != 2 for pair in pairs):
        raise EnsembleError(
            "`rare_sequences` is true, false, or pairs of labels such as "
            f'[["LOC", "ORG"]], not {rare_sequences!r}.'
        )
    rare = frozenset((first, second) for first, second in pairs)
    rules = Rules(
        family_names, rare, acronyms, person_labels, acronym_labels, family_name, head
    )
    return Postprocess(nlp, name, rules, learns=rare_sequences is True)


@_factory(
    "ner_sentencizer",
    defaults={"kept_marks": []},
    assigns=["token.is_sent_start", "doc.sents"],
)
def _ner_sentencizer(
    nlp: Language,
    name: str,
    kept_marks: list[str],
    split_lines: bool = False,
    skip_marks: bool = False,
) -> Pipe:
    from spacy_ga_ensemble.pipeline.batch_pipe import SentenceSplitter

    kept = frozenset(kept_marks) if skip_marks else None
    return SentenceSplitter(nlp, name, split_lines=split_lines, kept_marks=kept)


@_factory("ner_encoder")
def _ner_encoder(
    nlp: Language,
    name: str,
    model: str | None = None,
    layers: int = 6,
    revision: str | None = None,
    threads: int = 1,
    context: int = 0,
) -> Pipe:
    from spacy_ga_ensemble.pipeline.dense import FrozenEncoder

    if not model:
        raise EnsembleError(
            f"{name} needs a `model`: a folder, or a name on the Hugging Face hub such "
            'as "FacebookAI/roberta-base".'
        )
    check_count("layers", layers, 1)
    check_count("threads", threads, 1)
    check_count("context", context, 0)
    return FrozenEncoder(
        name, model, layers=layers, revision=revision, threads=threads, context=context
    )


@_factory("ner_vectors")
def _ner_vectors(nlp: Language, name: str, pipeline: str | None = None) -> Pipe:
    from spacy_ga_ensemble.pipeline.dense import WordVectors

    if not pipeline:
        raise EnsembleError(
            f'{name} needs a `pipeline` with word vectors, such as "en_core_web_lg".'
        )
    return WordVectors(name, pipeline)


@registry.tokenizers(MARK_TOKENIZER)
def mark_tokenizer() -> Callable[[Language], Any]:
    from spacy_ga_ensemble.corpus.tokenizing import MarkTokenizer

    return MarkTokenizer.of


@registry.tokenizers(OWN_TOKENIZER)
def own_tokenizer(split_marks: bool = False) -> Callable[[Language], Any]:
    """The tokenizer that the presets name, since they cannot know the language."""

    def create(nlp: Language) -> Any:
        from spacy_ga_ensemble.corpus.token_rules import split_unspaced
        from spacy_ga_ensemble.corpus.tokenizing import RULE_BASED, SPLITS_MARKS

        def made(settings: dict[str, Any]) -> Any:
            if split_marks and settings == RULE_BASED:
                settings = SPLITS_MARKS
            return registry.resolve({"tokenizer": settings})["tokenizer"](nlp)

        try:
            tokenizer = made(nlp.default_config["nlp"]["tokenizer"])
        except ImportError:
            tokenizer = made(RULE_BASED)
        split_unspaced(tokenizer, nlp.lang)
        return tokenizer

    return create


def _confidence(span: Span) -> float | None:
    from spacy_ga_ensemble.pipeline.annotations import confidence_of

    return confidence_of(span)


# Here and not with the vote, so that Docs which are loaded without one have it too.
Span.set_extension("ga_ensemble_score", getter=_confidence, force=True)
