"""Downloads, from a stand-in for the hub that the tests serve themselves."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from spacy_ga_ensemble.core.errors import EnsembleError
from spacy_ga_ensemble.encoding.fetching import fetch_encoder

COMMIT = "c0ffee00" * 5


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        model, _, rest = self.path.partition("/resolve/")
        revision, _, name = rest.partition("/")
        self.server.asked.append(name)
        path, data, fault = self.server.folder / name, b"", None
        if model != "/some/model":
            fault = "RepoNotFound"
        elif revision not in ("main", COMMIT):
            fault = "RevisionNotFound"
        elif not path.is_file():
            fault = "EntryNotFound"
        else:
            data = path.read_bytes()
        self.send_response(404 if fault else 200)
        if fault:
            self.send_header("X-Error-Code", fault)
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", hashlib.sha256(data).hexdigest())
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        return data

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(folder, tmp_path, monkeypatch):
    client = pytest.importorskip("huggingface_hub")
    constants = pytest.importorskip("huggingface_hub.constants")
    downloads = pytest.importorskip("huggingface_hub.file_download")
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.folder, server.asked = folder, []
    server.stop = lambda: (server.shutdown(), server.server_close())
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    address = f"http://127.0.0.1:{server.server_port}"
    template = address + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "ENDPOINT", address)
    for module in (downloads, constants):  # older releases keep a copy
        monkeypatch.setattr(module, "HUGGINGFACE_CO_URL_TEMPLATE", template, False)
    assert client.hf_hub_url("some/model", "file").startswith(address)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield server
    server.stop()


def test_a_download_records_its_commit_and_works_again_offline(hub, encoder):
    found = fetch_encoder("some/model", 3)
    assert (found.source, found.revision) == ("some/model", COMMIT)
    assert found.fingerprint == encoder.fingerprint
    hub.stop()
    assert fetch_encoder("some/model", 3).to_bytes() == found.to_bytes()


def test_an_unknown_model_or_revision(hub):
    with pytest.raises(EnsembleError, match="neither a folder nor a model"):
        fetch_encoder("other/model", 3)
    with pytest.raises(EnsembleError, match="has no revision 'v9'"):
        fetch_encoder("some/model", 3, "v9")


def test_an_unsuitable_model_fails_before_its_weights_are_fetched(hub, folder):
    (folder / "config.json").write_text('{"model_type": "t5"}')
    with pytest.raises(EnsembleError, match="its type is 't5'"):
        fetch_encoder("some/model", 3)
    assert set(hub.asked) == {"config.json"}


def test_a_model_that_is_half_downloaded_needs_the_network(hub):
    pytest.importorskip("huggingface_hub").hf_hub_download("some/model", "config.json")
    hub.stop()
    with pytest.raises(EnsembleError, match="download tokenizer_config"):
        fetch_encoder("some/model", 3)


def test_no_network_is_reported_without_retries(hub, monkeypatch):
    hub.stop()
    monkeypatch.setattr("time.sleep", lambda seconds: pytest.fail("it retried"))
    with pytest.raises(EnsembleError, match="Check the name and the network"):
        fetch_encoder("some/model", 3)
