"""The default preset, and an encoder's heads, under spaCy's own commands."""

from pathlib import Path

import pytest
import spacy
import srsly
from packaging.requirements import Requirement
from spacy.cli import app
from spacy.tokens import DocBin
from typer.testing import CliRunner

from spacy_ga_ensemble import read_corpus, train
from spacy_ga_ensemble.training.config import preset_path

pytestmark = pytest.mark.slow
SAMPLE = Path(__file__).parents[3] / "assets/sample"


def run_spacy(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)))
    assert result.exit_code == 0, (result.output, result.exception)


def entities(docs):
    return {
        (i, entity.start_char, entity.end_char, entity.label_)
        for i, doc in enumerate(docs)
        for entity in doc.ents
    }


@pytest.fixture(scope="module", params=["default", "encoder"])
def folder(request, sample, tmp_path_factory):
    folder, config = tmp_path_factory.mktemp("stock"), preset_path("efficiency")
    paths = []
    if request.param == "encoder":
        encoders = [request.getfixturevalue("tiny_encoder")]
        train(sample["dev"], folder / "first", encoders=encoders, jobs=1)
        config = folder / "first" / "config.cfg"
        paths = ["--components.encoder.model", *encoders]  # which it does not keep
    for split in ("train", "dev"):
        docs = read_corpus(SAMPLE / f"{split}.conll", lang="en")
        DocBin(docs=docs).to_disk(folder / f"{split}.spacy")
    run_spacy(
        *("train", config, "--output", folder, "--nlp.lang", "en"),
        *("--paths.train", folder / "train.spacy"),
        *("--paths.dev", folder / "dev.spacy", *paths),
    )
    return folder


@pytest.fixture(scope="module")
def gold():
    return read_corpus(SAMPLE / "dev.conll", lang="en")


@pytest.fixture(scope="module")
def predicted(folder, gold):
    return entities(spacy.load(folder / "model-best").pipe(doc.text for doc in gold))


def test_evaluate_scores_the_trained_pipeline(folder, gold, predicted):
    scores = folder / "scores.json"
    run_spacy("evaluate", folder / "model-best", folder / "dev.spacy", "-o", scores)
    truth = entities(gold)
    f1 = 2 * len(predicted & truth) / (len(predicted) + len(truth))
    assert f1 > 0.5
    assert srsly.read_json(scores)["ents_f"] == pytest.approx(f1)


def test_the_package_gives_the_same_entities(folder, gold, predicted):
    naming = "--name", "sample", "--version", "1.0.0"
    run_spacy("package", folder / "model-best", folder, *naming, "--build", "none")
    package = folder / "en_sample-1.0.0"
    meta = srsly.read_json(package / "meta.json")
    (ours,) = (each for each in meta["requirements"] if "ga_ensemble" in each)
    assert "99.0" in Requirement(ours).specifier
    srsly.write_json(package / "en_sample/meta.json", meta)  # as its setup.py would
    module = spacy.util.import_file("en_sample", package / "en_sample/__init__.py")
    assert entities(module.load().pipe(doc.text for doc in gold)) == predicted
