"""The rules that have a name: addresses, telephone numbers, accounts and cards.

A pattern finds candidates in linear time, and a check says how much of one is real.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache, partial
from importlib.util import find_spec
from ipaddress import IPv6Address
from typing import Any

import regex

from spacy_ga_ensemble.core.errors import InputError
from spacy_ga_ensemble.corpus.token_rules import HANGUL, UNSPACED

_Check = Callable[[Any], int | None]  # from a candidate to where it really ends

# The library of the `rules` extra that each needs.
LIBRARIES = {"phone": "phonenumbers", "iban": "stdnum", "card": "stdnum"}

# In scripts without spaces, the words around an address touch it.
_LETTER = rf"[\p{{L}}\p{{M}}\d--[{UNSPACED}{HANGUL}]]"
_START, _END = rf"(?<!{_LETTER})", rf"(?!{_LETTER})"
_SPACE, _DASH = r"[ \xa0\u2009\u202f]", r"[-\u2010-\u2013]"
_GAP = rf"(?:{_SPACE}{{1,2}}|{_SPACE}?{_DASH}{_SPACE}?|{_SPACE}?\r?\n|\.)"
_HOST = rf"{_LETTER}++(?:-++{_LETTER}++)*+"
_IN_URL = r"""[^\s<>"`|\\()\[\]{}“”‘’«»…—\u3000-\u303f\uff01-\uff65]"""
_BRACKETED = rf"\({_IN_URL}*+\)|\[[\w:.%]*+\](?!\()"
_TEXT_GOES_ON = rf"(?<=[0-9A-Za-z)])[{UNSPACED}{HANGUL}]"
_PATH = rf"(?:[.,;:!?'*]*+(?:(?!{_TEXT_GOES_ON}){_IN_URL}|{_BRACKETED}))"
# Without a scheme, other endings are too often those of files, or a missed space.
_DOMAINS = "com|org|net|edu|gov|info|biz|io|dev|eu|uk|fr|de|nl|ch|ca|au|jp|cn|ru|br"
_OCTET = r"(?:25[0-5]|2[0-4][0-9]|[01]?[0-9]?[0-9])"
_VERSION = r"(?i:\b(?:v|ver|versi[oó]ne?|release|build|section)[.:]?\s{0,3}|==)"
_CURRENCY = r"(?:\p{Sc}|\b(?:USD|EUR|GBP|CHF|JPY|kr|zł|euros?|dollars?)\b)"

# Dates, years, hours, a decimal and a social security number.
_NO_PHONE = regex.compile(
    r"(?:[0-3]?\d\D[0-3]?\d\D(?:19|20)\d\d|(?:19|20)\d\d\D[01]?\d\D[0-3]?\d)(?!\d)"
    r"|[0-3]\d[./-][0-3]\d[./-]\d\d(?: |$)|(?:(?:19|20)\d\d(?:\D+|$)){2,}$"
    r"|\d\d?\.\d\d ?[-–] ?\d\d?\.\d\d$|\d+\.\d+$|\d{3}-\d\d-\d{4}$"
)
_CUE = regex.compile(
    r"(?i)(?:\b(?:t[eé]l(?:[eé](?:ph|f)o[nm]\w*)?|phone|ph|tlf|fax|m[oó][bv]il\w*|mob"
    r"|cell\w*|call(?: me| us)?|whatsapp|тел\w*)\b|电话|電話|手机|전화|[☎📞])"
    r"(?:\W{1,3}(?:number|no|nr|is|at|on)\b){0,3}\W{0,4}$",
    regex.REVERSE,
)
_GROUP = regex.compile(r"[^\W_]+")


def _groups(found: Any) -> Iterator[tuple[int, list[str]]]:
    """Each end that a candidate may have, from the last, with the groups up to it."""
    groups = list(_GROUP.finditer(found[0]))
    for count in range(len(groups), 0, -1):
        yield found.start() + groups[count - 1].end(), [g[0] for g in groups[:count]]


def _ip(found: Any) -> int | None:
    if found["six"]:
        # Unlike `a[1::2]` and `Face::add`.
        if not regex.search(r"^::1$|\d\w\w|\w\d\w|\w\w\d|\.", found[0]):
            return None
        try:
            IPv6Address(found[0])
        except ValueError:
            return None
    return int(found.end())


def _iban(found: Any) -> int | None:
    from stdnum import iban

    for end, groups in _groups(found):
        number = "".join(groups)
        if len(number) >= 15 and iban.is_valid(number, check_country=False):
            return end
    return None


def _card(found: Any) -> int | None:
    from stdnum import luhn

    for end, groups in _groups(found):
        number, sizes = "".join(groups), list(map(len, groups))
        is_grouped = sizes[:-1] in ([], [4, 6], [4, 4, 4]) or sizes == [4, 4, 4, 4, 3]
        # Shorter numbers with other first digits are times and bar codes.
        least = {"3": 14, "4": 13 if len(sizes) > 1 else 16}.get(number[0], 16)
        if is_grouped and least <= len(number) <= 19 and luhn.is_valid(number):
            return end
    return None


@cache
def _regions() -> dict[tuple[int, ...], list[str]]:
    """The regions that write their own numbers in groups of these sizes."""
    import phonenumbers as phones

    regions = defaultdict(list, {(3, 3, 4): ["US"], (1, 3, 3, 4): ["US"]})
    regions[5, 5] = ["IN"]  # whose leading 0 is seldom written
    for region in sorted(phones.SUPPORTED_REGIONS):
        for kind in (phones.PhoneNumberType.FIXED_LINE, phones.PhoneNumberType.MOBILE):
            if number := phones.example_number_for_type(region, kind):
                usual = phones.format_number(number, phones.PhoneNumberFormat.NATIONAL)
                regions[tuple(map(len, _GROUP.findall(usual)))].append(region)
    return dict(regions)


def _is_phone(written: str, region: str | None, is_valid: bool = True) -> bool:
    import phonenumbers as phones

    try:
        number = phones.parse(written, region)
    except phones.NumberParseException:
        return False
    return (phones.is_valid_number if is_valid else phones.is_possible_number)(number)


def _phone(found: Any) -> int | None:
    text, start = found.string, found.start()
    ends = [(e, g) for e, g in _groups(found) if 7 <= len("".join(g)) <= 17]
    if found[0].lstrip("(").startswith(("+", "00")):
        for is_valid in (True, False) if "+" in found[0] else (True,):
            for end, groups in ends:
                if _is_phone("+" + "".join(groups).lstrip("0"), None, is_valid):
                    return end
        return None
    has_cue = _CUE.search(text, max(start - 40, 0), start)
    for end, groups in ends:
        written, digits = text[start:end], "".join(groups)
        sizes = tuple(map(len, groups))
        if _NO_PHONE.match(written) or (end < found.end() and text[end] in "-."):
            continue
        is_alone = end == found.end() and (has_cue or not found["before"])
        has_area = regex.match(r"(?:\d ?)?\((?!(?:19|20)\d\d)[\d -]{2,6}\)", written)
        least = 9 if len(sizes) > 1 else 10
        has_trunk = digits[0] == "0" and min(sizes) > 1 and len(digits) >= least
        if is_alone and len(digits) <= 12 and (has_cue or has_area or has_trunk):
            return end
        is_amount = max(sizes) == min(sizes[1:], default=3) == 3
        is_in_table = not (is_alone or has_trunk or regex.search(r"[^\d\s]", written))
        if len(digits) > 8 and len(sizes) > 1 and not (is_amount or is_in_table):
            if sizes == (3, 3, 4) and regex.fullmatch(r"\d+([-.])\d+\1\d+", written):
                return end
            if any(_is_phone(digits, each) for each in _regions().get(sizes, ())):
                return end
    return None


_RULES: dict[str, tuple[str, _Check | None]] = {
    "email": (
        rf"{_LETTER}(?:[.'’]?[{_LETTER}_%+\-\xad\u200b]|\\_)*+(*SKIP)@(?!\dx\.)"
        rf"(?:{_HOST}\.){{1,8}}(?!\d|(?<=\.(?:{_DOMAINS})\.)\p{{Lu}}\p{{Ll}}){_HOST}",
        None,
    ),
    "url": (
        rf"{_START}(?i:(?:https?|s?ftp)://|www\.(?={_LETTER})){_PATH}++"
        rf"|(?<![@.]|{_LETTER}){_HOST}(?:\.{_HOST})*+(*SKIP)(?!@)"
        rf"(?:(?<=\w\w\.(?:{_DOMAINS}))|(?<=\w\w\.(?!js|py)[a-z]{{2}})(?=/\w))"
        rf"(?::\d++)?(?:(?=[/?#]){_PATH}++)?",
        None,
    ),
    "ip": (
        rf"{_START}(?:(?P<six>(?=[0-9a-fA-F]{{0,4}}:[0-9a-fA-F:])(?!:[^:])"
        rf"(?:[0-9a-fA-F]{{0,4}}:){{2,8}}(?:{_OCTET}(?:\.{_OCTET}){{3}}|[0-9a-fA-F]{{1,4}}|(?<=::)))"
        rf"|(?=\d)(?<!\d\.|{_VERSION}){_OCTET}(?:\.{_OCTET}){{3}}(?!\.\d)){_END}",
        _ip,
    ),
    "iban": (
        rf"{_START}[A-Za-z]{{2}} ?[0-9]{{2}}(?:{_GAP}?[A-Za-z0-9]){{11,30}}{_END}",
        _iban,
    ),
    "card": (
        rf"(?=2[2-7]|[3-6])(?<!\d\.|\+){_START}[0-9]{{4,19}}+"
        rf"(?:{_GAP}[0-9]{{1,6}}+){{0,4}}{_END}",
        _card,
    ),
    "phone": (
        rf"(?=[\d(+])(?<!\d[-.]|{_CURRENCY} ?|{_VERSION})(?:{_START}|(?<!\d)(?=[+(]))"
        rf"(?<=(?P<before>\d[/{_SPACE}]|\w-|#)?)"
        rf"(?:\+ ?)?(?:\(\+?\d{{1,5}}(?:[ -]\d{{1,4}})?\)|\d{{1,17}}+)"
        rf"(?:(?:{_SPACE}?(?:{_DASH}|/){_SPACE}?|\.|{_SPACE}?)(?:\(\d{{1,5}}\)|\d{{1,12}}+))"
        rf"{{0,8}}(?![-.:]\d| ?(?:%|{_CURRENCY}(?!\d)))(?:{_END}|(?=x\d))",
        _phone,
    ),
}
READY = tuple(_RULES)


def ready_rule(name: str) -> Callable[[str], Iterator[tuple[int, int]]]:
    """A function from a text to where the rule's matches start and end."""
    if name in LIBRARIES and find_spec(LIBRARIES[name]) is None:
        advice = "pip install 'spacy-ga-ensemble[rules]'"
        raise InputError(f"this rule needs {LIBRARIES[name]}: {advice}", name)
    pattern, check = _RULES[name]
    return partial(_matches, regex.compile(pattern, regex.VERSION1), check)


def _matches(
    pattern: Any, check: _Check | None, text: str
) -> Iterator[tuple[int, int]]:
    at = 0
    while found := pattern.search(text, at):
        if end := check(found) if check else found.end():
            yield found.start(), end
        at = end or found.start() + 1
