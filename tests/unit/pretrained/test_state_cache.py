import multiprocessing
import shutil

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from spacy_ga_ensemble.core.errors import EnsembleError
from spacy_ga_ensemble.core.text import Text
from spacy_ga_ensemble.pretrained.encoder import fetch_encoder
from spacy_ga_ensemble.pretrained.state_cache import StateCache

pytestmark = pytest.mark.slow


def whole(sentences):
    return Text.from_documents([sentences])


def numbered(count):
    return [[*str(number), "said", "Halden"] * 2 for number in range(count)]


def words_in(sentences):
    return sum(map(len, sentences))


def encoded_words(folder, encoder, sentences, layers=(1, 3)):
    """How many words a run had to encode. Its states are checked too."""
    calls = [(0, 0)]
    (found,) = StateCache(folder).states(
        encoder, [whole(sentences)], layers, progress=lambda *call: calls.append(call)
    )
    for layer, wanted in encoder.encode(sentences, layers).items():
        assert_array_equal(found[layer].vectors(), wanted)
    assert calls == sorted(calls) and calls[-1][0] == calls[-1][1]
    return calls[-1][1]


def test_a_sentence_is_encoded_once(tmp_path, encoder):
    old, new = numbered(30)[:20], numbered(30)[20:]
    assert encoded_words(tmp_path, encoder, old * 3) == words_in(old)
    assert encoded_words(tmp_path, encoder, old[::-1]) == 0
    assert encoded_words(tmp_path, encoder, new + old) == words_in(new)


def test_sentences_that_join_to_the_same_text_differ(tmp_path, encoder):
    sentences = [["a", "b"], ["a b"], ["ab"], ["a", "\ud800"]]
    assert encoded_words(tmp_path, encoder, sentences) == 6


def test_layers_and_encoders_are_kept_apart(tmp_path, encoder, tiny_encoder):
    sentences = numbered(20)
    encoded_words(tmp_path, encoder, sentences[:10], [1])
    encoded_words(tmp_path, encoder, sentences[5:15], [3])
    assert encoded_words(tmp_path, encoder, sentences) == words_in(
        sentences[:5] + sentences[10:]
    )
    other = fetch_encoder(str(tiny_encoder), 1)
    assert encoded_words(tmp_path, other, sentences, [1]) == words_in(sentences)


def test_texts_share_a_mapped_table(tmp_path, encoder):
    sentences = numbered(20)
    texts = [whole(sentences), whole(sentences[1:2]), whole([])]
    first, second, empty = StateCache(tmp_path).states(encoder, texts, [2], threads=2)
    table = first[2].table
    assert isinstance(table, np.memmap) and table is second[2].table is empty[2].table
    assert len(table) == 1 + words_in(sentences)
    assert_array_equal(first[2].vectors(), encoder.encode(sentences, [2])[2])
    assert_array_equal(second[2].vectors(), encoder.encode(sentences[1:2], [2])[2])
    assert empty[2].vectors().shape == (0, 32)
    sent = joblib.Parallel(2)([joblib.delayed(getattr)(table, "filename")])
    assert list(map(str, sent)) == [str(table.filename)]


def test_an_interrupted_run_resumes(tmp_path, encoder):
    def interrupt(done, total):
        if done:
            raise KeyboardInterrupt(total - done)

    sentences = numbered(500)
    with pytest.raises(KeyboardInterrupt) as stopped:
        cache = StateCache(tmp_path)
        cache.states(encoder, [whole(sentences)], [1, 3], progress=interrupt)
    assert 0 < encoded_words(tmp_path, encoder, sentences) == stopped.value.args[0]


@pytest.mark.parametrize("name", ["3.states", "3.index"])
@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.unlink(),
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(path.read_bytes()[:-7]),
        lambda path: path.write_bytes(path.read_bytes()[:-7] + b"\xff" * 7),
        lambda path: path.write_bytes(b"\xff" * path.stat().st_size),
    ],
)
def test_damage_is_repaired(tmp_path, encoder, name, damage):
    sentences = numbered(20)
    encoded_words(tmp_path, encoder, sentences)
    damage(next(tmp_path.rglob(name)))
    encoded_words(tmp_path, encoder, [["other", "rows"] * 20])
    assert encoded_words(tmp_path, encoder, sentences) > 0
    assert encoded_words(tmp_path, encoder, sentences) == 0


def test_a_cache_that_is_deleted_during_a_run(tmp_path, encoder):
    sentences, folder, calls = numbered(300), tmp_path / "cache", []

    def delete_once(done, total):
        calls.append(done)
        if len(calls) == 2:
            shutil.rmtree(folder)

    cache, texts = StateCache(folder), [whole(sentences)]
    (found,) = cache.states(encoder, texts, [3], progress=delete_once)
    assert_array_equal(found[3].vectors(), encoder.encode(sentences, [3])[3])
    with pytest.raises(EnsembleError, match="loses what is written"):
        cache.states(
            encoder, texts, [1], progress=lambda *_: shutil.rmtree(folder, True)
        )


def test_a_table_in_use_outlives_later_runs(tmp_path, encoder):
    sentences = numbered(5)
    (found,) = StateCache(tmp_path).states(encoder, [whole(sentences)], [3])
    encoded_words(tmp_path, encoder, numbered(50))
    assert_array_equal(found[3].vectors(), encoder.encode(sentences, [3])[3])


def test_runs_at_once(tmp_path, encoder):
    sentences, context = numbered(900), multiprocessing.get_context("fork")
    runs = [
        context.Process(target=encoded_words, args=(tmp_path, encoder, part))
        for part in (sentences[:600], sentences[300:], sentences[::-1])
    ]
    for run in runs:
        run.start()
    for run in runs:
        run.join()
    assert [run.exitcode for run in runs] == [0, 0, 0]
    assert encoded_words(tmp_path, encoder, sentences) == 0


def test_it_holds_no_text(tmp_path, encoder):
    encoded_words(tmp_path, encoder, numbered(5))
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert files and not any(b"Halden" in path.read_bytes() for path in files)


@pytest.fixture
def no_least_room(monkeypatch):
    monkeypatch.setattr("spacy_ga_ensemble.core.files._LEAST_CACHE_BYTES", 0)


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


@pytest.mark.usefixtures("no_least_room")
def test_runs_on_ever_new_text_stay_within_bounds(tmp_path, encoder):
    (tmp_path / "notes").mkdir()
    sentences, sizes = numbered(400)[100:], []
    for start in range(0, 300, 20):
        encoded_words(tmp_path, encoder, sentences[start : start + 20])
        sizes.append(size_of(tmp_path))
    assert 4 * sizes[0] < max(sizes) < 6 * sizes[0]
    assert (tmp_path / "notes").exists()


@pytest.mark.usefixtures("no_least_room")
def test_small_runs_keep_the_states_of_a_large_one(tmp_path, encoder):
    sentences = numbered(100)
    encoded_words(tmp_path, encoder, sentences)
    for _ in range(2):
        encoded_words(tmp_path, encoder, [["one", "more"]])
    assert encoded_words(tmp_path, encoder, sentences) == 0


@pytest.mark.usefixtures("no_least_room")
def test_an_old_encoder_goes_unless_a_run_is_using_it(tmp_path, encoder, tiny_encoder):
    other, sentences = fetch_encoder(str(tiny_encoder), 1), numbered(300)[100:]
    for start in range(0, 80, 20):
        encoded_words(tmp_path, other, sentences[start : start + 20], [1])
    running = StateCache(tmp_path)
    running.states(other, [whole(sentences[:20])], [1])
    for start in range(0, 60, 20):
        encoded_words(tmp_path, encoder, sentences[start : start + 20], [1])
    assert (tmp_path / other.fingerprint).exists()
    del running
    assert encoded_words(tmp_path, encoder, sentences[:20], [1]) == 0
    assert not (tmp_path / other.fingerprint).exists()
