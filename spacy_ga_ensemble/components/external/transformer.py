"""A Hugging Face token-classification model as a system."""

import threading
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from thinc.api import get_current_ops
from transformers import AutoConfig, AutoModelForTokenClassification, AutoTokenizer

from spacy_ga_ensemble.components.external.system import CharacterSpan, Excerpt
from spacy_ga_ensemble.components.external.word_pieces import PieceTags, Window
from spacy_ga_ensemble.core.arrays import Floats

_LONGEST_WINDOW = 512  # attention costs the square of this
_BATCH_PIECES = 2048
# Each call sets truncation on the tokenizer, which two threads may not do at once.
_tokenizing = threading.Lock()


class TransformerSystem:
    version: str | None = None
    by_sentence = True  # as most such models were trained
    longest_passage: int | None = None

    def __init__(self, source: str) -> None:
        config = AutoConfig.from_pretrained(source, trust_remote_code=False)
        kinds = config.architectures or []
        if kinds and not any(kind.endswith("TokenClassification") for kind in kinds):
            raise ValueError(f"it is a {kinds[0]}, not a token-classification model")
        self._tokenizer = AutoTokenizer.from_pretrained(source, trust_remote_code=False)
        if not self._tokenizer.is_fast:
            raise ValueError("its tokenizer does not give character offsets")
        self._tokenizer.padding_side = self._tokenizer.truncation_side = "right"
        model, report = AutoModelForTokenClassification.from_pretrained(
            source, trust_remote_code=False, output_loading_info=True
        )
        if report["missing_keys"]:
            raise ValueError(f"it has no weights for {min(report['missing_keys'])}")
        on_gpu = get_current_ops().device_type == "gpu"  # after `spacy.prefer_gpu()`
        self._model = model.to("cuda" if on_gpu else "cpu").eval()
        self._window = min(
            self._tokenizer.model_max_length,
            getattr(config, "max_position_embeddings", _LONGEST_WINDOW),
            _LONGEST_WINDOW,
        )
        self._tags = PieceTags([config.id2label[i] for i in range(config.num_labels)])
        self.labels = self._tags.labels

    def find(self, passages: Sequence[Excerpt]) -> Iterator[list[CharacterSpan]]:
        with _tokenizing:
            encoded = self._tokenizer(
                [passage.text for passage in passages],
                truncation=True,
                max_length=self._window,
                stride=self._window // 4,
                return_overflowing_tokens=True,
                return_offsets_mapping=True,
            )
        windows: list[list[Window]] = [[] for _ in passages]
        for row, probabilities in enumerate(self._probabilities(encoded)):
            is_text = np.array([i is not None for i in encoded.sequence_ids(row)], bool)
            offsets = np.array(encoded["offset_mapping"][row], np.int32).reshape(-1, 2)
            window = Window(offsets[is_text], probabilities[is_text])
            windows[encoded["overflow_to_sample_mapping"][row]].append(window)
        for passage, its_windows in zip(passages, windows, strict=True):
            yield self._tags.spans(passage.words, its_windows)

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
