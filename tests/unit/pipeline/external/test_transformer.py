"""A BERT with no layers, whose tag for each word piece is known in advance."""

import json
import random
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import spacy

from spacy_ga_ensemble import train
from spacy_ga_ensemble.core.errors import EnsembleError, EnsembleWarning

pytestmark = pytest.mark.slow

PIECES = {
    **dict.fromkeys(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "and", "."], "O"),
    "Ada": "B-PER",
    "Byron": "I-PER",
    "##son": "B-LOC",
    "Oslo": "S-LOC",
    "5km": "B-LENGTH",
}
TAGS = ["B-LENGTH", "B-LOC", "B-PER", "I-PER", "O", "S-LOC"]
NUMBERED = [f"LABEL_{i}" for i in range(len(TAGS))]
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


def host_of(source, **settings):
    nlp = spacy.blank("en")
    config = {"transformer": str(source), **settings}
    nlp.add_pipe("external_ner", name="bert", config=config)
    return nlp


def saved_by_path(model, folder, **noted):
    """As an earlier release saved a host: with the model's path, and no copy."""
    host_of(model).to_disk(folder)
    shutil.rmtree(folder / "bert")
    config = spacy.util.load_config(folder / "config.cfg")
    config["components"]["bert"]["transformer"] = str(model)
    config.to_disk(folder / "config.cfg", interpolate=False)
    meta = json.loads((folder / "meta.json").read_text())
    meta["external_models"]["bert"] |= {"source": str(model), **noted}
    (folder / "meta.json").write_text(json.dumps(meta))


def renamed(model_folder, folder, names):
    """A copy of the model, with these names for its tags in the order of `TAGS`."""
    shutil.copytree(model_folder, folder, dirs_exist_ok=True)
    config = json.loads((folder / "config.json").read_text())
    config["id2label"] = dict(enumerate(names))
    config["label2id"] = {name: i for i, name in enumerate(names)}
    (folder / "config.json").write_text(json.dumps(config))
    return folder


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


@pytest.mark.parametrize(
    "names",
    [
        "LENGTH-B LOC-B PER-B PER-I O LOC-S",
        "b-LENGTH b-LOC b-PER i-PER o s-LOC",
        "B-LENGTH B-LOC B-PER M-PER 0 W-LOC",
        "[PAD] B_LOC B_PER I_PER O U_LOC",
    ],
)
def test_tags_are_spelled_as_in_a_corpus(model_folder, tmp_path, names):
    nlp = host_of(renamed(model_folder, tmp_path, names.split()))
    assert set(nlp.get_pipe("bert").labels) - {"LENGTH"} == {"LOC", "PER"}
    expected = [("Ada Byron", "PER"), ("Ada", "PER"), ("Oslo", "LOC")]
    assert found(nlp("Ada Byron Ada and Oslo")) == expected


@pytest.mark.filterwarnings("error::spacy_ga_ensemble.EnsembleWarning")
def test_numbered_tags_need_a_map(model_folder, tmp_path):
    folder = renamed(model_folder, tmp_path / "model", NUMBERED)
    with pytest.raises(EnsembleError, match=r"LABEL_0.*label_maps=` or `label_map`"):
        host_of(folder)
    with pytest.raises(EnsembleError, match=r"\(LABEL_5\)"):
        host_of(folder, label_map=dict(zip(NUMBERED, TAGS[:-1], strict=False)))
    for keys in (NUMBERED, "012345"):
        label_map = {**dict(zip(keys, TAGS, strict=True)), "LOC": "PLACE"}
        host_of(folder, label_map=label_map).to_disk(tmp_path / "host")
        doc = spacy.load(tmp_path / "host")("Ada Byron and Oslo")
        assert found(doc) == [("Ada Byron", "PER"), ("Oslo", "PLACE")]


@pytest.mark.filterwarnings("error::spacy_ga_ensemble.EnsembleWarning")
def test_a_pipeline_keeps_the_labels_that_it_was_saved_with(model_folder, tmp_path):
    folder = renamed(model_folder, tmp_path / "model", TAGS)
    saved_by_path(folder, tmp_path / "host", labels=NUMBERED, version=None)
    renamed(model_folder, folder, NUMBERED)
    assert found(spacy.load(tmp_path / "host")("Oslo")) == [("Oslo", "LABEL_5")]


def test_changed_weights_give_a_warning(model_folder, tmp_path):
    from transformers import AutoModelForTokenClassification

    folder = renamed(model_folder, tmp_path / "model", TAGS)
    saved_by_path(folder, tmp_path / "host")
    model = AutoModelForTokenClassification.from_pretrained(folder)
    model.classifier.weight.data *= 2
    model.save_pretrained(folder)
    with pytest.warns(EnsembleWarning, match="may no longer suit"):
        spacy.load(tmp_path / "host")


def test_a_revision_is_asked_of_every_file(model_folder, monkeypatch):
    import transformers

    asked = []
    for kind in ("AutoConfig", "AutoTokenizer", "AutoModelForTokenClassification"):
        loader = getattr(transformers, kind)

        def load(source, original=loader.from_pretrained, **settings):
            asked.append(settings.get("revision"))
            return original(source, **settings)

        monkeypatch.setattr(loader, "from_pretrained", load)
    host_of(model_folder, revision="v2")
    assert len(asked) >= 3
    assert set(asked) == {"v2"}


def test_half_precision_is_run_as_float32(model_folder, tmp_path):
    from transformers import AutoModelForTokenClassification

    model = AutoModelForTokenClassification.from_pretrained(model_folder).bfloat16()
    scores = []
    for name in ("bfloat16", "float"):
        folder = renamed(model_folder, tmp_path / name, TAGS)
        getattr(model, name)().save_pretrained(folder)
        scores.append(host_of(folder)("Oslo").spans["bert"].attrs["scores"])
    assert scores[0] == scores[1] != []


def byte_level_model(folder, kind, **sizes):
    """It has no merges, so each word starts with a lone mark for its space."""
    transformers = pytest.importorskip("transformers")
    from tokenizers import Tokenizer, models, pre_tokenizers, processors

    pieces = ["<s>", "<pad>", "</s>", "Ġ", "a", "b"]
    inner = Tokenizer(models.BPE({piece: i for i, piece in enumerate(pieces)}, []))
    inner.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=True)
    inner.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=inner, pad_token="<pad>"
    ).save_pretrained(folder)
    config = transformers.AutoConfig.for_model(
        kind, vocab_size=len(pieces), id2label={0: "O", 1: "B-WORD"}, **sizes
    )
    model = transformers.AutoModelForTokenClassification.from_config(config)
    for name, tensor in model.requires_grad_(False).named_parameters():
        tensor[:] = name.lower().replace("_", "").endswith("layernorm.weight")
    model.get_input_embeddings().weight[:, 0] = 1
    model.get_input_embeddings().weight[pieces.index("Ġ"), 1] = 2
    model.classifier.weight.fill_diagonal_(1)
    model.save_pretrained(folder)
    return folder


@pytest.mark.parametrize(
    ("kind", "sizes"),
    [
        (
            "roberta",
            {
                "hidden_size": 2,
                "num_hidden_layers": 0,
                "num_attention_heads": 1,
                "max_position_embeddings": 18,
            },
        ),
        ("xlnet", {"d_model": 2, "n_layer": 1, "n_head": 1, "d_inner": 2, "d_head": 2}),
    ],
)
def test_a_lone_space_mark_is_the_first_piece_in_any_window(tmp_path, kind, sizes):
    words = ["ab", "b", "baa"] * 9
    doc = host_of(byte_level_model(tmp_path, kind, **sizes))(" ".join(words))
    assert found(doc) == [(word, "WORD") for word in words]


def test_a_folder_is_carried_with_the_models_files_alone(model_folder, tmp_path):
    blobs, folder = renamed(model_folder, tmp_path / "blobs", TAGS), tmp_path / "hush"
    folder.mkdir()
    for file in blobs.iterdir():  # as in the hub's cache
        (folder / file.name).symlink_to(file)
    for name in (".git", "checkpoint-9"):
        (folder / name).mkdir()
        (folder / name / "file").write_text("hush")
    (folder / "train.txt").write_text("hush")
    nlp = host_of(folder)
    scores = nlp("Oslo").spans["bert"].attrs["scores"]
    with (blobs / "model.safetensors").open("r+b") as file:
        file.write(bytes((blobs / "model.safetensors").stat().st_size))
    nlp.disable_pipe("bert")
    nlp.to_disk(tmp_path / "host")
    shutil.rmtree(blobs)
    files = [file for file in (tmp_path / "host").rglob("*") if file.is_file()]
    assert not [f for f in files if f.is_symlink() or b"hush" in f.read_bytes()]
    assert len({file.stat().st_mode for file in files}) == 1
    again = spacy.load(tmp_path / "host")
    again.enable_pipe("bert")
    again.to_disk(tmp_path / "host")
    assert "[transformers]" in spacy.load(tmp_path / "host").meta["requirements"][-1]
    copy = again.from_config(again.config).from_bytes(again.to_bytes())
    for each in (again, copy):
        assert each("Oslo").spans["bert"].attrs["scores"] == scores


def test_train_adds_a_numbered_model_and_maps_its_labels(model_folder, tmp_path):
    folder = renamed(model_folder, tmp_path / "bert", NUMBERED)
    (tmp_path / "gold.conll").write_text("Ada B-NAME\nand O\nOslo B-TOWN\n\n" * 12)
    result = train(
        tmp_path / "gold.conll",
        tmp_path / "model",
        members=[folder],
        label_maps={"bert": TAGS},
        jobs=1,
    )
    expected = {"PER": "NAME", "LOC": "TOWN", "LENGTH": "O"}
    assert result.nlp.get_pipe("vote").label_maps["bert"] == expected
    assert result.search.members["bert"].f1 == 1


def test_a_model_of_another_kind_is_refused(model_folder):
    with pytest.raises(EnsembleError, match="not a token-classification model"):
        host_of(model_folder / "headless")


def test_a_missing_model_is_named(model_folder):
    with pytest.raises(EnsembleError, match=r"'bert' needs .*absent"):
        host_of(model_folder / "absent")


def test_a_missing_extra_is_named(monkeypatch, tmp_path):
    module = "spacy_ga_ensemble.pipeline.transformer"
    monkeypatch.delitem(sys.modules, module, raising=False)
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(EnsembleError, match="`transformers` extra"):
        host_of(tmp_path)


def test_a_model_from_the_hub_is_pinned_to_its_commit(
    model_folder, tmp_path, monkeypatch
):
    commit, cached = "c0ffee00" * 5, tmp_path / "models--some--model"
    shutil.copytree(model_folder, cached / "snapshots" / commit)
    (cached / "refs").mkdir()
    (cached / "refs" / "main").write_text(commit)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    host_of("some/model", revision="main").to_disk(tmp_path / "host")
    renamed(model_folder, cached / "snapshots" / commit[::-1], TAGS[::-1])
    (cached / "refs" / "main").write_text(commit[::-1])
    assert found(host_of("some/model")("Oslo")) == [("Oslo", "LENGTH")]
    again = spacy.load(tmp_path / "host")
    assert found(again("Oslo")) == [("Oslo", "LOC")]
    assert again.get_pipe_config("bert")["revision"] == commit
    assert not list((tmp_path / "host").rglob("*.safetensors"))
