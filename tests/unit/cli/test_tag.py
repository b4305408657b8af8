import csv
import json
from pathlib import Path

import pytest
import spacy
from spacy.cli import app
from spacy.language import Language
from spacy.tokens import DocBin
from typer.testing import CliRunner

import spacy_ga_ensemble.cli  # noqa: F401  (adds the commands)
from spacy_ga_ensemble import EnsembleError, EnsembleWarning, read_corpus, tag
from spacy_ga_ensemble.pipeline import streaming
from tests.conftest import SAMPLE

ONE, TWO = "Ada saw Oslo, twice.", "Oslo is cold."


@Language.component("fails_on_boom")
def fails_on_boom(doc):
    if "boom" in doc.text:
        raise ValueError("It went off.")
    return doc


def with_ruler():
    nlp = spacy.blank("en")
    patterns = [{"label": "PER", "pattern": "Ada"}, {"label": "LOC", "pattern": "Oslo"}]
    nlp.add_pipe("entity_ruler").add_patterns(patterns)
    return nlp


@pytest.fixture(scope="module")
def ruler():
    return with_ruler()


@pytest.fixture(scope="module")
def saved(ruler, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ruler")
    ruler.to_disk(folder)
    return folder


@pytest.fixture(scope="module")
def texts(sample):
    return [sentence.text for doc in sample["test"] for sentence in doc.sents] + [""]


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content.encode())
    return name


def records(nlp, text, **options):
    tag(nlp, text, "out.jsonl", **options)
    return [json.loads(line) for line in Path("out.jsonl").read_bytes().splitlines()]


def run(*arguments, **options):
    return CliRunner().invoke(
        app, ["ga-ensemble", "tag", *map(str, arguments)], **options
    )


def test_a_record_keeps_its_fields_and_counts_characters(ruler):
    write("a.csv", "key,Review,text,spans\nk1,🌞 Oslo,old,3\nk2,,,\n")
    span = {"start": 2, "end": 6, "label": "LOC", "text": "Oslo", "score": None}
    full, empty = records(ruler, "a.csv", text_column="review", id_column="key")
    own = {"key": "k1", "Review": "🌞 Oslo", "input_text": "old", "input_spans": "3"}
    assert full == {"id": "k1", "text": "🌞 Oslo", "spans": [span], **own}
    assert (empty["id"], empty["text"], empty["spans"]) == ("k2", "", [])


def test_entities_and_scores_are_the_pipeline_s(trained, texts, monkeypatch):
    # As late in a long job, where new words are forgotten.
    monkeypatch.setattr(streaming, "_KEPT_STRINGS", -1)
    found = records(trained.nlp, texts)
    assert [r["text"] for r in found] == texts
    assert [r["id"] for r in found] == list(range(1, len(texts) + 1))
    docs = list(trained.nlp.pipe(texts))
    assert sum(len(doc.ents) for doc in docs) > 20
    for record, doc in zip(found, docs, strict=True):
        assert [tuple(span.values()) for span in record["spans"]] == [
            (e.start_char, e.end_char, e.label_, e.text, round(score, 6))
            for e, score in zip(
                doc.ents, doc.spans["vote"].attrs["scores"], strict=True
            )
        ]


def test_a_threshold_holds_for_one_run(trained, texts):
    def scores(**options):
        found = records(trained.nlp, texts, **options)
        return [span["score"] for record in found for span in record["spans"]]

    usual = scores()
    middle = sorted(usual)[len(usual) // 2] - 1e-5
    assert min(usual) < middle <= min(scores(threshold=middle))
    assert scores() == usual


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("a.txt", f"\ufeff{ONE}\r\n \r\n\r\n{TWO}", {}),
        ("a.txt", f"{ONE}\r\n{TWO}\r\n", {"split": "line"}),
        ("a.txt", f"id\tText\r\n1\t{ONE}\r\n2\t{TWO}\r\n", {}),
        ("a.csv", f"sep=;\nid;text\n1;{ONE}\n;\n2;{TWO}", {}),
        ("a.csv", f',text\n0,"{ONE}"\n1,{TWO}', {}),
        ("a.csv", f'id, text\n1, "{ONE}"\n2, {TWO}', {}),
        ("a.csv", f'a,"{ONE}"\nb,{TWO}', {"text_column": "2"}),
        ("a.csv", f'word,sentence\nsaw,"{ONE}"\nis,{TWO}', {}),
        ("a.json", json.dumps([ONE, TWO], indent=1), {}),
        ("a.json", json.dumps([{"data": {"text": t}} for t in (ONE, TWO)]), {}),
        ("a.json", json.dumps({"n": 2, "hits": [{"text": ONE}, {"text": TWO}]}), {}),
        ("a.json", json.dumps({"text": {0: ONE, 1: TWO}, "n": {0: 5, 1: 3}}), {}),
        ("a.jsonl", f'{{"b": "{ONE}"}}\n\n{{"b": "{TWO}"}}', {"text_column": "b"}),
    ],
)
def test_files_as_people_save_them(ruler, name, content, options):
    found = records(ruler, write(name, content), **options)
    assert [record["text"] for record in found] == [ONE, TWO]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.conll", "Ada\nsaw\nOslo\n"),
        ("a.txt", "Ada B-ORG\nsaw O\nOslo O\n"),
        ("a.csv", "Sentence,Word,Tag\n1,Ada,B-ORG\n1,saw,O\n1,Oslo,O\n"),
        ("a.jsonl", '{"tokens": ["Ada", "saw", "Oslo"]}'),
    ],
)
def test_a_corpus_gives_its_words_and_not_its_entities(ruler, name, content):
    (record,) = records(ruler, write(name, content))
    assert record["text"] == "Ada saw Oslo"
    assert [span["label"] for span in record["spans"]] == ["PER", "LOC"]


def test_a_workbook_and_a_parquet_file_are_tables(ruler):
    openpyxl, arrow = map(pytest.importorskip, ("openpyxl", "pyarrow"))
    parquet = pytest.importorskip("pyarrow.parquet")
    rows = [{"id": "a", "note": f'"{ONE}"\n\t{TWO}'}, {"id": "b", "note": None}]
    book = openpyxl.Workbook()
    for cells in [["id", "note"], [], *(list(row.values()) for row in rows)]:
        book.active.append(cells)
    book.save("a.xlsx")
    parquet.write_table(arrow.Table.from_pylist(rows), "a.parquet")
    for name in ("a.xlsx", "a.parquet"):
        found = records(ruler, name, text_column="note")
        assert [(r["id"], r["text"], len(r["spans"])) for r in found] == [
            ("a", rows[0]["note"], 3),
            ("b", "", 0),
        ]


def test_a_record_s_text_is_not_guessed(ruler):
    write("a.jsonl", json.dumps({"title": ONE, "review": TWO}))
    with pytest.raises(EnsembleError, match=r"'title', 'review'.*text_column="):
        records(ruler, "a.jsonl")


@pytest.mark.parametrize("given", [(ONE, {"id": 1}), Path("a.txt"), ONE.encode()])
def test_what_is_no_text_is_not_spelled_out_as_one(ruler, given):
    with pytest.raises(EnsembleError, match=":2: expected a record"):
        records(ruler, [TWO, given])


def test_a_corpus_keeps_its_tokens_and_sentences(trained, sample):
    def sentences(docs):
        return [[t.text for t in s] for doc in docs for s in doc.sents]

    tag(trained.nlp, SAMPLE / "test.conll", "out.conll")
    assert sentences(read_corpus("out.conll")) == sentences(sample["test"])


def test_a_folder_s_files_are_named_by_their_paths(ruler):
    files = {"a.txt": f"{ONE}\r\n\r\n{TWO}", "b/c.md": TWO, "b/empty.txt": ""}
    others = {"a.ann": "T1\tPER 0 3\tAda", "t.csv": "text\nOslo", "logo.png": "\0"}
    for name, content in (files | others).items():
        write(f"in/{name}", content)
    with pytest.warns(EnsembleWarning, match=r"logo\.png"):
        found = records(ruler, "in")
    assert {r["id"]: r["text"] for r in found} == files | {"t.csv:1": "Oslo"}


def test_what_is_skipped_or_joined_is_told(ruler):
    with pytest.warns(EnsembleWarning, match="split='line'"):
        assert len(records(ruler, write("a.txt", "Ada\nBo\nOslo\n"))) == 1
    with pytest.warns(EnsembleWarning, match="Reviews, May"):
        assert len(records(ruler, write("a.csv", '"Reviews, May",\nid,text\n1,A'))) == 1


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        ('id,review\n1,"A, b, c"\n2,text\n3,D', r"a\.csv:1: .*\['id', 'review'\]"),
        ('id,text\n1,A\n2,"B\n3,C\n', r"a\.csv:3: .*quote left open"),
        ("id,text\n", "no text"),
    ],
)
def test_a_bad_table_is_named_and_nothing_is_written(ruler, content, problem):
    with pytest.raises(EnsembleError, match=problem):
        tag(ruler, write("a.csv", content), "out.jsonl")
    assert [path.name for path in Path().iterdir()] == ["a.csv"]


def test_a_text_that_fails_is_named_and_the_earlier_output_stays():
    nlp = with_ruler()
    nlp.add_pipe("fails_on_boom")
    rows = [f"r{i},{'boom' if i == 1_200 else 'Oslo'}" for i in range(1_300)]
    write("a.csv", "\n".join(["id,text", *rows]))
    with pytest.raises(EnsembleError, match=r"a\.csv:1202: .*'r1200'.*It went off"):
        tag(nlp, "a.csv", write("out.jsonl", "earlier"), overwrite=True)
    assert Path("out.jsonl").read_text() == "earlier"
    assert len(list(Path().iterdir())) == 2


@pytest.mark.slow
def test_texts_are_written_before_the_last_is_read(ruler):
    done, waiting = [0], []

    def stream():
        for i in range(1_500):
            waiting.append(i - done[-1])
            yield "Oslo"

    result = tag(ruler, stream(), "out.spacy", progress=done.append)
    assert (result.texts, result.entities) == (1_500, {"LOC": 1_500})
    assert max(waiting) <= 1_000
    docs = DocBin(store_user_data=True).from_disk("out.spacy").get_docs(ruler.vocab)
    assert [doc.user_data["id"] for doc in docs] == list(range(1, 1_501))


@pytest.mark.parametrize(
    "content", [f"{TWO}\n", f"id,text\n1,{TWO}\n", json.dumps({"text": TWO})]
)
def test_from_standard_input_to_standard_output(saved, content):
    result = run(saved, "-", input=content)
    (line,) = [line for line in result.stdout.splitlines() if line.startswith("{")]
    assert json.loads(line)["text"] == TWO
    assert "Found 1 entity in 1 text." in result.output


def test_the_command_writes_a_row_for_each_entity(saved):
    write("a.tsv", f"id\tnote\nx\t{ONE}\ny\tNothing.\n")
    assert run(saved, "a.tsv", "--text-column", "note", "-o", "o.csv").exit_code == 0
    assert list(csv.reader(Path("o.csv").read_text("utf-8-sig").splitlines())) == [
        ["id", "start", "end", "label", "text", "score"],
        ["x", "0", "3", "PER", "Ada", ""],
        ["x", "8", "12", "LOC", "Oslo", ""],
    ]


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"output": "a.txt"}, "one of the inputs"),
        ({"output": "out.pdf"}, r"\.jsonl, \.csv"),
        ({"split": "page"}, "file, paragraph or line"),
        ({"threshold": 0.5}, "weighted_vote_ner"),
    ],
)
def test_mistakes(ruler, options, problem):
    with pytest.raises(EnsembleError, match=problem):
        tag(ruler, write("a.txt", ONE), **{"output": "out.jsonl"} | options)
    assert Path("a.txt").read_text() == ONE


@pytest.mark.slow
def test_two_processes_write_the_same_file(trained, texts):
    many = texts * (2_500 // len(texts))
    alone = records(trained.nlp, many, threshold=0.8)
    assert records(trained.nlp, many, threshold=0.8, jobs=2) == alone
