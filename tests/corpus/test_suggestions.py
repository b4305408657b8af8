import pytest

from spacy_ga_ensemble.corpus.suggestions import suggestion_record, write_records

PORTO = {"start": 10, "end": 15, "label": "LOC"}


@pytest.fixture
def record(english):
    doc = english("Well.  Ines left Porto ")
    doc.ents = [doc.char_span(7, 11, "PER")]
    return suggestion_record(doc[2:], {"disagreement": 0.5})


def test_the_record_suits_both_tools(record, read_path, tmp_path):
    assert record["text"] == "Ines left Porto"
    assert record["spans"] == [{"start": 0, "end": 4, "label": "PER"}]
    assert record["label"] == [[0, 4, "PER"]]
    write_records(tmp_path / "a.jsonl", [record])
    assert read_path(tmp_path / "a.jsonl", strict=True).entities == [("Ines", "PER")]


@pytest.mark.parametrize(
    ("correction", "names"),
    [
        ({"spans": [PORTO], "answer": "accept"}, ["Porto"]),
        ({"spans": [], "answer": "accept"}, []),
        ({"spans": None, "answer": "accept"}, []),
        ({"label": [[10, 15, "LOC"]], "Comments": []}, ["Porto"]),
        ({"label": [], "Comments": []}, []),
        ({"spans": [PORTO]}, ["Porto"]),
        ({"label": []}, []),
        ({"entities": [PORTO], "Comments": []}, ["Porto"]),
        ({"label": [], "Comments": [], "answer": "accept"}, []),
        ({"label": [], "Comments": [], "suggested": None}, []),
        ({"spans": [], "answer": "accept", "suggested": None}, []),
    ],
)
def test_the_corrected_field_is_read(record, read, correction, names):
    corrected = {k: v for k, v in (record | correction).items() if v is not None}
    result = read([corrected], "a.jsonl", strict=True)
    assert [text for text, _ in result.entities] == names
