import pickle
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
import spacy
from spacy.language import Language

from spacy_ga_ensemble import EnsembleWarning

pytestmark = pytest.mark.slow

TEXT = "Ada Byron left Oslo on Monday."
PATTERNS = {"Ada Byron": "PERSON", "Oslo": "GPE", "Monday": "DATE"}
LABEL_MAP = {"PERSON": "PER", "GPE": "LOC", "DATE": "O"}
EXPECTED = [("Ada Byron", "PER"), ("Oslo", "LOC")]


def save_rules(folder, version="1.0.0"):
    nlp = spacy.blank("en")
    nlp.meta["version"] = version
    patterns = [{"pattern": text, "label": label} for text, label in PATTERNS.items()]
    nlp.add_pipe("entity_ruler").add_patterns(patterns)
    nlp.to_disk(folder)
    return folder


@pytest.fixture
def rules(tmp_path):
    return save_rules(tmp_path / "rules")


def host_of(source, **settings):
    nlp = spacy.blank("en")
    config = {"pipeline": str(source), "label_map": LABEL_MAP} | settings
    nlp.add_pipe("external_ner", name="other", config=config)
    return nlp


def found(doc):
    return [(span.text, span.label_) for span in doc.spans["other"]]


def test_it_knows_the_mapped_labels(rules):
    nlp = host_of(rules)
    assert nlp.get_pipe("other").labels == ("LOC", "PER")
    assert found(nlp(TEXT)) == EXPECTED
    assert found(pickle.loads(pickle.dumps(nlp))(TEXT)) == EXPECTED


def test_the_hosts_entities_neither_block_it_nor_change(rules):
    nlp = host_of(rules)
    ruler = nlp.add_pipe("entity_ruler", first=True)
    ruler.add_patterns([{"pattern": "Byron left", "label": "X"}])
    doc = nlp(TEXT)
    assert found(doc) == EXPECTED
    assert [entity.text for entity in doc.ents] == ["Byron left"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"label_map": {"gpe": "LOC"}}, "names gpe"), ({"labels": ["GPE"]}, "names GPE")],
)
def test_a_label_that_the_model_lacks_gets_a_warning(rules, settings, message):
    with pytest.warns(EnsembleWarning, match=message):
        host_of(rules, **settings)


@pytest.mark.parametrize("sentence", ["Ada Byron wrote a line. ", "Oslo and so on "])
def test_a_long_text_goes_in_parts(tmp_path, sentence):
    lengths = []

    @Language.component(f"measure_{len(sentence)}")
    def measure(doc):
        lengths.append(len(doc.text))
        return doc

    other = spacy.load(save_rules(tmp_path))
    other.add_pipe(f"measure_{len(sentence)}")
    other.to_disk(tmp_path)
    doc = host_of(tmp_path)(sentence * 7000)
    assert len(doc.spans["other"]) == 7000
    assert len(lengths) == 2
    assert max(lengths) <= 100_000


@pytest.fixture
def watched(tmp_path):
    """A host, the vocab of its outside pipeline, and hooks that this runs on a Doc."""
    hooks, vocabs = [lambda doc: vocabs.append(doc.vocab)], []

    @Language.component(f"hooks_{tmp_path.name}")
    def run_hooks(doc):
        for hook in hooks:
            hook(doc)
        return doc

    other = spacy.load(save_rules(tmp_path))
    other.add_pipe(f"hooks_{tmp_path.name}")
    other.to_disk(tmp_path)
    nlp = host_of(tmp_path)
    nlp(TEXT)
    hooks.clear()
    return nlp, vocabs[0], hooks


def test_a_memory_zone_frees_the_outside_vocab(watched):
    nlp, vocab, _ = watched
    size = len(vocab.strings)
    for number in range(3):
        with nlp.memory_zone():
            assert found(nlp(f"{TEXT} word{number}")) == EXPECTED
            assert f"word{number}" in vocab.strings
        assert len(vocab.strings) == size
    assert found(nlp(TEXT)) == EXPECTED


def test_a_zone_that_ends_spares_a_call_in_another_thread(watched):
    nlp, vocab, hooks = watched
    other_host = spacy.blank("en")
    other_host.add_pipe("other", source=nlp)
    running, zone_ended, kept = Event(), Event(), []

    def linger(doc):
        running.set()
        zone_ended.wait(0.3)  # in vain, as the zone waits for this call
        kept.append("novelty" in vocab.strings)

    hooks.append(linger)
    with ThreadPoolExecutor(1) as pool:
        with nlp.memory_zone():
            call = pool.submit(other_host, f"{TEXT} novelty")
            assert running.wait(60)
        zone_ended.set()
        assert found(call.result()) == EXPECTED
    assert kept == [True]
    assert "novelty" not in vocab.strings


def test_the_zones_of_many_threads_overlap(watched):
    nlp, vocab, _ = watched
    size, hosts = len(vocab.strings), [spacy.blank("en") for _ in range(4)]
    for host in hosts:
        host.add_pipe("other", source=nlp)

    def tag(host):
        for number in range(50):
            with host.memory_zone():
                assert found(host(f"{TEXT} word{number}")) == EXPECTED

    with ThreadPoolExecutor(len(hosts)) as pool:
        list(pool.map(tag, hosts))
    assert len(vocab.strings) == size
