"""Our presets and their peers, each trained once into a results folder."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

import spacy
from spacy.tokens import Doc, DocBin

from benchmarks.corpora import OFFICIAL, load
from benchmarks.measuring import Cost, cost_of

SPACY, CRF, FINE_TUNED = "spacy-ner", "tutorial-crf", "fine-tuned"
BRIEF = "spacy-ner-brief"  # for timing: its speed does not depend on its weights
# The options of `train` for each of our systems.
OURS: dict[str, list[str]] = {
    "efficiency": [],
    "accuracy": ["--preset", "accuracy"],
    "accuracy-vectors": ["--preset", "accuracy", "--vectors", "en_core_web_lg"],
}
# The model for English, and the one for other languages.
ENCODERS = {
    "encoder-base": ("FacebookAI/roberta-base", "FacebookAI/xlm-roberta-base"),
    "encoder-small": (
        "intfloat/e5-small-v2",
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    ),
}
TUNED = "tuned"  # the base encoder with `--tune`
SYSTEMS = (*OURS, SPACY, CRF, *ENCODERS, TUNED, FINE_TUNED)
_SPACY_DEV_ONE_IN = 10


@dataclass(frozen=True)
class Workspace:
    """One corpus, or its first sentences, and the systems trained on it."""

    results: Path
    corpus: str
    sentences: int | None = None

    @property
    def folder(self) -> Path:
        trained_on = self.corpus.removesuffix(OFFICIAL)
        return self.results / trained_on / str(self.sentences or "whole")

    @cached_property
    def lang(self) -> str:
        """Also writes the corpus's parts, the first time."""
        marker = self.results / self.corpus / "lang"
        if not marker.exists():
            split = load(self.corpus)
            marker.parent.mkdir(parents=True, exist_ok=True)
            for part in ("train", "dev", "test"):
                DocBin(docs=getattr(split, part)).to_disk(
                    marker.with_name(f"{part}.spacy")
                )
            marker.write_text(split.lang)
        return marker.read_text()

    def path(self, part: str) -> Path:
        assert self.lang  # which writes it
        return self.results / self.corpus / f"{part}.spacy"

    def docs(self, part: str) -> list[Doc]:
        vocab = spacy.blank(self.lang).vocab
        docs = list(DocBin().from_disk(self.path(part)).get_docs(vocab))
        if part == "train" and self.sentences:
            return first_sentences(docs, self.sentences)
        return docs

    def model(self, system: str) -> Path:
        return self.folder / system / ("model-best" if system in (SPACY, BRIEF) else "")

    def encoder(self, system: str) -> str:
        return ENCODERS[system][self.lang != "en"]

    def options(self, system: str) -> list[str]:
        if system == TUNED:
            return [*self.options("encoder-base"), "--tune"]
        if system in ENCODERS:
            return ["--encoder", self.encoder(system)]
        return OURS.get(system, [])

    def record(self, system: str) -> Path:
        """Written when training ends."""
        return self.folder / f"{system}.cost.json"

    def trained(self, system: str, *options: object) -> Cost:
        """What training cost. Given `options`, `system` names a run of `train`."""
        record = self.record(system)
        if not record.exists():
            command = self._command(system, options or self.options(system))
            cost = cost_of(command, self.folder / f"{system}.log")
            record.write_text(json.dumps(asdict(cost)))
        return Cost(**json.loads(record.read_text()))

    def _command(self, system: str, options: Sequence[object]) -> list[object]:
        output, docs = self.folder / system, self.docs("train")
        if system == SPACY:
            return self._spacy_command(output, docs)
        if system == BRIEF:
            return [*self._spacy_command(output, docs), "--training.max_steps", 201]
        train = self._saved("train", docs)
        if system == CRF:
            return ["-m", "benchmarks.tutorial_crf", train, output / "model"]
        if system == FINE_TUNED:
            model = self.encoder("encoder-base")
            files = [train, self.path("dev"), output]
            return ["-m", "benchmarks.fine_tuning", *files, model, self.lang]
        command = ["-m", "spacy", "ga-ensemble", "train", train, "--output", output]
        return [*command, "--lang", self.lang, "--jobs", 2, *options]

    def _spacy_command(self, output: Path, train: list[Doc]) -> list[object]:
        """It stops when dev scores do, so a corpus with no dev part lends it some."""
        dev = self.docs("dev")
        if not dev:
            dev = train[::_SPACY_DEV_ONE_IN]
            train = [doc for i, doc in enumerate(train) if i % _SPACY_DEV_ONE_IN]
        config = self.folder / "spacy-ner.cfg"
        init = ["-m", "spacy", "init", "config", config, "--force", "--lang", self.lang]
        init += ["--pipeline", "ner", "--optimize", "efficiency"]
        cost_of(init, self.folder / f"{SPACY}.log")
        command = ["-m", "spacy", "train", config, "--output", output]
        command += ["--paths.train", self._saved("spacy-train", train)]
        return [*command, "--paths.dev", self._saved("spacy-dev", dev)]

    def _saved(self, name: str, docs: list[Doc]) -> Path:
        path = self.folder / f"{name}.spacy"
        path.parent.mkdir(parents=True, exist_ok=True)
        DocBin(docs=docs).to_disk(path)
        return path


def first_sentences(docs: Sequence[Doc], count: int) -> list[Doc]:
    kept = []
    for doc in docs:
        sentences = list(doc.sents)[:count]
        if sentences:
            kept.append(doc[: sentences[-1].end].as_doc())
        count -= len(sentences)
    return kept


def raw_text(doc: Doc, between_sentences: str = "\n\n") -> str:
    return between_sentences.join(" ".join(t.text for t in s) for s in doc.sents)
