"""The `ner_sentencizer` factory."""

from spacy.language import Language
from spacy.pipeline import Pipe


@Language.factory(
    "ner_sentencizer",
    default_config={"split_lines": False},
    assigns=["token.is_sent_start", "doc.sents"],
)
def make_ner_sentencizer(nlp: Language, name: str, split_lines: bool) -> Pipe:
    from spacy_ga_ensemble.components.sentencizer import SentenceSplitter

    return SentenceSplitter(nlp, name, split_lines=split_lines)
