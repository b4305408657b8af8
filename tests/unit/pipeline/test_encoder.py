"""Pipelines on a tiny random encoder, whose states only identify words and places."""

import json
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle

import pytest
import spacy
from spacy.training import Example
from typer.testing import CliRunner

import spacy_ga_ensemble
from spacy_ga_ensemble import EnsembleError
from spacy_ga_ensemble.cli.app import app
from spacy_ga_ensemble.pretrained.encoder import Encoder

pytestmark = pytest.mark.slow


def entities(doc):
    found = [(span.start, span.end, span.label_) for span in doc.ents]
    return found, doc.spans["vote"].attrs["scores"]


@pytest.fixture(scope="module")
def encoded(tiny_encoder, sample, tmp_path_factory):
    """Trained from a copy of the encoder, which is then deleted."""
    folder = tmp_path_factory.mktemp("encoded")
    copy = shutil.copytree(tiny_encoder, folder / "source")
    result = spacy_ga_ensemble.train(
        sample["train"], folder / "model", encoders=[copy], encoder_layers=2, jobs=1
    )
    shutil.rmtree(copy)
    return result


@pytest.fixture(scope="module")
def texts(sample):
    return [doc.text for doc in sample["test"]]


@pytest.fixture(scope="module")
def expected(encoded, texts):
    found = [entities(encoded.nlp(text)) for text in texts]
    assert all(spans for spans, _ in found)
    return found


@pytest.fixture
def sentences_encoded(monkeypatch):
    seen, encode = [], Encoder.encode

    def counting(encoder, sentences, *arguments):
        seen.extend(map(tuple, sentences))
        return encode(encoder, sentences, *arguments)

    monkeypatch.setattr(Encoder, "encode", counting)
    return seen


def with_head(model, factory="dense_ner", **settings):
    nlp = spacy.blank("en")
    nlp.add_pipe("ner_encoder", "encoder", config={"model": str(model), "layers": 2})
    features = {"features": ["document_opening"], "set_ents": True}
    nlp.add_pipe(factory, "head", config=features | settings)
    return nlp


def fitted(nlp, docs):
    nlp.initialize(lambda: [Example(doc, doc) for doc in docs])
    return nlp


@pytest.mark.parametrize("factory", ["dense_ner", "recurrent_ner", "span_ner"])
def test_a_member_learns_from_the_states(factory, tiny_encoder, sample):
    def f1(inputs):
        nlp = with_head(tiny_encoder, factory, inputs=inputs, epochs=15)
        fitted(nlp, sample["train"])
        return spacy_ga_ensemble.evaluate(nlp, sample["train"]).overall.f1

    without = f1([]) if factory == "recurrent_ner" else 0  # the others need inputs
    assert f1(["encoder:0", "encoder"]) > without + 0.1


def test_the_heads_differ_and_the_encoder_is_stored_once(encoded, sample):
    config = encoded.nlp.config["components"]
    heads = [config[name] for name in config["vote"]["members"]]
    assert all(head["inputs"] for head in heads)
    assert len({json.dumps(head) for head in heads}) == len(heads) > 2
    assert len(list(encoded.output.rglob("encoder.zip"))) == 1
    assert spacy_ga_ensemble.evaluate(encoded.output, sample["test"]).overall.f1 > 0.6


def test_a_share_of_the_depth_is_of_the_layers_that_the_model_has(tiny_encoder, sample):
    def found(inputs):
        nlp = spacy.blank("en")
        config = {"model": str(tiny_encoder), "layers": 12}
        nlp.add_pipe("ner_encoder", "encoder", config=config)
        nlp.add_pipe("span_ner", config={"inputs": inputs})
        doc = fitted(nlp, sample["dev"])(sample["dev"][0].text)
        return list(doc.spans["span_ner"].attrs["scores"])

    assert (
        found(["encoder:33%", "encoder:67%"]) == found(["encoder:1", "encoder:2"]) != []
    )


def test_an_entity_too_long_for_the_span_head_wins_the_vote(
    tiny_encoder, sample, tmp_path
):
    title = "Act on " + "the " * 26 + "League"
    text = f"The {title} said so."
    long = [spacy.blank("en")(f"{'On Monday ' * (n % 3)}{text}") for n in range(12)]
    for doc in long:
        doc.ents = [doc.char_span(doc.text.index(title), len(doc.text) - 9, "ORG")]
    docs = [doc for pair in zip(long, cycle(sample["dev"])) for doc in pair]
    nlp = spacy_ga_ensemble.train(
        docs, tmp_path / "model", lang="en", encoders=[tiny_encoder], jobs=1
    ).nlp
    doc = nlp(text)
    assert title not in [span.text for span in doc.spans["encoder_spans"]]
    assert [span.text for span in doc.ents] == [title]


def test_it_stands_alone_from_disk_from_bytes_and_pickled(encoded, texts, expected):
    from_bytes = spacy.util.load_model_from_config(encoded.nlp.config)
    from_bytes.from_bytes(encoded.nlp.to_bytes())
    pickled = pickle.loads(pickle.dumps(encoded.nlp))
    for nlp in (spacy.load(encoded.output), from_bytes, pickled):
        assert list(map(entities, nlp.pipe(texts))) == expected


def test_a_text_does_not_depend_on_its_batch(encoded, texts, expected):
    docs = encoded.nlp.pipe(["", *texts[::-1], " ", "x " * 300])
    assert list(map(entities, docs))[-3:0:-1] == expected


def test_in_threads_and_processes(encoded, texts, expected):
    with ThreadPoolExecutor(4) as pool:
        assert list(map(entities, pool.map(encoded.nlp, texts * 3))) == expected * 3
    docs = encoded.nlp.pipe(texts, n_process=2, batch_size=2)
    assert list(map(entities, docs)) == expected


def test_one_pass_serves_every_member(encoded, sentences_encoded):
    encoded.nlp("Ada Reed left. She flew to Oslo.")
    assert list(map(len, sentences_encoded)) == [9]


def test_the_recaser_has_only_its_own_layers_computed(encoded, monkeypatch):
    asked, encode = [], Encoder.encode

    def noting(encoder, passages, layers, threads):
        asked.append(len(layers))
        return encode(encoder, passages, layers, threads)

    monkeypatch.setattr(Encoder, "encode", noting)
    encoded.nlp("ADA REED LEFT THE CITY ON MONDAY, AND THEN SHE FLEW TO OSLO.")
    assert asked == [1, 3]


def test_tagging_needs_only_the_runtime(encoded, texts, expected):
    script = (
        "import sys; sys.modules.update(dict.fromkeys(sys.argv[3:])); import spacy; "
        "print(len(spacy.load(sys.argv[1])(sys.argv[2]).ents))"
    )
    absent = ["torch", "transformers", "onnx", "safetensors", "huggingface_hub"]
    command = [sys.executable, "-c", script, encoded.output, texts[0], *absent]
    assert int(subprocess.check_output(command)) == len(expected[0][0])


def test_each_sentence_is_encoded_once_for_folds_reruns_and_compare(
    tiny_encoder, sample, tmp_path, sentences_encoded
):
    stages = set()

    def train(**options):
        return spacy_ga_ensemble.train(
            sample["dev"],
            tmp_path / "model",
            dev=sample["train"][:3],
            encoders=[tiny_encoder],
            lowercase=True,
            progress=lambda stage, done, total: stages.add(stage),
            **options,
        )

    first = train(jobs=1).nlp.to_bytes()
    assert "Encoding words with encoder" in stages
    assert len(set(sentences_encoded)) == len(sentences_encoded)
    assert any(" ".join(words).islower() for words in sentences_encoded)
    sentences_encoded.clear()
    shutil.rmtree(tmp_path / "model.work" / "cache")
    assert train(jobs=2).nlp.to_bytes() == first
    assert not sentences_encoded

    options = {"runs": 1, "ecoc": True, "qbc": True, "training_curve": True}
    found = spacy_ga_ensemble.compare(tmp_path / "model", sample["test"], **options)
    assert {"ecoc", "qbc"} <= {row.name for row in found.methods}
    test = {tuple(t.text for t in s) for doc in sample["test"] for s in doc.sents}
    assert all(any(read[: len(s)] == s for s in test) for read in sentences_encoded)


def test_stock_initialize_encodes_once(tiny_encoder, sample, sentences_encoded):
    nlp = with_head(tiny_encoder, set_ents=False)
    nlp.add_pipe("weighted_vote_ner", "vote", config={"members": ["head"]})
    fitted(nlp, sample["dev"])
    assert len(set(sentences_encoded)) == len(sentences_encoded) > 50


def test_a_config_keeps_its_members_and_gets_heads_for_each_encoder(
    tiny_encoder, sample, tmp_path
):
    other = shutil.copytree(tiny_encoder, tmp_path / "other")
    (config := tmp_path / "my.cfg").write_text(
        '[nlp]\npipeline = ["mine", "vote"]\n[components]\n'
        '[components.mine]\nfactory = "perceptron_ner"\n'
        '[components.vote]\nfactory = "weighted_vote_ner"\nmembers = ["mine"]\n'
    )
    encoders = [tiny_encoder, other]
    result = spacy_ga_ensemble.train(
        sample["dev"][:4], tmp_path / "model", config=config, encoders=encoders, jobs=1
    )
    owners = {name.split("_")[0] for name in result.search.members}
    assert owners == {"mine", "encoder", "encoder2"}


@pytest.mark.parametrize(
    ("inputs", "message"),
    [(["bert"], "no ner_encoder .* It has: encoder"), (["encoder:3"], "layers 0 to 2")],
)
def test_a_mistaken_input_is_named(inputs, message, tiny_encoder, sample):
    with pytest.raises(EnsembleError, match=message):
        fitted(with_head(tiny_encoder, inputs=inputs), sample["dev"])


def test_another_encoders_file_is_refused(encoded, tiny_encoder, sample, tmp_path):
    nlp = spacy.blank("en")
    nlp.add_pipe("ner_encoder", config={"model": str(tiny_encoder), "layers": 3})
    fitted(nlp, sample["dev"])
    copy = shutil.copytree(encoded.output, tmp_path / "copy")
    nlp.get_pipe("ner_encoder").to_disk(copy / "encoder")
    with pytest.raises(EnsembleError, match="trained on another 'encoder"):
        spacy.load(copy)("Ada Reed left.")


def test_a_damaged_file_is_named(encoded, tmp_path):
    file = (
        shutil.copytree(encoded.output, tmp_path / "copy") / "encoder" / "encoder.zip"
    )
    file.write_bytes(file.read_bytes()[:-99])
    with pytest.raises(EnsembleError, match=r"encoder\.zip: .*damaged"):
        spacy.load(tmp_path / "copy")


def test_an_unsuitable_model_stops_train_before_the_corpus_is_read(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "gpt2"}')
    arguments = [
        "train",
        "missing.conll",
        "-o",
        tmp_path / "out",
        "--encoder",
        tmp_path,
    ]
    result = CliRunner().invoke(app, list(map(str, arguments)))
    assert result.exit_code == 1
    assert "gpt2" in result.stderr
    assert not (tmp_path / "out").exists()
