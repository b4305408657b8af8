"""Scripts that put no spaces between words. Each of their characters is a token.

That needs no dictionary, and no entity can end inside a token.
"""

import re
from typing import Any

from spacy_ga_ensemble.core.token_rules import add_token_rules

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


def is_unspaced(character: str) -> bool:
    return _IS_UNSPACED.match(character) is not None


def split_unspaced(tokenizer: Any, lang: str | None) -> None:
    """Make a rule-based spaCy tokenizer end a token on both sides of each one.

    Vowel signs are tokens too, as they are in corpora with a character a line.
    """
    own = f"[{UNSPACED}{HANGUL * (lang == 'ko')}]"
    beside = f"(?<={own}){_PUNCTUATION}|{_PUNCTUATION}(?={own})"
    add_token_rules(tokenizer, own, infix=f"{beside}|(?<={own})|(?={own})")
