"""Reading rules: rows of JSON, lists of names, and the names of ready rules."""

import codecs
import os
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import regex
from spacy.lang.en.stop_words import STOP_WORDS
from spacy.language import Language
from spacy.matcher import Matcher

from spacy_ga_ensemble.core.errors import MAX_LABELS, EnsembleError, InputError, warn
from spacy_ga_ensemble.core.files import PathArgument
from spacy_ga_ensemble.core.spans import OUTSIDE
from spacy_ga_ensemble.core.storage import State
from spacy_ga_ensemble.corpus.formats.binary import data_sheets
from spacy_ga_ensemble.corpus.input_file import JSON_SUFFIXES, InputFile
from spacy_ga_ensemble.corpus.json_values import json_records, whole_characters
from spacy_ga_ensemble.corpus.word_lists import Entry, read_entries
from spacy_ga_ensemble.pipeline.ready_rules import READY
from spacy_ga_ensemble.pipeline.rule_sets import RuleSet, is_matchable, name_table

RuleSources = PathArgument | Sequence[PathArgument]

_EXAMPLES = (
    '{"label": "ORG", "pattern": "Acme Corp"} or {"label": "CASE", "regex": "C-[0-9]+"}'
)
_ROWS = regex.compile(r'(?i)"(?:pattern|regex)\w*"\s*:')
_REGEX = regex.compile(r"\\[dws][+*{]|\[(?:0-9|A-Z|a-z)")
_NO_NAME = (
    "this would be matched letter by letter. For a regular expression, write a row "
    'such as {"label": "CASE", "regex": "C-[0-9]+"}.'
)
# What a list has beside a name and a text may lack: a title, an initial, or a note.
_OPTIONAL = regex.compile(
    r"^(?:Dr|Prof|Mrs?|Ms)\.? | \p{Lu}\.(?= |$)|(?<=, .+) \p{Lu}$| [(<].*[)>]$"
)
# Common names that are far commoner as English words.
_ORDINARY = """amber april art august baker bell best bill bishop black bob brook brown
    bush carol carter chase chuck cook cross daisy dawn day dean drew earl early faith
    field fisher ford fox frank gene glen grace grant gray green grey guy hall harry
    heather hill holly hope hunt hunter iris ivy jack joy june king knight lane law
    lily little long love march mark mason max miles miller page park parks pat patience
    penny pierce porter price ray reed rice rich rob robin rose ruby sandy sharp short
    small stone strong sue summer swift wade walker ward wells west white wood woods
    young"""
_NEVER_MATCHES = (
    "this pattern asks for one token where the text will have several, as around a "
    'space. Give a token for each word, or write the row with "regex".'
)


def as_sources(given: RuleSources) -> list[str]:
    """As a config has them. A `Path` is a file, even with a ready rule's name."""
    return [
        f"./{each}" if not isinstance(each, str) and str(each) in READY else str(each)
        for each in ([given] if isinstance(given, str | os.PathLike) else given)
    ]


def split_source(source: str) -> tuple[str, str]:
    """Any label before an `=`, and the rest. The name of a file may hold one too."""
    label, _, rest = source.partition("=")
    if not rest or os.sep in label or Path(source).expanduser().is_file():
        return "", source
    return label.strip(), rest.strip()


def read_rules(given: str, nlp: Language, role: str) -> list[State]:
    """The rules of a file or of a ready rule's name, as a `RuleSet` takes them.

    role: "member", "always", or "never", whose rules need no label.
    """
    needs_label = role != "never"
    label, name = split_source(given)
    if label and not _is_label(label):
        raise EnsembleError(f"In {given!r}, {label!r} cannot be a label.")
    path = Path(name).expanduser()
    if name in READY:
        if path.is_file():
            warn(
                f"{name!r} is the ready rule. For the file of that name, give ./{name}"
            )
        label = label or name.upper() * needs_label
        return [{"label": label, "file": name, "ready": name}]
    if path.is_dir() or not path.exists():
        ready = ", ".join(READY)
        raise InputError(f"there is no such file. The ready rules are {ready}.", path)
    source = _opened(path)
    is_json = source.text.lstrip().startswith(("[", "{"))
    if _ROWS.search(source.text) if is_json else source.suffix in JSON_SUFFIXES:
        rules = [
            _row(record, label, role, nlp, source, line)
            for line, record in json_records(source.text, source.path)
        ]
    else:
        rules = _lists(source, label, needs_label, nlp)
    if not rules:
        raise source.error(f"there are no patterns. Write one a line: {_EXAMPLES}")
    if len({rule["label"] for rule in rules}) > MAX_LABELS:
        raise source.error(f"there are over {MAX_LABELS:,} labels, the limit.")
    source.repairs.warn()
    return [rule | {"file": path.name} for rule in rules]


def _opened(path: Path) -> InputFile:
    """No option gives a list's encoding, so it is read as Excel or Windows saved it."""
    source = InputFile(path)
    if source.suffix == ".xlsx":
        rows = (cells for sheet in data_sheets(source) for _, cells in sheet)
        lines = ("".join(" ".join(c.split()) + "\t" for c in row) for row in rows)
        source.text = "\n".join(lines)
    elif path.is_file():  # a pipe can be read only once
        with path.open("rb") as file:
            if file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
                source.encoding = "utf-16"
    return source


def _is_label(label: Any) -> bool:
    is_text = isinstance(label, str) and label.isprintable()
    return is_text and label.strip() not in ("", OUTSIDE)


def _lists(
    source: InputFile, label: str, needs_label: bool, nlp: Language
) -> list[State]:
    """For each label a table of names, and an exact one for those like "Will"."""
    ordinary = set(_ORDINARY.split() if nlp.lang in ("en", "xx") else ())
    words = ordinary.union(nlp.Defaults.stop_words or STOP_WORDS)
    tables = defaultdict[tuple[str, bool, bool], list[Entry]](list)
    for entry in read_entries(source, as_names=True):
        line, name, own = entry.line, entry.phrase, label or entry.kind.upper()
        if needs_label and own in ("", OUTSIDE):
            raise source.error(
                f"a list of names needs a label, as in PER={source.path}. For a "
                "system's output, use `combine`.",
                line,
            )
        if needs_label and name.lower() == "name":  # a header, below what may be a name
            continue
        if _REGEX.search(name):
            raise source.error(_NO_NAME, line)
        is_word = needs_label and name != name.lower() and name.lower() in words
        forms = [name, name.title(), name.upper()] if is_word else _forms(name)
        tables[own, is_word, False] += [Entry(line, x) for x in dict.fromkeys(forms)]
        if is_word and name.lower() in ordinary:
            tables[own, True, True].append(Entry(line, name.lower()))
    return [
        {"label": own, "if_lower_case": if_lower_case}
        | name_table(entries, source.path, is_exact=is_exact)
        for (own, is_exact, if_lower_case), entries in tables.items()
    ]


def _forms(name: str) -> list[str]:
    """How a text may write it. A part that is only one word could be anybody's."""
    forms = []
    for form in dict.fromkeys([name, _OPTIONAL.sub("", name)]):
        forms.append(form)
        if len(parts := form.split(",")) == 2:  # "Okafor, Maria" or "Bo Li, Sales"
            forms += [" ".join(parts[::-1]), " ".join(parts), parts[0]]
    return [name, *(form for form in forms[1:] if " " in form.strip())]


def _row(
    record: Any, label: str, role: str, nlp: Language, source: InputFile, line: int
) -> State:
    items = record.items() if isinstance(record, dict) else ()
    given = {key.lower(): value for key, value in items}
    label = label or given.get("label", "")
    match [(key, given[key]) for key in ("pattern", "regex") if key in given]:
        case [(key, str() as value)] | [("pattern" as key, list() as value)] if (
            _is_label(label) or (label == "" and role == "never")
        ) and (value.strip() if isinstance(value, str) else value):
            rule: State = {
                "label": label.strip(),
                "file": source.path.name,
                "line": line,
            }
        case _:
            raise source.error(f"a ruler's pattern looks like {_EXAMPLES}.", line)
    if key == "pattern" and isinstance(value, str):
        if _REGEX.search(value):
            raise source.error(_NO_NAME, line)
        return rule | {key: whole_characters(value.strip(), source, line)}
    rule[key] = value
    if isinstance(value, str):  # JSON reads a "\b" with one backslash as a backspace
        rule[key] = unicodedata.normalize("NFC", value.replace("\b", r"\b"))
    try:
        if key == "pattern":
            Matcher(nlp.vocab, validate=True).add("check", [rule[key]])
        RuleSet([rule], nlp).find(nlp.make_doc("a"))
    # Regular expressions and extensions fail in their own ways.
    except Exception as error:
        problem = " ".join(str(error).split())
        if "[E155]" in problem:
            problem = (
                "it needs a tagger or lemmatizer, and gets only the words. Put "
                "the ruler in a spaCy pipeline, and make that the member."
            )
        raise source.error(f"this pattern cannot be used: {problem}", line) from None
    if key == "pattern" and not is_matchable(rule[key], nlp):
        if role != "member":
            raise source.error(_NEVER_MATCHES, line)
        warn(str(source.error(_NEVER_MATCHES, line)))
    elif key == "regex" and rule[key][0] + rule[key][-1] == "^$":
        problem = (
            "with ^ and $, this matches only a whole line. \\b marks a word's edge."
        )
        warn(str(source.error(problem, line)))
    return rule
