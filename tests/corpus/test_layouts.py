"""The cases of each layout that a random corpus does not show."""

import io
import json
import sys

import pytest

from spacy_ga_ensemble import EnsembleError
from spacy_ga_ensemble.corpus import CorpusOptions
from spacy_ga_ensemble.corpus.predictions import read_predictions
from tests.corpus.layouts import Text, parquet, pieces, region, workbook

INES = Text(1, ["Ines", "Vaz", "left", "Porto", "."], [(0, 2, "PER"), (3, 4, "LOC")])
RAIN = Text(2, ["It", "rained", "all", "day", "."], [])
ENTITIES = [("Ines Vaz", "PER"), ("Porto", "LOC")]
ROWS = [{"tokens": INES.words, "ner_tags": INES.tags}]
NOT_FOUND = "entity string that is not whole tokens of its text"


def test_a_string_marks_each_whole_occurrence_and_the_longest_wins(read):
    text = "Porto Bank lent Portofino money in Porto, and Porto grew."
    strings = {"LOC": ["Porto", "Braga", "Portof"], "ORG": ["porto bank"]}
    result = read([{"text": text, "entities": strings}], "a.jsonl")
    assert result.entities == [("Porto Bank", "ORG"), *[("Porto", "LOC")] * 2]
    assert result.repairs == {NOT_FOUND: 2}


@pytest.mark.parametrize(
    "cell",
    [
        "PER: Ines Vaz | LOC: Porto",
        "Ines Vaz:PER, Porto:LOC",
        "Ines Vaz - PER\nPorto - LOC",
        "Ines Vaz/PER; Porto/LOC",
        "0:8:PER; 14:19:LOC",
        '```json\n{"Ines Vaz": "PER", "Porto": "LOC"}\n```',
        "<PER>Ines Vaz</PER> left <LOC>Porto</LOC> .",
        {"PER": [[0, 8]], "LOC": [[14, 19]], "location": []},
        [{"s": 0, "e": 8, "l": "PER"}, {"s": 14, "e": 19, "l": "LOC"}],
        {"name": "Ines Vaz; Porto", "type": "PER; LOC"},
    ],
)
def test_ways_to_spell_a_list_of_entities(read, cell):
    assert read([{"text": INES.text, "entities": cell}], "a.jsonl").entities == ENTITIES


@pytest.mark.parametrize(
    "content",
    [
        "Satz,Ausdruck,Klasse\n{0},Ines Vaz,PER\n{0},Porto,LOC\n",
        "{0},0,8,PER\n{0},14,19,LOC\n",
        "text,start,end,label\n{0},0.0,8.0,PER\n,14.0,19.0,LOC\n",
        "Sentence #,Sentence,Tag\nSentence: 1,{0},B-PER I-PER O B-LOC O\n",
        "0,1\nInes,B-PER\nVaz,I-PER\nleft,O\nPorto,B-LOC\n.,O\n",
    ],
)
def test_tables_whose_header_says_little(read, content):
    result = read(content.format(INES.text), "a.csv")
    assert (result.words, result.entities) == (INES.words, ENTITIES)


@pytest.mark.parametrize(
    "answer",
    [
        lambda t: {"text": t.text, "entities": list(pieces(t))},
        lambda t: list(pieces(t)),
        lambda t: [{**p, "index": 1, "entity": p["entity"][2:]} for p in pieces(t)],
        lambda t: [{**p, "start": None, "end": None} for p in pieces(t)],
        lambda t: [{"text": s, "label": x} for *_, x, s in t.entities],
        lambda t: {"text": t.text, "entities": t.by_label(lambda *each: each[3])},
        lambda t: t.by_label(lambda *each: each[3]),
    ],
)
def test_a_perfect_system_is_read_as_perfect(read, write, answer):
    texts = [INES, RAIN, INES]
    gold = read("\n".join("".join(f"{w} {x}\n" for w, x in t.pairs) for t in texts))
    output = write([answer(text) for text in texts], "system.jsonl")
    found = read_predictions(output, gold.corpus, CorpusOptions())
    assert list(found) == gold.corpus.token_list.entities


def test_gold_and_predictions_come_from_their_own_columns(read, write):
    content = "word,pred,true\nInes,O,B-PER\nleft,O,O\nPorto,B-LOC,O\n"
    gold = read(content, "a.csv")
    found = read_predictions(write(content, "a.csv"), gold.corpus, CorpusOptions())
    assert (gold.entities, list(found)) == ([("Ines", "PER")], [(2, 3, "LOC")])


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ("Porto B-LOC|B-ORG\nBank I-ORG\nfell O\n", "a.conll"),
        ("Porto B-ORG B-LOC\nBank I-ORG\nfell O\n", "a.conll"),
        ("Porto\tB-LOC\tB-ORG\nBank\tO\tI-ORG\nfell\tO\tO\n", "a.conll"),
        ("Porto (ORG(LOC*)\nBank *)\nfell *\n", "a.conll"),
        (
            "# global.columns = ID FORM NE\n1\tPorto\t1:LOC;2:ORG\n2\tBank\t2\n"
            "3\tfell\t*\n",
            "a.conllu",
        ),
        ("<ORG><LOC>Porto</LOC> Bank</ORG> fell\n", "a.txt"),
    ],
)
def test_every_way_to_nest_keeps_the_outermost(read, content, name):
    result = read(content, name)
    assert result.entities == [("Porto Bank", "ORG")]
    assert result.repairs == {"nested entity": 1}


def test_inclusive_ends_before_a_vowel_sign(read):
    record = {"text": "सीता दिल्ली गई", "label": [[0, 3, "PER"], [5, 10, "LOC"]]}
    assert read([record], "a.jsonl").entities == [("सीता", "PER"), ("दिल्ली", "LOC")]


def test_a_hash_is_a_token_where_outside_is_an_empty_cell(read):
    result = read("Porto\tB-LOC\nis\t\n#\t\n1\t\n")
    assert result.words == ["Porto", "is", "#", "1"]


def test_a_label_with_a_space(read):
    result = read("Ines B-Given Name\nleft O\nus O\n")
    assert result.entities == [("Ines", "Given Name")]


def test_word_pieces_are_joined(read):
    result = read("[CLS] O\nPor B-LOC\n##to X\nslept O\n[SEP] O\n")
    assert (result.words, result.entities) == (["Porto", "slept"], ENTITIES[1:])


def test_the_tag_of_a_multiword_row_goes_to_its_words(read):
    rows = [("1", "Banco", "NE=B-ORG"), ("2-3", "do", "NE=I-ORG"), ("2", "de", "_")]
    rows += [("3", "o", "_"), ("4", "Sul", "NE=I-ORG"), ("5", "caiu", "NE=O")]
    content = "".join(f"{i}\t{w}\t_\t_\t_\t_\t_\t_\t_\t{x}\n" for i, w, x in rows)
    assert read(content, "a.conllu").entities == [("Banco de o Sul", "ORG")]


def test_label_studio_rows_that_repeat_a_task_or_have_no_annotation(read):
    regions = [region(*each) for each in INES.entities]
    task = {"id": 1, "text": INES.text, "annotator": 1}
    rows = [
        task | {"annotation_id": 2, "updated_at": "2", "label": regions},
        task | {"annotation_id": 1, "updated_at": "1", "label": regions[:1]},
        {"id": 2, "text": RAIN.text, "annotator": "", "annotation_id": ""},
    ]
    result = read(json.dumps(rows), "a.json")
    assert (result.words, result.entities) == (INES.words, ENTITIES)


def test_label_studio_fields_under_a_project_s_own_names(read):
    regions = [region(*each) for each in INES.entities]
    row = {"id": 1, "story": INES.text, "annotator": 1, "annotation_id": 1}
    assert read([row | {"names": regions}], "a.jsonl").entities == ENTITIES


def test_a_region_with_no_label_is_unknown(read):
    regions = [region(0, 8, "PER", "Ines Vaz"), {"start": 14, "end": 19, "labels": []}]
    result = read([{"text": INES.text, "label": regions}], "a.jsonl")
    assert (result.entities, result.unknown) == (ENTITIES[:1], ["Porto"])


def test_a_classification_answer_says_nothing_of_entities(read):
    spans = [{"start": 14, "end": 19, "label": "LOC"}]
    records = [
        {"text": INES.text, "spans": spans, "answer": "accept"},
        {"text": RAIN.text, "label": "WEATHER", "answer": "accept"},
    ]
    assert read(records, "a.jsonl").unknown == RAIN.words


def test_a_space_added_after_a_pubtator_title(read):
    content = "7|t|Ines Vaz \n7|a|left Porto\n7\t14\t19\tPorto\tLOC\n7\tCID\tD1\tD2\n"
    assert read(content, "a.txt").entities == ENTITIES[1:]


def test_a_dataset_names_its_own_tags(read):
    import pyarrow.parquet

    names = {"_type": "ClassLabel", "names": ["O", "B-LOC", "I-PER", "B-PER"]}
    features = {"ner_tags": {"_type": "Sequence", "feature": names}}
    table = pyarrow.table(
        {"tokens": [INES.words] * 2, "ner_tags": [[3, 2, 0, 1, 0]] * 2},
        metadata={"huggingface": json.dumps({"info": {"features": features}})},
    )
    pyarrow.parquet.write_table(table, file := io.BytesIO(), row_group_size=1)
    assert read(file.getvalue(), "a.parquet").entities == ENTITIES * 2


@pytest.mark.parametrize(
    ("make", "name", "library"),
    [(parquet, "a.parquet", "pyarrow"), (workbook, "a.xlsx", "openpyxl")],
)
def test_a_missing_extra_is_named(read, monkeypatch, make, name, library):
    content = make(ROWS)
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(EnsembleError, match=rf"needs {library}.*\[tables\]"):
        read(content, name)
