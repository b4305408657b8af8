"""`redact` writes what it read, with the entities hidden and all else as it was."""

import csv
import gzip
import io
import json
import random
import zipfile
import zlib

import pytest
import spacy
from spacy.tokens import Doc, DocBin, Span

import spacy_ga_ensemble as ensemble
from spacy_ga_ensemble import CorpusOptions, EnsembleError
from tests.helpers import refuse, run

pytestmark = pytest.mark.filterwarnings("ignore:The recall is unknown")

TEXT, HIDDEN = "Inês Vaz left Porto.", "[PER] left [LOC]."


@pytest.fixture(scope="module")
def nlp():
    pipeline = spacy.blank("en")
    person = [{"ORTH": "Inês"}, {"IS_SPACE": True, "OP": "?"}, {"ORTH": "Vaz"}]
    pipeline.add_pipe("entity_ruler").add_patterns(
        [
            {"label": "PER", "pattern": person},
            {"label": "PER", "pattern": "Bo Reed"},
            {"label": "LOC", "pattern": "Porto"},
        ]
    )
    return pipeline


@pytest.fixture(scope="module")
def model(nlp, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ruler")
    nlp.to_disk(folder)
    return folder


@pytest.fixture
def redacted(nlp, tmp_path):
    def redact(name, content, **settings):
        source, output = tmp_path / name, tmp_path / f"out-{name}"
        is_text = isinstance(content, str)
        source.write_bytes(content.encode() if is_text else content)
        redact.result = ensemble.redact(nlp, source, output, **settings)
        return output.read_bytes().decode() if is_text else output.read_bytes()

    return redact


@pytest.mark.parametrize(
    ("name", "layout"),
    [
        ("a.txt", "\ufeff\r\n  @ \r\nAnd more.\r\n\r\n\r\n@"),
        ("a.txt", "@\r\r@\n \n"),
        ("a.csv", '\ufeffid;Text;n\r\n"1";"He said ""no""; @";007\r\n\r\n2;@;\r\n'),
        ("a.csv", 'sep=,\nid, text\n1, @\nid, text\n2,  "@"\n,\n'),
        ("a.csv", 'text,id\n"One,\ntwo @",1'),
        ("a.tsv", 'id\ttext\n1\t"Well, @\n2\t@ "so"\n'),
        ("a.jsonl", '{"n":1.50,"text" : "@","id":1e3, "x":NaN}\r\n\r\n"@"\r\n'),
        ("a.jsonl", '{"text": "@", "copy": {"of": "@"}} {"text": "No."}\n'),
        ("a.json", '{\n\t"data": [\n\t\t{"body": "@"},\n\t\t{"body": ""}\n\t]\n}'),
        ("a.json", '{"id": {"0": 4, "1": 5}, "text": {"0": "@", "1": "So @"}}'),
        ("a.json", '```json\n["@", "No."]\n```\n'),
        ("a.json", '[{"id": 3, "data": {"text": "@"}}]'),
        ("a.csv", "id,text\n"),
    ],
)
def test_only_the_entities_change(redacted, name, layout):
    assert redacted(name, layout.replace("@", TEXT)) == layout.replace("@", HIDDEN)


@pytest.mark.parametrize("split", ["file", "line", "paragraph"])
def test_any_split_gives_the_whole_file(redacted, split):
    layout = "\n@\n\nNo.\n@\n\n"
    written = redacted("a.txt", layout.replace("@", TEXT), split=split)
    assert written == layout.replace("@", HIDDEN)


@pytest.mark.parametrize(
    ("named", "exact", "mark"),
    [
        ("cp1252", "cp1252", ""),
        ("utf-8-sig", "utf-8", ""),
        ("utf-8-sig", "utf-8", "\ufeff"),
        ("utf-16", "utf-16-be", "\ufeff"),
        ("utf-16", "utf-16-le", "\ufeff"),
    ],
)
def test_the_encoding_and_compression_stay(redacted, named, exact, mark):
    content = gzip.compress(f"{mark}text\né {TEXT}\n".encode(exact))
    written = redacted("a.csv.gz", content, options=CorpusOptions(encoding=named))
    assert gzip.decompress(written) == f"{mark}text\né {HIDDEN}\n".encode(exact)


@pytest.mark.parametrize("seed", range(12))
def test_random_tables_read_back_with_their_other_cells(redacted, seed):
    rng = random.Random(seed)
    pieces = ["Porto", "Bo Reed", '"', '""', ",", ";", "\n", "x", "é", "'"]
    cell = lambda: " ".join(["a", *rng.choices(pieces, k=rng.randrange(6))])  # noqa: E731
    rows = [["id", "text", "note"], *([cell(), cell(), cell()] for _ in range(8))]

    def written(rows):
        file = io.StringIO()
        csv.writer(file, delimiter=",;"[seed % 2], quoting=seed // 2 % 2).writerows(
            rows
        )
        return file.getvalue()

    hidden = [
        [a, b.replace("Porto", "#####").replace("Bo Reed", "#######"), c]
        for a, b, c in rows
    ]
    found = redacted("a.csv", written(rows), mask="#")
    # A cell that is the same as its row's text is hidden too.
    hidden = [
        [new[1] if x == old[1] else x for x in new]
        for old, new in zip(rows, hidden, strict=True)
    ]
    assert found == written(hidden)


def test_stand_ins(nlp):
    text = "Bo Reed met Inês Vaz in Porto, and then Bo Reed left."

    def hidden(**settings):
        return ensemble.redact(nlp, [text, {"text": "Inês Vaz"}], **settings).records

    assert hidden(numbered=True) == [
        "[PER_1] met [PER_2] in [LOC_1], and then [PER_1] left.",
        {"text": "[PER_1]"},
    ]
    assert hidden(labels="loc", mask="█")[0] == text.replace("Porto", "█████")


@pytest.mark.parametrize(
    ("text", "hidden"),
    [
        ("Inês\nVaz left.", "[PER]\n left."),
        ("Inês Vaz left. VAZ and Vaz's dog", "[PER] left. [PER] and [PER]'s dog"),
        ("Bo Reed cut a reed", "[PER] cut a reed"),
        ("Bo Reed <bo.reed@x.org>", "[PER] <[PER]@x.org>"),
        ('<a href="/p/reed"> Bo Reed </a>', '<a href="/p/[PER]"> [PER] </a>'),
        ("Inês Vaz mailto:ines.v@x.org", "[PER] mailto:[PER]@x.org"),
        ("Bo Reed breed9@x.org help@x.org", "[PER] [PER]@x.org help@x.org"),
        ("Inês Vaz x.org/u/In%C3%AAs%20V/all", "[PER] x.org/u/[PER]/all"),
    ],
)
def test_other_mentions_are_hidden(nlp, text, hidden):
    assert ensemble.redact(nlp, [text]).records == [hidden]


def test_a_text_file_s_paragraphs_share_their_names(redacted):
    layout = "{} left.\n\n{} met {}.\n\n" + "No.\n\n" * 1500 + "{}\n"
    text = layout.format("Inês Vaz", "Bo Reed", "Vaz", "Bo Reed")
    written = redacted("a.txt", text, numbered=True)
    assert written == layout.format("[PER_1]", "[PER_2]", "[PER_1]", "[PER_2]")
    assert redacted.result.texts == 1
    written = redacted("b.txt", text, numbered=True, split="paragraph")
    assert written == layout.format("[PER_1]", "[PER_1]", "Vaz", "[PER_1]")


@pytest.mark.parametrize("instruction", ["", "Find the names.\n\nText: "])
@pytest.mark.parametrize("name", ["a.jsonl", "a.json"])
@pytest.mark.filterwarnings("ignore:.*read as a corpus")
def test_a_chat_s_answer_follows_its_text(redacted, name, instruction):
    def chats(*texts):
        records = [
            {
                "messages": [
                    {"role": "user", "content": instruction + text},
                    {"role": "assistant", "content": json.dumps({"PER": [person]})},
                ]
            }
            for text, person in texts
        ]
        lines = map(json.dumps, records if name == "a.jsonl" else [records])
        return "\n".join(lines)

    written = redacted(name, chats((TEXT, "Inês Vaz"), ("Ask Bo Reed", "Bo Reed")))
    assert written == chats((HIDDEN, "[PER]"), ("Ask [PER]", "[PER]"))


def test_a_mask_makes_no_formula(redacted):
    assert redacted("a.txt", "Porto", mask="-") == "-----"
    with pytest.raises(EnsembleError, match="for a formula"):
        redacted("a.csv", "id,text\n1,Porto +1\n", mask="-")


def test_fields_that_quote_the_text_follow_it(redacted):
    def record(text, person, first, last, place):
        at = text.index(place)
        return {
            "id": "r",
            "text": text,
            "labels": [1, 3],
            "tokens": [first, last, "left", place, "."],
            "spans": [
                {"start": 0, "end": len(person), "label": "PER", "text": person},
                {"start": at - 5, "end": at - 1, "label": "VERB", "text": "left"},
            ],
            "input_spans": [[at, at + len(place), "LOC"]],
            "entities": {"LOC": [place], last: "PER"},
            "author": "Inês Vaz",
        }

    old = record(TEXT, "Inês Vaz", "Inês", "Vaz", "Porto")
    new = record(HIDDEN, "[PER]", "[PER]", "[PER]", "[LOC]")
    for others in ([], [{"text": "No."}], [{"text": ""}]):
        written = redacted("a.json", json.dumps([*others, old]))
        assert json.loads(written) == [*others, new]
    assert redacted.result.unchanged == ["id", "labels", "author"]


def test_a_table_s_entities_follow_its_text(redacted):
    row = "text,entity,label,start,end,spans\n{},{},LOC,{},{},\"[({}, {}, 'LOC')]\"\n"
    written = redacted("a.csv", row.format(TEXT, "Porto", 14, 19, 14, 19))
    assert written == row.format(HIDDEN, "[LOC]", 11, 16, 11, 16).replace(
        "(", "["
    ).replace(")", "]")


@pytest.mark.parametrize(
    ("name", "layout"),
    [
        (
            "a.conll",
            "-DOCSTART- O\r\n\r\n{0} B-PER\r\n{1} I-PER\r\nleft O\r\n{2} O\r\n",
        ),
        ("a.tsv", "1\tIn\tO\n2\t{2}\tB-LOC\n3\t.\tO\n"),
        ("a.iob", "{0}|B-PER {1}|I-PER left|O {2}|B-LOC\n"),
        ("a.csv", "word,tag\n{0},B-PER\n{1},I-PER\nleft,O\n{2},O\n.,O\n"),
        (
            "a.conllu",
            "# text = {0} {1} {2}\n1\t{0}\t{0}\tPROPN\t_\t_\t0\troot\t_\t_\n"
            "2\t{1}\t{1}\tPROPN\t_\t_\t1\tflat\t_\t_\n"
            "3\t{2}\t{2}\tPROPN\t_\t_\t1\tobl\t_\tGloss={2}\n",
        ),
        (
            "a.jsonl",
            '{{"tokens": ["{0}", "{1}"], "ner_tags": ["B-PER", "I-PER"]}}\n'
            '{{"tokens": ["In", "{2}"], "ner_tags": ["O", "B-LOC"]}}\n',
        ),
        (
            "a.json",
            '[[["{0}", "B-PER"], ["{1}", "I-PER"]], [["in", "O"], ["{2}", "O"]]]',
        ),
    ],
)
def test_a_corpus_keeps_its_tokens_and_tags(redacted, name, layout):
    written = redacted(name, layout.format("Inês", "Vaz", "Porto"))
    assert written == layout.format("[PER]", "[PER]", "[LOC]")


def test_a_record_that_a_corpus_leaves_out_is_not_copied(redacted):
    records = [{"text": TEXT, "spans": [], "answer": x} for x in ("accept", "reject")]
    records[1]["text"] = "Bo Reed stayed."
    content = "".join(f"{json.dumps(record)}\n" for record in records)
    assert "Reed" not in redacted("a.jsonl", content)
    with pytest.raises(EnsembleError, match="cannot be written back"):
        redacted("b.jsonl", content, options=CorpusOptions(word_column="text"))


def test_a_docbin_keeps_no_hidden_string(redacted, nlp):
    doc = Doc(nlp.vocab, ["Inês", "Vaz", "left"], lemmas=["inês", "vaz", "leave"])
    doc.ents = doc.spans["sc"] = [Span(doc, 0, 2, "PER", kb_id="Ines_Vaz_1970")]
    doc.user_data |= {"id": 7, "about": ["Vaz"], ("._.", "alias", 5, None): "Vaz"}
    written = redacted("a.spacy", DocBin(store_user_data=True, docs=[doc]).to_bytes())
    assert b"vaz" not in zlib.decompress(written).lower()
    (new,) = DocBin().from_bytes(written).get_docs(spacy.blank("en").vocab)
    assert [token.lemma_ for token in new] == ["[PER]", "[PER]", "leave"]
    assert [(e.text, e.label_) for e in (*new.ents, *new.spans["sc"])] == 2 * [
        ("[PER] [PER]", "PER")
    ]
    assert new.user_data["id"] == 7


@pytest.mark.slow
def test_a_workbook_keeps_no_hidden_string(redacted):
    openpyxl = pytest.importorskip("openpyxl")

    def saved(*other):
        book, file = openpyxl.Workbook(), io.BytesIO()
        for row in (["n", "text"], [1.5, TEXT], [2, "No."], ["=A2+A3", "Porto"]):
            book.active.append(row)
        book.active["B2"].hyperlink = "mailto:Vaz@example.org"
        book.create_sheet("Notes").append(other)
        book.save(file)
        return file.getvalue()

    written = io.BytesIO(redacted("a.xlsx", saved("Checked")))
    assert list(openpyxl.load_workbook(written).active.values)[1:] == [
        (1.5, HIDDEN),
        (2, "No."),
        ("=A2+A3", "[LOC]"),
    ]
    with zipfile.ZipFile(written) as archive:
        assert not any(b"Vaz" in archive.read(name) for name in archive.namelist())
    assert redacted.result.unchanged == [
        "n",
        "the sheet Notes",
        "the file's author",
        "formulas",
    ]
    with pytest.raises(EnsembleError, match="holds a copy"):
        redacted("b.xlsx", saved(TEXT))


@pytest.mark.slow
def test_a_workbook_of_tokens_keeps_its_tags(redacted):
    openpyxl = pytest.importorskip("openpyxl")

    def rows(*names):
        words, tags = (*names, 1999), ("B-PER", "I-PER", "B-LOC", "O")
        return [("word", "tag"), *zip(words, tags, strict=True)]

    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows("Inês", "Vaz", "Porto"):
        book.active.append(row)
    book.save(file)
    written = openpyxl.load_workbook(io.BytesIO(redacted("a.xlsx", file.getvalue())))
    assert list(written.active.values) == rows("[PER]", "[PER]", "[LOC]")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["a.parquet", "a.feather"])
def test_a_typed_table_keeps_its_types(redacted, name):
    pa = pytest.importorskip("pyarrow")
    from pyarrow import feather, parquet

    def table(text, place):
        at = text.index(place)
        spans = [[{"start": at, "end": at + 5, "text": place}], None]
        texts = pa.array([text, None]).dictionary_encode()
        return pa.table({"n": pa.array([1, 2], "int8"), "text": texts, "spans": spans})

    library, file = parquet if "parquet" in name else feather, io.BytesIO()
    write = getattr(library, "write_table", feather.write_feather)
    write(table(TEXT, "Porto"), file)
    written = redacted(name, file.getvalue())
    assert library.read_table(io.BytesIO(written)) == table(HIDDEN, "[LOC]")
    assert b"Porto" not in written


def test_a_folder_holds_only_what_was_read(model, tmp_path):
    source, output = tmp_path / "mail", tmp_path / "safe"
    (source / "old").mkdir(parents=True)
    for name in ("a.txt", "old/b.md", "a.ann", "scan.pdf", ".a.txt.swp"):
        (source / name).write_text(TEXT, encoding="utf-8")
    (source / "c.csv").write_text(f"text,owner\n{TEXT},x\n", encoding="utf-8")
    (source / "empty.txt").touch()
    printed = run("redact", model, source, "-o", output).output
    assert {
        file.relative_to(output).as_posix(): file.read_text()
        for file in output.rglob("*")
        if file.is_file()
    } == {
        "a.txt": HIDDEN,
        "old/b.md": HIDDEN,
        "c.csv": f"text,owner\n{HIDDEN},x\n",
        "empty.txt": "",
    }
    assert "Left as they were: owner" in printed
    assert all(name in printed for name in ("a.ann", "scan.pdf", ".a.txt.swp"))
    assert "Vaz" not in printed


def test_a_pipe_gets_the_text_alone(model):
    result = run("redact", model, "-", stdin=f"{TEXT}\n")
    assert result.stdout == f"{HIDDEN}\n"


@pytest.mark.parametrize(
    ("name", "content", "problem"),
    [
        ("a.jsonl", '{"text": "Hello"}\n{"note": "@"}\n', "a.jsonl:2: expected a"),
        ("a.jsonl", '{"text": "@", "text": "Porto"}\n', "a field twice"),
        ("a.csv", "1,@\n2,@\n", "needs a header"),
        ("a.csv", "id,text\n1,@\n2,@,3\n", "a.csv:3: this row has 3"),
        ("a.txt", "1|t|@\n1|a|So.\n1\t14\t19\tPorto\tLOC\tQ1\n", "Give --mask"),
    ],
)
def test_a_failure_quotes_and_leaves_nothing(model, tmp_path, name, content, problem):
    source = tmp_path / "in"
    source.mkdir()
    (source / "0.txt").write_text(TEXT, encoding="utf-8")
    (source / name).write_text(content.replace("@", TEXT), encoding="utf-8")
    printed = refuse("redact", model, source, "-o", tmp_path / "out")
    assert problem in printed
    assert "Vaz" not in printed
    assert list(tmp_path.iterdir()) == [source]


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({"mask": ","}, "no space, quote or separator"),
        ({"mask": "**"}, "one character"),
        ({"mask": "*", "numbered": True}, "not both"),
        ({"labels": ["PERSON"]}, "Choose from: LOC, PER"),
        ({"recall": 95}, "from 0 to 1"),
        ({"output": "b.jsonl"}, "same kind of file"),
        ({"output": "a.txt"}, "one of the inputs"),
    ],
)
def test_bad_settings_are_refused(nlp, tmp_path, monkeypatch, settings, problem):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.txt").write_text("Porto")
    with pytest.raises(EnsembleError, match=problem):
        ensemble.redact(nlp, "a.txt", **{"output": "b.txt"} | settings)
