"""No way of saving a pipeline saves a training word, or the path of a private file."""

import io
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
import spacy
import srsly
from spacy.cli.package import package
from spacy.cli.train import train as spacy_train
from spacy.tokens import DocBin
from spacy.training import Example

from spacy_ga_ensemble import read_corpus, train
from tests.helpers import entities, refuse, succeed

pytestmark = pytest.mark.slow

WORD, FOLDER = "Zyxqwombat", "qqhushhush"
PRESET = Path(__file__).parents[3] / "configs" / "efficiency.cfg"
TEXT = "Then Ada went to Oslo ."


def contents(name, data):
    data = data.encode() if isinstance(data, str) else data
    yield name, data
    if zipfile.is_zipfile(io.BytesIO(data)):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            for inner in archive.namelist():
                yield from contents(f"{name}/{inner}", archive.read(inner))


def leaks(saved):
    """The files that hold a secret, in a folder or in the parts of `to_bytes`."""
    if isinstance(saved, Path):
        saved = {str(f): f.read_bytes() for f in saved.rglob("*") if f.is_file()}
    assert len(saved) > 4
    secrets = [
        secret[1:].encode(encoding)
        for secret in (WORD, FOLDER)
        for encoding in ("utf-8", "utf-16-le", "utf-32-le")
    ]
    return [
        name
        for file in saved.items()
        for name, data in contents(*file)
        if any(secret in data for secret in secrets)
    ]


@pytest.fixture(scope="module")
def private(tmp_path_factory):
    folder = tmp_path_factory.mktemp(FOLDER)
    rows = [
        f"Then O\n{who} B-PER\n{verb} O\nto O\n{where} B-LOC\n. O\n\n"
        for verb in ("went", "drove", "flew", "ran")
        for who in (WORD, "Ada", "Bob", "Eve")
        for where in ("Oslo", "Rome", "Lima")
    ]
    (folder / "train.conll").write_text("".join(rows))
    docs = read_corpus(folder / "train.conll")
    DocBin(docs=docs).to_disk(folder / "train.spacy")
    (folder / "names.txt").write_text(f"{WORD}\nAda\n")
    (folder / "places.txt").write_text("Oslo\nRome\n")
    (folder / "raw.txt").write_text("\n\n".join(doc.text for doc in docs))
    (folder / "rules.jsonl").write_text('{"label": "LOC", "pattern": "Oslo"}\n')
    nlp, random = spacy.blank("xx"), np.random.default_rng(0)
    for word in TEXT.split():
        nlp.vocab.set_vector(word, random.random(8, dtype=np.float32))
    nlp.to_disk(folder / "vectors")
    return folder


@pytest.fixture(scope="module")
def result(private, tmp_path_factory):
    return train(
        private / "train.conll",
        tmp_path_factory.mktemp("saved") / "model",
        gazetteers=[private / "names.txt", private / "places.txt"],
        unlabelled=private / "raw.txt",
        vectors=private / "vectors",
        features=[{"name": "vector_clusters", "pipeline": str(private / "vectors")}],
        members=[private / "rules.jsonl"],
        jobs=1,
    )


def test_train(result):
    assert leaks(result.output) == []
    assert entities(spacy.load(result.output)(TEXT)) == [
        ("Ada", "PER"),
        ("Oslo", "LOC"),
    ]


def test_the_pipeline_that_train_returns(result, tmp_path):
    result.nlp.to_disk(tmp_path)
    assert leaks(tmp_path) == []
    assert leaks(srsly.msgpack_loads(result.nlp.to_bytes())) == []


def test_a_pipeline_that_the_user_initializes(private, tmp_path):
    nlp, docs = spacy.blank("en"), read_corpus(private / "train.conll")
    features = ["words", {"name": "word_list", "path": str(private / "names.txt")}]
    nlp.add_pipe("perceptron_ner", config={"features": features, "set_ents": True})
    nlp.initialize(lambda: [Example(nlp.make_doc(doc.text), doc) for doc in docs])
    nlp.to_disk(tmp_path)
    assert leaks(tmp_path) == []
    assert leaks(srsly.msgpack_loads(nlp.to_bytes())) == []
    for each in (nlp, spacy.load(tmp_path)):
        assert entities(each(f"Then {WORD} went")) == [(WORD, "PER")]


def test_a_rule_that_is_added_to_a_loaded_pipeline(result, private, tmp_path):
    nlp, docs = spacy.load(result.output), read_corpus(private / "train.conll")
    examples = [Example(nlp.make_doc(doc.text), doc) for doc in docs]
    nlp.add_pipe("ner_postprocess").initialize(lambda: examples)
    nlp.to_disk(tmp_path)
    assert leaks(tmp_path) == []
    assert entities(spacy.load(tmp_path)(TEXT)) == [("Ada", "PER"), ("Oslo", "LOC")]


def test_a_pipeline_of_patterns_alone(private, tmp_path):
    nlp = spacy.blank("en")
    nlp.add_pipe("pattern_ner", "rules", config={"path": str(private / "rules.jsonl")})
    nlp.initialize()
    nlp.to_disk(tmp_path)
    assert leaks(tmp_path) == []
    doc = spacy.load(tmp_path)(TEXT)
    assert [span.text for span in doc.spans["rules"]] == ["Oslo"]


def test_spacy_package(result, tmp_path):
    package(result.output, tmp_path, create_sdist=False)
    assert leaks(tmp_path) == []


def test_an_encoder_from_a_folder(private, tiny_encoder, tmp_path):
    encoder = shutil.copytree(tiny_encoder, private / "encoder")
    train(private / "train.conll", tmp_path / "model", encoders=[encoder], jobs=1)
    assert leaks(tmp_path / "model") == []
    shutil.rmtree(encoder)
    nlp = spacy.load(tmp_path / "model")
    assert entities(nlp(TEXT)) == [("Ada", "PER"), ("Oslo", "LOC")]
    assert "[encoder]" in nlp.meta["requirements"][-1]


def test_members_are_fitted_again_with_the_paths_in_the_work_folder(
    result, private, tmp_path
):
    corpus = private / "train.conll"
    assert "perceptron" in succeed("compare", result.output, corpus, "--jobs", "1")
    moved = shutil.copytree(result.output, tmp_path / "model")
    assert "paths" in refuse("compare", moved, corpus, "--train", corpus)


def config_with_files(private, tmp_path):
    config = spacy.util.load_config(PRESET)
    config["paths"]["names"] = str(private / "names.txt")
    config["nlp"]["pipeline"].insert(1, "rules")
    components = config["components"]
    components["rules"] = {"factory": "pattern_ner", "path": "${paths.rules}"}
    config["paths"]["rules"] = str(private / "rules.jsonl")
    components["vote"]["members"].append("rules")
    config.to_disk(tmp_path / "my.cfg", interpolate=False)
    return tmp_path / "my.cfg"


def test_spacy_train(private, tmp_path):
    config = config_with_files(private, tmp_path)
    listed = '"first_pass",{"name":"word_list","path":"${paths.names}"}]'
    config.write_text(config.read_text().replace('"first_pass"]', listed))
    assert listed in config.read_text()
    corpus = str(private / "train.spacy")
    paths = {"train": corpus, "dev": corpus, "vectors": str(private / "vectors")}
    overrides = {f"paths.{key}": path for key, path in paths.items()}
    spacy_train(config, tmp_path / "out", overrides=overrides)
    assert leaks(tmp_path / "out") == []
    nlp = spacy.load(tmp_path / "out" / "model-best")
    assert entities(nlp(TEXT)) == [("Ada", "PER"), ("Oslo", "LOC")]
    assert "Oslo" in {nlp.vocab.strings[key] for key in nlp.vocab.vectors.key2row}
    assert nlp.config["training"]["before_to_disk"] is None
    assert nlp.config["corpora"]["train"]["path"] == "${paths.train}"


def test_spacy_assemble(private, tmp_path):
    config, output = config_with_files(private, tmp_path), tmp_path / "out"
    command = ["assemble", config, output, "--paths.train", private / "train.spacy"]
    subprocess.run([sys.executable, "-m", "spacy", *map(str, command)], check=True)
    assert leaks(output) == []
    assert spacy.load(output).get_pipe("rules").labels == ("LOC",)
