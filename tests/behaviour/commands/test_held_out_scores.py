"""What `train` and `combine` print can be acted on, whatever the file is like."""

import json
import random
import re
import shutil
from collections import Counter

import pytest
import spacy

import spacy_ga_ensemble as ensemble
from tests.helpers import succeed

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::spacy_ga_ensemble.EnsembleWarning"),
]

CONFIG = """
[nlp]
pipeline = ["member", "vote"]
[components]
[components.member]
factory = "perceptron_ner"
features = ["words"]
[components.vote]
factory = "weighted_vote_ner"
members = ["member"]
[components.vote.parameters]
runs = 1
generations = 2
"""
QUICK = ["--parameter", "runs=1", "--parameter", "generations=2"]


def cued(numbers, label="PER"):
    """Sentences, as (word, tag) pairs, whose names the word before gives away."""
    return [
        [(label.lower(), "O"), (f"n{i}", f"B-{label}"), (".", "O")] for i in numbers
    ]


def plain(numbers):
    return [[("the", "O"), (f"w{i}", "O"), (".", "O")] for i in numbers]


def arbitrary(numbers):
    """Only memory can tell these names' labels."""
    labels = {i: random.Random(i).choice(["PER", "LOC"]) for i in numbers}
    return [[("at", "O"), (f"n{i}", f"B-{labels[i]}"), (".", "O")] for i in numbers]


def with_errors(sentences, rate, seed):
    rng = random.Random(seed)
    other = {"B-PER": "B-LOC", "B-LOC": "B-PER", "O": "O"}
    return [
        [(word, other[tag] if rng.random() < rate else tag) for word, tag in sentence]
        for sentence in sentences
    ]


def write(path, sentences):
    lines = ("".join(f"{word} {tag}\n" for word, tag in each) for each in sentences)
    path.write_text("\n".join(lines))
    return path


def row(printed, name):
    """Its figures: precision, recall, F1, any dev F1, the interval, and new names."""
    (line,) = re.findall(rf"(?m)^{name} +(?:member|baseline|strategy) .*", printed)
    return [float(figure) for figure in re.findall(r"\d+\.\d+", line)]


@pytest.fixture
def train(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my.cfg").write_text(CONFIG)

    def train(sentences, *options, name="model"):
        corpus = write(tmp_path / f"{name}.conll", sentences)
        fixed = "--config", "my.cfg", "--lang", "en", "--jobs", 1, "-o", name
        return succeed("train", corpus, *fixed, *options)

    return train


@pytest.fixture
def combine(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def combine(gold, *options, **systems):
        files = [f"{n}={write(tmp_path / f'{n}.conll', s)}" for n, s in systems.items()]
        gold = write(tmp_path / "gold.conll", gold)
        return succeed("combine", gold, *files, "-o", "w.json", *QUICK, *options)

    return combine


def test_a_sorted_file_scores_as_a_shuffled_one(train):
    sentences = cued(range(60)) + cued(range(60, 100), "LOC") + plain(range(400))
    printed = train(sentences)
    random.Random(0).shuffle(sentences)
    assert row(printed, "ga")[2] == row(train(sentences), "ga")[2] == 100
    assert "Caution" not in printed


def test_a_label_in_one_document_is_named(train):
    printed = train(cued(range(10), "LOC") + cued(range(10, 200)))
    assert "LOC could not be spread over the folds" in printed
    assert "had to be cut" not in printed


def test_a_file_whose_entities_are_all_in_one_document_is_cut(train):
    printed = train(cued(range(30)) + plain(range(150)), "--sentences-per-doc", 30)
    assert row(printed, "ga")[2] == 100
    assert "Documents had to be cut" in printed
    assert "too little text to tell how good this is: 30 entities." in printed


def test_copies_do_not_raise_the_score_or_narrow_its_interval(train):
    once, thrice = (row(train(arbitrary(range(125)) * n), "member") for n in (1, 3))
    assert thrice[2] < 65
    assert thrice[4] - thrice[3] > 0.75 * (once[4] - once[3])


def test_copies_that_cannot_be_kept_together_are_reported(train):
    printed = train(arbitrary(range(8)) * 30)
    assert (
        "100% of the entities are in repeated sentences that lie in several" in printed
    )
    assert "8 entities, not counting repeats" in printed


def test_new_names_are_scored_apart_and_a_few_common_ones_are_reported(train):
    common = [
        [("at", "O"), (name, tag), (f"w{i}", "O")]
        for i in range(90)
        for name, tag in [("Lender", "B-PER"), ("Oslo", "B-LOC")]
    ]
    sentences = common + arbitrary(range(120))
    random.Random(0).shuffle(sentences)
    printed = train(sentences)
    _, _, f1, low, high, new = row(printed, "member")
    assert low < f1 < high
    # The common names are all found, so they account for the whole difference.
    assert f1 == pytest.approx(0.6 * 100 + 0.4 * new, abs=1)
    assert "40% of the entities are new names" in printed
    assert "Other documents may score well outside that interval" in printed
    assert "Just 2 names make up 60% of the entities" in printed


def test_the_verdict_and_the_report_quote_the_table(train, tmp_path):
    dev = write(tmp_path / "dev.conll", arbitrary(range(100, 180)))
    printed = train(arbitrary(range(120)), "--dev", dev)
    table, verdict = printed[printed.index("Held out") :].split("\nKept")
    figures = re.findall(r"\d+\.\d\d", table)
    assert set(re.findall(r"\d+\.\d\d", verdict)) <= set(figures)
    for test in ([], [dev]):
        succeed("report", "model", *test, "-o", "report.html")
        page = (tmp_path / "report.html").read_text("utf8")
        assert not Counter(figures) - Counter(re.findall(r"\d+\.\d\d", page))
        assert all(line in page for line in verdict.splitlines()[1:3])
    assert "75% of the entities are new names" in page
    assert "n101" not in (tmp_path / "model" / "vote" / "weights.json").read_text()


def test_the_interval_holds_the_true_score_nearly_always(tmp_path):
    gold, held = arbitrary(range(150)), 0
    docs = ensemble.read_corpus(write(tmp_path / "gold.conll", gold))
    for seed in range(20):
        system = write(tmp_path / "a.conll", with_errors(gold, 0.3, seed))
        result = ensemble.combine(docs, {"a": system}, strategy="majority")
        low, high = result.summary.outcome.interval
        # A binomial's standard error is 0.037 here.
        assert 0.1 < high - low < 0.19
        held += low < 0.7 < high
    assert held >= 17


def test_a_system_that_has_seen_the_gold_does_not_take_the_vote(combine, tmp_path):
    def systems(gold, seen):
        honest = {name: with_errors(gold, 0.15, name + str(seen)) for name in "abc"}
        return honest | {"seen": with_errors(gold, seen, 0)}

    gold, test = arbitrary(range(300)), arbitrary(range(300, 600))
    text = write(tmp_path / "test.conll", test)
    later = {n: write(tmp_path / n, s) for n, s in systems(test, 0.4).items()}

    def on_new_text():
        ensemble.vote("w.json", text, later, "out.conll", overwrite=True)
        return ensemble.evaluate("out.conll", text).overall.f1

    printed = combine(gold, **systems(gold, 0))
    assert "No score is given" in printed
    assert "Held out" not in printed
    succeed("report", "w.json", "-o", "report.html")
    assert "No score is given" in (tmp_path / "report.html").read_text("utf8")
    fair = on_new_text()
    assert row(combine(gold, "--no-fallback", **systems(gold, 0)), "seen")[2] == 100
    assert fair > 0.83
    assert fair > on_new_text() + 0.05


def test_only_the_gold_that_a_system_has_not_seen_is_used(combine):
    gold = arbitrary(range(300))
    seen = gold[:100] + with_errors(gold[100:], 0.4, 0)
    printed = combine(gold, seen=seen, other=with_errors(gold, 0.2, 1))
    right = sum(a == b for a, b in zip(gold[100:], seen[100:], strict=True))
    assert row(printed, "seen")[2] == right / 2
    assert "Only 200 of the 300 sentences were used" in printed


def test_a_member_is_weighed_by_its_own_held_out_votes_or_by_a_dev_set(train, tmp_path):
    old, new = arbitrary(range(120)), arbitrary(range(120, 150))
    train(old, name="base")
    mixed = random.Random(0).sample(old + new, 150)
    printed = train(mixed, "--member", "base")
    assert "'base' was trained on 120 of these 150 sentences" in printed
    assert 30 < row(printed, "base")[2] < 65

    shutil.rmtree("base.work")
    assert "No score is given" in train(old, "--member", "base")
    dev = write(tmp_path / "dev.conll", arbitrary(range(200, 260)))
    on_dev = ensemble.evaluate("base", dev).overall.f1
    printed = train(old, "--member", "base", "--dev", dev)
    assert row(printed, "base")[2] == round(100 * on_dev, 2)


def test_a_member_that_is_far_ahead_is_questioned(train):
    outside, cases = spacy.blank("en"), {"PER": "IS_UPPER", "LOC": "IS_LOWER"}
    outside.add_pipe("entity_ruler").add_patterns(
        [
            {"label": label, "pattern": [{case: True, "IS_ALPHA": False}]}
            for label, case in cases.items()
        ]
    )
    outside.to_disk("outside")
    assert "outside is far ahead" in train(shaped(range(90)), "--member", "outside")


def test_rules_that_are_always_right_keep_their_weight(train, tmp_path):
    gold = arbitrary(range(90))
    patterns = (f'{{"label": "{s[1][1][2:]}", "pattern": "{s[1][0]}"}}\n' for s in gold)
    (tmp_path / "rules.jsonl").write_text("".join(patterns))
    printed = train(gold, "--member", "rules.jsonl")
    assert "If rules has seen this gold, the scores are too high" in printed
    assert ensemble.evaluate("model", "model.conll").overall.f1 == 1
    assert row(succeed("evolve", "model"), "ga") == row(printed, "ga")


@pytest.mark.parametrize("has_work_folder", [True, False])
def test_a_teacher_that_knows_the_gold_gives_no_score(train, tmp_path, has_work_folder):
    gold = arbitrary(range(120))
    # With its work folder, even a teacher that learned scattered sentences is found.
    train(gold[::2] if has_work_folder else gold, name="teacher")
    if not has_work_folder:
        shutil.rmtree("teacher.work")
    (tmp_path / "raw.txt").write_text("".join(f"at n{i} !\n\n" for i in range(120)))
    taught = "--teacher", "teacher", "--unlabelled", "raw.txt"
    for printed in (train(gold, *taught), succeed("evolve", "model")):
        assert "No score is given" in printed
        assert not re.search(r"\d\.\d\d", printed[printed.index("Kept") :])
        assert "Held out" not in printed

    dev = write(tmp_path / "dev.conll", arbitrary(range(200, 260)))
    printed = train(gold, *taught, "--dev", dev)
    on_dev = ensemble.evaluate("model", dev).members["member"].f1
    assert row(printed, "member")[2] == round(100 * on_dev, 2)
    printed = train(gold, *taught, "--dev", "teacher.conll")
    assert "learned the dev set" in printed
    assert "Held out" not in printed


def test_a_teacher_does_not_label_the_sentences_that_are_scored(train, tmp_path):
    gold, teacher = arbitrary(range(120)), spacy.blank("en")
    patterns = [{"label": s[1][1][2:], "pattern": s[1][0]} for s in gold]
    teacher.add_pipe("entity_ruler").add_patterns(
        [each for i, each in enumerate(patterns) if i % 4]
    )
    teacher.to_disk("teacher")
    scores = {}
    for end in ".!":
        raw = "".join(f"at n{i} {end}\n\n" for i in range(120))
        (tmp_path / "raw.txt").write_text(raw)
        printed = train(gold, "--teacher", "teacher", "--unlabelled", "raw.txt")
        scores[end] = row(printed, "member")[2]
    assert scores["."] < 65 < 70 < scores["!"]


def shaped(numbers):
    """A name's letter case gives its label away, but for one in ten."""
    return [
        [("at", "O"), (name, f"B-{label}"), (".", "O")]
        for sentence, i in zip(arbitrary(numbers), numbers, strict=True)
        for label in [sentence[1][1][2:]]
        for name in [f"NAME{i}" if (label == "PER") == bool(i % 10) else f"name{i}"]
    ]


@pytest.mark.parametrize("kept", ["work folder", "scores", "nothing"])
def test_a_strong_member_that_has_seen_the_gold_is_not_outvoted(train, tmp_path, kept):
    config, weights = tmp_path / "my.cfg", tmp_path / "base/vote/weights.json"
    config.write_text(CONFIG.replace('["words"]', '["words", "shapes"]'))
    train(shaped(range(150)) * 4, name="base")
    if kept != "work folder":
        shutil.rmtree("base.work")
    if kept == "nothing":
        weights.write_text(json.dumps(json.loads(weights.read_text()) | {"search": {}}))
    others = (
        f'[components.{name}]\nfactory = "perceptron_ner"\nfeatures = ["words"]\n'
        for name in "ab"
    )
    config.write_text(
        CONFIG.replace('["member"', '["a", "b", "member"') + "".join(others)
    )
    printed = train(shaped(range(90)), "--member", "base")
    new = write(tmp_path / "new.conll", shaped(range(1000, 1200)))
    scores, alone = ensemble.evaluate("model", new), ensemble.evaluate("base", new)
    assert scores.members["member"].f1 < 0.65
    assert scores.overall.f1 > alone.overall.f1 - 0.03 > 0.7
    if kept == "work folder":
        assert row(printed, "base")[2] < 95
    else:
        assert "No score is given" in printed
    assert re.search("Kept .*", printed)[0] in succeed("evolve", "model")


def test_a_member_that_only_remembers_the_gold_does_not_take_the_vote(train, tmp_path):
    gold, outside = shaped(range(150)), spacy.blank("en")
    patterns = [{"label": s[1][1][2:], "pattern": s[1][0]} for s in gold[15:]]
    outside.add_pipe("entity_ruler").add_patterns(patterns)
    outside.to_disk("outside")
    assert "No score is given" in train(gold, "--member", "outside")
    assert "No score is given" in succeed("evolve", "model")
    new = write(tmp_path / "new.conll", shaped(range(1000, 1100)))
    scores = ensemble.evaluate("model", new)
    assert scores.overall.f1 >= scores.members["member"].f1 > 0.4
