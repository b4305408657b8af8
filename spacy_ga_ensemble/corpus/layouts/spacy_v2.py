"""The training format of spaCy 2: paragraphs of sentences of tokens."""

from collections.abc import Iterator

from spacy_ga_ensemble.corpus.layouts.fields import Fields, objects_in, sentence_of
from spacy_ga_ensemble.corpus.layouts.mentions import MentionReader
from spacy_ga_ensemble.corpus.records import Passage, Sentence
from spacy_ga_ensemble.corpus.source import SourceFile


def read_paragraphs(
    record: Fields, source: SourceFile, line: int
) -> Iterator[Sentence | Passage]:
    source.chose("in the layout of", "spaCy 2")
    for paragraph in objects_in(record["paragraphs"], "paragraphs", source, line):
        listed = objects_in(paragraph.get("sentences"), "sentences", source, line)
        sentences = [
            objects_in(x.get("tokens"), "tokens", source, line) for x in listed
        ]
        text, spans = paragraph.get("raw"), paragraph.get("entities")
        has_tags = any("ner" in token for tokens in sentences for token in tokens)
        if not has_tags and isinstance(text, str) and isinstance(spans, list):
            mentions = list(MentionReader(text, source, line).read(spans))
            yield Passage(text, mentions, line)
            continue
        yield Sentence(starts_document=True)
        for tokens in sentences:
            columns = {
                "word": ("orth", [token.get("orth") for token in tokens]),
                "tag": ("ner", [token.get("ner") or "-" for token in tokens]),
                "pos": ("tag", [token.get("tag") or "" for token in tokens]),
            }
            yield sentence_of(columns, source, line)
