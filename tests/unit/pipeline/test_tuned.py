"""`--tune` on a tiny random encoder, whose states only identify words and places."""

import pickle
import random
import shutil
import subprocess
import sys

import pytest
import spacy
from spacy.tokens import Doc, Span
from spacy.training import Example

import spacy_ga_ensemble
from spacy_ga_ensemble import EnsembleError
from spacy_ga_ensemble.analysis.refitting import quick_members
from spacy_ga_ensemble.training.ensemble import Ensemble
from tests.helpers import SAMPLE, refuse

CONFIG = """
[nlp]
lang = "en"
pipeline = ["encoder", "tuned", "vote"]

[components]

[components.encoder]
factory = "ner_encoder"
model = "{model}"

[components.tuned]
factory = "tuned_ner"
features = ["document_opening"]
layers = 1
epochs = {epochs}

[components.vote]
factory = "weighted_vote_ner"
members = ["tuned"]
folds = 2
"""


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch")


@pytest.fixture(scope="module")
def tuned(torch, tiny_encoder, sample, tmp_path_factory):
    """Trained from a copy of the encoder, which is then deleted."""
    folder = tmp_path_factory.mktemp("tuned")
    copy = shutil.copytree(tiny_encoder, folder / "source")
    result = spacy_ga_ensemble.train(
        sample["train"][:8], folder / "model", encoders=[copy], tune=True, jobs=1
    )
    shutil.rmtree(copy)
    return result


@pytest.fixture
def train_alone(torch, tiny_encoder, tmp_path):
    """Trains a pipeline whose one member is tuned."""
    config = tmp_path / "tuned.cfg"

    def train(docs, name, epochs=1, **options):
        config.write_text(CONFIG.format(model=tiny_encoder.as_posix(), epochs=epochs))
        options = {"config": config, "jobs": 1} | options
        return spacy_ga_ensemble.train(docs, tmp_path / name, **options)

    return train


def found_by(member, doc):
    group = doc.spans[member]
    return [(s.start, s.end, s.label_) for s in group], group.attrs["scores"]


def test_tuning_needs_an_encoder(tmp_path):
    output = refuse("train", SAMPLE / "train.conll", "-o", tmp_path / "m", "--tune")
    assert "--tune needs a model to tune: give --encoder" in output


def test_without_pytorch_it_says_so_before_it_fetches_a_model(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(EnsembleError, match=r"pip install .spacy_ga_ensemble\[tune\]"):
        spacy_ga_ensemble.train(
            SAMPLE / "train.conll",
            tmp_path / "m",
            encoders=[tmp_path / "no"],
            tune=True,
        )


@pytest.mark.slow
def test_the_tuned_member_votes_beside_the_heads(tuned, sample):
    *heads, last = tuned.nlp.get_pipe("vote").members
    assert len(heads) >= 3 and last == "encoder_tuned"
    docs = sample["train"][:8]
    gold = {(i, e.start, e.end, e.label_) for i, d in enumerate(docs) for e in d.ents}
    blank = (Doc(tuned.nlp.vocab, [token.text for token in doc]) for doc in docs)
    tagged = enumerate(tuned.nlp.pipe(blank))
    found = {(i, *span) for i, doc in tagged for span in found_by(last, doc)[0]}
    assert 2 * len(gold & found) / (len(gold) + len(found)) > 0.5


@pytest.mark.slow
def test_a_text_is_tagged_alike_in_any_batch_and_after_pickling(tuned, sample):
    texts = [doc.text for doc in sample["test"][:4]]
    texts += ["", "Oslo", texts[0].replace(".", ",") * 4]  # longer than a window
    alone = [found_by("encoder_tuned", tuned.nlp(text)) for text in texts]
    assert alone[0][0] and alone[-1][0][-1][0] > 200
    copy = pickle.loads(pickle.dumps(tuned.nlp))
    for (spans, scores), doc in zip(alone, copy.pipe(texts), strict=True):
        assert found_by("encoder_tuned", doc) == (
            spans,
            pytest.approx(scores, abs=1e-4),
        )


@pytest.mark.slow
def test_tagging_does_not_import_pytorch(tuned):
    # Thinc imports PyTorch wherever it is installed, so here it cannot be.
    code = (
        "import sys; sys.modules['torch'] = None; import spacy;"
        "print(len(spacy.load(sys.argv[1])(sys.argv[2]).spans['encoder_tuned']))"
    )
    text = "Maria Okafor flew to Lisbon."
    command = [sys.executable, "-c", code, str(tuned.output), text]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert int(printed) == len(tuned.nlp(text).spans["encoder_tuned"])


@pytest.mark.slow
def test_it_serves_as_a_teacher(tuned, sample, tmp_path):
    raw = tmp_path / "raw.txt"
    raw.write_text(
        "\n".join(doc.text.replace("\n", " ") for doc in sample["train"][:8])
    )
    few = sample["dev"][:2]
    taught, untaught = (
        spacy_ga_ensemble.train(few, tmp_path / name, jobs=1, **options).nlp
        for name, options in [
            ("a", {"teacher": tuned.output, "unlabelled": raw}),
            ("b", {}),
        ]
    )
    scores = [
        spacy_ga_ensemble.evaluate(nlp, sample["train"][:8]).overall.f1
        for nlp in (taught, untaught)
    ]
    assert scores[0] > scores[1]


@pytest.mark.slow
def test_the_training_curve_has_no_member_that_learned_the_whole_text(
    torch, tiny_encoder, sample, tmp_path
):
    """The lookup is the only other member, so the curve is its alone."""
    config = CONFIG.format(model=tiny_encoder.as_posix(), epochs=4)
    config = config.replace('"tuned"', '"tuned", "lookup"')
    file = tmp_path / "two.cfg"
    file.write_text(config + '[components.lookup]\nfactory = "lookup_ner"\n')
    docs, output = sample["train"][:4], tmp_path / "model"
    spacy_ga_ensemble.train(docs, output, config=file, jobs=1)
    found = spacy_ga_ensemble.compare(
        output, docs, runs=1, ecoc=False, training_curve=True
    )
    scores = {row.name: row.estimate.score.f1 for row in found.members}
    assert found.members[0].name == "tuned" and len(found.by_training) > 1
    whole = found.by_training[-1]
    assert whole.best_member.score.f1 == scores["lookup"] != scores["tuned"]
    # The lookup's names are all that the vote can accept.
    for point in found.by_training:
        assert point.estimate.score.predicted <= point.best_member.score.predicted


@pytest.mark.slow
def test_without_the_model_s_folder_it_is_not_fitted_again(tuned, sample):
    saved = Ensemble.open(tuned.output, None)
    *heads, _ = saved.vote.members
    assert [member.name for member in quick_members(saved)] == heads
    nlp = spacy.load(tuned.output)
    with pytest.raises(EnsembleError, match="needs the model that it was made from"):
        examples = [Example(doc, doc) for doc in sample["dev"][:2]]
        nlp.get_pipe("encoder_tuned").initialize(lambda: examples, nlp=nlp)


@pytest.mark.slow
def test_a_rerun_does_only_the_rest_and_ends_as_an_unbroken_run(train_alone, sample):
    docs, steps = sample["train"][:3], []

    def note(stage, done, total):
        if stage == "Tuning the encoder":
            steps.append(done / total)

    def interrupt(*progress):
        note(*progress)
        if steps and steps[-1] > 0.4:  # late in the first fit, which is half the work
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_alone(docs, "broken", progress=interrupt)
    steps.clear()
    resumed = train_alone(docs, "broken", progress=note)
    assert steps[0] == 0 and 0.25 < steps[1] < 0.42
    assert steps == sorted(steps) and steps[-1] == 1
    steps.clear()
    train_alone(docs, "broken", progress=note)
    assert not steps
    unbroken = train_alone(docs, "unbroken", jobs=2)
    for file in ("tuned/model.zip", "vote/weights.json"):
        assert (resumed.output / file).read_bytes() == (
            unbroken.output / file
        ).read_bytes()


@pytest.mark.slow
def test_held_out_votes_come_from_layers_that_never_saw_the_text(train_alone, sample):
    """Labels are drawn at random, so they can be remembered but not predicted."""
    docs, draw = [doc.copy() for doc in sample["train"][:4]], random.Random(0).choice
    for doc in docs:
        doc.ents = [Span(doc, e.start, e.end, draw("ABCDEF")) for e in doc.ents]
    result = train_alone(docs, "model", epochs=8)
    assert result.search.members["tuned"].f1 < 0.3
    assert spacy_ga_ensemble.evaluate(result.nlp, docs).overall.f1 > 0.6


@pytest.mark.slow
def test_it_learns_from_long_sentences_with_unknown_words(torch, tiny_encoder, sample):
    source = Doc.from_docs(sample["train"][:4])
    starts = [True] + [False] * (len(source) - 1)
    doc = Doc(source.vocab, [token.text for token in source], sent_starts=starts)
    *known, unknown = (Span(doc, e.start, e.end, e.label_) for e in source.ents)
    doc.set_ents(known, missing=[unknown])
    nlp = spacy.blank("en")
    nlp.add_pipe(
        "ner_encoder", "bert", config={"model": str(tiny_encoder), "layers": 1}
    )
    settings = {"encoder": "bert", "features": ["document_opening"], "set_ents": True}
    nlp.add_pipe("tuned_ner", config=settings | {"epochs": 15})
    nlp.initialize(lambda: [Example(doc, doc)])
    assert len(doc) > 300
    assert spacy_ga_ensemble.evaluate(nlp, [doc]).overall.f1 > 0.5


@pytest.mark.slow
def test_it_names_an_encoder_that_the_pipeline_lacks(torch, sample):
    nlp = spacy.blank("en")
    nlp.add_pipe("tuned_ner")
    with pytest.raises(EnsembleError, match="no ner_encoder of that name"):
        nlp.initialize(lambda: [Example(d, d) for d in sample["train"][:2]])
