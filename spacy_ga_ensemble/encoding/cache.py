"""An encoder's states, kept on disk so that each sentence is encoded once."""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from spacy_ga_ensemble.core.arrays import Ints, Mask
from spacy_ga_ensemble.core.dense import Dense
from spacy_ga_ensemble.core.errors import InputError
from spacy_ga_ensemble.core.text import Text
from spacy_ga_ensemble.encoding.encoder import Encoder
from spacy_ga_ensemble.encoding.pruning import Use, tidy
from spacy_ga_ensemble.encoding.shelf import KEY_BYTES, Shelf

# A few seconds of work: the most that a kill loses, and the step of the progress.
_WORDS_PER_THREAD = 2000
_MOST_ATTEMPTS = 3


class StateCache:
    """One run's use of a cache folder, which it tidies first.

    It holds digests of sentences, and no text. Several runs can share it.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = Path(folder).absolute()  # workers may be in another folder
        self._uses: dict[str, Use] = {}
        tidy(self._folder)

    def states(
        self,
        encoder: Encoder,
        texts: Sequence[tuple[Text, Mask]],
        layers: Sequence[int],
        *,
        threads: int = 1,
        progress: Callable[[int, int], None] = lambda done, total: None,
    ) -> list[dict[int, Dense]]:
        """For each text and layer, the states of the sentences that the mask marks.

        All texts share one mapped table for a layer. `progress` gets the words done
        and the words to do in all, and is not called if nothing needs encoding.
        """
        encoder.check_layers(layers)
        folder = self._folder / encoder.fingerprint
        shelves = {layer: Shelf(folder, layer, encoder.width) for layer in layers}
        places: dict[bytes, tuple[Text, int]] = {}
        lengths: dict[bytes, int] = {}
        keys: list[list[bytes]] = []
        for text, wanted in texts:
            keys.append([])
            for sentence in np.flatnonzero(wanted).tolist():
                words = _words(text, sentence)
                key = _key(words)
                keys[-1].append(key)
                places[key], lengths[key] = (text, sentence), len(words)
        if encoder.fingerprint not in self._uses:
            self._uses[encoder.fingerprint] = Use(folder)
        self._uses[encoder.fingerprint].add(lengths, len(layers) * encoder.width)

        def found() -> dict[int, dict[bytes, int]]:
            return {layer: shelf.find(lengths) for layer, shelf in shelves.items()}

        rows, attempts = found(), 0
        while missing := _missing(lengths, rows):
            if (attempts := attempts + 1) > _MOST_ATTEMPTS:
                raise InputError("this cache loses what is written to it.", folder)
            done, total = 0, sum(missing.values())
            progress(done, total)
            for chunk in _chunks(missing, _WORDS_PER_THREAD * threads):
                lacking = [
                    layer
                    for layer in rows
                    if any(key not in rows[layer] for key in chunk)
                ]
                sentences = [_words(*places[key]) for key in chunk]
                sizes = list(chunk.values())
                encoded = encoder.encode(sentences, lacking, threads)
                for layer, states in encoded.items():
                    new = {key: chunk[key] for key in chunk if key not in rows[layer]}
                    kept = np.repeat([key in new for key in chunk], sizes)
                    shelves[layer].add(new, states[kept])
                done += sum(sizes)
                progress(done, total)
            rows = found()  # from the files, which may have been deleted meanwhile

        tables = {layer: shelf.table() for layer, shelf in shelves.items()}
        return [
            {
                layer: Dense(
                    table, _rows(*text, [rows[layer][key] for key in its_keys])
                )
                for layer, table in tables.items()
            }
            for text, its_keys in zip(texts, keys, strict=True)
        ]


def _words(text: Text, sentence: int) -> list[str]:
    start, end = text.sentence_bounds[sentence : sentence + 2]
    return [text.words.distinct[i] for i in text.words.ids[start:end].tolist()]


def _key(words: Sequence[str]) -> bytes:
    return hashlib.sha256(json.dumps(words).encode()).digest()[:KEY_BYTES]


def _missing(
    lengths: Mapping[bytes, int], rows: Mapping[int, Mapping[bytes, int]]
) -> dict[bytes, int]:
    """By length, so that the sentences of a chunk make even batches."""
    keys = [key for key in lengths if any(key not in layer for layer in rows.values())]
    return {key: lengths[key] for key in sorted(keys, key=lengths.__getitem__)}


def _chunks(lengths: Mapping[bytes, int], words: int) -> Iterator[dict[bytes, int]]:
    chunk, size = {}, 0
    for key, length in lengths.items():
        chunk[key] = length
        size += length
        if size >= words:
            yield chunk
            chunk, size = {}, 0
    if chunk:
        yield chunk


def _rows(text: Text, wanted: Mask, first_rows: Sequence[int]) -> Ints:
    """Each token's row. Those of unwanted sentences get row 0."""
    shifts = np.zeros(text.sentence_count, dtype=np.int32)
    shifts[wanted] = first_rows
    shifts -= text.sentence_bounds[:-1]
    rows = np.repeat(shifts, np.diff(text.sentence_bounds))
    rows += np.arange(len(text), dtype=np.int32)
    return rows * text.tokens_of(wanted)
