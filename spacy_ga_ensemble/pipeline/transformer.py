"""A Hugging Face token-classification model as a system.

Its outputs are read as BILOU tags, and each word takes the tag of its first piece.
"""

import hashlib
import re
import shutil
import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from huggingface_hub import try_to_load_from_cache
from thinc.api import get_current_ops
from transformers import AutoConfig, AutoModelForTokenClassification, AutoTokenizer

from spacy_ga_ensemble.core.arrays import Floats, Ints, bounds_of
from spacy_ga_ensemble.core.errors import EnsembleError, option
from spacy_ga_ensemble.core.spans import OUTSIDE
from spacy_ga_ensemble.core.tags import TagSet
from spacy_ga_ensemble.corpus.label_maps import tag_number
from spacy_ga_ensemble.corpus.tags import TagSpelling
from spacy_ga_ensemble.corpus.writing.tagged import TextSpan
from spacy_ga_ensemble.pipeline.privacy import requirement_of
from spacy_ga_ensemble.pipeline.systems import Passage, System

_AS_BILOU = {"B": "B", "I": "I", "E": "L", "S": "U"}
_SPECIAL = re.compile(r"\[[A-Z]+\]|</?\w+>|X|PAD|-100")

# What byte-level and SentencePiece tokenizers write for the space before a word.
_SPACE_MARKS = ("Ġ", "▁")

_LONGEST_WINDOW = 512  # attention costs the square of this
_BATCH_PIECES = 2048
_SAMPLED_VALUES = 1024  # of each tensor: hashing them all would slow loading
# Each call sets truncation on the tokenizer, which two threads may not do at once.
_tokenizing = threading.Lock()


def _bilou_tags(
    names: Sequence[str], label_map: Mapping[str, str], literal: Collection[str]
) -> list[str]:
    """One tag for each name, by the rules for a corpus's tags.

    literal: names that are labels as they stand, since saved weights know them so.
    """
    renamed = _tag_entries(names, label_map, literal)
    meant = [
        renamed.get(name, renamed.get(tag_number(name) or name, name)) for name in names
    ]
    read = [name for name in meant if name not in literal]
    if unnamed := [name for name in read if tag_number(name) and name != "0"]:
        raise EnsembleError(
            f"its tags have numbers for names ({', '.join(unnamed[:3])}), which do not "
            "say what they mean. Name every one with "
            f"{option('label_maps', flag='--member-map')} or `label_map`, as in "
            '{"LABEL_0": "O", "LABEL_1": "B-PER", "LABEL_2": "I-PER"}'
        )
    spelling = _spelling(read)
    return [
        f"I-{name}" if name in literal else _bilou(name, spelling) for name in meant
    ]


def _tag_entries(
    names: Sequence[str], label_map: Mapping[str, str], literal: Collection[str]
) -> dict[str, str]:
    """The entries of a label map that name a whole tag, and not a label."""
    spelling = _spelling(names)
    whole = {name for name in names if _bilou(name, spelling) != f"I-{name}"}
    whole.update(*({name, number} for name in names if (number := tag_number(name))))
    return {k: v for k, v in label_map.items() if k in whole and k not in literal}


def _spelling(names: Sequence[str]) -> TagSpelling:
    return TagSpelling({name: 1 for name in names if not _SPECIAL.fullmatch(name)})


def _bilou(name: str, spelling: TagSpelling) -> str:
    tag = spelling.parse(name)
    if _SPECIAL.fullmatch(name) or (tag and tag.position not in _AS_BILOU):
        return OUTSIDE
    return f"{_AS_BILOU[tag.position]}-{tag.label}" if tag else f"I-{name}"


class _Window(NamedTuple):
    """As much of a passage as the model reads at once."""

    offsets: Ints  # (pieces, 2): start and end in the passage
    probabilities: Floats  # (pieces, the model's tags)


def _piece_offsets(pieces: Sequence[str], given: Sequence[tuple[int, int]]) -> Ints:
    """A lone mark for a space covers no letter, but is the first piece of its word."""
    offsets = np.array(given, np.int32).reshape(-1, 2)
    for i, (piece, following) in enumerate(pairwise(pieces)):
        if (
            piece in _SPACE_MARKS
            and not following.startswith(_SPACE_MARKS)
            and offsets[i, 0] <= offsets[i + 1, 0] <= offsets[i, 1]
        ):
            offsets[i] = offsets[i + 1]
    return offsets


def _first_pieces(words: Ints, windows: Sequence[_Window]) -> tuple[Ints, Ints, Floats]:
    """The start, best tag and its probability of each word's first piece.

    They come from the window that gives the piece the most context. The start is -1
    for a word that the model's tokenizer drops, such as a zero-width space.
    """
    starts, ends = np.ascontiguousarray(words.T)
    piece_starts = np.full(len(words), -1, dtype=np.int32)
    context = np.full(len(words), -1, dtype=np.int32)
    tags = np.zeros(len(words), dtype=np.int32)
    probabilities = np.zeros(len(words), dtype=np.float32)
    for window in windows:
        offsets = window.offsets
        if not len(offsets):
            continue
        inside = np.arange(
            ends.searchsorted(offsets[0, 0], "right"),
            starts.searchsorted(offsets[-1, 1]),
        )
        pieces = offsets[:, 1].searchsorted(starts[inside], "right")
        room = np.minimum(pieces, len(offsets) - 1 - pieces)
        better = (offsets[pieces, 0] < ends[inside]) & (room > context[inside])
        inside, pieces = inside[better], pieces[better]
        context[inside] = room[better]
        piece_starts[inside] = offsets[pieces, 0]
        tags[inside] = window.probabilities[pieces].argmax(axis=1)
        probabilities[inside] = window.probabilities[pieces].max(axis=1)
    return piece_starts, tags, probabilities


class TransformerSystem(System):
    def __init__(
        self,
        source: str,
        revision: str | None,
        label_map: Mapping[str, str],
        saved_labels: Collection[str],
    ) -> None:
        loading: dict[str, Any] = {"revision": revision, "trust_remote_code": False}
        config = AutoConfig.from_pretrained(source, **loading)
        kinds = config.architectures or []
        if kinds and not any(kind.endswith("TokenClassification") for kind in kinds):
            raise ValueError(
                f"it is a {kinds[0]}, not a token-classification model. To train on "
                "a model that finds no entities itself, give it to "
                + option("encoders", flag="--encoder")
            )
        names = [str(config.id2label[i]) for i in range(config.num_labels)]
        literal = set(names) & set(saved_labels)
        tags = _bilou_tags(names, label_map, literal)  # one for each output
        self.labels = tuple(sorted({tag[2:] for tag in tags if tag != OUTSIDE}))
        self._tag_set = TagSet(self.labels)
        self._ids = np.array([self._tag_set.names.index(t) for t in tags], np.int32)
        self.mapped_tags = tuple(_tag_entries(names, label_map, literal))
        self._tokenizer = AutoTokenizer.from_pretrained(source, **loading)
        if not self._tokenizer.is_fast:
            raise ValueError("its tokenizer does not give character offsets")
        self._tokenizer.padding_side = self._tokenizer.truncation_side = "right"
        model, report = AutoModelForTokenClassification.from_pretrained(
            source, output_loading_info=True, **loading
        )
        if report["missing_keys"]:
            raise ValueError(f"it has no weights for {min(report['missing_keys'])}")
        self.version = _fingerprint(model)
        self.commit = _commit(source, revision)
        if Path(source).is_dir():
            for tensor in model.parameters():  # which are mapped from the file
                tensor.data = tensor.data.clone()
            model.config.name_or_path = ""
        on_gpu = get_current_ops().device_type == "gpu"  # after `spacy.prefer_gpu()`
        # Half precision is several times slower on most CPUs.
        self._model = (model.to("cuda") if on_gpu else model.float()).eval()
        limits = self._tokenizer.model_max_length, _positions(model), _LONGEST_WINDOW
        self._window = min(limit for limit in limits if limit and limit > 0)

    def save(self, folder: Path) -> None:
        self._model.save_pretrained(folder)
        with _tokenizing:
            self._tokenizer.save_pretrained(folder)
        for file in folder.glob("*.safetensors"):  # written for their owner alone
            shutil.copymode(folder / "config.json", file)

    def requirements(self) -> list[str]:
        return [requirement_of("transformers")]

    def find(self, passages: Sequence[Passage]) -> Iterator[list[TextSpan]]:
        with _tokenizing:
            encoded = self._tokenizer(
                [passage.text for passage in passages],
                truncation=True,
                max_length=self._window,
                stride=self._window // 4,
                return_overflowing_tokens=True,
                return_offsets_mapping=True,
            )
        windows: list[list[_Window]] = [[] for _ in passages]
        for row, probabilities in enumerate(self._probabilities(encoded)):
            is_text = np.array([i is not None for i in encoded.sequence_ids(row)], bool)
            offsets = _piece_offsets(
                encoded.tokens(row), encoded["offset_mapping"][row]
            )
            window = _Window(offsets[is_text], probabilities[is_text])
            windows[encoded["overflow_to_sample_mapping"][row]].append(window)
        for passage, its_windows in zip(passages, windows, strict=True):
            yield self._spans(passage.words, its_windows)

    def _spans(self, words: Ints, windows: Sequence[_Window]) -> list[TextSpan]:
        """A word takes the tag of its first piece, the one that training scores.

        An entity's score is the mean probability of its words' tags.
        """
        piece_starts, tags, probabilities = _first_pieces(words, windows)
        # Words that share their first piece ("5", "km") stand or fall together.
        firsts = np.flatnonzero(np.diff(piece_starts, prepend=-2))
        lasts = np.append(firsts[1:], len(words)) - 1
        read = piece_starts[firsts] >= 0
        firsts, lasts = firsts[read], lasts[read]
        found = self._tag_set.decode(self._ids[tags[firsts]], bounds_of([len(firsts)]))
        return [
            TextSpan(
                int(words[firsts[start], 0]),
                int(words[lasts[end - 1], 1]),
                label,
                float(probabilities[firsts[start:end]].mean()),
            )
            for start, end, label in found
        ]

    def _probabilities(self, encoded: Any) -> list[Floats]:
        """(pieces, tags) for each window. Windows of like length run together."""
        lengths = [len(ids) for ids in encoded["input_ids"]]
        waiting = sorted(range(len(lengths)), key=lengths.__getitem__)
        names = [name for name in self._tokenizer.model_input_names if name in encoded]
        found: dict[int, Floats] = {}
        while waiting:
            count = min(_BATCH_PIECES // max(lengths[waiting[-1]], 1), len(waiting))
            rows = [waiting.pop() for _ in range(count)]
            inputs = self._tokenizer.pad(
                {name: [encoded[name][row] for row in rows] for name in names},
                return_tensors="pt",
            )
            with torch.inference_mode():
                logits = self._model(**inputs.to(self._model.device)).logits
            padded = logits.float().softmax(-1).cpu().numpy()
            found |= {row: padded[i, : lengths[row]] for i, row in enumerate(rows)}
        return [found[row] for row in range(len(lengths))]


def _commit(source: str, revision: str | None) -> str | None:
    """That of a model which has just been loaded, as the hub's cache names it."""
    if Path(source).is_dir():
        return None
    config = try_to_load_from_cache(source, "config.json", revision=revision)
    return Path(config).parent.name if isinstance(config, str) else None


def _positions(model: Any) -> int | None:
    """XLNet says -1 for no limit, and RoBERTa counts on from its padding's id."""
    embeddings = getattr(model.base_model, "embeddings", None)
    table = getattr(embeddings, "position_embeddings", None)
    padding = getattr(table, "padding_idx", None)
    size = getattr(model.config, "max_position_embeddings", None)
    return size if size is None or padding is None else size - padding - 1


def _fingerprint(model: Any) -> str:
    """Of the weights, since a folder has no version and a commit may change none."""
    samples = (
        tensor.detach().flatten()[:: tensor.numel() // _SAMPLED_VALUES + 1]
        for tensor in model.parameters()
    )
    ordered = sorted(sample.float().numpy().tobytes() for sample in samples)
    return hashlib.sha256(b"".join(ordered)).hexdigest()[:12]
