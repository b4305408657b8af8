"""A pipeline's vocab while it tags a long stream, and no caller sees a Doc."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

from spacy.attrs import IS_SPACE, LANG
from spacy.language import Language

from spacy_ga_ensemble.corpus.tokenizing import MarkTokenizer, RuleTokenizer
from spacy_ga_ensemble.pipeline.batch_pipe import BatchPipe
from spacy_ga_ensemble.pipeline.dense import DenseSource
from spacy_ga_ensemble.pipeline.external import ExternalMember
from spacy_ga_ensemble.pipeline.overruling import Overruler

# The vocab keeps the words that it meets until it has gained this many strings. The
# common words are then known, which makes tokenizing several times as fast.
_KEPT_STRINGS = 30_000


class BoundedVocab:
    def __init__(self, nlp: Language) -> None:
        self._nlp, self._most = nlp, len(nlp.vocab.strings) + _KEPT_STRINGS

    def zone(self) -> AbstractContextManager[Any]:
        """For one chunk of texts, whose Docs must not outlive it."""
        is_full = len(self._nlp.vocab.strings) > self._most
        return self._nlp.memory_zone() if is_full else nullcontext()


def skip_attributes(nlp: Language) -> None:
    """Give new words no `shape_`, `like_num` and so on, if no component reads those.

    They are half of the time of tokenizing. The vocab stays without them, so this is
    only for a pipeline that the caller has loaded for itself.
    """
    is_plain = type(nlp.tokenizer) in (RuleTokenizer, MarkTokenizer)
    if is_plain and all(_reads_only_text(each) for _, each in nlp.components):
        vocab: Any = nlp.vocab
        vocab.lex_attr_getters = {
            n: vocab.lex_attr_getters[n] for n in (IS_SPACE, LANG)
        }


def _reads_only_text(component: object) -> bool:
    if not type(component).__module__.startswith(f"{__package__}."):
        return False
    if isinstance(component, Overruler):
        rules = (rule for own in component.rules.values() for rule in own.rules)
        return all(isinstance(rule.get("pattern", ""), str) for rule in rules)
    is_ours = isinstance(component, BatchPipe | DenseSource)
    return is_ours and not isinstance(component, ExternalMember)
