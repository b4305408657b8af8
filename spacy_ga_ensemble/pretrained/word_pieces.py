"""Words as the pieces that an encoder reads, in windows that fit it."""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from spacy_ga_ensemble.core.arrays import Ints, bounds_of
from spacy_ga_ensemble.core.errors import InputError
from spacy_ga_ensemble.core.hashing import normalise
from spacy_ga_ensemble.pretrained.model_files import ModelFiles, library, read_object

# A longer word is read by its start, which bounds the tokenizer's time.
_MOST_CHARACTERS = 256
_SURROGATE = re.compile("[\ud800-\udfff]")

Item = TypeVar("Item")
Json = dict[str, Any]

_MARKS = {
    "cls_token": ("[CLS]", "<s>"),
    "sep_token": ("[SEP]", "</s>"),
    "unk_token": ("[UNK]", "<unk>"),
}
_BERT_SETTINGS = {
    "do_lower_case": "lowercase",
    "strip_accents": "strip_accents",
    "tokenize_chinese_chars": "handle_chinese_chars",
}
# Others, such as PhoBERT's, keep files of these names but split words their own way.
_PLAIN_CLASSES = ("BertTok", "DistilBertTok", "ElectraTok", "RobertaTok")


class Pieces(NamedTuple):
    """The pieces of words laid end to end. Every word has at least one."""

    ids: Ints
    bounds: Ints  # (words + 1,)


class Splitter:
    """A `tokenizer.json`, run on each word alone."""

    def __init__(self, description: bytes) -> None:
        tokenizer = library("tokenizers").Tokenizer.from_str(description.decode())
        # In a text, "[SEP]" is a word like any other.
        if hasattr(tokenizer, "compile"):  # from version 1
            self.tokenizer = tokenizer.compile()
            self._encode = partial(self.tokenizer.encode, encode_special_tokens=True)
        else:
            tokenizer.encode_special_tokens = True
            self.tokenizer = tokenizer
            self._encode = tokenizer.encode

    def split(self, words: Sequence[str], unknown: int, most: int) -> Pieces:
        """A word keeps its first `most` pieces, and one with none gets `unknown`."""
        known = {word: self._ids(word)[:most] or [unknown] for word in set(words)}
        pieces = [known[word] for word in words]
        ids = np.fromiter(chain.from_iterable(pieces), dtype=np.int32)
        return Pieces(ids, bounds_of(list(map(len, pieces))))

    def _ids(self, word: str) -> list[int]:
        word = _SURROGATE.sub("\ufffd", normalise(word)[:_MOST_CHARACTERS]).strip()
        if not word:
            return []
        # RoBERTa knows a word's start by the space before it. The others ignore it.
        # `encode_batch` would start threads, which do not survive a fork.
        return self._encode(" " + word, add_special_tokens=False).ids


def passages_of(sentences: Ints, documents: Ints, most: int) -> list[int]:
    """The first sentence of each passage. Both kinds of bounds are in pieces.

    A document's sentences are shared out about evenly, so that its last ones have
    context too. Only a passage of one sentence has more than `most` pieces.
    """
    firsts: list[int] = []
    ends = documents[documents.searchsorted(sentences[:-1], "right")].tolist()
    opening = enough = 0
    for number, (start, end) in enumerate(pairwise(sentences.tolist())):
        if (start + end) / 2 > enough or end - opening > most:
            rest = ends[number] - start
            opening, enough = start, start + rest / math.ceil(rest / most)
            firsts.append(number)
    return firsts


class Window(NamedTuple):
    """The encoder reads the words `start:end`, for the states of `first:last`."""

    pieces: int
    start: int
    first: int
    last: int
    end: int


def windows_of(passages: Ints, words: Ints, capacity: int) -> Iterator[Window]:
    """`passages` are bounds in words, and `words` are bounds in pieces.

    No word may take more than half of the `capacity`, which is in pieces.
    """
    margin = capacity // 8  # context on each side of a cut, for a third more work

    def reach(piece: int) -> int:
        return int(words.searchsorted(words.dtype.type(piece), "right")) - 1

    for opening, closing in pairwise(passages.tolist()):
        first = opening
        while first < closing:
            start = first
            if first > opening:
                start = max(opening, reach(words[first] - margin - 1) + 1)
            end = last = closing
            if words[closing] - words[start] > capacity:
                end = reach(words[start] + capacity)
                last = reach(words[start] + capacity - margin)
            yield Window(int(words[end] - words[start]), start, first, last, end)
            first = last


def batched(
    items: Iterable[Item], size_of: Callable[[Item], int], enough: int
) -> Iterator[list[Item]]:
    """The items in order, in lists that end when their sizes add up to `enough`."""
    batch, size = [], 0
    for item in items:
        batch.append(item)
        size += size_of(item)
        if size >= enough:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def read_vocabulary(files: ModelFiles) -> tuple[bytes, tuple[int, int, int], int]:
    """A model's tokenizer files as one tokenizer.json, with its marks and its size."""
    settings_path = files.find("tokenizer_config.json")
    settings = read_object(settings_path) if settings_path else {}
    path = files.find("tokenizer.json")
    paths = [path] if path else _lists_in(files, settings)
    description = read_object(path) if path else {}
    try:
        description = description if path else _from_lists(paths, settings)
        for step in ("truncation", "padding", "post_processor", "decoder"):
            description[step] = None
        if (description.get("normalizer") or {}).get("type") == "BertNormalizer":
            # As in `transformers`, the settings overrule tokenizer.json.
            for name in _BERT_SETTINGS.keys() & settings.keys():
                description["normalizer"][_BERT_SETTINGS[name]] = settings[name]
        if description["model"].get("dropout"):
            description["model"]["dropout"] = None
        text = json.dumps(description, ensure_ascii=False, separators=(",", ":"))
        splitter = Splitter(text.encode())
        splitter.split(["A", "\U000f0000"], 0, 1)  # some faults show only in use
        ids = splitter.tokenizer.get_vocab()
    except Exception as error:  # tokenizers raises plain Exceptions
        problem = f"this tokenizer cannot be read ({error})."
        raise InputError(problem, paths[-1]) from error
    marks = []
    for mark, usual in _MARKS.items():
        names = [name for name in (_named(settings, mark), *usual) if name in ids]
        if not names:
            raise files.unsuitable(f"its vocabulary has no {' or '.join(usual)}")
        marks.append(ids[names[0]])
    start, end, unknown = marks
    return text.encode(), (start, end, unknown), max(ids.values()) + 1


def _named(settings: Json, mark: str) -> str:
    token = settings.get(mark)
    name = token.get("content") if isinstance(token, dict) else token
    return name if isinstance(name, str) else _MARKS[mark][0]


def _lists_in(files: ModelFiles, settings: Json) -> list[Path]:
    kind = settings.get("tokenizer_class") or files.config.get("tokenizer_class")
    if kind is None or str(kind).startswith(_PLAIN_CLASSES):
        if words := files.find("vocab.txt"):
            return [words]
        if (words := files.find("vocab.json")) and (merges := files.find("merges.txt")):
            return [words, merges]
    raise files.unsuitable(
        "it has no tokenizer.json, nor BERT's vocab.txt, nor RoBERTa's vocab.json and "
        "merges.txt. `save_pretrained` of a fast tokenizer in `transformers` writes one"
    )


def _from_lists(paths: list[Path], settings: Json) -> Json:
    """BERT's word pieces from one file, or RoBERTa's byte pairs from two.

    tokenizers 1.0 reads neither, so they are put in the form of a tokenizer.json.
    """
    if len(paths) == 1:
        return _word_pieces(paths[0], _named(settings, "unk_token"))
    return _byte_pairs(*paths)


def _lines(path: Path) -> list[str]:
    """Not `splitlines`, since a piece may be a character such as U+2028."""
    return path.read_text("utf-8-sig").removesuffix("\n").split("\n")


def _word_pieces(words: Path, unknown: str) -> Json:
    return {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": {
            "type": "BertNormalizer",
            "clean_text": True,
            "handle_chinese_chars": True,
            "strip_accents": None,
            "lowercase": True,
        },
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "model": {
            "type": "WordPiece",
            "unk_token": unknown,
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": {piece: number for number, piece in enumerate(_lines(words))},
        },
    }


def _byte_pairs(words: Path, merges: Path) -> Json:
    pairs = [
        line for line in _lines(merges) if line and not line.startswith("#version")
    ]
    return {
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": {
            "type": "ByteLevel",
            "add_prefix_space": False,
            "trim_offsets": True,
        },
        "model": {"type": "BPE", "vocab": read_object(words), "merges": pairs},
    }
