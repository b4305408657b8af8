"""Which members the `accuracy` preset has depends on what is pretrained."""

import numpy as np
import pytest
import spacy
from spacy.util import load_config_from_str

from tests.helpers import run

DEFAULT = ["perceptron", "spelling", "context"]
LSTMS = ["lstm", "plain_lstm"]


def components(*options):
    printed = run("train", "--print-config", *options).stdout
    config = load_config_from_str(printed)
    assert sorted(config["nlp"]["pipeline"]) == sorted(config["components"])
    return config["components"]


def test_it_has_the_defaults_members_and_another_kind_of_learner():
    default, own = components(), components("--preset", "accuracy")
    assert all(own[name] == default[name] for name in default if name != "vote")
    factories = {own[name]["factory"] for name in own["vote"]["members"]}
    assert factories == {"perceptron_ner", "neural_ner", "boosted_c45_ner"}


def test_with_vectors_it_has_lstms_that_read_them(tmp_path):
    source = spacy.blank("en")
    source.vocab.set_vector("oslo", np.ones(4, dtype="f"))
    source.to_disk(tmp_path)
    own = components("--preset", "accuracy", "--vectors", tmp_path)
    heads = ["vectors_context", "vectors_spelling"]
    assert own["vote"]["members"] == DEFAULT + LSTMS + heads
    assert all(own[name]["inputs"] == ["vectors"] for name in LSTMS)


@pytest.mark.parametrize("preset", ["accuracy", "szarvas"])
def test_an_encoder_brings_lstms_to_no_other_preset(preset):
    own = components("--preset", preset, "--encoder", "owner/model")
    assert (set(LSTMS) <= own.keys()) == (preset == "accuracy")
    assert "trees" not in own
