"""`train --member`, `--member-map`, `--map-labels` and `--print-config`."""

import json
import random
from pathlib import Path

import pytest
import spacy
from spacy.tokens import Doc

import spacy_ga_ensemble as ensemble
import spacy_ga_ensemble.cli
from spacy_ga_ensemble.training.config import preset_names, preset_path
from tests.helpers import run

ASSETS = Path(__file__).parents[3] / "assets"
DEV = ASSETS / "sample" / "dev.conll"
THEIRS = {"PER": "PERSON", "LOC": "place: town", "ORG": "org", "MISC": "THING"}
CONFIG = """
[nlp]
pipeline = ["tagger", "vote"]
[components]
[components.tagger]
factory = "perceptron_ner"
features = ["words"]
epochs = 2
[components.vote]
factory = "weighted_vote_ner"
members = ["tagger"]
strategy = "f1"
"""

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::spacy_ga_ensemble.EnsembleWarning"),
]


@pytest.fixture(scope="module")
def patterns(sample):
    """Most of the dev set's names under other labels, and a label that it lacks."""
    names = sorted({(e.text, e.label_) for doc in sample["dev"] for e in doc.ents})
    names = random.Random(0).sample(names, len(names) * 9 // 10)
    found = [{"label": THEIRS[label], "pattern": text} for text, label in names]
    return [*found, {"label": "FILLER", "pattern": [{"LOWER": "was"}]}]


def saved_ruler(folder, patterns):
    nlp = spacy.blank("en")
    nlp.add_pipe("entity_ruler").add_patterns(patterns)
    nlp.to_disk(folder)
    return folder


@pytest.fixture(scope="module")
def outside(patterns, tmp_path_factory):
    return saved_ruler(tmp_path_factory.mktemp("outside") / "their.v2", patterns)


@pytest.fixture
def config(tmp_path):
    (tmp_path / "my.cfg").write_text(CONFIG)
    return tmp_path / "my.cfg"


@pytest.fixture
def train(tmp_path, config):
    shared = "-o", tmp_path / "model", "--jobs", 1, "--config", config
    return lambda *options: run("train", DEV, *shared, *options)


def map_of(nlp, member):
    return nlp.get_pipe("vote").label_maps[member]


def test_a_pipeline_s_labels_are_worked_out_printed_and_kept(train, outside, tmp_path):
    result = train("--member", outside)
    assert result.exit_code == 0, result.output
    assert ["PERSON", "PER"] in [line.split()[:2] for line in result.stdout.split("\n")]
    expected = {theirs: ours for ours, theirs in THEIRS.items()} | {"FILLER": "O"}
    nlp = spacy.load(tmp_path / "model")
    assert (nlp.lang, map_of(nlp, "their_v2")) == ("en", expected)
    assert set(nlp.get_pipe("vote").labels) == set(THEIRS)
    scores = ensemble.evolve(tmp_path / "model", fallback=False).members
    assert scores["their_v2"].f1 > max(0.85, scores["tagger"].f1)


def test_a_given_row_overrides_only_itself(train, outside, tmp_path):
    for name in (outside, "their_v2"):
        result = train("--member", outside, "--member-map", f'{name}={{"THING": "O"}}')
        assert "dropped (given)" in result.stdout
        found = map_of(spacy.load(tmp_path / "model"), "their_v2")
        assert (found["THING"], found["PERSON"]) == ("O", "PER")


def test_patterns_keep_their_own_labels_and_need_no_file_later(
    patterns, config, tmp_path
):
    file = tmp_path / "names.jsonl"
    file.write_text("\r\n\r\n".join(map(json.dumps, patterns)), "utf-8-sig")
    ensemble.train(DEV, tmp_path / "model", config=config, members=[file], jobs=1)
    file.unlink()
    person = next(each["pattern"] for each in patterns if each["label"] == "PERSON")
    doc = spacy.load(tmp_path / "model")(f"{person} was late.")
    assert [(e.text, e.label_) for e in doc.ents] == [
        (person, "PER"),
        ("was", "FILLER"),
    ]


def test_a_member_that_adds_nothing_is_neither_run_nor_loaded(train, tmp_path):
    useless = [{"label": "PER", "pattern": "the"}]
    pipeline = saved_ruler(tmp_path / "useless", useless)
    (tmp_path / "rules.json").write_text(json.dumps(useless))
    result = train("--member", pipeline, "--member", tmp_path / "rules.json")
    assert "add nothing: rules, useless" in result.stdout
    pipeline.rename(tmp_path / "away")
    nlp = spacy.load(tmp_path / "model")
    assert nlp.pipe_names == ["tagger", "vote"]
    assert set(nlp("Ada saw the sea.").spans) == {"tagger", "vote"}
    assert "--always" in result.stderr
    ensemble.evolve(tmp_path / "model", prune=False)
    assert len(spacy.load(tmp_path / "model")("the sea").spans["useless"]) == 1


def test_a_member_that_shares_no_label_keeps_its_own(config, tmp_path):
    outside = saved_ruler(tmp_path / "people", [{"label": "PERSON", "pattern": "Tom"}])
    result = ensemble.train(
        ASSETS / "dishes.conll", tmp_path / "m", config=config, members=outside, jobs=1
    )
    assert [e.label_ for e in result.nlp("Tom came.").ents] == ["PERSON"]
    assert result.nlp.get_pipe("vote").labels == ("DISH", "PERSON")


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("", "no patterns"),
        ("Acme Corp\n", "p.jsonl:1: not valid JSON"),
        ('{"label": "A", "pattern": "a"}\n{"pattern": "b"}', "p.jsonl:2: a ruler's"),
        ('{"label": "A", "pattern": [{"LOUDER": "a"}]}', "p.jsonl:1: this pattern"),
        ('{"label": "A", "pattern": [{"TEXT": {"REGEX": "("}}]}', "p.jsonl:1: this"),
        ('{"label": "A", "pattern": [{"POS": "NOUN"}]}', "needs a tagger"),
    ],
)
def test_a_bad_pattern_is_named_by_its_line(train, tmp_path, lines, message):
    (tmp_path / "p.jsonl").write_text(lines)
    result = train("--member", tmp_path / "p.jsonl")
    assert (result.exit_code, message in result.stderr) == (1, True), result.stderr
    assert not (tmp_path / "model").exists()


def test_a_wrong_name_says_what_would_be_right(outside, tmp_path):
    for options, message in [
        (["--member", "tlh_core_web_sm"], "python -m spacy download tlh_core_web_sm"),
        (["--member", "absent/patterns.jsonl"], "was not found"),
        (["--member", outside.parent], f"Try {outside}"),
        (["--member", outside, "--member-map", "x={}"], "context, their_v2"),
        (["--member", outside, "--member-map", "their_v2=no"], "--member-map 'no'"),
    ]:
        result = run("train", DEV, "-o", tmp_path / "model", *options)
        assert (result.exit_code, message in result.stderr) == (1, True), result.stderr
        assert "efficiency.cfg" not in result.stderr
    assert run("train", DEV).exit_code == run("train", "-o", tmp_path).exit_code == 2


@pytest.mark.parametrize("preset", preset_names())
def test_a_preset_is_printed_with_its_comments(preset):
    result = run("train", "--preset", preset, "--print-config")
    assert result.stdout == preset_path(preset).read_text("utf8")


def test_a_hub_name_can_carry_a_revision():
    printed = run("train", "--member", "owner/ner-v1.2@abc", "--print-config").stdout
    settings = spacy.util.load_config_from_str(printed)["components"]["ner-v1_2"]
    assert (settings["transformer"], settings["revision"]) == ("owner/ner-v1.2", "abc")


def test_a_printed_config_trains_the_same_pipeline(train, outside, config, tmp_path):
    weights = tmp_path / "model" / "vote" / "weights.json"
    train("--member", outside)
    direct = json.loads(weights.read_text())
    config.write_text(train("--member", outside, "--print-config").stdout)
    assert train("--map-labels").exit_code == 0
    assert json.loads(weights.read_text()) == direct


def test_combine_works_out_maps_when_asked(tmp_path):
    text = DEV.read_text("utf8")
    for old, new in {"PER": "PERSON", "LOC": "GPE", "ORG": "LOC"}.items():
        text = text.replace(f"-{old}\n", f"-{new} \n")
    (tmp_path / "theirs.conll").write_text(text, "utf8")
    arguments = DEV, f"x={tmp_path / 'theirs.conll'}", "--strategy", "f1"
    plain = run("combine", *arguments, "-o", tmp_path / "w.json")
    assert "--map-labels" in plain.stderr
    mapped = run("combine", *arguments, "-o", tmp_path / "w.json", "--map-labels")
    rows = [line.split() for line in mapped.stdout.split("\n")]
    assert ["x", "member", "100.00", "100.00", "100.00"] in [row[:5] for row in rows]
    assert ["LOC", "ORG"] in [row[:2] for row in rows]


def test_a_span_ruler_keeps_its_labels_as_patterns_do(tmp_path):
    nlp = spacy.blank("en")
    nlp.add_pipe("span_ruler", config={"spans_key": "rules"}).add_patterns(
        [{"label": "LOC", "pattern": "Oslo"}, {"label": "DAY", "pattern": "Monday"}]
    )
    nlp.to_disk(tmp_path / "rules")
    (tmp_path / "my.cfg").write_text(f"""
[nlp]
lang = "en"
pipeline = ["span_ruler", "vote"]
[components]
[components.span_ruler]
source = {json.dumps(str(tmp_path / "rules"))}
[components.vote]
factory = "weighted_vote_ner"
members = ["rules"]
strategy = "majority"
""")
    gold = [
        Doc(nlp.vocab, ["Oslo", "on", "Monday"], ents=["B-LOC", "O", "O"])
        for _ in range(12)
    ]
    trained = ensemble.train(
        gold, tmp_path / "model", config=tmp_path / "my.cfg", map_labels=True, jobs=1
    )
    assert [e.label_ for e in trained.nlp("Oslo on Monday").ents] == ["LOC", "DAY"]
