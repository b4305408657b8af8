"""The options of `train`, each declared once.

A field of `TrainPlan` is an argument of the function `train`, and its `Flag` makes it
an option of the command and a row of the reference. Every `python -m spacy` imports
this module, so it must import nothing heavy.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from os import PathLike
from typing import TYPE_CHECKING, Annotated, Any, get_args, get_origin

from spacy.language import Language

from spacy_ga_ensemble.core.errors import (
    EnsembleError,
    check_count,
    check_range,
    corpus_option,
    option,
    warn,
)
from spacy_ga_ensemble.core.files import PathArgument
from spacy_ga_ensemble.corpus.corpus import Corpus
from spacy_ga_ensemble.corpus.label_maps import LabelMap
from spacy_ga_ensemble.corpus.reading import CorpusOptions
from spacy_ga_ensemble.features.source import TemplateSpec, expand
from spacy_ga_ensemble.taggers.settings import DEFAULT_LAYERS

if TYPE_CHECKING:
    from spacy_ga_ensemble.pipeline.inputs import CorpusArgument
    from spacy_ga_ensemble.training.run import Progress
    from spacy_ga_ensemble.voting.label_maps import OnMapped

# What else a field's annotation may say of it.
_INPUT = "It names files, which no output may replace."
_NEEDS_GOLD = "It is refused with no gold."


@dataclass(frozen=True)
class Flag:
    """An argument of a function, as a command offers it."""

    # As in "-n --count N". The value PATH is read as a path, N as a whole number,
    # NUMBER as any number, and others as text. A switch has none.
    usage: str
    help: str
    default: Any = None  # or `...`, if it is required
    repeats: bool = False
    parse: Callable[[Any], Any] | None = None  # from what was typed to the argument


@dataclass(frozen=True)
class TrainPlan:
    """What `train` was asked for. It is checked when it is made."""

    corpus: Annotated["CorpusArgument", _INPUT]
    output: PathArgument
    _: KW_ONLY
    lang: str | None = None
    dev: Annotated[
        "CorpusArgument | None",
        Flag("--dev PATH", "More labelled text, used only to learn the weights."),
        _INPUT,
        _NEEDS_GOLD,
    ] = None
    no_gold: Annotated[
        bool,
        Flag(
            "--no-gold",
            "TRAIN is raw text: weigh the --member systems by how they agree.",
        ),
    ] = False
    preset: Annotated[
        str | None,
        Flag(
            "--preset NAME",
            "The set of members: efficiency, accuracy, ekbal-saha or szarvas. "
            "Default: efficiency, or in select-features the method's own.",
        ),
    ] = None
    config: Annotated[
        PathArgument | None,
        Flag("--config PATH", "A spaCy config file, in place of a preset."),
    ] = None
    members: Annotated[
        Sequence[PathArgument],
        Flag(
            "--member NAME_OR_PATH",
            "One more member: a spaCy pipeline, a Hugging Face NER model, or rules, "
            "as for --always.",
        ),
        _INPUT,
    ] = ()
    label_maps: Annotated[
        Mapping[str, LabelMap] | None,
        Flag(
            "--member-map NAME=MAP",
            "Rows of a member's label map: a JSON object or file.",
            repeats=True,
        ),
        _INPUT,
    ] = None
    map_labels: Annotated[
        bool,
        Flag(
            "--map-labels",
            "Also work out the label maps of the config's outside members.",
        ),
    ] = False
    always: Annotated[
        Sequence[PathArgument],
        Flag(
            "--always RULES",
            "Make these matches entities: a file of rules, LABEL=names.txt, or email, "
            "url, phone, ip, iban or card.",
        ),
        _INPUT,
    ] = ()
    never: Annotated[
        Sequence[PathArgument],
        Flag("--never RULES", "Remove the entities that these rules or names match."),
        _INPUT,
    ] = ()
    encoders: Annotated[
        Sequence[PathArgument],
        Flag(
            "--encoder NAME_OR_PATH",
            "A pretrained BERT-like model for members to read.",
        ),
        _INPUT,
        _NEEDS_GOLD,
    ] = ()
    encoder_layers: Annotated[
        int, Flag("--encoder-layers N", "How many of an encoder's layers to keep.")
    ] = DEFAULT_LAYERS
    tune: Annotated[
        bool,
        Flag("--tune", "Also fine-tune the encoder's top layers. Needs PyTorch."),
        _NEEDS_GOLD,
    ] = False
    teacher: Annotated[
        PathArgument | Language | None,
        Flag(
            "--teacher PIPELINE", "A spaCy pipeline that labels the --unlabelled text."
        ),
        _INPUT,
        _NEEDS_GOLD,
    ] = None
    vectors: Annotated[
        PathArgument | None,
        Flag(
            "--vectors PIPELINE", "A spaCy pipeline with word vectors, by name or path."
        ),
        _INPUT,
        _NEEDS_GOLD,
    ] = None
    unlabelled: Annotated[
        PathArgument | None,
        Flag("--unlabelled PATH", "Raw text, to learn about words or for a --teacher."),
        _INPUT,
        _NEEDS_GOLD,
    ] = None
    gazetteers: Annotated[
        Sequence[PathArgument],
        Flag("--gazetteer PATH", "A word list, one phrase a line."),
        _INPUT,
        _NEEDS_GOLD,
    ] = ()
    features: Annotated[
        Sequence[TemplateSpec],
        Flag(
            "--feature TEMPLATE",
            "One more feature for every member, by name or as JSON.",
        ),
        _NEEDS_GOLD,
    ] = ()
    lowercase: Annotated[
        bool, Flag("--lowercase", "Also learn to tag lower-cased text."), _NEEDS_GOLD
    ] = False
    jobs: Annotated[
        int | None,
        Flag("--jobs N", "Processes; -1 for every core. Default: the cores, up to 4."),
    ] = None
    scheduler: Annotated[
        str | None,
        Flag("--scheduler ADDRESS", "The address of a Dask scheduler to work on."),
    ] = None
    seed: Annotated[
        int | None, Flag("--seed N", "The same seed gives the same result.")
    ] = None
    work_dir: Annotated[
        PathArgument | None,
        Flag("--work-dir PATH", "The folder for working files. Default: OUTPUT.work."),
    ] = None
    overwrite: Annotated[
        bool,
        Flag(
            "--overwrite",
            "Replace an output that exists and may hold other work. Never an input.",
        ),
    ] = False
    options: CorpusOptions | None = None
    progress: "Progress | None" = None
    on_read: Callable[[Corpus], None] | None = None
    on_mapped: "OnMapped | None" = None

    def __post_init__(self) -> None:
        for name in (each.name for each in fields(self) if each.default == ()):
            if isinstance(one := getattr(self, name), str | PathLike | dict):
                object.__setattr__(self, name, [one])
        if self.preset is not None and self.config is not None:
            raise EnsembleError("Give a preset or a config file, not both.")
        if self.teacher is not None and self.unlabelled is None:
            raise EnsembleError(
                f"{named('teacher')} needs raw text to label: give "
                f"{named('unlabelled')}."
            )
        if self.no_gold:
            self._check_without_gold()
        if self.tune and not self.encoders:
            raise EnsembleError(
                f"{option('tune', True)} needs a model to tune: give "
                f"{named('encoders')}, such as FacebookAI/roberta-base."
            )
        if self.seed is not None:
            check_range(named("seed"), self.seed, 0, 2**32 - 1)
        for spec in self.features:
            expand(spec)
        check_count(named("encoder_layers"), self.encoder_layers, 1)
        if self.encoder_layers != DEFAULT_LAYERS and not self.encoders:
            warn(
                f"{named('encoder_layers')} is ignored, since no {named('encoders')} "
                "is given."
            )

    @property
    def corpus_options(self) -> CorpusOptions:
        return self.options or CorpusOptions()

    @property
    def inputs(self) -> list[object]:
        """What the arguments name, which no output may replace."""
        given = [getattr(self, name) for name in _marked(_INPUT)]
        return [*given, self.corpus_options.label_map]

    def _check_without_gold(self) -> None:
        no_gold = option("no_gold", True)
        for name in _marked(_NEEDS_GOLD):
            if getattr(self, name):
                raise EnsembleError(
                    f"{named(name)} is for members that learn from gold. Leave it "
                    f"out, or {no_gold}."
                )
        if not (self.members or self.config):
            raise EnsembleError(
                f"{no_gold} weighs members that need no training. Give each with "
                f"{named('members')}: a spaCy pipeline, a Hugging Face NER model, or "
                "a ruler's patterns."
            )
        if self.corpus_options.label_map:
            raise EnsembleError(
                f"{corpus_option('label_map')} renames the gold's labels, and "
                f"{no_gold} reads none. Rename a member's with {named('label_maps')}."
            )


_NOTES = {
    each.name: get_args(each.type)[1:]
    for each in fields(TrainPlan)
    if get_origin(each.type) is Annotated
}
FLAGS = {
    each.name: replace(
        note, default=each.default, repeats=note.repeats or each.default == ()
    )
    for each in fields(TrainPlan)
    for note in _NOTES.get(each.name, ())
    if isinstance(note, Flag)
}


def named(name: str) -> str:
    """For a message: a field of the plan, as the caller would give it."""
    return option(name, flag=FLAGS[name].usage.split()[0])


def _marked(note: str) -> list[str]:
    return [name for name, notes in _NOTES.items() if note in notes]
