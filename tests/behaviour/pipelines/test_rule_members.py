"""Rules that the gold says nothing against have their matches come out."""

import json
import warnings

import pytest

import spacy_ga_ensemble as ensemble
from tests.helpers import SAMPLE, entities

pytestmark = pytest.mark.slow

RULES = {
    "staff": [("PER", "zorb quux"), ("PER", "Lopez")],
    "first": [("PER", x) for x in ("Daniel", "Walter", "Viktor", "Priya", "yorp")],
    "codes": [("CODE", "Xanthe Quill"), ("CODE", "Vex")],
    "bad": [("PER", "the")],
    "mixed": [("PER", "of"), ("CODE", "k9")],
}


@pytest.fixture(scope="module")
def trained_with_rules(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rules")
    for name, rules in RULES.items():
        rows = (json.dumps({"label": k, "pattern": v}) + "\n" for k, v in rules)
        (folder / f"{name}.jsonl").write_text("".join(rows))
    gold = (SAMPLE / "dev.conll").read_text("utf8").replace("Lopez", "Lopes")
    (folder / "gold.conll").write_text(gold, "utf8")
    files = sorted(folder.glob("*.jsonl"))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = ensemble.train(
            folder / "gold.conll", folder / "model", lang="en", members=files, jobs=1
        )
    return result, [str(each.message) for each in caught]


def test_a_listed_name_that_no_tagger_finds_comes_out(trained_with_rules):
    nlp = trained_with_rules[0].nlp
    doc = nlp("They spoke to zorb quux about it.")
    assert not doc.spans["perceptron"]
    assert entities(doc) == [("zorb quux", "PER")]
    assert doc.ents[0]._.ga_ensemble_score is None
    assert [each.accepted for each in nlp.get_pipe("vote").explain(doc)] == [True]
    assert [each.text for each in nlp("Maria Lopez said so.").ents] == ["Maria Lopez"]


@pytest.mark.parametrize(
    ("name", "code"), [("Xanthe Quill",) * 2, ("Maria Vex", "Vex")]
)
def test_a_label_that_the_gold_lacks_beats_the_taggers(trained_with_rules, name, code):
    doc = trained_with_rules[0].nlp(f"{name} said so.")
    assert name in [span.text for span in doc.spans["perceptron"]]
    assert entities(doc) == [(code, "CODE")]


def test_a_part_of_a_name_in_the_gold_is_no_wrong_match(trained_with_rules):
    doc = trained_with_rules[0].nlp("They spoke to yorp about it.")
    assert entities(doc) == [("yorp", "PER")]


def test_only_wrong_rules_lose_their_say_and_the_user_is_told(trained_with_rules):
    result, messages = trained_with_rules
    assert result.search.pruned == ("bad",)
    assert entities(result.nlp("It was the end of k9 here.")) == [("k9", "CODE")]
    pruned, *_, outvoted = (each for each in messages if "always" in each)
    assert "'bad' are pruned" in pruned
    assert "'mixed' are outvoted" in outvoted
    again = ensemble.evolve(result.output, prune=True, beta=0.5)
    assert {"staff", "codes"}.isdisjoint(again.pruned)
