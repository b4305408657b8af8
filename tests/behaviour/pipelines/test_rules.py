"""Rules on characters, lists of names, and `always` and `never`."""

import json
import random
import re
import unicodedata
from pathlib import Path

import openpyxl
import pytest
import spacy
import srsly
from spacy.tokens import Doc, DocBin

from spacy_ga_ensemble import EnsembleError, EnsembleWarning, evaluate, tag
from tests.helpers import SAMPLE, entities, refuse, succeed

SSN = [{"TEXT": {"REGEX": r"^\d{3}-\d{2}-\d{4}$"}}]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, *lines):
    rows = (each if isinstance(each, str) else json.dumps(each) for each in lines)
    Path(name).write_text("".join(f"{row}\n" for row in rows), "utf8")
    return name


def pipeline(voted=None, always=(), never=(), **vote):
    """Its vote finds the `voted` phrases. The multilingual tokenizer loads soonest."""
    nlp = spacy.blank("xx")
    nlp.add_pipe("ner_sentencizer")
    ruler = nlp.add_pipe("span_ruler", "model", config={"spans_key": "model"})
    phrases = voted or {"Oslo": "LOC"}
    ruler.add_patterns([{"label": v, "pattern": k} for k, v in phrases.items()])
    nlp.add_pipe("weighted_vote_ner", "vote", config={"members": ["model"], **vote})
    if always or never:
        nlp.add_pipe("ner_rules", config={"always": [*always], "never": [*never]})
    return nlp


def texts(nlp, text):
    doc = nlp(text)
    assert doc.text == text
    return [entity.text for entity in doc.ents]


def test_a_regex_matches_characters_whatever_the_tokens():
    rows = write(
        "rows.jsonl",
        {"label": "CASE", "regex": r"C-\d+"},
        {"label": "PAIR", "regex": r" one\.\s+Two "},
        {"label": "EMPTY", "regex": "q*"},
        '{"label": "WORD", "regex": "\\bcat\\b"}',
    )
    doc = pipeline(always=[rows, "email"])(
        "Mail:Bo@Acme.com xC-12y one.\n\nTwo cats, a cat in Oslo."
    )
    assert entities(doc) == [
        *(("Bo@Acme.com", "EMAIL"), ("C-12", "CASE"), ("one.\n\nTwo", "PAIR")),
        *(("cat", "WORD"), ("Oslo", "LOC")),
    ]
    assert len(list(doc.sents)) == 1
    assert [span.text for span in doc.spans["model"]] == ["Oslo"]
    assert [span.text for span in doc.spans["vote"]] == [e.text for e in doc.ents]
    [saved] = DocBin().from_bytes(DocBin(docs=[doc]).to_bytes()).get_docs(doc.vocab)
    assert [entity._.ga_ensemble_score for entity in saved.ents] == [1.0] * 5


def test_splitting_gives_what_spacys_retokenizer_gives():
    nlp = spacy.blank("xx")
    nlp.add_pipe(
        "ner_rules",
        config={"always": [write("r.jsonl", {"label": "X", "regex": "x+"})]},
    )
    rng = random.Random(0)
    for _ in range(50):
        words = ["".join(rng.choices("abx", k=rng.randint(1, 4))) for _ in range(6)]
        parse = {"heads": [0, *map(rng.randrange, range(1, 6))], "deps": ["dep"] * 6}
        ours, theirs = (
            Doc(nlp.vocab, words, [True] * 6, tags=words, **parse) for _ in range(2)
        )
        ours.user_data["id"], ours.spans["kept"] = 7, [ours[2:4]]
        with theirs.retokenize() as retokenizer:
            for token in theirs:
                if len(parts := re.findall("x+|[ab]+", token.text)) > 1:
                    heads = [token.head if token.i else (token, 0)]
                    heads += [(token, 0)] * (len(parts) - 1)
                    retokenizer.split(token, parts, heads)
        assert nlp(ours) is ours
        assert [(t.text_with_ws, t.idx) for t in ours] == [
            (t.text_with_ws, t.idx) for t in theirs
        ]
        starts = [len(" ".join([*words[:i], ""])) for i in range(6)]
        heads = [t.head.idx for t in ours if t.idx in starts]
        assert heads == [starts[head] for head in parse["heads"]]
        assert [t.tag_ for t in ours if t.idx in starts] == words
        assert ours.spans["kept"][0].text == " ".join(words[2:4])
        assert ours.user_data == {"id": 7}
        assert [e.text for e in ours.ents] == re.findall("x+", ours.text)


@pytest.mark.parametrize(
    "content",
    [
        "\ufeffMaria Okafor\r\n\r\n  José   O'Neil \r\n",
        "MARIA OKAFOR\njosé o’neil",
        unicodedata.normalize("NFD", "Name\nMaria\xa0Okafor\nJosé O'Neil\n"),
        '"Full name"\n"Maria Okafor"\n"José O\'Neil"\n',
        "Name\nOkafor, Maria\nO'Neil, José\n",
        "Staff list\n\nname\nMaria Okafor\nJosé O'Neil\n",
        "Okafor, Maria\nO'Neil, José\n",
        "id;name;unit\n1;Maria Okafor;Sales\n2;José O'Neil;Legal\n",
        "Maria Okafor\n\nJosé O'Neil\nAl Roy\nBo Li\n",
        '["Maria Okafor", "José O\'Neil"]',
        '{"PER": ["Maria Okafor", "José O\'Neil"]}',
        "Staff,,\n,,\nFirst Name,Last Name,At\nMaria,Okafor,Sales\nJosé,O'Neil\n,,",
        "Name;Vorname\nOkafor;Maria\nO'Neil;José\n",
        "name,surname\nMaria Okafor,Okafor\nJosé,O'Neil\n",
        "Staff list\nName\nMaria Okafor\nJosé O'Neil\n",
        "Maria Okafor <mo@acme.com>\nDr. José O'Neil (Sales)\n",
        "Maria Okafor, Sales\nO'Neil, José A.\n",
        "Name\tUnit\r\nMaria Okafor\tSales\r\nJosé O'Neil\tLegal".encode("utf-16"),
    ],
)
def test_a_list_as_people_save_it(content):
    Path("staff.csv").write_bytes(
        content.encode() if isinstance(content, str) else content
    )
    text = "Name, Full name: Maria Okafor met José O'Neil in Sales."
    found = texts(pipeline(always=["PER=staff.csv"]), text)
    assert found == ["Maria Okafor", "José O'Neil"]


def test_a_list_in_a_workbook():
    book = openpyxl.Workbook()
    for row in [["Staff"], [], ["Surname", "First name"], ["Li", "Bo"], ["Ek", None]]:
        book.active.append(row)
    book.save("staff.xlsx")
    found = texts(pipeline(always=["PER=staff.xlsx"]), "Staff: Bo Li, Li Bo, Bo, Ek")
    assert found == ["Bo Li", "Li Bo", "Ek"]


def test_a_name_that_is_an_ordinary_word_needs_its_capital():
    names = write("names.txt", "Rose", "Will", "Okafor", "grant")
    nlp = pipeline(always=[f"PER={names}"])
    found = texts(nlp, "Prices rose, as Rose, WILL, okafor or grant will say.")
    assert found == ["Rose", "WILL", "okafor", "grant"]
    assert texts(nlp, "i will ask rose") == ["rose"]


def test_rows_in_an_array_with_other_capitals():
    rows = write("rows.json", json.dumps([{"Label": "A", "REGEX": "C-."}], indent=2))
    assert texts(pipeline(always=[rows]), "See C-1.") == ["C-1"]


def test_names_as_texts_spell_them():
    names = ("Maria Okafor", "José", "Ann", "Will", "Don", "山田 太郎", "김민수", "राम")
    nlp = pipeline(always=["PER=" + write("names.txt", *names)])
    for before, name, after in [
        *(("", "MARIA OKAFOR", "’s"), ("to:", "maria\n  okafor", ".")),
        *(("<i>", "Maria</i> <b>Okafor", "</b>"), ("", "Maria Oka-\nfor", "")),
        *(
            ("", "Maria Oka\xadfor", ""),
            ("", "Jose\u0301", ""),
            ("", "Jos&eacute;", ""),
        ),
        *(("Annual Joanna ", "Ann", "_1"), ("I will ask ", "Will", "")),
        *(
            ("Don't, ", "Don", ""),
            ("私は", "山田太郎", "です"),
            ("박김민수 ", "김민수", "는"),
        ),
        ("रामायण ", "राम", "।"),
    ]:
        [entity] = nlp(before + name + after).ents
        assert (entity.start_char, entity.text) == (len(before), name)


def test_names_agree_with_a_search_for_each():
    rng = random.Random(0)
    words = ["Al", "Ala", "Bo", "Boa", "Cy"]
    names = {" ".join(rng.choices(words, k=rng.randint(2, 4))) for _ in range(15)}
    nlp = pipeline(always=["PER=" + write("names.txt", *sorted(names))])
    for _ in range(50):
        text = " ".join(rng.choices(words, k=12))
        expected = {
            word.start() + found.start()
            for name in names
            for found in re.finditer(rf"(?=\b({name})\b)", text)
            for word in re.finditer(r"\w+", found[1])
        }
        assert {token.idx for token in nlp(text) if token.ent_type} == expected


def test_the_rest_of_an_entity_stays():
    voted = {"Maria Okafor": "PER", "Mail:Bo@Acme.com": "PER", "Okafor/Li": "PER"}
    names = write("names.txt", "Okafor", "Anna Lena", "Lena Berg Ek")
    nlp = pipeline(voted, always=[f"STAFF={names}", "email"])
    assert entities(
        nlp("Maria Okafor, Mail:Bo@Acme.com Okafor/Li, Anna Lena Berg Ek")
    ) == [
        *(("Maria", "PER"), ("Okafor", "STAFF"), ("Bo@Acme.com", "EMAIL")),
        *(("Okafor", "STAFF"), ("Li", "PER")),
        *(("Anna", "STAFF"), ("Lena Berg Ek", "STAFF")),
    ]


def test_what_an_earlier_component_set_stays():
    nlp = pipeline({"Oslo Times": "ORG"}, always=["email"])
    ruler = nlp.add_pipe("entity_ruler", first=True)
    ruler.add_patterns([{"label": "LOC", "pattern": "Oslo", "id": "Q585"}])
    doc = nlp("to:bo@acme.com Oslo Times")
    assert [(e.text, e.id_) for e in doc.ents] == [
        ("bo@acme.com", ""),
        ("Oslo", "Q585"),
    ]


def test_a_pipeline_with_rules_is_saved_without_paths_and_with_its_needs():
    nlp = pipeline(always=["PER=" + write("private.txt", "Bo Li"), "PAY=card"])
    nlp.to_disk("saved")
    Path("private.txt").unlink()
    assert "private" not in Path("saved/config.cfg").read_text()
    loaded = spacy.load("saved")
    assert "[rules]" in loaded.meta["requirements"][-1]
    for _ in range(2):
        with loaded.memory_zone():
            found = entities(loaded("x:Bo Li:4111111111111111"))
            assert found == [("Bo Li", "PER"), ("4111111111111111", "PAY")]


def test_never_removes_an_entity_on_its_words_alone():
    voted = {"Paris": "LOC", "Paris Hilton": "PER", "Sir": "PER", "Acme Inc.": "ORG"}
    text = "Paris Hilton saw Paris. Dear Sir, Sir of Acme Inc."
    names = write("not.txt", "paris", "Dear Sir", "Acme Inc")
    rows = write("not.jsonl", {"regex": r"Paris\b"}, {"label": "LOC", "pattern": "Sir"})
    nlp = pipeline(voted, spans_key="all", never=[rows])
    assert texts(nlp, text) == ["Paris Hilton", "Sir", "Sir", "Acme Inc."]
    voted.pop("Paris Hilton")
    assert texts(pipeline(voted, never=[names]), text) == ["Sir"]
    assert texts(pipeline(voted, never=[f"org={names}"]), text)[-1] == "Sir"
    with pytest.warns(EnsembleWarning, match="for PERSON, so it removes nothing"):
        pipeline(voted, never=[f"PERSON={names}"])(text)


def test_a_never_name_is_an_exception_to_a_pattern_but_not_to_a_name():
    never = [write("not.txt", "help@acme.com", "Bo Li"), "email"]
    nlp = pipeline(always=["email", "PER=" + write("staff.txt", "Bo Li")], never=never)
    assert texts(nlp, "Bo Li, help@acme.com, bo@acme.com") == ["Bo Li", "bo@acme.com"]


def test_nested_entities_keep_those_around_a_match():
    voted = {"Bank of Bergen": "ORG", "Oslo Times": "ORG", "Oslo": "LOC", "Rome": "PER"}
    always = ["LOC=" + write("places.txt", "Bergen", "Rome")]
    nlp = pipeline(
        voted, always, [f"ORG={write('not.txt', 'Oslo Times')}"], spans_key="sc"
    )
    doc = nlp("Bank of Bergen, Oslo Times, Rome")
    outermost = [("Bank of Bergen", "ORG"), ("Oslo", "LOC"), ("Rome", "LOC")]
    assert entities(doc) == outermost
    nested = {(span.text, span.label_) for span in doc.spans["sc"]}
    assert nested == {*outermost, ("Bergen", "LOC")}


@pytest.mark.parametrize("rule", ["span", "token"])
def test_explain_names_the_rule_that_decided(rule):
    voted = {"Oslo": "LOC", "Sir": "PER", "Rome": "PER"}
    always = ["email", "LOC=" + write("places.txt", "Bergen", "Rome")]
    nlp = pipeline(voted, always, [write("not.txt", "Sir")], rule=rule)
    doc = nlp("Mail:bo@acme.com Sir, Rome or Oslo")
    explained = nlp.get_pipe("vote").explain(doc)
    assert [
        (doc[e.start : e.end].text, e.label[-3:], e.outcome, e.rule) for e in explained
    ] == [
        ("bo@acme.com", "AIL", "accepted", "email"),
        ("Sir", "PER", "overruled", "not.txt:1"),
        ("Rome", "PER", "overruled", "places.txt:2"),
        ("Rome", "LOC", "accepted", "places.txt:2"),
        ("Oslo", "LOC", "accepted", None),
    ]
    assert "accepted (email)" in str(explained[0])


@pytest.mark.parametrize(
    ("pattern", "text"),
    [
        (SSN, "123-45-6789"),
        ([{"SHAPE": "ddd-dd-dddd"}], "123-45-6789"),
        ([{"TEXT": {"REGEX": r"^\(\d+\)$"}}, {"SHAPE": "ddd-dddd"}], "(415) 555-0134"),
        (
            [{"ORTH": "("}, {"IS_DIGIT": True}, {"ORTH": ")"}, {"ORTH": "5-0"}],
            "(4) 5-0",
        ),
        ([{"lower": {"regex": {"IN": ["^a.$", "^b"]}, "NOT_IN": ["as"]}}], "Ab"),
    ],
)
def test_a_token_pattern_matches_what_the_tokenizer_splits(pattern, text):
    nlp = pipeline(always=[write("p.jsonl", {"label": "ID", "pattern": pattern})])
    assert texts(nlp, f"Such as {text}, in Oslo.") == [text, "Oslo"]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"label": "A", "regex": "("}, "this pattern cannot be used: missing"),
        ({"label": "A", "regex": ""}, "a ruler's pattern looks like"),
        ({"label": "A", "pattern": r"C-\d+"}, "this would be matched letter by"),
        ({"regex": "a"}, "a ruler's pattern looks like"),
        ({"label": "A", "regex": "a", "pattern": "a"}, "a ruler's pattern looks like"),
        (
            {"label": "A", "pattern": [{"LOWER": "new york"}]},
            "this pattern asks for one",
        ),
        (
            {"label": "A", "pattern": [{"TEXT": {"REGEX": r"\d+ \d"}}]},
            "this pattern asks",
        ),
    ],
)
def test_a_bad_row_is_named_by_its_line(row, message):
    rows = write("p.jsonl", {"label": "A", "regex": "a"}, "", row)
    with pytest.raises(EnsembleError, match=f"p.jsonl:3: {message}"):
        tag(spacy.blank("xx"), ["A text."], "out.jsonl", always=rows)
    assert not Path("out.jsonl").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    "rule", [{"regex": "(a|aa)+$"}, {"pattern": [{"TEXT": {"REGEX": "(a|aa)+$"}}]}]
)
def test_endless_backtracking_is_an_error_with_its_line(rule):
    rows = write("p.jsonl", "", {"label": "A", **rule})
    with pytest.raises(
        EnsembleError, match=r"p\.jsonl:2: this regular expression took"
    ):
        tag(pipeline(), ["Fine.", "a" * 80 + "b"], "out.jsonl", always=rows)
    assert not Path("out.jsonl").exists()


def tagged(nlp, text, **rules):
    tag(nlp, [text], "out.jsonl", **rules)
    [record] = srsly.read_jsonl("out.jsonl")
    return [(text[s["start"] : s["end"]], s["label"]) for s in record["spans"]]


def test_how_rules_are_named():
    nlp, text = pipeline(), "Bo Li, bo@acme.com"
    Path("year=1").mkdir()
    row = {"label": "PER", "pattern": "Bo Li"}
    for source in (
        *(write("a=b.jsonl", row), write("year=1/a.jsonl", row)),
        *(
            "PER=" + write("year=1/a=b.txt", "Bo Li"),
            write("two.csv", "Bo Li,PER", "Al,PER"),
        ),
        *(Path(write("email", row)), "./email"),
    ):
        assert tagged(nlp, text, always=source) == [("Bo Li", "PER")]
    with pytest.warns(EnsembleWarning, match=r"give \./email"):
        assert tagged(nlp, text, always="TO=email") == [("bo@acme.com", "TO")]
    for source, message in [
        ("emails", "no such file. The ready rules are email, url"),
        (write("names.txt", "Bo Li"), "needs a label, as in PER=names.txt"),
        (SAMPLE / "dev.conll", "use `combine`"),
        (write("out.tsv", "a\tO", "b\tO", "c\tO", "Bo\tB-PER"), "use `combine`"),
        ("ID=" + write("ids.txt", "C-[0-9]+"), "ids.txt:1: .* regular expression"),
        ("PER=" + write("empty.txt", ""), "there are no patterns"),
    ]:
        with pytest.raises(EnsembleError, match=message):
            tagged(nlp, text, always=source)
    with pytest.raises(EnsembleError, match="one of the inputs"):
        tag(nlp, [text], "two.csv", never="PER=two.csv", overwrite=True)


def test_tag_adds_rules_and_leaves_the_pipeline_as_it_was():
    never, text = write("not.txt", "Oslo"), "Oslo, 192.0.2.1, bo@acme.com"
    for nlp in (pipeline(), pipeline(always=["ip"])):
        before = nlp.to_bytes(exclude=["vocab"]), entities(nlp(text))
        found = tagged(nlp, text, always=["email"], never=[never])
        assert found == [*before[1][1:], ("bo@acme.com", "EMAIL")]
        assert (nlp.to_bytes(exclude=["vocab"]), entities(nlp(text))) == before


def test_a_corpus_keeps_its_tokens_and_sentences():
    rows = [
        "Mail:Bo@Acme.com\tB-EMAIL",
        "or\tO",
        "Bo\tB-PER",
        "",
        "Li\tB-PER",
        "Oslo\tB-LOC",
        "",
    ]
    corpus, always = (
        write("in.conll", *rows),
        ["email", "PER=" + write("n.txt", "Bo Li")],
    )
    tag(pipeline(), corpus, "out.conll", always=always)
    assert Path("out.conll").read_text().splitlines() == rows
    assert evaluate(pipeline(always=always), corpus).overall.f1 == 1


@pytest.mark.parametrize("source", ["email", "EMAIL=list.txt", "rows.jsonl"])
def test_a_member_splits_tokens_after_another_has_run(source):
    write("list.txt", "bo@acme.com")
    write("rows.jsonl", {"label": "EMAIL", "regex": r"\w+@\w+\.com"})
    nlp = pipeline(members=["model", "mail"])
    member = nlp.add_pipe("pattern_ner", "mail", before="vote", config={"path": source})
    member.initialize(list)
    nlp.to_disk("saved")
    copy = spacy.util.load_model_from_config(nlp.config).from_bytes(nlp.to_bytes())
    for each in (nlp, spacy.load("saved"), copy):
        assert texts(each, "Mail:Bo@Acme.com in Oslo") == ["Bo@Acme.com", "Oslo"]


@pytest.mark.slow
def test_train_saves_the_rules_and_no_path(tmp_path):
    (private := tmp_path / "private-folder").mkdir()
    staff = write(private / "staff.txt", "Zed Quux")
    rows = write(private / "ner_rules.jsonl", {"label": "ID", "pattern": SSN})
    printed = succeed(
        *("train", SAMPLE / "dev.conll", "--lang", "en", "-o", "model", "--jobs", 1),
        *("--always", f"STAFF={staff}", "--always", "email", "--always", rows),
        *("--never", write(private / "not.txt", "London")),
        *(
            "--member",
            f"LOC={write(private / 'places.txt', 'Oslo')}",
            "--member",
            "url",
        ),
    )
    assert "before --always and --never" in printed
    private.rename("gone")
    saved = [file.read_bytes() for file in Path("model").rglob("*") if file.is_file()]
    assert not any(b"private-folder" in data for data in saved)
    text = "zed quux, Mail:Bo@Acme.com, 123-45-6789, flew to London from 192.0.2.1"
    assert "missing.txt: there is no such" in refuse(
        "tag", "model", write("in.txt", text), "--never", "missing.txt"
    )
    succeed("tag", "model", "in.txt", "-o", "out.jsonl", "--always", "ip", "--jobs", 2)
    [record] = srsly.read_jsonl("out.jsonl")
    assert [(text[s["start"] : s["end"]], s["label"]) for s in record["spans"]] == [
        *(("zed quux", "STAFF"), ("Bo@Acme.com", "EMAIL")),
        *(("123-45-6789", "ID"), ("192.0.2.1", "IP")),
    ]
