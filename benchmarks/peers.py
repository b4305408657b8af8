"""Accuracy and cost of the presets beside spaCy's `ner` and the tutorial CRF.

    python -m benchmarks.peers RESULTS [--corpora NAME...] [--systems NAME...]
                               [--speed] [--sentences N...] [--trained-only]

Trained systems are kept in RESULTS and used again. To train one anew, delete its
`.cost.json` and its `.work` folder.
"""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import spacy

from benchmarks import tutorial_crf
from benchmarks.corpora import RECIPES
from benchmarks.measuring import cost_of, megabytes_in
from benchmarks.peer_plots import draw
from benchmarks.speed import CONDITIONS, extra_loading_seconds, tokens_a_second
from benchmarks.systems import CRF, OURS, SPACY, SYSTEMS, Workspace
from spacy_ga_ensemble.analysis.findings import calibration_bins, calibration_error
from spacy_ga_ensemble.core.arrays import Floats
from spacy_ga_ensemble.core.scoring import score
from spacy_ga_ensemble.corpus.corpus import count
from spacy_ga_ensemble.corpus.doc_batch import DocBatch
from spacy_ga_ensemble.pipeline.annotations import labelled_text
from spacy_ga_ensemble.pipeline.dense import keeping_states
from spacy_ga_ensemble.pipeline.token_map import without_entities
from spacy_ga_ensemble.training.trials import pipeline_trial
from spacy_ga_ensemble.voting.bootstrap import Bootstrap
from spacy_ga_ensemble.voting.table import Trial


def trial_of(space: Workspace, system: str) -> Trial:
    docs = space.docs("test")
    if system != CRF:
        nlp = spacy.load(space.model(system))
        # Every seed and size of corpus then encodes the test set once between them.
        with keeping_states(nlp, space.path("test").with_suffix(".work")):
            return pipeline_trial(nlp, docs, scored=True)
    copies = (without_entities(doc, doc.vocab) for doc in docs)
    tagged = tutorial_crf.tag(space.model(CRF) / "model", copies)
    batch = DocBatch(docs)
    entities = batch.from_docs(doc.ents for doc in tagged)
    return Trial(labelled_text(docs, batch), batch.text, (), entities)


def measure(space: Workspace, system: str) -> dict[str, Any]:
    cost = space.trained(system)
    kept = space.folder / f"{system}.{space.corpus}.json"
    if not kept.exists() or kept.stat().st_mtime < space.record(system).stat().st_mtime:
        kept.write_text(json.dumps(_scores(space, system) | vars(cost)))
    return json.loads(kept.read_text())


def chance_error(confidence: Floats) -> float:
    """The mean calibration error, were each entity right with just its confidence."""
    draws = np.random.default_rng(0).random((1000, len(confidence))) < confidence
    bins = np.eye(10)[np.minimum((confidence * 10).astype(int), 9)]
    return np.abs((draws - confidence) @ bins).sum(axis=1).mean() / len(confidence)


def _scores(space: Workspace, system: str) -> dict[str, Any]:
    found = trial_of(space, system)
    gold = found.gold
    estimate = Bootstrap(found).estimate(found.entities)
    members = [score(s, gold.entities, gold.unknown).f1 for s in found.spans.values()]
    is_scored = found.entities.scores is not None and len(found.entities.scored())
    bins = calibration_bins(found, found.entities) if is_scored else None
    return {
        "corpus": space.corpus,
        "sentences": space.sentences,
        "training_sentences": count(space.docs("train")).sentences,
        "system": system,
        "f1": 100 * estimate.score.f1,
        "interval": [100 * end for end in estimate.interval()],
        "best_member": 100 * max(members) if members else None,
        "members": dict(zip(found.spans, members, strict=True)),
        "calibration_error": 100 * calibration_error(bins) if bins else None,
        "by_chance": bins and 100 * chance_error(found.entities.scored().scores),
        "megabytes": megabytes_in(space.model(system)),
    }


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_header(*names: str) -> None:
    print()
    print_row(*names)
    print_row(*["---"] * len(names))


def print_accuracy(row: dict[str, Any]) -> None:
    low, high = row["interval"]
    errors = row.get("calibration_error"), row.get("by_chance")
    print_row(
        row["corpus"] + (f", {row['sentences']} sentences" if row["sentences"] else ""),
        row["system"],
        f"{row['f1']:.2f} ({low:.1f} to {high:.1f})",
        f"{row['f1'] - row['best_member']:+.2f}" if row["best_member"] else "",
        " and ".join(f"{error:.1f}" for error in errors if error),
        *(
            f"{row[key]:.0f}"
            for key in ("cpu_seconds", "wall_seconds", "peak_megabytes")
        ),
        f"{row['megabytes']:.1f}",
    )


def print_speed(space: Workspace, systems: Sequence[str]) -> None:
    speeds = tokens_a_second(space, systems)
    print_header(
        f"{space.corpus}, tokens a second", *CONDITIONS, "loading, s", "evolve, s"
    )
    for system in systems:
        cells = []
        for condition in CONDITIONS:
            speed, peer = (speeds.get(s, {}).get(condition) for s in (system, SPACY))
            ratio = f" ({speed / peer:.1f}x)" if speed and peer else ""
            cells.append(f"{speed:,.0f}{ratio}" if speed else "")
        loading = "" if system == CRF else f"{extra_loading_seconds(space, system):.1f}"
        print_row(system, *cells, loading, _evolve_seconds(space, system))


def _evolve_seconds(space: Workspace, system: str) -> str:
    if system not in OURS:
        return ""
    command = ["-m", "spacy", "ga-ensemble", "evolve", space.model(system), "--jobs", 1]
    return f"{cost_of(command, space.folder / 'evolve.log').cpu_seconds:.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("--corpora", nargs="+", choices=RECIPES, default=list(RECIPES))
    usual = ["efficiency", "accuracy", SPACY, CRF]
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=usual)
    parser.add_argument("--speed", action="store_true", help="also time tagging")
    parser.add_argument(
        "--sentences", nargs="+", type=int, default=[], help="also train on the first N"
    )
    parser.add_argument(
        "--trained-only", action="store_true", help="skip what RESULTS does not hold"
    )
    arguments = parser.parse_args()
    costs = ("training CPU s", "wall s", "peak MB", "saved MB")
    scores = ("F1 (95% interval)", "over best member", "calibration error, floor")
    print_header("corpus", "system", *scores, *costs)
    rows = []
    for corpus in arguments.corpora:
        for sentences in [*arguments.sentences, None]:
            space = Workspace(arguments.results, corpus, sentences)
            for system in arguments.systems:
                if space.record(system).exists() or not arguments.trained_only:
                    rows.append(measure(space, system))
                    print_accuracy(rows[-1])
    (arguments.results / "peers.json").write_text(json.dumps(rows, indent=1))
    draw(rows, arguments.results)
    for corpus in arguments.corpora if arguments.speed else ():
        print_speed(Workspace(arguments.results, corpus), arguments.systems)


if __name__ == "__main__":
    main()
