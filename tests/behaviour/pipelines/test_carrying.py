"""A saved pipeline holds its members, or names them so that they cannot change."""

import json
import shutil
import subprocess
import sys
from importlib.metadata import entry_points
from pathlib import Path

import pytest
import spacy
from spacy.cli.package import package
from spacy.cli.train import train as spacy_train
from spacy.tokens import DocBin

import spacy_ga_ensemble as ensemble
from tests.helpers import ROOT, entities, refuse, succeed

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::spacy_ga_ensemble.EnsembleWarning"),
]

CONFIG = """
[nlp]
lang = "en"
pipeline = ["tagger", "vote"]
[components]
[components.tagger]
factory = "perceptron_ner"
features = ["words"]
[components.vote]
factory = "weighted_vote_ner"
members = ["tagger"]
strategy = "f1"
"""
TEXT, EXPECTED = "Ada ate soup in Oslo", [("soup", "DISH"), ("Oslo", "LOC")]
BASE = Path("qqhush", "base")


def save_ruler(folder, label="LOC", pattern="Oslo", version="1.0.0"):
    nlp = spacy.blank("en")
    nlp.meta["version"] = version
    nlp.add_pipe("entity_ruler").add_patterns([{"label": label, "pattern": pattern}])
    nlp.to_disk(folder)


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """Gold for dishes, and a pipeline for places with private files in its folder."""
    monkeypatch.chdir(tmp_path)
    Path("my.cfg").write_text(CONFIG)
    rows = (f"qqhush{i} O\nate O\nsoup B-DISH\nin O\nOslo O\n\n" for i in range(12))
    Path("gold.conll").write_text("".join(rows))
    (BASE / ".git").mkdir(parents=True)
    save_ruler(BASE)
    for name in (".git/config", "train.conll"):
        (BASE / name).write_text("qqhush")
    (BASE / "LICENSE.txt").write_text("Terms")


def train(member, output="model", **options):
    return ensemble.train(
        "gold.conll", output, config="my.cfg", members=member, jobs=1, **options
    )


def keeping(member):
    return {member: {"LOC": "LOC"}}


def host_of(source):
    nlp = spacy.blank("en")
    nlp.add_pipe("external_ner", "base", config={"pipeline": str(source)})
    return nlp


def places(nlp, name="base"):
    doc = nlp(TEXT)
    return [(span.text, span.label_) for span in doc.spans[name]]


def leaks(folder):
    files = (file for file in Path(folder).rglob("*") if file.is_file())
    return [file for file in files if b"qqhush" in file.read_bytes()]


def requirements(folder):
    return json.loads(Path(folder, "meta.json").read_text()).get("requirements", [])


def test_nested_ensembles_move_and_outlive_their_members():
    train(BASE.resolve(), "inner")
    train("inner", "outer", label_maps=keeping("inner"))
    shutil.rmtree(BASE)
    shutil.rmtree("inner")
    save_ruler("inner", "WRONG")
    assert leaks("outer") == []
    nlp = spacy.load(shutil.move("outer", "moved"))
    shutil.rmtree("moved")
    nlp.to_disk("again")
    assert Path("again/inner/copy/base/copy/LICENSE.txt").read_text() == "Terms"
    copy = nlp.from_config(nlp.config).from_bytes(nlp.to_bytes())
    for each in (nlp, spacy.load("again"), copy):
        assert entities(each(TEXT)) == EXPECTED
    assert [entities(d) for d in copy.pipe([TEXT] * 2, n_process=2)] == [EXPECTED] * 2


def test_the_copy_is_the_model_that_was_loaded():
    nlp = host_of(BASE)
    nlp("qqhush")
    save_ruler(BASE, "WRONG")
    assert b"qqhush" not in nlp.to_bytes()
    nlp.to_disk("host")
    assert leaks("host") == []
    assert places(spacy.load("host")) == [("Oslo", "LOC")]


def test_a_sourced_member_is_carried_under_its_new_name():
    host = spacy.blank("en")
    host.add_pipe("base", "places", source=host_of(BASE))
    host.to_disk("host")
    shutil.rmtree(BASE)
    assert leaks("host") == []
    sourcing = CONFIG.replace('["tagger"', '["places", "tagger"')
    Path("my.cfg").write_text(f'{sourcing}[components.places]\nsource = "host"\n')
    train([])
    shutil.rmtree("host")
    assert entities(spacy.load("model")(TEXT)) == EXPECTED


def test_spacy_train():
    Path("all.cfg").write_text(succeed("train", "--member", BASE, "--print-config"))
    DocBin(docs=ensemble.read_corpus("gold.conll")).to_disk("gold.spacy")
    paths = {"paths.train": "gold.spacy", "paths.dev": "gold.spacy"}
    spacy_train("all.cfg", "out", overrides=paths)
    shutil.rmtree(BASE)
    assert leaks("out") == []
    assert entities(spacy.load("out/model-best")(TEXT))[-2:] == EXPECTED


def test_a_pipeline_can_be_a_member_of_the_one_that_replaces_it():
    train(BASE)
    shutil.rmtree(BASE)
    for member in ("model", "model/model/copy"):
        assert entities(train(member, label_maps=keeping(member)).nlp(TEXT)) == EXPECTED
    save_ruler("theirs")
    printed = refuse("train", "gold.conll", "--member", "theirs", "-o", "theirs")
    assert "input" in printed


@pytest.mark.parametrize("member", ["given/useless", "given/useless.jsonl"])
def test_a_pruned_member_waits_in_the_work_folder(member):
    Path("given").mkdir()
    save_ruler("given/useless", "DISH", "in")
    Path("given/useless.jsonl").write_text('{"label": "DISH", "pattern": "in"}')
    assert train(member).search.pruned == ("useless",)
    shutil.rmtree("given")
    nlp = spacy.load("model")
    nlp.to_disk("again")
    for each in (
        spacy.load("again"),
        nlp.from_config(nlp.config).from_bytes(nlp.to_bytes()),
    ):
        assert entities(each(TEXT)) == EXPECTED[:1]
    assert not list(Path("model").rglob("patterns*"))
    assert "useless" in succeed("compare", "model", "gold.conll", "--runs", 1)
    ensemble.evolve("model", prune=False)
    moved = spacy.load(shutil.copytree("model", "moved"))
    assert places(moved, "useless") == [("in", "DISH")]
    ensemble.evolve("model")
    assert not list(Path("model").rglob("patterns*"))
    shutil.rmtree(next(Path("model.work").glob("pruned-*")))
    assert "Train again" in refuse("evolve", "model", "--no-prune")
    for _ in range(2):
        succeed("report", "model", "gold.conll", "-o", "report.html")
        shutil.rmtree("model.work", ignore_errors=True)
    assert entities(spacy.load("model")(TEXT)) == EXPECTED[:1]


def test_a_missing_copy_is_named_and_any_can_be_replaced():
    host_of(BASE).to_disk("host")
    save_ruler(BASE, "TOWN", version="2.0.0")
    with pytest.warns(ensemble.EnsembleWarning, match=r"1\.0\.0.*2\.0\.0"):
        nlp = spacy.load("host", config={"components.base.pipeline": str(BASE)})
    assert places(nlp) == [("Oslo", "TOWN")]
    shutil.rmtree("host/base")
    with pytest.raises(ensemble.EnsembleError, match="base/copy is missing"):
        spacy.load("host")


def test_a_ready_rule_requires_its_extra():
    train([], always="iban")
    assert "[rules]" in requirements("model")[-1]


def installed(pipeline, name, monkeypatch):
    """Build its source package as the project does, and install that in `site`."""
    script = ROOT / "scripts" / "package.py"
    options = "--name", name, "--version", "1.2.3"
    subprocess.run([sys.executable, script, pipeline, ".", *options], check=True)
    (archive,) = Path(f"en_{name}-1.2.3", "dist").iterdir()
    offline = "--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir"
    pip = sys.executable, "-m", "pip", "install", *offline
    subprocess.run([*pip, "--target", "site", archive], check=True)
    monkeypatch.syspath_prepend(Path("site").resolve())
    # spaCy lists the installed pipelines once, when it is imported.
    found = entry_points().select(group="spacy_models")
    monkeypatch.setattr(
        spacy.util.registry.models, "get_all", lambda: dict.fromkeys(found.names)
    )
    return f"en_{name}"


def test_a_package_holds_a_folder_and_requires_a_package(monkeypatch):
    train(BASE)
    name = installed("model", "carried_dishes", monkeypatch)
    for folder in (BASE, "model"):
        shutil.rmtree(folder)
    assert entities(spacy.load(name)(TEXT)) == EXPECTED

    train(name, "inner", label_maps=keeping(name))
    train("inner", "outer", label_maps=keeping("inner"))
    package(Path("outer"), Path(), name="outer", create_sdist=False)
    for folder in ("inner", "outer", "en_outer-0.0.0"):
        assert f"{name}==1.2.3" in requirements(folder)
    assert not list(Path("outer").rglob("patterns*"))
    save_ruler(name, "WRONG")
    Path("outer/inner/copy", name).mkdir()
    save_ruler(f"outer/inner/copy/{name}/copy", "STALE")
    assert entities(spacy.load("outer")(TEXT)) == EXPECTED
