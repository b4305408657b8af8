"""Each kind of model, against the states that `transformers` gives."""

import json
import os

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from spacy_ga_ensemble.pretrained.encoder import fetch_encoder
from spacy_ga_ensemble.pretrained.graph import session_of
from spacy_ga_ensemble.pretrained.model_files import ModelFiles

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
tokenizers = pytest.importorskip("tokenizers")
pytestmark = pytest.mark.slow

SPECIAL = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
ODD_SENTENCES = [["Zürich", "'s", "U.S.-based", "東京", "1,5"], ["a"]]


def word_pieces(folder, words):
    tokenizer = tokenizers.BertWordPieceTokenizer()
    tokenizer.train_from_iterator(words, 300, show_progress=False)
    tokenizer.save_model(str(folder))


def byte_pairs(folder, words):
    tokenizer = tokenizers.ByteLevelBPETokenizer(add_prefix_space=True)
    tokenizer.train_from_iterator(words, 400, 1, False, SPECIAL)
    tokenizer.save_model(str(folder))


def unigrams(folder, words):
    tokenizer = tokenizers.SentencePieceUnigramTokenizer()
    tokenizer.train_from_iterator(words, 300, False, SPECIAL, unk_token="<unk>")
    tokenizer.post_processor = tokenizers.processors.RobertaProcessing(
        ("</s>", 2), ("<s>", 0)
    )
    tokenizer.save(str(folder / "tokenizer.json"))
    settings = {"tokenizer_class": "PreTrainedTokenizerFast"}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))


def make_model(folder, kind, head, **settings):
    config = transformers.AutoConfig.for_model(
        kind,
        vocab_size=400,
        hidden_size=48,
        num_hidden_layers=2,
        num_attention_heads=3,
        **{"hidden_dim" if kind == "distilbert" else "intermediate_size": 72},
        **settings,
    )
    torch.manual_seed(0)
    model = getattr(transformers, head).from_config(config)
    # As they start, biases are zero and layers do too little to show a mistake.
    for name, values in model.named_parameters():
        values.data.normal_(float(name.lower().endswith("norm.weight")), 0.15)
    model.save_pretrained(folder)


@torch.inference_mode()
def reference(name, sentences):
    """(layers + 1, words, width)"""
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, add_prefix_space=True)
    model = transformers.AutoModel.from_pretrained(name).eval()
    words = []
    for sentence in sentences:
        pieces = tokenizer(sentence, is_split_into_words=True, return_tensors="pt")
        output = model(pieces["input_ids"], output_hidden_states=True)
        states = torch.cat(output.hidden_states).numpy()
        owners = np.array(pieces.word_ids())
        words += [states[:, owners == i].mean(axis=1) for i in range(len(sentence))]
    return np.stack(words, axis=1)


def assert_close(name, sentences, layers, tolerance):
    sentences = sentences + ODD_SENTENCES
    encoder, wanted = fetch_encoder(name, layers), reference(name, sentences)
    for layer, found in encoder.encode(sentences, range(layers + 1)).items():
        errors = np.linalg.norm(found - wanted[layer], axis=1)
        assert (errors / np.linalg.norm(wanted[layer], axis=1)).max() < tolerance
    return encoder


@torch.no_grad()
def assert_tunable(name):
    """Adapted layers start as the model's own, and their graphs follow any change."""
    from spacy_ga_ensemble.pretrained.adapters import AdaptedLayers

    def assert_near(found, wanted):
        errors = np.linalg.norm(found - wanted, axis=1)
        assert (errors / np.linalg.norm(wanted, axis=1)).max() < 0.06

    model, bounds = transformers.AutoModel.from_pretrained(name).eval(), [0, 9, 18]
    output = model(torch.randint(5, 300, (2, 9)), output_hidden_states=True)
    states, _, last = (each.flatten(0, 1).numpy() for each in output.hidden_states)
    layers = AdaptedLayers(ModelFiles(name, None), range(2), np.random.default_rng(0))
    assert_near(layers.run(states, np.array(bounds)).cpu().numpy(), last)
    for parameter in layers.parameters:
        parameter += 0.05 * torch.randn_like(parameter)
    changed = layers.run(states, np.array(bounds)).cpu().numpy()
    assert np.abs(changed - last).mean() > 0.2
    for session in map(session_of, layers.graphs()):
        (states,) = session.run(None, {"states": states, "shapes": np.array([[2, 9]])})
    assert_near(states, changed)


@pytest.mark.parametrize(
    ("kind", "vocabulary", "head", "settings"),
    [
        ("bert", word_pieces, "AutoModel", {}),
        ("bert", word_pieces, "AutoModelForMaskedLM", {"hidden_act": "relu"}),
        ("bert", word_pieces, "AutoModel", {"hidden_act": "silu"}),
        ("bert", word_pieces, "AutoModel", {"layer_norm_eps": 0.1}),
        ("bert", unigrams, "AutoModel", {"hidden_act": "gelu_new"}),
        ("distilbert", word_pieces, "AutoModelForTokenClassification", {}),
        ("roberta", byte_pairs, "AutoModelForMaskedLM", {}),
        ("xlm-roberta", unigrams, "AutoModelForSequenceClassification", {}),
        ("camembert", unigrams, "AutoModel", {}),
    ],
)
def test_a_tiny_model(tmp_path, sentences, kind, vocabulary, head, settings):
    vocabulary(tmp_path, [word for sentence in sentences for word in sentence])
    make_model(tmp_path, kind, head, **settings)
    from_lists = assert_close(str(tmp_path), sentences, 2, 0.06)
    transformers.AutoTokenizer.from_pretrained(tmp_path).save_pretrained(tmp_path)
    assert (tmp_path / "tokenizer.json").is_file()
    from_json = fetch_encoder(str(tmp_path), 2)
    assert_array_equal(*(e.encode(sentences, [2])[2] for e in (from_lists, from_json)))
    assert_tunable(str(tmp_path))


def test_the_tiny_encoder_of_the_other_tests(tiny_encoder, sentences):
    assert_close(str(tiny_encoder), sentences[:10], 3, 0.06)


@pytest.mark.skipif(not os.environ.get("NER_PRETRAINED"), reason="needs NER_PRETRAINED")
def test_a_real_model(sentences):
    encoder = assert_close("intfloat/e5-small-v2", sentences, 6, 0.08)
    assert len(encoder.revision) == 40
    alone = [encoder.encode([sentence], [6])[6] for sentence in sentences]
    assert_array_equal(encoder.encode(sentences, [6], 2)[6], np.concatenate(alone))
