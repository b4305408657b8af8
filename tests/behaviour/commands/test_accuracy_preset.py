"""The `accuracy` preset has the members that its file shows, whatever is added."""

import numpy as np
import spacy
from spacy.util import load_config_from_str

from tests.helpers import run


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


def test_vectors_and_an_encoder_only_add_members(tmp_path):
    source = spacy.blank("en")
    source.vocab.set_vector("oslo", np.ones(4, dtype="f"))
    source.to_disk(tmp_path)
    plain = components("--preset", "accuracy")
    members = plain["vote"]["members"]
    for kind, model in {"vectors": tmp_path, "encoder": "owner/model"}.items():
        own = components("--preset", "accuracy", f"--{kind}", model)
        assert all(own[name] == plain[name] for name in members)
        added = set(own["vote"]["members"]) ^ set(members)
        assert added and all(name.startswith(kind) for name in added)
