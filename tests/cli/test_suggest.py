import json
from pathlib import Path

import pytest
import spacy
from spacy.cli import app
from typer.testing import CliRunner

import spacy_ga_ensemble.cli  # noqa: F401  (adds the commands)
from spacy_ga_ensemble import read_corpus, suggest
from spacy_ga_ensemble.core.errors import EnsembleError


@pytest.fixture(scope="module")
def committee():
    """Three rulers agree on Oslo, split over Ada and Bo, and one alone knows dates."""
    nlp = spacy.blank("en")
    known = {"a": ["Ada", "Bo"], "b": ["Ada"], "c": []}
    for name, people in known.items():
        ruler = nlp.add_pipe("span_ruler", name, config={"spans_key": name})
        patterns = [("PER", person) for person in [*people, "Zed"]] + [("LOC", "Oslo")]
        patterns += [("DATE", "Monday")] * (name == "a")
        ruler.add_patterns([{"label": k, "pattern": v} for k, v in patterns])
    nlp.add_pipe("weighted_vote_ner", config={"members": list(known)})
    return nlp


def chosen(nlp, texts, count):
    return [record["text"] for record in suggest(nlp, texts, count=count).records]


def test_disputed_sentences_come_first_with_the_vote_s_entities(committee):
    text = "Oslo is cold. We met on Monday. Then Ada flew to Oslo.\n\n...\n\nIt rained."
    result = suggest(committee, [text], count=10)
    first, *others = result.records
    assert first["text"] == "Then Ada flew to Oslo."
    assert first["label"] == [[5, 8, "PER"], [17, 21, "LOC"]]
    assert first["meta"] == {"passage": 0, "start_char": 32, "disagreement": 0.889}
    assert [record["meta"]["disagreement"] for record in others] == [0, 0, 0]


def test_near_duplicates_and_a_settled_name_give_way(committee):
    texts = [
        "Ada won 12 games in May.",
        "Ada won 47 games in MAY!",
        "Ada won 12 long games in May.",
        "Nobody here has ever met Ada.",
        "A much longer line than those ends with Bo.",
    ]
    assert chosen(committee, texts, 9) == [texts[0], texts[4], texts[3]]


def test_a_long_stream_keeps_its_best_and_leaves_no_words_behind(committee):
    def stream():
        yield "Bo is early."
        for i in range(2_500):
            yield f"Ada saw {i} birds there. " + "".join(
                chr(97 + int(d)) for d in str(i)
            )
        yield "Late came Ada."

    before = len(committee.vocab.strings)
    assert chosen(committee, stream(), 2) == ["Bo is early.", "Late came Ada."]
    assert len(committee.vocab.strings) == before


def test_the_command_s_file_is_a_corpus(trained, sample, tmp_path):
    text, output = tmp_path / "raw.txt", tmp_path / "next.jsonl"
    text.write_text("\n\n".join(doc.text for doc in sample["test"]), "utf8")
    arguments = ["ga-ensemble", "suggest", str(trained.output), str(text), "-n", "8"]
    result = CliRunner().invoke(app, [*arguments, "-o", str(output)])
    assert result.exit_code == 0, result.output
    records = [json.loads(line) for line in output.read_text().splitlines()]
    assert len(records) == 8
    assert records[0]["meta"]["disagreement"] > 0
    found = [ent.text for doc in read_corpus(output, lang="en") for ent in doc.ents]
    assert found == [r["text"][a:b] for r in records for a, b, _ in r["label"]]


def test_mistakes(committee, tmp_path):
    with pytest.raises(EnsembleError, match="at least two"):
        suggest(spacy.blank("en"), ["Hello."])
    with pytest.raises(EnsembleError, match="count must be"):
        suggest(committee, ["Hello."], count=0)
    with pytest.raises(EnsembleError, match="outside the text"):
        suggest(committee, tmp_path, Path(tmp_path, "next.jsonl"))
