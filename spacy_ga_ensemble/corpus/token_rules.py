"""Rules that are added to a spaCy tokenizer, which saves them with the pipeline.

In scripts that put no spaces between words, each character is a token. That needs no
dictionary, and no entity can end inside a token. The danda, which ends a sentence in
the scripts of India, is a token too.
"""

import re
from typing import Any

from spacy.attrs import ORTH
from spacy.lang.char_classes import ALPHA_UPPER
from spacy.util import compile_suffix_regex

OWN_TOKENIZER = "ga_ensemble.own_tokenizer.v1"
MARK_TOKENIZER = "ga_ensemble.mark_tokenizer.v1"

UNSPACED = (
    "\u0e00-\u0eff"  # Thai and Lao
    "\u0f00-\u0fff"  # Tibetan
    "\u1000-\u109f"  # Burmese
    "\u1780-\u17ff"  # Khmer
    "\u3001-\u312f\u31f0-\u31ff"  # kana, bopomofo and their punctuation
    "\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af"  # Chinese characters
    "\uff01-\uff0f\uff1a-\uff1f\uff5b-\uff9f"  # wide punctuation and narrow kana
)
# Korean has spaces, but writes a particle straight after a name.
HANGUL = "\uac00-\ud7a3"
_IS_UNSPACED = re.compile(f"[{UNSPACED}]")
_PUNCTUATION = r"[!-/:-@\[-`{-~\u00ab\u00b7\u00bb\u200b\u2010-\u2027]"

# These end a token even with no space after them, which a full stop need not.
# Bengali writers often type the last, a currency sign of the same shape.
DANDAS = "\u0964\u0965\u09f7"


def is_unspaced(character: str) -> bool:
    return _IS_UNSPACED.match(character) is not None


def split_unspaced(tokenizer: Any, lang: str | None) -> None:
    """Make a rule-based spaCy tokenizer end a token on both sides of each one.

    Vowel signs are tokens too, as they are in corpora with a character a line.
    """
    own = f"[{UNSPACED}{HANGUL * (lang == 'ko')}]"
    beside = f"(?<={own}){_PUNCTUATION}|{_PUNCTUATION}(?={own})"
    _add_rules(tokenizer, own, infix=f"{beside}|(?<={own})|(?={own})")


def split_at_dandas(tokenizer: Any) -> None:
    """Make a rule-based spaCy tokenizer end a token on both sides of a danda."""
    danda = f"[{DANDAS}]"
    # An infix rule cannot split a token's first character from the rest.
    _add_rules(tokenizer, danda, infix=danda, prefix=f"^{danda}")


def in_any_case(language: Any) -> tuple[dict[str, Any], re.Pattern[str]]:
    """The special cases and suffixes of a pipeline's `Defaults`, for any letter case.

    spaCy's rules for full stops go by case. They cut `u.s.` and `ST.`, and in some
    languages they leave a sentence's full stop on a word in capitals.
    """
    own = language.tokenizer_exceptions
    short = (word.upper() for word in own if re.fullmatch(r"[^\W\d]{2,}\.", word))
    cases = {word: [{ORTH: word}] for word in short} | own
    after_capitals = rf"(?:(?<=[{ALPHA_UPPER}]{{2}})|(?<=\w\w-[{ALPHA_UPPER}]))\."
    suffixes = compile_suffix_regex(
        [*(language.suffixes or ()), after_capitals]
    ).pattern
    return cases, re.compile(rf"(?!\.$(?<=\b[^\W\d]\.[^\W\d]\.))(?:{suffixes})")


def _add_rules(
    tokenizer: Any, characters: str, infix: str, prefix: str | None = None
) -> None:
    """Rules about the class `characters`, unless it has them or has no rules at all."""
    changed: dict[str, Any] = {}
    if infixes := _pattern_without(characters, tokenizer, "infix_finditer"):
        changed["infix_finditer"] = re.compile(f"{infix}|{infixes}").finditer
    if prefix and (
        prefixes := _pattern_without(characters, tokenizer, "prefix_search")
    ):
        changed["prefix_search"] = re.compile(f"{prefix}|{prefixes}").search
    # Anything with a full stop inside may pass for a URL, and then stays whole.
    if urls := _pattern_without(characters, tokenizer, "url_match"):
        changed["url_match"] = re.compile(f"(?!.*{characters}){urls}").match
    if changed:
        # Each change would load the special cases again, which slows `spacy.load`.
        special_cases, tokenizer.rules = tokenizer.rules, {}
        for rule, function in changed.items():
            setattr(tokenizer, rule, function)
        tokenizer.rules = special_cases


def _pattern_without(characters: str, tokenizer: Any, rule: str) -> str | None:
    compiled = getattr(getattr(tokenizer, rule, None), "__self__", None)
    if isinstance(compiled, re.Pattern) and characters not in compiled.pattern:
        return compiled.pattern.removeprefix("(?u)")
    return None
