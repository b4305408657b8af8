"""What an output may replace, and what it keeps of the file that it replaces."""

import json
import os
import shutil
import stat
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import spacy

import spacy_ga_ensemble
from tests.helpers import SAMPLE, refuse, succeed

pytestmark = pytest.mark.slow

CONFIG = """
[nlp]
lang = "en"
pipeline = ["words", "shapes", "vote"]
[components]
[components.words]
factory = "perceptron_ner"
features = ["words"]
[components.shapes]
factory = "perceptron_ner"
features = ["words", "shapes"]
[components.vote]
factory = "weighted_vote_ner"
members = ["words", "shapes"]
folds = 2
strategy = "majority"
"""
SOURCING = """
[paths]
earlier = "model"
[nlp]
lang = "en"
pipeline = ["words"]
[components]
[components.words]
source = ${paths.earlier}
"""
TRAIN = "train train.conll --config my.cfg --jobs 1"
COMBINE = "combine test.conll a=a.conll b=b.conll --strategy majority"
COMPARE = "compare model test.conll --runs 1 --no-ecoc"
SELECT = "select-features train.conll --config my.cfg --jobs 1 --population 2"
# Each is followed by the name of a file, and reads test.conll or train.conll.
WRITERS = [
    "report model -o",
    "report model test.conll -o",
    "evaluate model test.conll -o",
    "evaluate model test.conll --predictions",
    f"{COMPARE} -o",
    f"{COMPARE} --plot",
    f"{COMBINE} -o",
    f"{SELECT} -o",
    "audit model -o",
    "audit model test.conll -o",
    "suggest model test.conll -o",
    "tag model test.conll -o",
    "vote test.conll a=a.conll b=b.conll -o",
    "adjudicate test.conll a.conll -o",
    "convert test.conll",
]
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs links and modes")


def contents(folder="."):
    return {p: p.read_bytes() for p in Path(folder).rglob("*") if p.is_file()}


def refused(command):
    """The message, of a command that changed nothing and read no corpus."""
    before = contents()
    message = " ".join(refuse(*command.split()).split())
    assert contents() == before
    assert "tokens" not in message
    return message


def done(command):
    return succeed(*command.split())


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    shutil.copy(SAMPLE / "dev.conll", folder / "train.conll")
    for name in ("test", "a", "b", "labels"):
        shutil.copy(SAMPLE / "test.conll", folder / f"{name}.conll")
    (folder / "my.cfg").write_text(CONFIG)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        done(f"{TRAIN} -o model")
    return folder


@pytest.fixture(autouse=True)
def project(original, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(original, tmp_path / "project"))


@pytest.mark.parametrize("command", WRITERS)
def test_someone_s_file_is_not_replaced_unasked(command):
    assert "--overwrite" in refused(f"{command} labels.conll")


@posix
@pytest.mark.parametrize("command", WRITERS)
@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_an_input_is_not_replaced_by_any_name(command, link):
    link("test.conll" if "test.conll" in command else "train.conll", "other.conll")
    assert "one of the inputs" in refused(f"{command} other.conll --overwrite")


@pytest.mark.parametrize("command", WRITERS)
def test_a_read_only_file_is_not_replaced(command):
    Path("labels.conll").chmod(0o444)
    assert "read-only" in refused(f"{command} labels.conll --overwrite")


@pytest.mark.parametrize(
    "name", ["model/vote/weights.json", "model/tokenizer", "model.work/vote-table.zip"]
)
@pytest.mark.parametrize("command", ["report model", "suggest model a.conll"])
def test_a_part_of_the_pipeline_is_not_replaced(command, name):
    assert "one of the inputs" in refused(f"{command} -o {name} --overwrite")


def test_the_training_corpus_is_known_from_any_folder(monkeypatch):
    done(f"{TRAIN} -o deep/model")
    monkeypatch.chdir("deep")
    for command in ("report model", "audit model", "tag model ../a.conll"):
        message = refused(f"{command} -o ../train.conll --overwrite")
        assert "one of the inputs" in message


@posix
def test_a_file_that_an_input_folder_links_to_is_not_replaced():
    Path("gold").mkdir()
    Path("gold/part.conll").symlink_to("../labels.conll")
    assert "part of gold" in refused("report model gold -o labels.conll --overwrite")


@pytest.mark.parametrize(
    ("option", "name", "text"),
    [("--code", "mine.py", "x = 1"), ("--label-map", "map.json", '{"PER": "P"}')],
)
def test_the_file_of_an_option_is_not_replaced(option, name, text, monkeypatch):
    monkeypatch.setattr("sys.dont_write_bytecode", True)  # no __pycache__ for --code
    Path(name).write_text(text)
    command = f"evaluate model test.conll {option} {name} -o {name} --overwrite"
    assert "one of the inputs" in refused(command)


def test_two_outputs_need_two_files():
    command = "evaluate model test.conll -o x.jsonl --predictions sub/../x.jsonl"
    assert "a file each" in refused(command)


@pytest.mark.parametrize(
    "command",
    [
        "report model -o out.html",
        "report model -o model/out.html",
        "evaluate model test.conll -o out.json",
        f"{COMBINE} -o out.json",
        *(
            pytest.param(f"{COMPARE} {option}", marks=pytest.mark.slow)
            for option in ("-o out.json --plot a.png", "--plot a.svg", "--plot a.pdf")
        ),
        f"{TRAIN} -o model",
        "evolve model",
    ],
)
def test_a_command_replaces_its_own_result(command):
    if "--plot" in command:
        pytest.importorskip("matplotlib")
    done(command)
    done(command)


def test_another_command_s_result_needs_overwrite():
    done(f"{COMBINE} -o out.json")
    assert "--overwrite" in refused("evaluate model test.conll -o out.json")
    done("evaluate model test.conll -o out.json --overwrite")
    assert "ents_f" in json.loads(Path("out.json").read_bytes())


def test_python_functions_have_the_same_rule():
    with pytest.raises(ValueError, match="overwrite"):
        spacy_ga_ensemble.report("model", output="labels.conll")
    spacy_ga_ensemble.report("model", output="labels.conll", overwrite=True)
    assert "<html" in Path("labels.conll").read_text("utf-8")
    nlp, docs = spacy.load("model"), spacy_ga_ensemble.read_corpus("test.conll")
    for name in ("train.conll", "test.conll"):
        with pytest.raises(ValueError, match="one of the inputs"):
            spacy_ga_ensemble.evaluate(nlp, docs, predictions=name, overwrite=True)


@pytest.mark.parametrize(
    "options",
    [
        "--teacher model --unlabelled a.conll",
        "--vectors model",
        "--encoder model",
        "--gazetteer model/vocab/strings.json",
        "--config model/config.cfg",
        "--config sourcing.cfg",
    ],
)
def test_training_does_not_replace_what_it_reads(options):
    Path("sourcing.cfg").write_text(SOURCING)
    assert "input" in refused(f"train train.conll {options} -o model --overwrite")


def test_training_may_read_what_the_user_keeps_in_the_pipeline():
    shutil.copy("test.conll", "model/mine.conll")
    done("train model/mine.conll --config my.cfg --jobs 1 -o model")
    assert Path("model/mine.conll").read_bytes() == Path("test.conll").read_bytes()


def test_training_into_someone_s_folder_keeps_their_files():
    Path("theirs/vote").mkdir(parents=True)
    shutil.copy("test.conll", "theirs/vote/gold.conll")
    shutil.copy("test.conll", "theirs/gold.conll")
    assert "--overwrite" in refused(f"{TRAIN} -o theirs")
    command = f"{TRAIN} -o theirs --overwrite"
    assert "holds the input" in refused(f"{command} --dev theirs/vote/gold.conll")
    done(command)
    assert Path("theirs/gold.conll").read_bytes() == Path("test.conll").read_bytes()
    assert "vote" in spacy.load("theirs").pipe_names


def test_someone_s_file_in_the_work_folder_is_not_replaced():
    with zipfile.ZipFile("sources.zip", "w") as archive:
        archive.write("labels.conll")
    assert "--overwrite" in refused(f"{TRAIN} -o new --work-dir .")


@pytest.mark.parametrize("command", ["evolve model", f"{TRAIN} -o model"])
def test_a_read_only_pipeline_is_not_changed(command):
    Path("model/config.cfg").chmod(0o444)
    assert "read-only" in refused(command)


@posix
def test_a_link_and_its_target_s_mode_survive():
    Path("private.json").touch(mode=0o600)
    Path("link.json").symlink_to("private.json")
    done("evaluate model test.conll -o link.json")
    assert Path("link.json").is_symlink()
    assert "ents_f" in json.loads(Path("private.json").read_bytes())
    assert mode("private.json") == 0o600


@posix
def test_a_pipeline_s_modes_survive_training():
    modes = {"model": 0o700, "model/words/model.zip": 0o640}
    modes["model.work/sources.zip"] = 0o600
    for name, bits in modes.items():
        Path(name).chmod(bits)
    done(f"{TRAIN} -o model --seed 1")
    assert {name: mode(name) for name in modes} == modes


@posix
def test_a_fifo_is_written_into():
    os.mkfifo("pipe")
    held = os.open("pipe", os.O_RDWR)  # so that the reader ends, whatever happens
    with ThreadPoolExecutor() as pool, Path("pipe").open("rb") as reader:
        read = pool.submit(reader.read)
        try:
            done("evaluate model test.conll -o pipe")
        finally:
            os.close(held)
        assert "ents_f" in json.loads(read.result())
    assert Path("pipe").is_fifo()


@posix
def test_redirected_standard_output_is_added_to():
    Path("log").write_text("earlier\n")
    Path("out").symlink_to("/dev/stdout")
    command = [sys.executable, "-m", "spacy", "ga-ensemble", *COMBINE.split()]
    with Path("log").open("a") as log:
        subprocess.run([*command, "-o", "out"], stdout=log, check=True)
    text = Path("log").read_text()
    assert text.startswith("earlier\n")
    assert '"format"' in text
    assert not Path("out.work").exists()


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("train {} --config my.cfg --jobs 1 -o", "model"),
        ("combine {0} a={0} b={0} --strategy majority -o", "weights.json"),
    ],
)
def test_a_kill_never_parts_an_ensemble_from_its_table(command, output, monkeypatch):
    """A copy of the disk before a rename is what a kill at that point leaves."""
    done(f"{command.format('train.conll')} {output}")
    copies = []

    def copying(real):
        def rename(source, target):
            if "cache" not in Path(target).parts:
                copies.append(shutil.copytree(".", f"../killed-{len(copies)}"))
            return real(source, target)

        return rename

    with monkeypatch.context() as patch:
        for name in ("rename", "replace"):
            patch.setattr(Path, name, copying(getattr(Path, name)))
        done(f"{command.format('test.conll')} {output}")
    seen = set()
    for copy in [Path(each).resolve() for each in copies]:
        monkeypatch.chdir(copy)
        spacy_ga_ensemble.report(output, output="report.html")
        with zipfile.ZipFile(f"{output}.work/sources.zip") as sources:
            seen.add(json.loads(sources.read("contents.json"))["records"][0][1])
        assert "does not say where" not in done(f"audit {output} -o audit.jsonl")
    assert seen == {"train.conll", "test.conll"}
