"""What `redact` hides with a trained pipeline, and what it says of its recall."""

import json
import shutil
import warnings
import zipfile

import numpy as np
import pytest
import spacy
from spacy.training import Example

import spacy_ga_ensemble as ensemble
from spacy_ga_ensemble import EnsembleWarning
from spacy_ga_ensemble.voting.redaction import RedactionScores
from tests.helpers import SAMPLE, refuse, succeed

UNKNOWN = "The recall is unknown"


def shares_hidden(pipeline, docs, labels=None, **settings):
    """Of the entities, completely, and of the other words. It reads the output."""
    texts = [doc.text for doc in docs]
    result = ensemble.redact(pipeline, texts, mask="█", labels=labels, **settings)
    entities, others = [], []
    for doc, hidden in zip(docs, result.records, strict=True):
        gone = [set(hidden[t.idx : t.idx + len(t)]) == {"█"} for t in doc]
        own = [e for e in doc.ents if e.label_ in (labels or [e.label_])]
        entities += [all(gone[e.start : e.end]) for e in own]
        others += [gone[t.i] for t in doc if not t.ent_type_]
    return sum(entities) / len(entities), sum(others) / len(others), result.expected


def test_new_text_gets_the_recall(trained, sample):
    recall, needless, expected = shares_hidden(trained.nlp, sample["test"])
    assert recall >= 0.95
    assert 0.95 <= expected.interval[0] < expected.recall <= expected.interval[1]
    assert expected.are_new
    assert needless == pytest.approx(expected.needless, abs=0.05)
    less, fewer, _ = shares_hidden(trained.nlp, sample["test"], recall=0.6)
    assert less <= recall
    assert fewer <= needless


def test_labels_have_a_threshold_of_their_own(trained, sample):
    recall, _, expected = shares_hidden(
        trained.nlp, sample["test"], ["PER"], recall=0.9
    )
    assert recall >= 0.9
    assert expected.labels == ("PER",)


def test_the_best_recall_that_the_error_gives_can_be_had(trained, tmp_path):
    notes, output = tmp_path / "notes.txt", tmp_path / "safe.txt"
    notes.write_text("Maria Okafor flew to Lisbon.\n")
    printed = refuse("redact", trained.output, notes, "-o", output, "--recall", 1)
    assert not output.exists()
    best = printed.partition("The best that it can is ")[2].partition(":")[0]
    printed = succeed("redact", trained.output, notes, "-o", output, "--recall", best)
    assert "Expected recall" in printed
    assert "Okafor" not in output.read_text()


def test_rules_have_the_last_word(trained, tmp_path):
    (never := tmp_path / "never.txt").write_text("Lisbon\n")
    text = "Maria Okafor flew to Lisbon. Her address is Mail:bo@example.org now."

    def hidden(**settings):
        rules = {"always": "email", "never": never}
        return ensemble.redact(trained.nlp, [text], **rules, **settings).records[0]

    assert "Lisbon" not in ensemble.redact(trained.nlp, [text]).records[0]
    assert hidden().startswith("[PER] flew to Lisbon.")
    assert "[EMAIL]" in hidden()
    assert "example" not in hidden()
    assert "[EMAIL]" in hidden(labels="PER", recall=0.9)
    with pytest.warns(EnsembleWarning, match=UNKNOWN):
        assert hidden(labels="EMAIL") == text.replace("bo@example.org", "[EMAIL]")


def test_a_moved_pipeline_knows_its_recall_and_no_word(trained, sample, tmp_path):
    moved = shutil.copytree(trained.output, tmp_path / "moved")
    here, there = (ensemble.redact(each, ["A"]) for each in (trained.nlp, moved))
    assert here.expected == there.expected is not None
    with zipfile.ZipFile(moved / "vote" / "redaction.zip") as archive:
        stored = b"".join(map(archive.read, archive.namelist()))
    names = {e.text for doc in sample["train"] for e in doc.ents if len(e.text) > 5}
    assert not any(name.encode() in stored for name in names)


def test_a_pipeline_s_bytes_know_its_recall(trained):
    nlp = spacy.load(trained.output)
    nlp.get_pipe("vote").redaction = None
    nlp.from_bytes(trained.nlp.to_bytes())
    here, there = (ensemble.redact(each, ["A"]) for each in (trained.nlp, nlp))
    assert here.expected == there.expected is not None


def held_out_scores(ordinary, count, lowest=0.01):
    """Of 1,000 entities, 970 score high. So many of 900 other words have a score."""
    entities = np.repeat([0.9, 0.05, lowest], [970, 20, 10])
    others = np.repeat([ordinary, 0], [count, 900 - count])
    scores = np.concatenate([entities, entities[:100], others])
    return RedactionScores(
        ("PER",),
        (),
        np.empty((0, 1)),
        {},
        scores[:, None].astype(np.float16),
        np.repeat([0, -1], [1100, 900]),
        np.arange(1001),
        np.ones(1000, bool),
    )


@pytest.mark.parametrize(("ordinary", "recall"), [(0, 0.99), (0.1, 0.97)])
def test_the_margin_is_taken_where_it_is_cheap(ordinary, recall):
    stored = held_out_scores(ordinary, 90)
    assert stored.expected(0.949, ["PER"]).recall == pytest.approx(recall)


def test_a_margin_is_a_must_where_most_hidden_words_are_ordinary():
    stored = held_out_scores(0.9, 200, lowest=0)
    assert stored.expected(0.949, ["PER"]).recall == pytest.approx(0.99)
    with pytest.raises(
        ensemble.EnsembleError, match=r"best that it can is 0\.9(69|7):"
    ):
        stored.expected(0.975, ["PER"])


def test_with_no_held_out_votes_it_takes_the_union(trained, sample, tmp_path):
    older = shutil.copytree(trained.output, tmp_path / "older")
    (older / "vote" / "redaction.zip").unlink()
    nlp, text = spacy.load(older), " ".join(doc.text for doc in sample["test"])
    with pytest.warns(EnsembleWarning, match=UNKNOWN):
        result = ensemble.redact(nlp, [text], mask="█")
    assert result.expected is None
    doc = trained.nlp(text)
    for span in (s for name in ("perceptron", "spelling") for s in doc.spans[name]):
        assert set(result.records[0][span.start_char : span.end_char]) == {"█"}


def test_evaluate_scores_what_redact_hides(trained, sample, tmp_path):
    # With their spacing, both commands read the same tokens.
    docs = [trained.nlp.make_doc(doc.text) for doc in sample["test"]]
    for doc, gold in zip(docs, sample["test"], strict=True):
        spans = (doc.char_span(e.start_char, e.end_char, e.label_) for e in gold.ents)
        doc.set_ents([span for span in spans if span])
    score = ensemble.evaluate(trained.nlp, docs, recall=0.95).redaction
    hidden = ensemble.redact(trained.nlp, [d.text for d in docs], mask="█").records
    masked = [
        token
        for doc, text in zip(docs, hidden, strict=True)
        for token in doc
        if text[token.idx] == "█"
    ]
    assert score.recall == shares_hidden(trained.nlp, docs)[0]
    assert score.hidden_characters == sum(map(len, masked))
    assert score.needless_characters == sum(len(t) for t in masked if not t.ent_type)
    output = tmp_path / "scores.json"
    printed = succeed(
        "evaluate",
        trained.output,
        SAMPLE / "test.conll",
        "--recall",
        0.95,
        "-o",
        output,
    )
    assert f"({json.loads(output.read_text())['redaction']['r']:.1%})" in printed


@pytest.mark.slow
def test_every_kind_of_member_counts(trained, sample, tiny_encoder, tmp_path):
    staff, outside = tmp_path / "staff.jsonl", spacy.blank("en")
    staff.write_text(
        '{"label": "PER", "pattern": "yesterday"}\n{"label": "CASE", "pattern": "x17"}'
    )
    outside.add_pipe("entity_ruler").add_patterns(
        [{"label": "LOC", "pattern": "Lisbon"}]
    )
    outside.to_disk(tmp_path / "outside")
    with warnings.catch_warnings(action="ignore"):
        result = ensemble.train(
            sample["train"][:15],
            tmp_path / "model",
            lang="en",
            encoders=[str(tiny_encoder)],
            members=[str(staff), str(tmp_path / "outside")],
            jobs=1,
        )
    disabled = result.nlp.disabled
    assert shares_hidden(result.nlp, sample["test"], recall=0.8)[0] >= 0.8
    (text,) = ensemble.redact(
        result.nlp, ["We saw x17 and yesterday."], recall=0.8
    ).records
    assert "[CASE]" in text
    assert "yesterday" not in text
    assert result.nlp.disabled == disabled
    before = ensemble.redact(result.output, ["A"], recall=0.8).expected
    ensemble.evolve(result.output, seed=1)
    assert ensemble.redact(result.output, ["A"], recall=0.8).expected == before


@pytest.mark.slow
def test_spacy_s_own_training_keeps_the_scores_while_its_members_stay(sample, tmp_path):
    nlp = spacy.blank("en")
    member = nlp.add_pipe("perceptron_ner", "a")
    nlp.add_pipe("lookup_ner", "b")
    nlp.add_pipe("weighted_vote_ner", config={"members": ["a", "b"]})
    examples = [Example(nlp.make_doc(doc.text), doc) for doc in sample["train"]]
    nlp.initialize(lambda: examples)
    nlp.to_disk(tmp_path)
    assert shares_hidden(tmp_path, sample["test"], recall=0.9)[0] >= 0.9
    member.initialize(lambda: examples[:5], nlp=nlp)
    with warnings.catch_warnings(action="ignore"):
        assert ensemble.redact(nlp, ["A"]).expected is None


@pytest.mark.slow
def test_a_member_that_learned_the_gold_gives_no_recall(trained, sample, tmp_path):
    taught = shutil.copytree(trained.output, tmp_path / "taught")
    with warnings.catch_warnings(action="ignore"):
        result = ensemble.train(
            sample["train"][:8],
            tmp_path / "model",
            lang="en",
            members=[str(taught)],
            jobs=1,
        )
        assert ensemble.redact(result.nlp, ["A"]).expected is None


@pytest.mark.slow
def test_pruned_rules_are_not_counted_on(sample, tmp_path):
    (rules := tmp_path / "bad.jsonl").write_text('{"label": "LOC", "pattern": "the"}')
    model, text = tmp_path / "model", "We saw the port of Lisbon."
    with warnings.catch_warnings(action="ignore"):
        result = ensemble.train(
            sample["train"][:8], model, lang="en", members=[str(rules)], jobs=1
        )
        assert "bad" in result.search.pruned
        here, there = (
            ensemble.redact(x, [text], recall=0.6) for x in (result.nlp, model)
        )
    assert here.expected == there.expected is not None
    assert here.records == there.records
    assert " the " in there.records[0]
