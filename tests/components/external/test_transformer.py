"""A BERT with no layers, whose tag for each word piece is known in advance."""

import random
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import spacy

from spacy_ga_ensemble.core.errors import EnsembleError

PIECES = {
    **dict.fromkeys(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "and", "."], "O"),
    "Ada": "B-PER",
    "Byron": "I-PER",
    "##son": "B-LOC",
    "Oslo": "S-LOC",
    "5km": "B-LENGTH",
}
WINDOW = 16


@pytest.fixture(scope="module")
def model_folder(tmp_path_factory):
    transformers = pytest.importorskip("transformers")
    torch = pytest.importorskip("torch")
    folder = tmp_path_factory.mktemp("model")
    (folder / "vocab.txt").write_text("\n".join(PIECES))
    tokenizer = transformers.BertTokenizerFast.from_pretrained(
        folder, do_lower_case=False
    )
    tokenizer.save_pretrained(folder)
    tags = sorted(set(PIECES.values()))
    config = transformers.BertConfig(
        vocab_size=len(PIECES),
        hidden_size=len(tags),
        num_hidden_layers=0,
        num_attention_heads=1,
        max_position_embeddings=WINDOW,
        id2label=dict(enumerate(tags)),
    )
    model = transformers.BertForTokenClassification(config).requires_grad_(False)
    identity = torch.eye(len(tags))
    embeddings = model.bert.embeddings
    embeddings.word_embeddings.weight[:] = identity[[*map(tags.index, PIECES.values())]]
    # It errs at the edges of a full window, as real models do for lack of context.
    embeddings.position_embeddings.weight[WINDOW - 2] = 5 * identity[tags.index("O")]
    model.classifier.weight[:] = 3 * identity
    model.save_pretrained(folder)
    model.bert.save_pretrained(folder / "headless")
    return folder


def host_of(source):
    nlp = spacy.blank("en")
    nlp.add_pipe("external_ner", name="bert", config={"transformer": str(source)})
    return nlp


@pytest.fixture(scope="module")
def nlp(model_folder):
    return host_of(model_folder)


def found(doc):
    return [(span.text, span.label_) for span in doc.spans["bert"]]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Ada Byron and Oslo.", [("Ada Byron", "PER"), ("Oslo", "LOC")]),
        ("Adason Byronson", [("Adason Byronson", "PER")]),
        ("and Byron Ada", [("Byron", "PER"), ("Ada", "PER")]),
        ("Oslo Oslo", [("Oslo", "LOC"), ("Oslo", "LOC")]),
        ("Ada  \u200b Byron", [("Ada  \u200b Byron", "PER")]),
        ("and 5km", [("5km", "LENGTH")]),
        ("", []),
        ("\u200b", []),
        pytest.param("x" * 100_000 + " Ada", [("Ada", "PER")], id="long word"),
    ],
)
def test_words_take_the_tag_of_their_first_piece(nlp, text, expected):
    doc = nlp(text)
    assert found(doc) == expected
    scores = doc.spans["bert"].attrs["scores"]
    assert len(scores) == len(expected)
    assert all(0.9 < score <= 1 for score in scores)


def test_overlapping_windows_lose_and_repeat_nothing(nlp):
    rng = random.Random(0)
    phrases = ["Ada Byron", "Adason Byron Byron", "Oslo", "and", "andson"]
    drawn = [[*rng.choices(phrases, k=size), "and"] for size in range(60)]
    texts = [" ".join(each) for each in drawn]
    with ThreadPoolExecutor(4) as threads:
        for docs in (nlp.pipe(texts), threads.map(nlp, texts)):
            for each, doc in zip(drawn, docs, strict=True):
                names = [phrase for phrase in each if phrase[0].isupper()]
                assert [span.text for span in doc.spans["bert"]] == names


def test_it_reloads(nlp, tmp_path):
    nlp.to_disk(tmp_path)
    again = spacy.load(tmp_path)
    assert again.get_pipe("bert").labels == ("LENGTH", "LOC", "PER")
    assert found(again("Oslo")) == [("Oslo", "LOC")]


def test_a_model_of_another_kind_is_refused(model_folder):
    with pytest.raises(EnsembleError, match="not a token-classification model"):
        host_of(model_folder / "headless")


def test_a_missing_model_is_named(model_folder):
    with pytest.raises(EnsembleError, match=r"'bert' needs .*absent"):
        host_of(model_folder / "absent")


def test_a_missing_extra_is_named(monkeypatch, tmp_path):
    module = "spacy_ga_ensemble.components.external.transformer"
    monkeypatch.delitem(sys.modules, module, raising=False)
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(EnsembleError, match="`transformers` extra"):
        host_of(tmp_path)
