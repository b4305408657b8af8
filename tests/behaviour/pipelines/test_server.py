"""The manual's server answers requests, and keeps none of their words."""

import json
import runpy
import threading
from http.server import HTTPServer
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from tests.helpers import ROOT


@pytest.fixture
def recipe(trained, sample, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    manual = (ROOT / "docs" / "tagging.md").read_text("utf8")
    code = manual.split('title="server.py"\n')[1].split("```")[0]
    (tmp_path / "server.py").write_text(code, "utf8")
    (tmp_path / "typical.txt").write_text(sample["dev"][0].text, "utf8")
    (tmp_path / "model").symlink_to(trained.output)
    return runpy.run_path("server.py")


@pytest.fixture
def post(recipe):
    def post(data, **headers):
        request = Request(f"http://127.0.0.1:{server.server_port}", data, headers)
        with build_opener(ProxyHandler({})).open(request) as response:
            return json.load(response)

    with HTTPServer(("127.0.0.1", 0), recipe["Handler"]) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield post
        server.shutdown()


def test_it_answers_as_the_pipeline_does(post, trained, sample):
    assert post(b"Maria Okafor flew to Lisbon.") == [[0, 12, "PER"], [21, 27, "LOC"]]
    for text in ["", "Zoë met José.", *(doc.text for doc in sample["test"])]:
        found = trained.nlp(text).ents
        assert post(text.encode()) == [
            [each.start_char, each.end_char, each.label_] for each in found
        ]


def test_new_words_are_not_kept(post, recipe):
    vocab = recipe["nlp"].vocab
    before = len(list(vocab)), len(vocab.strings)
    for number in range(20):
        assert post(f"Maria Okafor{number} flew to Lisbon with ref{number}.".encode())
    assert (len(list(vocab)), len(vocab.strings)) == before


def test_a_text_that_is_too_long_is_refused(post):
    with pytest.raises(HTTPError, match="413"):
        post(b"", **{"Content-Length": "1000001"})
