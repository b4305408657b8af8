"""The rules that have a name, against the standard library and libraries' examples."""

import ipaddress
import random
import sys

import phonenumbers
import pytest
import spacy
from stdnum import iban, luhn

from spacy_ga_ensemble import EnsembleError
from tests.helpers import entities

NAMES = ["email", "url", "phone", "ip", "iban", "card"]
# Each is one entity in every frame.
FRAMES = [
    "{}",
    "Use {}.",
    "({})",
    "x: {}, and",
    "<b>{}</b>",
    "请用{}谢谢",
    '"{}"\n2 more',
]
TYPED = {
    "EMAIL": [
        *("Bo@Acme.com", "bo.o'neil+news@mail.acme.co.uk", "a_b-c@x-y.example"),
        *("józef@przykład.pl", "BO@ACME.COM", "12345@qq.com"),
    ],
    "URL": [
        *("https://example.com", "HTTP://EXAMPLE.COM/a?b=c&d=e#f", "www.example.no/a"),
        *("https://example.org/wiki/Oslo_(city)", "example.com", "example.it/menu"),
        *("http://192.0.2.1:8080/a", "http://[2001:db8::1]/a", "ftp://u:p@example.org"),
    ],
    "PHONE": [
        *("(415) 555-0134", "415-555-0134", "415.555.0134", "415 555 0134"),
        *("1-800-555-0199", "+1 (415) 555-0134", "+14155550134", "(415)555-0134"),
        *("020 7946 0958", "07700 900123", "07700900123", "+44 (0)20 7946 0958"),
        *("0044 20 7946 0958", "01 23 45 67 89", "01.23.45.67.89", "030/1234567"),
        *("612 34 56 78", "8 (912) 345-67-89", "98765 43210", "138 0013 8000"),
        *("03-1234-5678", "(11) 91234-5678", "06-12345678", "415\xa0555\xa00134"),
    ],
    "IP": ["192.0.2.1", "192.168.001.010", "::1", "2001:DB8::", "::ffff:192.0.2.1"],
    "IBAN": [
        *("GB82 WEST 1234 5698 7654 32", "GB82WEST12345698765432", "NO9386011117947"),
        *("de89 3704 0044 0532 0130 00", "DE89-3704-0044-0532-0130-00"),
    ],
    "CARD": [
        *("4111 1111 1111 1111", "4111-1111-1111-1111", "4111111111111111"),
        *("3782 822463 10005", "2223 0031 2200 3222", "5555 5555\n5555 4444"),
    ],
}
ORDINARY = [
    *("2024-01-15", "15.01.2024", "01/02/2024", "01-02-2024 10:30", "01.02.24 1030"),
    *("2024-01-15 10:30:45", "20240115123045", "1700000000000", "09.00-17.30"),
    *("1999-2004", "2021 2022 2023 2024", "(2019) 123-145", "12:30:45", "94103-1234"),
    *("v1.2.3.4", "version 10.0.0.1", "1.2.3", "10.0.19045.3803", "1.2.3.4.5"),
    *("$1,234,567.89", "612 345 678 €", "1.234.567.890", "123 456 789", "1000-2000"),
    *("0.123456789", "3.141592653589793", "-122.4194155", "ISBN 978-0-306-40615-7"),
    *("0-306-40615-2", "12 45 67 89 23 11 90", "123-45-6789", "4111 1111 1111 1112"),
    *("GB82 WEST 1234 5698 7654 33", "999.1.1.1", "00:1A:2B:3C:4D:5E", "a[1::2]"),
    *("std::vector", "react@18.2.0", "logo@2x.png", "@acme", "main.py", "ASP.NET"),
    *("ORD-0123456789", "#0123456789", "A.de Silva", "2+1234567"),
    "the end.It was Node.js/Deno, e.g. this. Call 15.01.2024",
]


@pytest.fixture(scope="module")
def nlp():
    nlp = spacy.blank("en")
    nlp.add_pipe("ner_rules", config={"always": NAMES})
    return nlp


@pytest.mark.parametrize("label", TYPED)
def test_what_people_type_is_found_whole(nlp, label):
    wrong = [
        (frame.format(typed), found)
        for typed in TYPED[label]
        for frame in FRAMES
        if (found := entities(nlp(frame.format(typed)))) != [(typed, label)]
    ]
    assert wrong == []


def test_dates_versions_and_prices_are_left_alone(nlp):
    docs = nlp.pipe(f"It was {each} then." for each in ORDINARY)
    assert [(doc.text, entities(doc)) for doc in docs if doc.ents] == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Mail:Bo@Acme.com,al@acme.com", ["Bo@Acme.com", "al@acme.com"]),
        ("Wait...bo@acme.com.Then go", ["bo@acme.com"]),
        ("[a](https://example.com/a), ok", ["https://example.com/a"]),
        ("Tel: 555-0134 or fax 4155550134", ["555-0134", "4155550134"]),
        ("415-555-0134 415-555-0135 24 hours", ["415-555-0134", "415-555-0135"]),
        ("020 7946 0958 020 7946 0959", ["020 7946 0958", "020 7946 0959"]),
        ("415-555-0134/415-555-0135", ["415-555-0134", "415-555-0135"]),
        ("Bo,415-555-0134,42,+14155550134,7", ["415-555-0134", "+14155550134"]),
        ("Ph-9876543210 Tel+44 20 7946 0958", ["9876543210", "+44 20 7946 0958"]),
        ("+1 415 555 0134 24 hours", ["+1 415 555 0134"]),
        ("7,4111 1111 1111 1111 12/29 123", ["4111 1111 1111 1111"]),
        (
            "415-555-0134 $5, 4111.1111.1111.1111.",
            ["415-555-0134", "4111.1111.1111.1111"],
        ),
        (
            r"o&#39;neil@acme.com bo\_li@acme.com",
            ["o&#39;neil@acme.com", r"bo\_li@acme.com"],
        ),
        ("<b>al</b>.li@acme.com", ["al</b>.li@acme.com"]),
        ("<b>bo@acme.com</b>Fax", ["bo@acme.com"]),
        ("+44 20 7946&nbsp;0958", ["+44 20 7946&nbsp;0958"]),
        ("BE68 5390 0754 7034 from me", ["BE68 5390 0754 7034"]),
        ("ip=192.0.2.1:80 addr:fe80::1/64", ["192.0.2.1", "fe80::1"]),
        (
            "bo&#64;acme.com and a\u200bl@acme.com",
            ["bo&#64;acme.com", "a\u200bl@acme.com"],
        ),
    ],
)
def test_a_match_ends_where_its_neighbour_starts(nlp, text, expected):
    assert [entity.text for entity in nlp(text).ents] == expected


def test_random_addresses_and_check_digits(nlp):
    rng = random.Random(0)
    for _ in range(60):
        groups = (rng.choice([0, rng.getrandbits(16)]) for _ in range(7))
        six = ipaddress.ip_address(":".join(f"{g:x}" for g in (0x2001, *groups)))
        digits = "".join(rng.choices("0123456789", k=18))
        card = f"4{digits[:14]}{luhn.calc_check_digit(f'4{digits[:14]}')}"
        account = f"DE{iban.calc_check_digits(f'DE00{digits}')}{digits}"
        expected = [
            (str(ipaddress.IPv4Address(rng.getrandbits(32))), "IP"),
            *((six.compressed, "IP"), (six.exploded, "IP"), (card, "CARD")),
            (iban.format(account), "IBAN"),
        ]
        assert entities(nlp(", ".join(text for text, _ in expected))) == expected


def test_the_example_number_of_each_region(nlp):
    formats = phonenumbers.PhoneNumberFormat
    missed = []
    for region in sorted(phonenumbers.SUPPORTED_REGIONS):
        number = phonenumbers.example_number(region)
        for form in (formats.E164, formats.INTERNATIONAL, formats.NATIONAL):
            typed = phonenumbers.format_number(number, form)
            text = f"Phone: {typed}." if form == formats.NATIONAL else f"See {typed}."
            is_long = sum(map(str.isdigit, typed)) >= 7
            if is_long and entities(nlp(text)) != [(typed, "PHONE")]:
                missed.append(typed)
    assert not missed, " | ".join(missed)


def test_a_missing_library_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "phonenumbers", None)
    nlp = spacy.blank("en")
    nlp.add_pipe("ner_rules", config={"always": ["email", "phone"]})
    with pytest.raises(EnsembleError, match=r"phone: .*spacy-ga-ensemble\[rules\]"):
        nlp("A text.")
