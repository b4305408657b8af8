"""A real scheduler and worker processes, on loopback."""

import os
import signal
from pathlib import Path

import pytest

import spacy_ga_ensemble

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster():
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        yield cluster


def models(result):
    return {name: each.to_bytes() for name, each in result.nlp.pipeline[1:]}


def test_the_model_equals_the_local_one_though_a_worker_is_killed(
    cluster, sample, trained, tmp_path
):
    with distributed.Client(cluster, set_as_default=False) as client:
        workers = list(client.run(os.getpid).values())

    def kill_one_midway(stage, done, total):
        if done and len(workers) == 2:
            os.kill(workers.pop(), signal.SIGKILL)

    result = spacy_ga_ensemble.train(
        sample["train"],
        tmp_path / "model",
        lang="en",
        dev=sample["dev"],
        scheduler=cluster.scheduler_address,
        progress=kill_one_midway,
    )
    assert len(workers) == 1
    assert models(result) == models(trained)


def test_the_manual_tags_a_collection_with_one_load_for_each_worker(
    cluster, sample, trained
):
    manual = (Path(__file__).parents[2] / "docs" / "clusters.md").read_text("utf8")
    names = {}
    exec(manual.split("```python\n")[1].split("```")[0], names)
    texts = [doc.text for doc in sample["test"]]
    with distributed.Client(cluster) as client:
        client.wait_for_workers(2)
        client.register_plugin(names["LoadPipeline"](str(trained.output)))
        before = client.run(lambda dask_worker: id(dask_worker.plugins["ner"].nlp))
        found = client.gather(client.map(names["tag"], [[text] for text in texts]))
        assert (
            client.run(lambda dask_worker: id(dask_worker.plugins["ner"].nlp)) == before
        )
    assert [batch[0] for batch in found] == [
        [(e.start_char, e.end_char, e.label_) for e in doc.ents]
        for doc in trained.nlp.pipe(texts)
    ]
