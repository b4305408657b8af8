import pytest
import spacy
from spacy.tokens import Doc


def sentences(text, lang="en", **config):
    nlp = spacy.blank(lang)
    nlp.add_pipe("ner_sentencizer", config=config)
    doc = nlp(text)
    assert doc.text == text
    return [sentence.text.strip() for sentence in doc.sents]


@pytest.mark.parametrize(
    ("lang", "parts"),
    [
        ("en", ["Dr. Reed left the U.S. today. ", "Why?! ", "nobody knows"]),
        ("en", ['She said "go." ', '"No," he said (twice.) ', "Then"]),
        ("en", ["A title\n\n", "A wrapped\nline\r\n \r\n", "More"]),
        ("hi", ["राम आया।", "सीता गई। ", "देखो a.com॥", "अंत"]),
        ("xx", ["ରାମ ଆସିଲେ।", "ସୀତା ଗଲେ"]),
        ("xx", ["Dr. J. Reed saw St. Louis. ", "Then he left."]),
        ("zh", ["他来了。", "她走了！", "好"]),
    ],
)
def test_where_sentences_end(lang, parts):
    assert sentences("".join(parts), lang) == [part.strip() for part in parts]


def test_single_line_breaks_split_when_asked():
    assert sentences("one\ntwo", split_lines=True) == ["one", "two"]


def test_boundaries_that_a_doc_has_are_kept():
    nlp = spacy.blank("en")
    nlp.add_pipe("ner_sentencizer")
    doc = Doc(nlp.vocab, ["a", ".", "b", "c"], sent_starts=[True, False, False, True])
    assert [len(sentence) for sentence in nlp(doc).sents] == [3, 1]
